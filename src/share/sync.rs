//! Small steps of sharing: judging the user's push, signing off, and committing on the code branch.

use anyhow::Result;

use crate::context::Context;
use crate::files;
use crate::model::{Presence, States};
use crate::session::presence;
use crate::sync::branch::{self, Push};
use crate::sync::{chosen_remote, code, pace, trouble};

pub use crate::sync::code::Committed;
pub use crate::sync::push_hook::AFTER;
pub use crate::sync::push_hook::BEFORE;

/// What our git hook knows of a push.
pub enum UsersPush<'a> {
    /// `updates` is what git gives a `pre-push` hook on stdin.
    To { url: &'a str, updates: &'a str },
    /// `run` tells one run of git from another. Each starts the hook once for every ref.
    Updated { tracking_ref: &'a str, run: &'a str },
}

/// For our git hook: whether the mail is to go out with this push. It is if the push goes to the remote
/// that mail is shared through. A run of git is told so only once.
pub fn carries_mail(cx: &Context, push: &UsersPush) -> Result<bool> {
    if !cx.settings().pushes_mail_branch() {
        return Ok(false);
    }
    if let UsersPush::Updated { tracking_ref, run } = push {
        // The remote's name is part of the mark, and a branch's is not.
        let mark = format!(
            "{run} {}",
            tracking_ref.split('/').nth(2).unwrap_or_default()
        );
        let file = cx.store.local("last-push");
        if files::read(&file)?.is_some_and(|last| last == mark.as_bytes()) {
            return Ok(false);
        }
        files::write(&file, mark.as_bytes(), files::Survive::Kill)?;
    }
    let remote = chosen_remote(cx.sharing())?;
    let is_ours = match push {
        // A push that changes the mail's refs itself would fail if we moved them under it.
        UsersPush::To { url, updates } => {
            remote.is_at(url)
                && remote
                    .settings("mirror")
                    .last()
                    .is_none_or(|it| *it == "false")
                && !updates.split_whitespace().any(|word| word == remote.branch)
        }
        UsersPush::Updated { tracking_ref, .. } => remote.is_tracked_by(tracking_ref),
    };
    Ok(is_ours)
}

/// For when sharing ends: takes back what the other machines were told of our sessions, if the remote is in reach.
pub fn sign_off(cx: &Context) -> Result<()> {
    if cx.settings().pushes_mail_branch()
        && trouble::current(&cx.store).is_none()
        && pace::has_said_live(&cx.db)?
    {
        branch::exchange(
            cx.sharing(),
            Push::Now(&Presence {
                states: States::new(),
                ..presence::here(&cx.files)?
            }),
        )?;
    }
    Ok(())
}

/// Commits this machine's new events on the code branch.
pub fn commit(cx: &Context) -> Result<Committed> {
    code::commit_on_code_branch(cx.sharing())
}
