//! Opening a file that is to be sent.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Context;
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
    // The project is the one that the agent works in, not one that it names with -C.
    let store_of = |path: &Path| Project::find(path, cx.env.data_dir.as_deref()).map(|project| project.store);
    let is_in_project =
        store_of(&file).is_some_and(|store| std::env::current_dir().is_ok_and(|dir| store_of(&dir) == Some(store)));
    let real = |dir: PathBuf| dir.canonicalize().ok();
    let temporary = [std::env::temp_dir(), "/tmp".into()].into_iter().filter_map(real).collect();
    let reach = Reach { home: cx.env.home.clone().and_then(real), temporary, store: cx.store.project.store.clone() };
    if !reach.allows(&file, is_in_project) {
        return Err(Refused.error(
            format!("{name} is outside the project and the temporary directory"),
            "in an agent session --file reads only from those, since `msg send` runs without asking the user",
        ));
    }
    File::open(file).map_err(missing)
}
