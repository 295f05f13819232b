//! Noticing that a tool call edits a file which another name has reserved.
//!
//! Only the files that the client names in the call are known, so a shell command's edits go
//! unnoticed. This runs at every edit, and so does as little as it can while nothing is reserved.

use anyhow::Result;

use super::call::Hook;
use crate::agents::reserve::path_in_repository;
use crate::context::MaybeDatabase;
use crate::rules::reservations;
use crate::settings::ReserveMode;
use crate::text;

const MAX_PATH_LENGTH: usize = 200;

/// Describes the first edited file that another name has reserved, if there is one.
pub fn find_conflict(hook: &Hook<impl MaybeDatabase>) -> Result<Option<String>> {
    let cx = hook.cx;
    if hook.request.call.edits.is_empty()
        || !cx.store.reservations.may_cover(|| edited_paths(hook))?
        || cx.settings().reserve_mode == ReserveMode::Off
    {
        return Ok(None);
    }

    let in_force = cx.store.reservations.in_force(cx.now())?;
    for path in edited_paths(hook) {
        if let Some(reservation) = reservations::find_covering(&path, &hook.name, &in_force) {
            let shown_path = text::line(&path, MAX_PATH_LENGTH);
            let details = text::reservation(reservation, cx.now());
            return Ok(Some(format!("{shown_path} is reserved: {details}")));
        }
    }
    Ok(None)
}

/// The edited files that are in the repository, as paths from its top.
fn edited_paths(hook: &Hook<impl MaybeDatabase>) -> Vec<String> {
    let request = hook.request;
    let edits = request.call.edits.iter();
    edits
        .filter_map(|file| path_in_repository(hook.cx, &request.cwd.join(file)))
        .collect()
}
