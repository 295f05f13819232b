//! Looking at what waits for a name, and at what the name owes.
//!
//! These functions take no inbox's lock and mark nothing. They do not apply the policy either, so a
//! count may include mail that a reader will refuse.

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::model::{Entry, Message, Name, Status};

/// The entries in the name's inbox that have not expired.
pub fn pending_entries(cx: &FileContext, name: &Name) -> Result<Vec<Entry>> {
    let now = cx.now();
    let mut entries = cx.store.inboxes.entries(name)?;
    entries.retain(|entry| !entry.has_expired(now));
    Ok(entries)
}

/// How many messages wait for the name.
pub fn count_pending(cx: &FileContext, name: &Name) -> Result<usize> {
    let entries = pending_entries(cx, name)?;
    Ok(entries.len())
}

/// The requests that a name has been shown and has yet to answer, with only the start of each body.
pub fn unanswered_requests(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let messages = cx.db.messages()?;

    let mut unanswered = Vec::new();
    for id in messages.open_ids(name)? {
        if let Some(message) = messages.message(&id)?
            && let Some(copy) = message.copy_here(name)
            && copy.open
            && copy.status != Status::Pending
        {
            unanswered.push(message.brief());
        }
    }
    Ok(unanswered)
}
