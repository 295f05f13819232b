//! Changing one setting, along with whatever has to follow from it.
//!
//! A setting for sharing can change the remote's location, the git hook and the fetch refspec. A
//! command that starts an agent makes that agent's name an address.

use anyhow::Result;

use super::report::Report;
use super::{git_wiring, landing, sharing};
use crate::agents::start;
use crate::context::Context;
use crate::env::Env;
use crate::error::ErrorKind;
use crate::settings::{self, START};
use crate::sync::chosen_remote;
use crate::worker::upkeep;

const SHARING_KEYS: [&str; 3] = ["sync.remote", "sync.branch", "sync.push"];

/// Sets a key in the user's settings or in the clone's, or removes it if `value` is `None`. Outside
/// a project there is no `cx`.
pub fn set(
    cx: Option<&Context>,
    env: &Env,
    in_user_settings: bool,
    key: &str,
    value: Option<&str>,
) -> Result<Report> {
    let path = if in_user_settings {
        env.user_settings.clone()
    } else {
        cx.map(|cx| cx.files.settings_file())
    };
    let path = path.ok_or_else(|| {
        ErrorKind::NotFound.error(
            "there is no home directory for the user's settings",
            "set HOME",
        )
    })?;

    landing::check_change(cx, env, key, value)?;

    let mut report = Report::default();
    let Some(cx) = cx else {
        settings::file::write(&path, key, value)?;
        return Ok(report);
    };

    if key == "sync.remote"
        && let Some(remote) = value
        && !remote.is_empty()
    {
        sharing::check_remote(cx.sharing(), remote)?;
    }
    let chooses_location = match key {
        "sync.remote" => true,
        // Naming a branch does not confirm a remote whose URL has changed.
        "sync.branch" => chosen_remote(cx.sharing()).is_ok(),
        _ => false,
    };

    settings::file::write(&path, key, value)?;
    let cx = cx.reopen()?;

    if chooses_location {
        sharing::choose_location(&cx, &mut report)?;
    }
    if SHARING_KEYS.contains(&key) {
        git_wiring::update(&cx, &mut report)?;
    }
    if landing::is_key(key) {
        landing::apply_change(&cx, key, &mut report)?;
    }
    if let Some(name) = key.strip_prefix(START) {
        upkeep::run(&cx, || start::apply_command_change(&cx, &name.parse()?))?;
    }

    // The worker reads the settings again when it wakes.
    cx.store.watchers.wake();
    Ok(report)
}
