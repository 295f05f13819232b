//! The environment that a name is started in, or that the check runs in.
//!
//! It is that of the person who made the start or set the check, since logins, proxies and tools
//! depend on it. It may hold an API key. So it is kept in the user's data directory and not in the
//! project, which gets copied, archived and built into images.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;

use crate::context::FileContext;
use crate::env::{Variables, lasting_variables};
use crate::files;
use crate::model::Id;

fn file(cx: &FileContext, user: impl Display) -> PathBuf {
    let project = &cx.store.project;
    let key = Id::of(format!("{} {user}", project.store.display()).as_bytes());

    let base = match &cx.env.data_dir {
        Some(data_dir) => data_dir.clone(),
        None => project.settings_dir(),
    };
    base.join("environments").join(key.as_str())
}

/// Makes this process's environment that of `user`, which is a name or the check.
pub fn record(cx: &FileContext, user: impl Display) -> Result<()> {
    files::update_json(&file(cx, user), &lasting_variables(), 0o600)
}

/// A command that was written straight into a settings file has no recorded environment. It
/// gets this process's own, without a lead.
pub fn load(cx: &FileContext, user: impl Display) -> Result<Variables> {
    if let Some(recorded) = files::read_json(&file(cx, user))? {
        return Ok(recorded);
    }

    let mut variables = lasting_variables();
    variables.remove("AGENT_MAIL_LEAD");
    Ok(variables)
}

pub fn forget(cx: &FileContext, user: impl Display) -> Result<()> {
    files::remove(&file(cx, user))?;
    Ok(())
}
