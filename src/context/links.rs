//! Listing and opening linked projects.
//!
//! A link leads either to a project on this machine, or to a project's remote. For a remote, our
//! store keeps a checkout of its own, and that checkout is what is opened. Carrying mail across a
//! link is the job of `share::links`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::full::Context;
use crate::error::ErrorKind::NotFound;
use crate::model::Name;
use crate::store::Project;
use crate::store::links::Link;

/// What a project is called in other projects, unless the user chooses a name: the name of its
/// main folder.
pub fn default_project_name(project: &Project) -> Option<Name> {
    let folder_name = project.main.file_name()?;
    Name::slug(&folder_name.to_string_lossy())
}

pub fn list(cx: &Context) -> Result<Vec<(Name, Link)>> {
    let links = cx.store.links.all()?;
    Ok(links.into_iter().collect())
}

/// Opens the project at the other end of a link. The new context keeps this command's timeout.
pub fn open(cx: &Context, name: &Name, link: &Link) -> Result<Context> {
    let project = find_project(cx, name, link)?;

    // In a checkout that is not ours, we are another machine, and must not sign with our key.
    let env = if link.is_remote {
        cx.env.clone()
    } else {
        cx.env.without_key()
    };
    let linked = cx.open_another(project, env)?;

    let time_left = cx.store.locks.within_deadline(Duration::MAX);
    linked.set_timeout(time_left);
    Ok(linked)
}

fn find_project(cx: &Context, name: &Name, link: &Link) -> Result<Project> {
    let dir = if link.is_remote {
        cx.store.links.folder(name)
    } else {
        PathBuf::from(&link.target)
    };

    // The search goes upwards, so it may find some other project that contains the folder.
    match Project::find(&dir, cx.env.data_dir.as_deref()) {
        Some(project) if project.main == dir => Ok(project),
        _ => Err(NotFound.error(
            format!("the mail of {name} is no longer at {}", dir.display()),
            format!("`msg link {name} PATH` says where it is"),
        )),
    }
}
