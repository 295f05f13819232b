//! What a `sent` event carries.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attachment, Id, MachineId, Name, Time, check_attachments, check_count};
use crate::error::FaultKind::Invalid;
use crate::limits;

/// Defines an enum whose values are single words, the same in JSON, flags and settings.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident, $noun:literal:
        $($(#[$each:meta])* $variant:ident = $word:literal $(| $alias:literal)?,)+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum $name { $($(#[$each])* $variant,)+ }

        impl $name {
            /// The word that JSON and the command line use.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word $(| $alias)? => Ok(Self::$variant),)+
                    _ => Err($crate::error::FaultKind::Invalid.error(
                        format!("{text:?} is not a {}", $noun),
                        format!("use one of: {}", [$($word),+].join(", ")),
                    )),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(super) use words;

words! {
    /// What a message is for.
    MessageType, "message type":
    /// News that needs no answer.
    Notification = "notification",
    /// Stays open until a reply closes it.
    Request = "request",
    /// Closes a request.
    Response = "response",
    /// An instruction, which goes stale.
    Command = "command",
    /// Progress. Only a sender's newest is delivered.
    Status = "status",
    /// Pause, resume or abort.
    Signal = "signal",
}

words! {
    /// Mail is shown highest first, then oldest first.
    Priority, "priority":
    /// Waits for the next prompt, and wakes nobody.
    Low = "low",
    /// The default.
    Normal = "normal" | "medium",
    /// The default for pause and resume.
    High = "high",
    /// The default for abort.
    Urgent = "urgent",
}

words! {
    /// What a message of type `signal` asks for.
    Signal, "signal":
    /// Stop working until resumed.
    Pause = "pause",
    /// End a pause.
    Resume = "resume",
    /// Drop the current work.
    Abort = "abort",
}

/// A message, and the recipient of it on whose behalf a reply answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub id: Id,
    pub name: Name,
}

/// The message that a forward passes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forward {
    pub id: Id,
    /// Who wrote the text, at the start of the chain.
    pub origin: Name,
    /// The recipients whose duty to answer moves with it.
    pub relieves: Vec<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Content {
    pub to: Vec<Name>,
    #[serde(rename = "type")]
    pub kind: MessageType,
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub body: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    /// When a pause ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ack: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<Signal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<Id>,
    /// The first message of the thread, so that no reader has to follow a chain with gaps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forwards: Option<Forward>,
    /// Only one of the recipients gets the request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one: bool,
    /// The requests that must be done before this one is shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// The first request of which this is a new try. What waits for that one accepts this too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<Id>,
    /// In an answer: the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The sender's own name for this send, by which a repeat of it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The person whom `human` means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// For each other project among the recipients: the one machine whose link is to carry it there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub via: BTreeMap<Name, MachineId>,
}

impl Content {
    /// A notification of normal priority.
    pub fn new(to: Vec<Name>, body: String) -> Self {
        Self {
            to,
            kind: MessageType::Notification,
            priority: Priority::Normal,
            subject: None,
            body,
            data: None,
            task: None,
            expires: None,
            until: None,
            ack: false,
            signal: None,
            reply_to: None,
            thread: None,
            answers: Vec::new(),
            forwards: None,
            one: false,
            after: Vec::new(),
            due: None,
            retries: None,
            failed: false,
            key: None,
            owner: None,
            attachments: Vec::new(),
            via: BTreeMap::new(),
        }
    }

    /// Whether a recipient is shown it only on a condition.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    pub fn gist(&self) -> String {
        gist(self.signal, self.subject.as_deref(), &self.body)
    }

    /// The same rules hold for what we send and for what arrives.
    pub fn check(&self) -> Result<()> {
        let relieved = self
            .forwards
            .as_ref()
            .map_or(0, |forward| forward.relieves.len());
        if self.to.is_empty()
            || self.to.len().max(self.answers.len()).max(relieved) > limits::RECIPIENTS
        {
            return Err(Invalid.error(
                format!(
                    "a message has 1 to {} recipients, not {}",
                    limits::RECIPIENTS,
                    self.to.len()
                ),
                "`msg who` lists the names",
            ));
        }
        if self.body.len() > limits::BODY {
            return Err(Invalid.error(
                "the body is over the limit of 1 MiB",
                "send it as a file, with --attach",
            ));
        }
        if self.body.trim().is_empty() && self.data.is_none() && self.signal.is_none() {
            return Err(Invalid.error(
                "the body is empty",
                "give the text as arguments, with --file, or on stdin",
            ));
        }
        if self.signal.is_some() != (self.kind == MessageType::Signal) {
            return Err(Invalid.error(
                "a signal is pause, resume or abort",
                "use `msg signal NAME pause`",
            ));
        }
        check_line("subject", self.subject.as_deref())?;
        check_line("task", self.task.as_deref())?;
        check_line("key", self.key.as_deref())?;
        check_count("tasks to wait for", self.after.len())?;
        check_attachments(self.attachments.len())?;
        self.attachments.iter().try_for_each(Attachment::check)?;
        if self.kind != MessageType::Request && (self.is_gated() || self.due.is_some()) {
            return Err(Invalid.error(
                "only a request can go to one, wait for others, or be due",
                "use `msg assign`",
            ));
        }
        self.data.as_ref().map_or(Ok(()), check_data)
    }
}

/// Checks a field that is shown on one line.
pub fn check_line(field: &str, text: Option<&str>) -> Result<()> {
    match text {
        Some(text) if text.chars().count() > limits::LINE || text.contains(['\n', '\r']) => {
            Err(Invalid.error(
                format!(
                    "the {field} must be one line of at most {} characters",
                    limits::LINE
                ),
                "put the rest in a message body",
            ))
        }
        _ => Ok(()),
    }
}

fn check_data(data: &Value) -> Result<()> {
    fn too_deep(value: &Value, room: usize) -> bool {
        match value {
            Value::Array(items) => room == 0 || items.iter().any(|item| too_deep(item, room - 1)),
            Value::Object(members) => {
                room == 0 || members.values().any(|item| too_deep(item, room - 1))
            }
            _ => false,
        }
    }
    if too_deep(data, limits::NESTING) {
        let message = format!("the data nests deeper than {} levels", limits::NESTING);
        return Err(Invalid.error(message, "flatten it, or send it as the body"));
    }
    if data.to_string().len() > limits::DATA {
        return Err(Invalid.error(
            "the data is over the limit of 256 KiB",
            "send it as a file, with --attach",
        ));
    }
    Ok(())
}

pub(super) fn gist(signal: Option<Signal>, subject: Option<&str>, body: &str) -> String {
    let line = subject.or_else(|| body.lines().map(str::trim).find(|line| !line.is_empty()));
    match (signal, line) {
        (Some(signal), Some(reason)) => format!("{signal}: {reason}"),
        (Some(signal), None) => signal.to_string(),
        (None, line) => line.unwrap_or("(data)").to_owned(),
    }
}

impl Signal {
    /// Whether it sets the state of being paused, which the latest such signal decides.
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Pause | Self::Resume)
    }
}
