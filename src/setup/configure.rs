//! Changing one setting, and whatever in git has to follow it.

use anyhow::Result;

use super::Report;
use super::sharing::{choose_place, wire_sharing};
use crate::agents::start;
use crate::context::Context;
use crate::env::Env;
use crate::error::FaultKind::NotFound;
use crate::settings::{Key, START, file};
use crate::sync::{Remote, chosen_remote};
use crate::worker::upkeep;

/// Sets or removes a key, in the user's file or else in the clone's.
pub fn set(
    cx: Option<&Context>,
    env: &Env,
    is_users: bool,
    key: &str,
    value: Option<&str>,
) -> Result<Report> {
    let path = if is_users {
        env.user_settings.clone()
    } else {
        cx.map(|cx| cx.files.settings_file())
    };
    let path = path.ok_or_else(|| {
        NotFound.error(
            "there is no home directory for the user's settings",
            "set HOME",
        )
    })?;
    if let (Some(cx), "sync.remote", Some(remote)) = (cx, key, value.filter(|it| !it.is_empty())) {
        Remote::named(cx.sharing(), &Key::named(key)?.check(remote)?)?;
    }
    // Naming a branch does not confirm a remote whose URL has changed.
    let is_branch_moved =
        key == "sync.branch" && cx.is_some_and(|cx| chosen_remote(cx.sharing()).is_ok());
    file::write(&path, key, value)?;
    let mut report = Report::default();
    if let Some(cx) = cx.map(Context::reopen).transpose()? {
        if ["sync.remote", "sync.branch", "sync.push"].contains(&key) {
            if key == "sync.remote" || is_branch_moved {
                choose_place(&cx, &mut report)?;
            }
            wire_sharing(&cx, &mut report)?;
        }
        if let Some(name) = key.strip_prefix(START) {
            upkeep::run(&cx, || start::note_command(&cx, &name.parse()?))?;
        }
        // The worker reads the settings anew when it wakes.
        cx.store.watchers.wake();
    }
    Ok(report)
}
