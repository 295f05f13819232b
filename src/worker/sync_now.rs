//! A sync that the user has asked for, by `msg sync` or by `git push`.
//!
//! It runs in the user's own process, so git may ask for a password and a failure is an error. It
//! pushes at once, whatever the pace of the worker's syncs.

use anyhow::Result;

use super::upkeep;
use crate::context::Context;
use crate::mail::scrub::scrub_if_requested;
use crate::model::{Bodies, EventKind};
use crate::share::commands::{UsersPush, carries_mail};
use crate::share::exchange::{Urgency, sync_mail_branch, sync_with_refused_mail};
use crate::share::links;
use crate::store::database::ingest::Received;
use crate::sync::branch::Synced;
use crate::sync::{chosen_remote, pulled};

pub struct SyncOutcome {
    pub synced: Synced,
    /// The remote's name, or "the linked projects" if there are only those.
    pub other_side: String,
}

/// Syncs in both directions, as far as the settings allow.
pub fn sync(cx: &Context) -> Result<SyncOutcome> {
    if cx.store.links.has_any() && !cx.settings().is_shared() {
        let synced = upkeep::run(cx, || sync_links(cx))?;
        let other_side = "the linked projects".to_owned();
        return Ok(SyncOutcome { synced, other_side });
    }

    let other_side = chosen_remote(cx.sharing())?.shown();
    // `upkeep::run` would import what a `git pull` brought too, but then it would not be counted.
    let pulled = pulled::import_pulled(cx.sharing())?;

    let mut synced = upkeep::run(cx, || sync_links_and_remote(cx))?;
    synced.received += pulled;
    Ok(SyncOutcome { synced, other_side })
}

fn sync_links_and_remote(cx: &Context) -> Result<Synced> {
    // The links go first, so that what they bring is pushed too. No step's failure keeps a later
    // step from running: a purge may have come with a fetch that a failed push followed.
    let links_result = sync_links(cx);
    let remote_result = sync_with_refused_mail(cx);
    scrub_if_requested(cx)?;

    let mut synced = remote_result?;
    synced.received += links_result?.received;
    Ok(synced)
}

/// Syncs every link, and counts the events that the links brought.
fn sync_links(cx: &Context) -> Result<Synced> {
    let end_before = cx.db.stream()?.end()?;
    let even_if_remote_hangs = true;
    links::sync(cx, even_if_remote_hangs, |_| true)?;

    let mut received = Received::default();
    if cx.store.links.has_any() {
        for (_, event) in cx
            .db
            .stream()?
            .resume(&end_before, usize::MAX, Bodies::FirstLine)?
            .events
        {
            let came_by_link = event.head.origin.is_some();
            if !came_by_link {
                continue;
            }
            received.events += 1;
            if matches!(event.kind, EventKind::Sent(_)) {
                received.messages += 1;
            }
        }
    }
    Ok(Synced {
        received,
        pushed: 0,
    })
}

/// For our git hook: syncs if the user's push goes to the remote that mail is shared through.
pub fn sync_with_users_push(cx: &Context, push: &UsersPush) -> Result<()> {
    if carries_mail(cx, push)? {
        upkeep::run(cx, || sync_mail_branch(cx, cx.sharing(), Urgency::Now))?;
    }
    Ok(())
}
