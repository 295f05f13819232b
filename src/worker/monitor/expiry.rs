//! Recording that commands and requests have expired, which tells their senders.
//!
//! Opening and closing an inbox records the expiry of what is in it. A reader does that anyway, so
//! this module matters for an inbox that nobody reads.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::inbox;
use crate::model::{Author, Id, Name};

/// Returns whether any pending command or request here has a TTL.
pub fn record_expired_work(cx: &Context) -> Result<bool> {
    let pending_work = cx.db.messages()?.pending_work()?;

    let mut has_expiring_work = false;
    for work in pending_work.chunk_by(|(left, _), (right, _)| left == right) {
        let (name, _) = &work[0];
        let ids: HashSet<&Id> = work.iter().map(|(_, id)| id).collect();

        let mut expiring = cx.store.inboxes.entries(name)?;
        expiring.retain(|entry| entry.expires.is_some() && ids.contains(&entry.id));

        // Only the recipient's machine knows that a message has not been shown.
        if expiring.is_empty() || reads_mail_elsewhere(cx, name)? {
            continue;
        }
        has_expiring_work = true;

        if expiring.iter().any(|entry| entry.has_expired(cx.now())) {
            inbox::try_open(cx, name, Duration::ZERO, |inbox| inbox.close(Author::Agent))?;
        }
    }
    Ok(has_expiring_work)
}

fn reads_mail_elsewhere(cx: &Context, name: &Name) -> Result<bool> {
    if name.is_linked() {
        return Ok(true);
    }
    let record = cx.db.names()?.record(name)?;
    Ok(record.is_some_and(|record| record.remote))
}
