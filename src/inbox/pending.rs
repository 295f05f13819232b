//! What waits for a name, read without a lock.

use anyhow::Result;

use crate::context::{Context, FileContext};
use crate::model::{Entry, Message, Name, Status};

/// What waits for the name. It takes no lock, and writes nothing.
pub fn waiting(cx: &FileContext, name: &Name) -> Result<Vec<Entry>> {
    let (now, mut entries) = (cx.now(), cx.store.inboxes.entries(name)?);
    entries.retain(|entry| !entry.has_expired(now));
    Ok(entries)
}

/// How many messages wait for the name.
pub fn pending(cx: &FileContext, name: &Name) -> Result<usize> {
    waiting(cx, name).map(|entries| entries.len())
}

/// The requests that a name has been shown and has yet to answer.
pub fn still_owed(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let mut open = cx.db.messages()?.open_for(name)?;
    open.retain(|message| {
        message
            .recipient(name)
            .is_some_and(|it| it.status != Status::Pending)
    });
    Ok(open)
}
