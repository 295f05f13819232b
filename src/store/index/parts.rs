//! The parts of attachments, and the messages that need them.
//!
//! An attachment is split into parts, and each part is an event. A message names its parts by the
//! hashes of their bytes, so messages can share a part. A part may arrive before or after its
//! message.
//!
//! The index has no copy of a part's bytes, and only knows which git blob holds them. A purged part
//! leaves `events` at once. Its row in `parts` stays until the scrub, as its blob does.

use std::ops::Deref;

use anyhow::Result;

use super::connection::queries;
use super::{Changes, Index};
use crate::format::SignedEvent;
use crate::model::{Attachment, Event, Id};
use crate::store::history::objects::{Kind, Object};

/// Where git has the event of one part.
pub struct StoredPart {
    pub event: Id,
    pub blob: String,
}

/// Stores a part's event, without its bytes. A part counts whichever machine wrote it, because the
/// signature of the message covers the part's hash. So no change of trust affects it.
pub(super) fn add_part(
    index: &Index,
    signed: &SignedEvent,
    event: &Event,
    changes: &mut Changes,
) -> Result<()> {
    // With no clock, the event stays out of every listing.
    index.execute(
        "INSERT INTO events (id, time, machine) VALUES (?, ?, ?)",
        (&signed.id, signed.time, &event.head.machine),
    )?;

    let hash = event.kind.bytes_of_part().map(|bytes| Id::of(&bytes));
    let blob = Object::new(Kind::Blob, signed.bytes.clone()).id;
    index.execute(
        "INSERT OR REPLACE INTO parts VALUES (?, ?, ?)",
        (&signed.id, hash, blob.to_string()),
    )?;
    changes.has_new_parts = true;
    Ok(())
}

/// Records which parts a message needs.
pub(super) fn add_attachments(index: &Index, message: &Id, files: &[Attachment]) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO attached VALUES (?, ?)";
    for attachment in files {
        for hash in &attachment.parts {
            index.execute(sql, (hash, message))?;
        }
        // An empty file has no parts, so the attachment's key gives the message a row too.
        index.execute(sql, (attachment.key(), message))?;
    }
    Ok(())
}

queries!(Parts);

impl<I: Deref<Target = Index>> Parts<I> {
    pub fn has_part(&self, hash: &Id) -> Result<bool> {
        Ok(!self.events_with(hash)?.is_empty())
    }

    pub fn has_all_parts(&self, attachment: &Attachment) -> Result<bool> {
        for hash in &attachment.parts {
            if !self.has_part(hash)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The events in the history that hold the bytes with this hash.
    fn events_with(&self, hash: &Id) -> Result<Vec<Id>> {
        let sql = "SELECT event FROM parts JOIN events ON id = event WHERE hash = ?";
        self.column(sql, [hash])
    }

    /// The blobs of all events that hold the bytes with this hash. That includes the events that
    /// are purged, and not yet scrubbed.
    pub fn blobs_with(&self, hash: &Id) -> Result<Vec<String>> {
        self.column("SELECT blob FROM parts WHERE hash = ?", [hash])
    }

    /// The blob of an event, if the event is a part.
    pub fn blob_of(&self, event: &Id) -> Result<Option<String>> {
        self.value("SELECT blob FROM parts WHERE event = ?", [event])
    }

    /// Every part in the history, in the order of arrival.
    pub fn all(&self) -> Result<Vec<StoredPart>> {
        let sql = "SELECT event, blob FROM parts JOIN events ON id = event ORDER BY seq";
        self.rows(sql, [], |row| {
            Ok(StoredPart {
                event: row.get(0)?,
                blob: row.get(1)?,
            })
        })
    }

    /// Forgets a part that git has lost, so that a sync or a send can bring the part again.
    pub fn forget_lost(&self, event: &Id) -> Result<()> {
        self.execute("DELETE FROM events WHERE id = ?", [event])?;
        self.execute("DELETE FROM parts WHERE event = ?", [event])?;
        Ok(())
    }

    pub fn forget_purged(&self) -> Result<()> {
        let sql = "DELETE FROM parts WHERE event IN (SELECT id FROM purged)";
        self.execute(sql, [])?;
        Ok(())
    }

    pub fn messages_with_files(&self) -> Result<Vec<Id>> {
        self.column("SELECT DISTINCT message FROM attached", [])
    }

    pub fn attachments_of(&self, message: &Id) -> Result<Vec<Attachment>> {
        match self.event(message)? {
            Some(event) => Ok(event.kind.attachments().to_vec()),
            None => Ok(Vec::new()),
        }
    }

    /// The events of the parts that these messages need, and that no other message needs.
    pub fn needed_only_by(&self, messages: &[Id]) -> Result<Vec<Id>> {
        let mut events = Vec::new();
        for message in messages {
            let attachments = self.attachments_of(message)?;
            for hash in attachments.iter().flat_map(|attachment| &attachment.parts) {
                let sql = "SELECT message FROM attached WHERE hash = ?";
                let needed_by: Vec<Id> = self.column(sql, [hash])?;
                if needed_by.iter().all(|id| messages.contains(id)) {
                    events.extend(self.events_with(hash)?);
                }
            }
        }
        events.sort();
        events.dedup();
        Ok(events)
    }
}
