//! Opening a linked project.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::full::Context;
use crate::error::FaultKind::NotFound;
use crate::model::Name;
use crate::store::Project;
use crate::store::links::Link;

/// What a project is called in others, unless its user says.
pub fn project_name(project: &Project) -> Option<Name> {
    Name::slug(&project.main.file_name()?.to_string_lossy())
}

pub fn list(cx: &Context) -> Result<Vec<(Name, Link)>> {
    Ok(cx.store.links.all()?.into_iter().collect())
}

/// The other project.
pub fn open(cx: &Context, name: &Name, link: &Link) -> Result<Context> {
    let dir = if link.is_remote {
        cx.store.links.folder(name)
    } else {
        PathBuf::from(&link.target)
    };
    let gone = || {
        NotFound.error(
            format!("the mail of {name} is no longer at {}", dir.display()),
            format!("`msg link {name} PATH` says where it is"),
        )
    };
    let project = Project::find(&dir, cx.env.data_dir.as_deref())
        .filter(|it| it.main == dir)
        .ok_or_else(gone)?;
    // In a checkout that is not ours, we are another machine.
    let far = cx.open_another(
        project,
        if link.is_remote {
            cx.env.clone()
        } else {
            cx.env.without_key()
        },
    )?;
    far.set_timeout(cx.store.locks.within_deadline(Duration::MAX));
    Ok(far)
}
