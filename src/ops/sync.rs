//! Exchanging mail with the remote, when someone asks for that.

use anyhow::Result;

use super::run::run;
use super::upkeep::{self, Urgency};
use super::{Context, links, presence};
use crate::files;
use crate::model::{EventKind, Presence, States};
use crate::store::database::ingest::Received;
use crate::sync::branch::{self, Push};
use crate::sync::{Remote, code, pace, pulled, trouble};

pub use crate::sync::branch::Synced;
pub use crate::sync::code::Committed;
pub use crate::sync::push_hook::{AFTER, BEFORE};

/// What our git hook knows of a push.
pub enum UsersPush<'a> {
    /// `updates` is what git gives a `pre-push` hook on stdin.
    To { url: &'a str, updates: &'a str },
    /// `run` tells one run of git from another. Each starts the hook once for every ref.
    Updated { tracking_ref: &'a str, run: &'a str },
}

/// Both directions, as far as the settings allow. Also returns the remote's name.
pub fn sync(cx: &Context) -> Result<(Synced, String)> {
    if cx.store.links.has_any() && !cx.settings().is_shared() {
        return run(cx, || sync_links(cx)).map(|synced| (synced, "the linked projects".to_owned()));
    }
    let remote = Remote::chosen(cx.sharing())?.shown();
    // Imported here and not by `run`, so that what a `git pull` brought is counted too.
    let pulled = pulled::import_pulled(cx.sharing())?;
    run(cx, || {
        // The links first, so that what they bring is pushed too. Their failure must not keep our own mail back.
        let linked = sync_links(cx);
        let mut synced = upkeep::exchange(cx, cx.sharing(), Urgency::Now)?;
        synced.received += pulled;
        synced.received += linked?.received;
        upkeep::scrub_if_asked(cx).map(|()| (synced, remote))
    })
}

fn sync_links(cx: &Context) -> Result<Synced> {
    let before = cx.db.stream()?.end()?;
    links::sync(cx, true, |_| true)?;
    let mut events = if cx.store.links.has_any() {
        cx.db.stream()?.resume(&before, usize::MAX)?.1
    } else {
        Vec::new()
    };
    events.retain(|(_, it)| it.head.origin.is_some());
    let messages = events
        .iter()
        .filter(|(_, it)| matches!(it.kind, EventKind::Sent(_)))
        .count();
    Ok(Synced {
        received: Received {
            events: events.len(),
            messages,
            passed_over: 0,
        },
        pushed: 0,
    })
}

/// For our git hook: syncs if the user's push goes to the remote that mail is shared through.
pub fn with_users_push(cx: &Context, push: &UsersPush) -> Result<()> {
    if !cx.settings().pushes_mail_branch() {
        return Ok(());
    }
    if let UsersPush::Updated { tracking_ref, run } = push {
        // The remote's name is part of the mark, and a branch's is not.
        let mark = format!(
            "{run} {}",
            tracking_ref.split('/').nth(2).unwrap_or_default()
        );
        let file = cx.store.local("last-push");
        if files::read(&file)?.is_some_and(|last| last == mark.as_bytes()) {
            return Ok(());
        }
        files::write(&file, mark.as_bytes(), files::Survive::Kill)?;
    }
    let remote = Remote::chosen(cx.sharing())?;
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
    if is_ours {
        run(cx, || upkeep::exchange(cx, cx.sharing(), Urgency::Now)).map(drop)
    } else {
        Ok(())
    }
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
                ..presence::here(cx)?
            }),
        )?;
    }
    Ok(())
}

/// Commits this machine's new events on the code branch.
pub fn commit(cx: &Context) -> Result<Committed> {
    run(cx, || code::commit_on_code_branch(cx.sharing()))
}
