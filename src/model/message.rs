//! A message as readers see it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::words;
use super::{Author, Content, Header, Id, MessageType, Name, Priority, Signal, Time};

words! {
    /// What became of one recipient's copy. Where several hold, the last in this list counts.
    Status, "status":
    /// It waits in the inbox.
    Pending = "pending",
    /// Its TTL ran out, or a newer `status` replaced it.
    Expired = "expired",
    /// The recipient's machine refused it.
    Failed = "failed",
    /// The sender took it back.
    Retracted = "retracted",
    /// A hook put it in the agent's context.
    Delivered = "delivered",
    /// The recipient fetched it, or answered it.
    Read = "read",
    /// The recipient said that it has it.
    Acked = "acked",
}

/// One recipient of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipient {
    /// Who.
    pub name: Name,
    /// What became of their copy.
    pub status: Status,
    /// When it came to that status. `None` while it is pending.
    pub at: Option<Time>,
    /// Why it failed, expired or is stuck.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The reply that answered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Id>,
    /// Whether the sender still waits for this recipient's reply or ack.
    #[serde(default)]
    pub open: bool,
    /// Whether the duty to answer has gone to someone else.
    #[serde(skip)]
    pub(crate) forwarded: bool,
}

/// A message. It serialises to what `msg --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// The hash of its event.
    pub id: Id,
    /// The sender.
    pub from: Name,
    /// The recipients, with groups expanded.
    pub to: Vec<Name>,
    /// What it is for.
    #[serde(rename = "type")]
    pub kind: MessageType,
    /// How soon it is shown.
    pub priority: Priority,
    /// One line.
    pub subject: Option<String>,
    /// The text, as it was given.
    pub body: String,
    /// Structured data that came with it.
    pub data: Option<Value>,
    /// The sender's label for the work that it belongs to.
    pub task: Option<String>,
    /// By the sender's clock.
    pub sent_at: Time,
    /// It is not delivered after this.
    pub expires_at: Option<Time>,
    /// Whether a person or an agent wrote it.
    pub by: Author,
    /// The label of the machine that signed it.
    pub machine: String,
    /// Whether that is another machine.
    pub remote: bool,
    /// Whether the sender asked for an ack.
    pub ack_required: bool,
    /// What a message of type `signal` asks for.
    pub signal: Option<Signal>,
    /// The message that it replies to.
    pub reply_to: Option<Id>,
    /// The first message of its thread.
    pub thread: Id,
    /// Who wrote the text, when the sender only passed it on.
    pub forwarded_from: Option<Name>,
    /// Whether the sender took it back, even if some had seen it.
    pub retracted: bool,
    /// What became of each copy.
    pub recipients: Vec<Recipient>,
    /// Its place in the order of events.
    pub(crate) clock: i64,
    /// The whole length of body and data, in an inbox entry that holds only their start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cut_from: Option<usize>,
}

impl Message {
    /// The message as it was sent, before anything is known of its recipients.
    pub(crate) fn new(id: Id, head: &Header, content: Content) -> Self {
        Self {
            from: head.actor.clone(),
            to: content.to,
            kind: content.kind,
            priority: content.priority,
            subject: content.subject,
            body: content.body,
            data: content.data,
            task: content.task,
            sent_at: head.time,
            expires_at: content.expires,
            by: head.by,
            machine: head.label.clone(),
            remote: false,
            ack_required: content.ack,
            signal: content.signal,
            reply_to: content.reply_to,
            thread: content.thread.unwrap_or_else(|| id.clone()),
            forwarded_from: content.forwards.map(|forward| forward.origin),
            retracted: false,
            recipients: Vec::new(),
            clock: head.clock,
            cut_from: None,
            id,
        }
    }

    pub(crate) fn recipient(&self, name: &Name) -> Option<&Recipient> {
        self.recipients.iter().find(|recipient| recipient.name == *name)
    }

    /// `human` is the person at the clone that the mail was sent from, and at no other.
    pub(crate) fn belongs_here(&self, name: &Name) -> bool {
        !(name.is_human() && self.remote)
    }

    /// The name's copy, unless that is another clone's.
    pub(crate) fn copy_here(&self, name: &Name) -> Option<&Recipient> {
        self.recipient(name).filter(|_| self.belongs_here(name))
    }

    /// Whether the sender expects a reply or an ack.
    pub(crate) fn wants_response(&self) -> bool {
        self.kind == MessageType::Request || self.ack_required
    }

    /// Whether a wait on it ends with acks. A request needs a reply.
    pub(crate) fn awaits_acks(&self) -> bool {
        self.ack_required && self.kind != MessageType::Request
    }

    /// The message with only the start of its body, for a reminder.
    pub(crate) fn brief(&self) -> Self {
        let body: String = self.body.chars().take(200).collect();
        let is_cut = body.len() < self.body.len() || self.data.is_some();
        let size = || self.body.len() + self.data.as_ref().map_or(0, |data| data.to_string().len());
        let cut_from = self.cut_from.or(is_cut.then(size));
        Self { body, cut_from, data: None, to: Vec::new(), recipients: Vec::new(), ..self.clone() }
    }

    /// The subject, else the first line of the body. It is the sender's text, not yet escaped.
    pub(crate) fn gist(&self) -> String {
        gist(self.signal, self.subject.as_deref(), &self.body)
    }
}

impl Content {
    pub fn gist(&self) -> String {
        gist(self.signal, self.subject.as_deref(), &self.body)
    }
}

fn gist(signal: Option<Signal>, subject: Option<&str>, body: &str) -> String {
    let line = subject.or_else(|| body.lines().map(str::trim).find(|line| !line.is_empty()));
    match (signal, line) {
        (Some(signal), Some(reason)) => format!("{signal}: {reason}"),
        (Some(signal), None) => signal.to_string(),
        (None, line) => line.unwrap_or("(data)").to_owned(),
    }
}
