//! Removing what is left of purged messages.

use anyhow::Result;

use super::attach;
use crate::context::Context;
use crate::inbox;
use crate::model::Author;
use crate::store::database::maintain;
use crate::store::{Job, Lock};

/// Removes what is left of purged messages from the store's files.
pub fn scrub_if_asked(cx: &Context) -> Result<()> {
    if !cx.store.jobs.has(Job::Scrub) {
        return Ok(());
    }
    let scrub = || {
        maintain::scrub(&cx.db)?;
        attach::restore(cx)?;
        let purged = cx.db.index()?.purged()?;
        for name in cx.store.inboxes.names_with_state()? {
            inbox::open(cx, &name, |mut inbox| {
                inbox.state.owed.retain(|id| !purged.contains(id));
                inbox.state.offers.retain(|id| !purged.contains(id));
                inbox.state.pause.forget_text(&purged);
                inbox.close(Author::Agent)
            })?;
        }
        // Taken last, so that a scrub that is killed is done again. The locks keep a second purge from asking in between.
        cx.store.jobs.take(Job::Scrub).map(drop)
    };
    cx.store
        .locks
        .holding(Lock::Sync, || cx.store.locks.holding(Lock::Import, scrub))
}
