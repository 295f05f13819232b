//! The environment that a name is started in.
//!
//! It is that of the person who made the start, since the client's login, proxy and tools depend on
//! it. It may hold an API key. So it is kept in the user's data directory and not in the project,
//! which gets copied, archived and built into images.

use std::path::PathBuf;

use anyhow::Result;

use crate::context::FileContext;
use crate::env::{Variables, lasting_variables};
use crate::files;
use crate::model::{Id, Name};

fn file(cx: &FileContext, name: &Name) -> PathBuf {
    let project = &cx.store.project;
    let key = Id::of(format!("{} {name}", project.store.display()).as_bytes());

    let base = match &cx.env.data_dir {
        Some(data_dir) => data_dir.clone(),
        None => project.settings_dir(),
    };
    base.join("environments").join(key.as_str())
}

/// Makes this process's environment the name's.
pub(super) fn record(cx: &FileContext, name: &Name) -> Result<()> {
    files::update_json(&file(cx, name), &lasting_variables(), 0o600)
}

/// A start command that was written straight into a settings file has no recorded environment. It
/// gets this process's own, without a lead.
pub(super) fn load(cx: &FileContext, name: &Name) -> Result<Variables> {
    if let Some(recorded) = files::read_json(&file(cx, name))? {
        return Ok(recorded);
    }

    let mut variables = lasting_variables();
    variables.remove("AGENT_MAIL_LEAD");
    Ok(variables)
}

pub(super) fn forget(cx: &FileContext, name: &Name) -> Result<()> {
    files::remove(&file(cx, name))?;
    Ok(())
}
