//! The environment that a name is started in, or that the check runs in.
//!
//! It is that of the person who made the start or set the check, since logins, proxies and tools
//! depend on it. It may hold an API key. So it is kept in the user's data directory and not in the
//! project, which gets copied, archived and built into images.
//!
//! Its file is named after the path of the store. The project remembers that path, as the
//! environment's *origin*, so that it finds the file after a move. A copy of the project has no
//! claim to the file while the original is there.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::context::FileContext;
use crate::env::{Variables, lasting_variables};
use crate::files;
use crate::model::Id;

fn origin_file(cx: &FileContext, user: &str) -> PathBuf {
    let folder = cx.store.project.settings_dir().join("environment-origins");
    folder.join(Id::of(user.as_bytes()).as_str())
}

fn store_path(cx: &FileContext) -> String {
    cx.store.project.store.display().to_string()
}

/// The path that this store had when it recorded the environment, or else its present path.
fn origin(cx: &FileContext, user: &str) -> Result<String> {
    let own_file = origin_file(cx, user);
    let Some(origin) = files::read_json::<String>(&own_file)? else {
        return Ok(store_path(cx));
    };

    let originals_file = Path::new(&origin).join(own_file.strip_prefix(&cx.store.project.store)?);
    let is_original_there = originals_file.exists() && !is_same_file(&originals_file, &own_file);
    if is_original_there {
        return Ok(store_path(cx));
    }
    Ok(origin)
}

/// A project that has moved may have left a link at its former path.
fn is_same_file(first: &Path, second: &Path) -> bool {
    first.canonicalize().ok() == second.canonicalize().ok()
}

fn file(cx: &FileContext, user: &str) -> Result<PathBuf> {
    let key = Id::of(format!("{} {user}", origin(cx, user)?).as_bytes());

    let base = match &cx.env.data_dir {
        Some(data_dir) => data_dir.clone(),
        None => cx.store.project.settings_dir(),
    };
    Ok(base.join("environments").join(key.as_str()))
}

/// Makes this process's environment that of `user`, which is a name or the check.
pub fn record(cx: &FileContext, user: impl Display) -> Result<()> {
    let user = user.to_string();
    if origin(cx, &user)? != store_path(cx) {
        forget(cx, &user)?;
    }

    files::update_json(&origin_file(cx, &user), &store_path(cx), 0o600)?;
    files::update_json(&file(cx, &user)?, &lasting_variables(), 0o600)
}

/// A command that was written straight into a settings file has no recorded environment. It
/// gets this process's own, without a lead.
pub fn load(cx: &FileContext, user: impl Display) -> Result<Variables> {
    if let Some(recorded) = files::read_json(&file(cx, &user.to_string())?)? {
        return Ok(recorded);
    }

    let mut variables = lasting_variables();
    variables.remove("AGENT_MAIL_LEAD");
    Ok(variables)
}

pub fn forget(cx: &FileContext, user: impl Display) -> Result<()> {
    let user = user.to_string();
    files::remove(&file(cx, &user)?)?;
    files::remove(&origin_file(cx, &user))?;
    Ok(())
}
