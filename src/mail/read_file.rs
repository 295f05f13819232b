//! Opening a file that is to be sent, and choosing a folder to save to, within what an agent may reach.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::{NotFound, Refused};
use crate::rules::file_reach::Reach;
use crate::store::Project;

/// In an agent's session, only what `rules::file_reach` allows. Errors call the file `name`.
pub fn open(cx: &Context, path: &Path, name: &str) -> Result<File> {
    let missing = |error| NotFound.error(format!("cannot read {name}: {error}"), "check the path");
    if cx.env.clients.is_empty() {
        return File::open(path).map_err(missing);
    }
    let file = path.canonicalize().map_err(missing)?;
    if !(file.starts_with(&cx.store.attachments.dir) || is_in_reach(cx, &file)) {
        return Err(Refused.error(
            format!("{name} is outside the project and the temporary directory"),
            "in an agent session msg reads only from those, since `msg send` runs without asking the user",
        ));
    }
    File::open(file).map_err(missing)
}

/// `msg show` runs unasked too. Hidden folders are where clients and git look for settings and programs.
pub fn check_folder(cx: &Context, dir: &Path) -> Result<()> {
    let dir = std::path::absolute(dir)?;
    let real = dir.ancestors().find_map(|above| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(dir.strip_prefix(above).ok()?),
        )
    });
    let is_allowed = |real: PathBuf| {
        let top = real
            .ancestors()
            .find_map(|it| Project::find(it, cx.env.data_dir.as_deref()))
            .map(|it| it.top);
        let below = top
            .and_then(|top| real.strip_prefix(top).ok())
            .unwrap_or(&real);
        !below
            .iter()
            .any(|part| part.as_encoded_bytes().starts_with(b"."))
            && is_in_reach(cx, &real)
    };
    match cx.env.clients.is_empty() || real.is_some_and(is_allowed) {
        true => Ok(()),
        false => Err(Refused.error(
            "in an agent session, --save writes only in the project and the temporary directory, and in no hidden folder",
            "read the attachment at its own path, or copy it from there",
        )),
    }
}

fn is_in_reach(cx: &Context, file: &Path) -> bool {
    // The project is the one that the agent works in, not one that it names with -C.
    let store_of =
        |path: &Path| Project::find(path, cx.env.data_dir.as_deref()).map(|project| project.store);
    let is_in_project = store_of(file).is_some_and(|store| {
        std::env::current_dir().is_ok_and(|dir| store_of(&dir) == Some(store))
    });
    let real = |dir: PathBuf| dir.canonicalize().ok();
    let temporary = [std::env::temp_dir(), "/tmp".into()]
        .into_iter()
        .filter_map(real)
        .collect();
    let reach = Reach {
        home: cx.env.home.clone().and_then(real),
        temporary,
        store: cx.store.project.store.clone(),
    };
    reach.allows(file, is_in_project)
}
