//! Deciding whether the mail goes out with the user's own `git push`.
//!
//! It does if the push goes to the remote that mail is shared through. Our git hook asks either
//! before the push, or after git has updated a tracking ref.

use anyhow::Result;

use crate::context::Context;
use crate::files::{self, Survive};
use crate::sync::chosen_remote;

pub use crate::sync::push_hook::{PRE_PUSH_FLAG, PUSHED_FLAG};

/// What our git hook knows of a push.
pub enum UsersPush<'a> {
    /// The push is about to happen. `updates` is what git gives a `pre-push` hook on stdin.
    Before { url: &'a str, updates: &'a str },
    /// The push has updated a tracking ref. One run of git starts the hook once for every such ref,
    /// and `git_run` tells one run from another.
    After {
        tracking_ref: &'a str,
        git_run: &'a str,
    },
}

/// Whether the mail is to go out with this push. One run of git is told so only once.
pub fn carries_mail(cx: &Context, push: &UsersPush) -> Result<bool> {
    if !cx.settings().pushes_mail_branch() {
        return Ok(false);
    }

    match push {
        UsersPush::Before { url, updates } => can_accompany(cx, url, updates),
        UsersPush::After {
            tracking_ref,
            git_run,
        } => {
            if !record_first_call(cx, tracking_ref, git_run)? {
                return Ok(false);
            }
            Ok(chosen_remote(cx.sharing())?.is_tracked_by(tracking_ref))
        }
    }
}

/// Whether a push that is about to happen goes to the mail's remote, and leaves the mail's refs
/// alone. A push that changes those refs itself would fail if we moved them under it.
fn can_accompany(cx: &Context, url: &str, updates: &str) -> Result<bool> {
    let remote = chosen_remote(cx.sharing())?;
    if !remote.is_at(url) {
        return Ok(false);
    }

    let mirror_values = remote.settings("mirror");
    let is_mirror = mirror_values.last().is_some_and(|value| *value != "false");
    let updates_mail_branch = updates.split_whitespace().any(|word| word == remote.branch);
    Ok(!is_mirror && !updates_mail_branch)
}

/// Records that this run of git has called the hook for the tracking ref's remote. Returns `false`
/// if that was recorded already, for any branch.
fn record_first_call(cx: &Context, tracking_ref: &str, git_run: &str) -> Result<bool> {
    // A tracking ref is `refs/remotes/REMOTE/BRANCH`.
    let remote_name = tracking_ref.split('/').nth(2).unwrap_or_default();
    let mark = format!("{git_run} {remote_name}");

    let file = cx.store.local_file("last-push");
    if files::read(&file)?.is_some_and(|last_mark| last_mark == mark.as_bytes()) {
        return Ok(false);
    }
    files::write(&file, mark.as_bytes(), Survive::Kill)?;
    Ok(true)
}
