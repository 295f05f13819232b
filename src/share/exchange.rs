//! One sync of the mail branch, with the steps that follow from it.
//!
//! After the fetch and the push, this machine's sessions take the offers that they can, a change of
//! remote is announced or noticed, and new mail is checked against the policy. All of it waits for
//! the network, so no hook runs it.

use std::time::Duration;

use anyhow::Result;

use super::{moving, refusals};
use crate::agents::displace;
use crate::context::Context;
use crate::inbox;
use crate::model::{Author, Name};
use crate::session::presence;
use crate::sync::branch::{self, Push, Synced};
use crate::sync::{Sharing, failure, refusal};
use crate::tasks::take;

/// Whether a sync pushes all that there is, or only what is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Now,
    WhenDue,
}

/// Why the last sync failed, if it took long to fail. Until a sync works again, only the worker and
/// `--sync` try the remote.
pub fn slow_sync_failure(cx: &Context) -> Option<String> {
    match failure::current(&cx.store) {
        Some(failure) if failure.is_slow => Some(failure.why),
        _ => None,
    }
}

/// Syncs the mail branch. New mail that the policy refuses is reported to its senders in the same
/// sync.
pub fn sync_mail_branch(cx: &Context, sharing: Sharing, urgency: Urgency) -> Result<Synced> {
    // Taking an offer pushes a claim, so it respects the pause that follows a failed sync.
    let may_take_offers = urgency == Urgency::Now || !is_backing_off(cx);
    let synced = sharing.with_sync_lock(|| fetch_and_push(cx, sharing, urgency))?;
    refusals::tell_senders(cx)?;
    displace::yield_to_other_machines(cx)?;
    if may_take_offers {
        take::take_for_local_agents(cx, sharing)?;
    }

    let user_asked = urgency == Urgency::Now;
    moving::announce_remote_change(cx, sharing, user_asked)?;

    if cx.settings().has_policy() {
        refuse_forbidden_mail(cx)?;
        // Otherwise this is the worker, which sees for itself that there are receipts to push.
        if cx.settings().pushes_mail_branch() && urgency == Urgency::Now {
            let presence = presence::of_this_machine(&cx.files)?;
            branch::exchange(sharing, Push::IfBehind(&presence))?;
        }
    }
    Ok(synced)
}

/// The caller holds the sync lock. Sessions that were read before the wait for that lock could be
/// older than those that the lock's last holder has pushed.
fn fetch_and_push(cx: &Context, sharing: Sharing, urgency: Urgency) -> Result<Synced> {
    let presence = presence::of_this_machine(&cx.files)?;
    let push = match urgency {
        _ if !cx.settings().pushes_mail_branch() => Push::Never,
        Urgency::Now => Push::Now(&presence),
        Urgency::WhenDue => Push::IfDue(&presence),
    };
    branch::exchange_locked(sharing, push)
}

/// A sync that the user asked for by name. Only this tries the mail that the host has refused
/// before, since each try may set off the host's alarms.
pub fn sync_with_refused_mail(cx: &Context) -> Result<Synced> {
    let refused_before = refusal::retriable(&cx.db)?;
    let mut synced = sync_mail_branch(cx, cx.sharing(), Urgency::Now)?;
    if cx.settings().pushes_mail_branch() {
        synced.pushed += refusal::try_again(cx.sharing(), refused_before)?;
    }
    Ok(synced)
}

/// Whether a sync has failed so recently that the next try is not due yet.
fn is_backing_off(cx: &Context) -> bool {
    failure::current(&cx.store).is_some_and(|failure| !failure.is_due(cx.now()))
}

/// Commits a failure receipt for each pending message that the policy forbids, for the names of
/// this machine.
fn refuse_forbidden_mail(cx: &Context) -> Result<()> {
    for name in cx.store.inboxes.names()? {
        let record = cx.db.names()?.record(&name)?;
        if record.is_some_and(|record| !record.remote) {
            apply_policy_to_inbox(cx, &name)?;
        }
    }
    cx.refresh()?;
    Ok(())
}

/// Reading an entry applies the policy to it. An inbox that is in use is skipped, since its reader
/// applies the policy too.
fn apply_policy_to_inbox(cx: &Context, name: &Name) -> Result<()> {
    inbox::try_open(cx, name, Duration::ZERO, |mut inbox| {
        let entries = inbox.entries().to_vec();
        for entry in &entries {
            inbox.read(entry)?;
        }
        inbox.close(Author::Agent)
    })?;
    Ok(())
}
