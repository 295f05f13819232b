//! A sync that the user has asked for, by `msg sync` or by `git push`.

use anyhow::Result;

use super::upkeep::run;
use crate::context::Context;
use crate::mail::scrub::scrub_if_asked;
use crate::model::EventKind;
use crate::share::exchange::{Urgency, exchange};
use crate::share::links;
use crate::share::sync::{UsersPush, carries_mail};
use crate::store::database::ingest::Received;
use crate::sync::branch::Synced;
use crate::sync::{chosen_remote, pulled};

/// Both directions, as far as the settings allow. Also returns the remote's name.
pub fn sync(cx: &Context) -> Result<(Synced, String)> {
    if cx.store.links.has_any() && !cx.settings().is_shared() {
        return run(cx, || sync_links(cx)).map(|synced| (synced, "the linked projects".to_owned()));
    }
    let remote = chosen_remote(cx.sharing())?.shown();
    // Imported here and not by `run`, so that what a `git pull` brought is counted too.
    let pulled = pulled::import_pulled(cx.sharing())?;
    run(cx, || {
        // The links first, so that what they bring is pushed too. Their failure must not keep our own mail back.
        let linked = sync_links(cx);
        let mut synced = exchange(cx, cx.sharing(), Urgency::Now)?;
        synced.received += pulled;
        synced.received += linked?.received;
        scrub_if_asked(cx).map(|()| (synced, remote))
    })
}

fn sync_links(cx: &Context) -> Result<Synced> {
    let before = cx.db.stream()?.end()?;
    links::sync(cx, true, |_| true)?;
    let mut events = if cx.store.links.has_any() {
        cx.db.stream()?.resume(&before, usize::MAX)?.events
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
pub fn sync_with_users_push(cx: &Context, push: &UsersPush) -> Result<()> {
    if carries_mail(cx, push)? {
        run(cx, || exchange(cx, cx.sharing(), Urgency::Now))?;
    }
    Ok(())
}
