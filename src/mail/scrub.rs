//! Removing what is left of purged messages from the store's files.
//!
//! A purge rewrites the history, but the text may remain in old git objects and in the state of an
//! inbox. So a purge, whether made here or fetched, requests the scrub job, which this module does.

use anyhow::Result;

use super::attach;
use crate::context::Context;
use crate::inbox;
use crate::model::Author;
use crate::store::database::maintain;
use crate::store::{Job, Lock};

/// Does the scrub job, if it has been requested.
pub fn scrub_if_requested(cx: &Context) -> Result<()> {
    if !cx.store.jobs.has(Job::Scrub) {
        return Ok(());
    }

    let locks = &cx.store.locks;
    locks.with_lock(Lock::Sync, || locks.with_lock(Lock::Import, || scrub(cx)))
}

fn scrub(cx: &Context) -> Result<()> {
    attach::restore_purged_parts(cx)?;
    maintain::scrub(&cx.db)?;
    scrub_inbox_states(cx)?;

    // The request is cleared last, so that a scrub that is killed is done again. The locks keep a
    // second purge from making a new request in between.
    cx.store.jobs.take(Job::Scrub)?;
    Ok(())
}

fn scrub_inbox_states(cx: &Context) -> Result<()> {
    let purged = cx.db.index()?.purged()?;
    for name in cx.store.inboxes.names_with_state()? {
        inbox::open(cx, &name, |mut inbox| {
            inbox.state.owed.retain(|id| !purged.contains(id));
            inbox.state.unconfirmed.retain(|id| !purged.contains(id));
            inbox.state.pause.forget_text(&purged);
            inbox.close(Author::Agent)
        })?;
    }
    Ok(())
}
