//! The parts of attachments, and the messages that need them.
//!
//! An attachment is split into parts, and each part is an event. A message names its parts by the
//! hashes of their bytes, so messages can share a part. A part may arrive before or after its
//! message.

use std::ops::Deref;

use anyhow::Result;

use super::connection::queries;
use super::{Changes, Index};
use crate::model::{Attachment, Content, Event, EventKind, Id};

/// Records the event if it is a part. A part counts whichever machine wrote it, because the
/// signature of the message covers the part's hash.
pub(super) fn add_part(index: &Index, event: &Event, changes: &mut Changes) -> Result<()> {
    let Some(bytes) = event.kind.bytes_of_part() else {
        return Ok(());
    };
    let hash = Id::of(&bytes);
    index.execute(
        "INSERT OR IGNORE INTO parts VALUES (?, ?)",
        (&hash, &event.id),
    )?;
    changes
        .with_attachments
        .extend(messages_needing(index, &hash)?);
    Ok(())
}

/// Records which parts a message needs.
pub(super) fn add_attachments(
    index: &Index,
    message: &Id,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO attached VALUES (?, ?)";
    for attachment in &content.attachments {
        for hash in &attachment.parts {
            index.execute(sql, (hash, message))?;
        }
        // An empty file has no parts, so the attachment's key gives the message a row too.
        index.execute(sql, (attachment.key(), message))?;
        changes.with_attachments.insert(message.clone());
    }
    Ok(())
}

fn messages_needing(index: &Index, hash: &Id) -> Result<Vec<Id>> {
    index.column("SELECT message FROM attached WHERE hash = ?", [hash])
}

queries!(Parts);

impl<I: Deref<Target = Index>> Parts<I> {
    pub fn has_part(&self, hash: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM parts WHERE hash = ?", [hash])
    }

    pub fn has_all_parts(&self, attachment: &Attachment) -> Result<bool> {
        for hash in &attachment.parts {
            if !self.has_part(hash)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The bytes of a part, or `None` if the part is missing or does not match its hash.
    pub fn read(&self, hash: &Id) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM parts JOIN events ON id = event WHERE hash = ?";
        if let Some(signed) = self.signed_event(sql, [hash])?
            && let Ok(event) = signed.event
            && let Some(bytes) = event.kind.bytes_of_part()
            && Id::of(&bytes) == *hash
        {
            return Ok(Some(bytes));
        }
        Ok(None)
    }

    pub fn messages_with_files(&self) -> Result<Vec<Id>> {
        self.column("SELECT DISTINCT message FROM attached", [])
    }

    pub fn attachments_of(&self, message: &Id) -> Result<Vec<Attachment>> {
        match self.event(message)?.map(|event| event.kind) {
            Some(EventKind::Sent(content)) => Ok(content.attachments),
            _ => Ok(Vec::new()),
        }
    }

    /// The events of the parts that these messages need, and that no other message needs.
    pub fn needed_only_by(&self, messages: &[Id]) -> Result<Vec<Id>> {
        let mut events = Vec::new();
        for message in messages {
            let attachments = self.attachments_of(message)?;
            for hash in attachments.iter().flat_map(|attachment| &attachment.parts) {
                let needed_by = messages_needing(self, hash)?;
                if needed_by.iter().all(|id| messages.contains(id)) {
                    let sql = "SELECT event FROM parts WHERE hash = ?";
                    events.extend(self.column::<Id>(sql, [hash])?);
                }
            }
        }
        events.sort();
        events.dedup();
        Ok(events)
    }
}
