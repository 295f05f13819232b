//! Limiting the files that an agent can send, and the folders that it can save to.
//!
//! An agent may run `msg send` and `msg show` without asking its user. So in an agent's session,
//! both reach only the project and the temporary directory, as `rules::file_reach` decides.
//! Symbolic links are resolved before that check. Outside an agent's session, any path is allowed.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::context::Context;
use crate::error::ErrorKind::{NotFound, Refused};
use crate::rules::file_reach::Reach;
use crate::store::Project;

/// Opens a file that is to be sent. Errors call the file `name`.
pub fn open_to_send(cx: &Context, path: &Path, name: &str) -> Result<File> {
    if !is_agent_session(cx) {
        return File::open(path).map_err(|error| unreadable_error(name, &error));
    }

    let real_path = path
        .canonicalize()
        .map_err(|error| unreadable_error(name, &error))?;
    let is_attachment = real_path.starts_with(&cx.store.attachments.dir);
    if !is_attachment && !is_in_reach(cx, &real_path) {
        return Err(Refused.error(
            format!("{name} is outside the project and the temporary directory"),
            "in an agent session msg reads only from those, since `msg send` runs without asking \
             the user",
        ));
    }
    File::open(real_path).map_err(|error| unreadable_error(name, &error))
}

fn unreadable_error(name: &str, error: &io::Error) -> Error {
    NotFound.error(format!("cannot read {name}: {error}"), "check the path")
}

/// Checks that attachments may be saved to a folder, which need not exist yet.
pub(super) fn check_folder(cx: &Context, dir: &Path) -> Result<()> {
    let dir = std::path::absolute(dir)?;
    if !is_agent_session(cx) {
        return Ok(());
    }

    // Hidden folders are where clients and git look for settings and programs.
    if let Some(real_dir) = canonicalize_existing_part(&dir)
        && !is_hidden(cx, &real_dir)
        && is_in_reach(cx, &real_dir)
    {
        return Ok(());
    }
    Err(Refused.error(
        "in an agent session, --save writes only in the project and the temporary directory, and \
         in no hidden folder",
        "read the attachment at its own path, or copy it from there",
    ))
}

fn is_agent_session(cx: &Context) -> bool {
    !cx.env.clients.is_empty()
}

/// Resolves the symbolic links in as much of a path as exists, and appends the rest.
fn canonicalize_existing_part(path: &Path) -> Option<PathBuf> {
    for ancestor in path.ancestors() {
        if let Ok(real_ancestor) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return Some(real_ancestor.join(rest));
        }
    }
    None
}

/// Whether a part of the path starts with a dot. In a project, only the parts below its top count.
fn is_hidden(cx: &Context, dir: &Path) -> bool {
    let project = dir
        .ancestors()
        .find_map(|ancestor| find_project(cx, ancestor));
    let checked_path = match project {
        Some(project) => dir.strip_prefix(project.top).unwrap_or(dir),
        None => dir,
    };
    checked_path
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."))
}

fn is_in_reach(cx: &Context, real_path: &Path) -> bool {
    let temporary_dirs = [std::env::temp_dir(), PathBuf::from("/tmp")];
    let reach = Reach {
        home: cx.env.home.clone().and_then(canonical),
        temporary: temporary_dirs.into_iter().filter_map(canonical).collect(),
        store: cx.store.project.store.clone(),
    };
    reach.allows(real_path, is_in_agents_project(cx, real_path))
}

fn canonical(path: PathBuf) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// Whether a path is in the project that the agent works in. A project that the agent only names
/// with `-C` does not count.
fn is_in_agents_project(cx: &Context, path: &Path) -> bool {
    let Some(project_of_path) = find_project(cx, path) else {
        return false;
    };
    let Ok(working_dir) = std::env::current_dir() else {
        return false;
    };
    find_project(cx, &working_dir).is_some_and(|project| project.store == project_of_path.store)
}

fn find_project(cx: &Context, path: &Path) -> Option<Project> {
    Project::find(path, cx.env.data_dir.as_deref())
}
