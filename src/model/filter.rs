//! Choosing messages.

use std::str::FromStr;

use anyhow::Result;

use super::{Id, Message, MessageType, Name, Time};
use crate::error::FaultKind::Invalid;

/// Narrows a listing. Every part that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub from: Option<Name>,
    pub to: Option<Name>,
    pub kind: Option<MessageType>,
    pub task: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// For paging: only what comes before this message.
    pub before: Option<Id>,
    pub limit: Option<usize>,
}

impl Filter {
    pub fn accepts(&self, message: &Message) -> bool {
        self.from.as_ref().is_none_or(|name| *name == message.from)
            && self
                .to
                .as_ref()
                .is_none_or(|name| message.to.contains(name) && message.belongs_here(name))
            && self.kind.is_none_or(|kind| kind == message.kind)
            && self
                .task
                .as_ref()
                .is_none_or(|task| message.task.as_ref() == Some(task))
            && self.covers(message.sent_at)
    }

    pub fn covers(&self, time: Time) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time <= until)
    }

    /// Whether it asks for more than a time.
    pub fn is_about_mail(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.kind.is_some() || self.task.is_some()
    }
}

/// What a recipient's copy still waits for.
#[derive(Clone, Copy)]
pub enum Awaiting {
    Delivery,
    /// A reply, or an ack where one was asked for.
    Answer,
}

impl FromStr for Awaiting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "pending" => Ok(Self::Delivery),
            "open" => Ok(Self::Answer),
            _ => Err(Invalid.error(
                format!("{text:?} is not a state"),
                "use one of: pending, open",
            )),
        }
    }
}
