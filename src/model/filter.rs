//! The conditions by which a listing chooses messages.
//!
//! [`Filter::accepts`] judges one message alone. Paging, with `before` and `limit`, is left to the
//! code that makes the listing.

use std::str::FromStr;

use anyhow::Result;
use serde_json::Value;

use super::{Event, EventKind, Id, Message, MessageType, Name, Time};
use crate::error::ErrorKind::Invalid;
use crate::limits;

/// Narrows a listing. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub from: Option<Name>,
    pub to: Option<Name>,
    /// If there are any, one of these names must be the sender or a recipient.
    pub parties: Vec<Name>,
    pub kind: Option<MessageType>,
    pub task: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// For paging: list only what comes before this message.
    pub before: Option<Id>,
    pub limit: Option<usize>,
    pub bodies: Bodies,
}

/// How much of each message a listing holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bodies {
    #[default]
    Whole,
    /// Only the start of the body's first line, and no data, so that a long listing of large
    /// messages needs little memory. Whoever wants more loads one message at a time.
    FirstLine,
}

impl Bodies {
    /// Drops what is not to be held of a message's body and data.
    pub fn apply(self, body: &mut String, data: &mut Option<Value>) {
        if self == Self::FirstLine {
            let first_line = body.trim_start().lines().next().unwrap_or_default();
            *body = first_line.chars().take(limits::LINE).collect();
            *data = None;
        }
    }

    pub fn apply_to_event(self, event: &mut Event) {
        if let EventKind::Sent(content) = &mut event.kind {
            self.apply(&mut content.body, &mut content.data);
        }
    }
}

impl Filter {
    pub fn accepts(&self, message: &Message) -> bool {
        if let Some(sender) = &self.from
            && *sender != message.from
        {
            return false;
        }
        if let Some(recipient) = &self.to
            && !is_recipient(message, recipient)
        {
            return false;
        }
        if !self.parties.is_empty() && !self.parties.iter().any(|name| is_party(message, name)) {
            return false;
        }
        if let Some(kind) = self.kind
            && kind != message.kind
        {
            return false;
        }
        if let Some(task) = &self.task
            && message.task.as_ref() != Some(task)
        {
            return false;
        }
        self.covers(message.sent_at)
    }

    /// Whether `time` lies between `since` and `until`, both included.
    pub fn covers(&self, time: Time) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time <= until)
    }

    /// Whether the filter has a condition that only a message can meet, and not just a time.
    pub fn is_about_mail(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.kind.is_some() || self.task.is_some()
    }
}

fn is_recipient(message: &Message, name: &Name) -> bool {
    message.to.contains(name) && message.belongs_here(name)
}

fn is_party(message: &Message, name: &Name) -> bool {
    message.from == *name || is_recipient(message, name)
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
