//! The parts of attachments, and the messages that name them.

use std::ops::Deref;

use anyhow::Result;

use super::{Changes, Index};
use crate::format::SignedEvent;
use crate::model::{Attachment, Content, Event, EventKind, Id};

/// A part counts whichever machine wrote it, since the message's signature covers its hash.
pub(super) fn add_part(index: &Index, event: &Event, changes: &mut Changes) -> Result<()> {
    let Some(hash) = event.kind.bytes_of_part().map(|bytes| Id::of(&bytes)) else {
        return Ok(());
    };
    index.run(
        "INSERT OR IGNORE INTO parts VALUES (?, ?)",
        (&hash, &event.id),
    )?;
    changes
        .with_files
        .extend(index.column::<Id>("SELECT message FROM attached WHERE hash = ?", [&hash])?);
    Ok(())
}

pub(super) fn add_message(
    index: &Index,
    id: &Id,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    // The key stands in for the parts that an empty file lacks.
    for hash in content
        .attachments
        .iter()
        .flat_map(|it| it.parts.iter().cloned().chain([it.key()]))
    {
        index.run("INSERT OR IGNORE INTO attached VALUES (?, ?)", (hash, id))?;
        changes.with_files.insert(id.clone());
    }
    Ok(())
}

queries!(Parts);

impl<I: Deref<Target = Index>> Parts<I> {
    pub fn has_part(&self, hash: &Id) -> Result<bool> {
        self.exists("SELECT 1 FROM parts WHERE hash = ?", [hash])
    }

    pub fn read(&self, hash: &Id) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT bytes FROM parts JOIN events ON id = event WHERE hash = ?";
        let signed = self.one(sql, [hash])?.map(SignedEvent::parse).transpose()?;
        Ok(signed
            .and_then(|it| it.event.ok()?.kind.bytes_of_part())
            .filter(|bytes| Id::of(bytes) == *hash))
    }

    pub fn messages_with_files(&self) -> Result<Vec<Id>> {
        self.column("SELECT DISTINCT message FROM attached", [])
    }

    pub fn attachments_of(&self, message: &Id) -> Result<Vec<Attachment>> {
        Ok(match self.event(message)?.map(|event| event.kind) {
            Some(EventKind::Sent(content)) => content.attachments,
            _ => Vec::new(),
        })
    }

    /// The events of the parts that these messages need, and no other does.
    pub fn only_for(&self, messages: &[Id]) -> Result<Vec<Id>> {
        let mut events = Vec::new();
        for message in messages {
            for hash in self
                .attachments_of(message)?
                .into_iter()
                .flat_map(|it| it.parts)
            {
                let users =
                    self.column::<Id>("SELECT message FROM attached WHERE hash = ?", [&hash])?;
                if users.iter().all(|it| messages.contains(it)) {
                    events.extend(
                        self.column::<Id>("SELECT event FROM parts WHERE hash = ?", [&hash])?,
                    );
                }
            }
        }
        events.sort();
        events.dedup();
        Ok(events)
    }
}
