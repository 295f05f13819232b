//! Events as the log and the live streams show them.

use anyhow::Result;
use serde::Serialize;

use crate::event::{Author, Event, Id, Message, Name, Time, What};
use crate::office::Office;
use crate::text;

#[derive(Clone, Serialize)]
pub struct Happening {
    pub id: Id,
    /// The order of its arrival on this machine.
    #[serde(skip)]
    #[expect(dead_code)]
    pub seq: i64,
    pub kind: &'static str,
    pub time: Time,
    pub actor: Name,
    pub by: Author,
    pub machine: String,
    /// One line, already escaped: the subject of its commit.
    pub summary: String,
    /// The messages that a receipt, retraction or purge is about.
    pub about: Vec<Id>,
    /// What a `sent` event sent.
    pub message: Option<Message>,
}

impl Office {
    pub fn happening(&self, seq: i64, event: &Event) -> Result<Happening> {
        let index = self.store.index()?;
        Ok(Happening {
            id: event.id.clone(),
            seq,
            kind: event.what.kind(),
            time: event.head.time,
            actor: event.head.actor.clone(),
            by: event.head.by,
            machine: index.machine_label(&event.head.machine)?.0,
            summary: text::describe(event),
            about: event.what.about().to_vec(),
            message: if matches!(event.what, What::Sent(_)) { index.message(&event.id)? } else { None },
        })
    }

    /// A message and every copy that was forwarded from it: all that holds its text.
    pub fn copies_of(&self, message: &Message) -> Result<Vec<Id>> {
        let thread = self.store.index()?.thread(&message.thread)?;
        let is_copy = |other: &&Message| {
            other.id == message.id
                || (other.forwarded_from.is_some() || message.forwarded_from.is_some()) && other.body == message.body
        };
        Ok(thread.iter().filter(is_copy).map(|copy| copy.id.clone()).collect())
    }
}
