//! What a tombstone keeps of the messages that it purges.
//!
//! A purge removes a text, and must not undo what the message has done. So a tombstone keeps the
//! outcome of an answer, and the effect of a signal to `all`. Nothing here is free text.

use serde::{Deserialize, Serialize};

use super::{
    Answer, Author, Content, Header, Id, Message, MessageType, Name, Priority, Signal, Time,
};

/// An answer to a task without its text, so that the task keeps its outcome after a purge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgedAnswer {
    pub id: Id,
    pub clock: i64,
    pub time: Time,
    pub actor: Name,
    /// The `answers` of the purged message.
    pub closes: Vec<Answer>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// A pause or a resume to `all` without its text, so that a purge frees nobody and holds nobody.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgedSignal {
    pub id: Id,
    pub clock: i64,
    pub time: Time,
    pub actor: Name,
    pub by: Author,
    pub signal: Signal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retracted: bool,
}

impl PurgedSignal {
    /// The signal as a message with no text and no recipients.
    pub fn to_message(&self, tombstone: &Header) -> Message {
        let header = Header {
            clock: self.clock,
            time: self.time,
            actor: self.actor.clone(),
            by: self.by,
            ..tombstone.clone()
        };
        let content = Content::new(Vec::new(), String::new());
        Message {
            kind: MessageType::Signal,
            priority: Priority::High,
            signal: Some(self.signal),
            until: self.until,
            retracted: self.retracted,
            ..Message::new(self.id.clone(), &header, content)
        }
    }
}
