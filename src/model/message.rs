//! A message as readers see it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::{gist, words};
use super::{Attachment, Author, Content, Header, Id, MessageType, Name, Priority, Signal, Time};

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
pub struct Recipient {
    pub name: Name,
    pub status: Status,
    pub at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Id>,
    /// Whether the sender still waits for this recipient's reply or ack.
    #[serde(default)]
    pub open: bool,
    /// Whether the duty to answer has gone to someone else.
    #[serde(skip)]
    pub forwarded: bool,
    /// Whether its answer says that the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Whether the task is kept from this recipient: it waits for others, or is not this one's to do.
    #[serde(skip)]
    pub withheld: bool,
}

/// Its serde form is an inbox entry, which older versions on this machine read too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: Id,
    pub from: Name,
    pub to: Vec<Name>,
    #[serde(rename = "type")]
    pub kind: MessageType,
    pub priority: Priority,
    pub subject: Option<String>,
    pub body: String,
    pub data: Option<Value>,
    pub task: Option<String>,
    pub sent_at: Time,
    pub expires_at: Option<Time>,
    /// When a pause ends by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    pub by: Author,
    /// The label of the machine that signed it.
    pub machine: String,
    /// Whether that is another machine.
    pub remote: bool,
    pub ack_required: bool,
    pub signal: Option<Signal>,
    pub reply_to: Option<Id>,
    pub thread: Id,
    /// Who wrote the text, when the sender only passed it on.
    pub forwarded_from: Option<Name>,
    pub retracted: bool,
    pub recipients: Vec<Recipient>,
    /// Its place in the order of events.
    pub clock: i64,
    /// The whole length of body and data, in an inbox entry that holds only their start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_from: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    /// The start of the answers to those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<Message>,
    /// For a task that has had an earlier holder: what became of that try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The end of the body, in an inbox entry whose body is cut.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    /// Whether its `human` is another person than the one at this clone.
    #[serde(skip)]
    pub is_for_another_person: bool,
}

impl Message {
    /// The message as it was sent, before anything is known of its recipients.
    pub fn new(id: Id, head: &Header, content: Content) -> Self {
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
            until: content.until,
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
            one: content.one,
            after: content.after,
            results: Vec::new(),
            earlier: None,
            due: content.due,
            failed: content.failed,
            key: content.key,
            attachments: content.attachments,
            end: None,
            is_for_another_person: false,
            id,
        }
    }

    pub fn recipient(&self, name: &Name) -> Option<&Recipient> {
        self.recipients
            .iter()
            .find(|recipient| recipient.name == *name)
    }

    /// Whether a recipient is shown it only on a condition.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    /// `human` is the person at the clone that the mail was sent from, here or at any other clone of theirs.
    pub fn belongs_here(&self, name: &Name) -> bool {
        !(name.is_human() && self.is_for_another_person)
    }

    /// The name's copy, unless that is another person's.
    pub fn copy_here(&self, name: &Name) -> Option<&Recipient> {
        self.recipient(name).filter(|_| self.belongs_here(name))
    }

    /// Whether the sender expects a reply or an ack.
    pub fn wants_response(&self) -> bool {
        self.kind == MessageType::Request || self.ack_required
    }

    /// Whether a wait on it ends with acks. A request needs a reply.
    pub fn awaits_acks(&self) -> bool {
        self.ack_required && self.kind != MessageType::Request
    }

    /// The message with only the start of its body, for a reminder.
    pub fn brief(&self) -> Self {
        Self {
            results: Vec::new(),
            attachments: Vec::new(),
            end: None,
            ..self.cut(200, 0)
        }
    }

    /// A copy with no recipients. If the body has more characters or the data more bytes than given, it has the body's start only.
    pub fn cut(&self, most_body: usize, most_data: usize) -> Self {
        let data = self.data.as_ref().map_or(0, |data| data.to_string().len());
        let end = self.body.char_indices().nth(most_body).map(|(at, _)| at);
        let is_cut = end.is_some() || data > most_data;
        Self {
            id: self.id.clone(),
            from: self.from.clone(),
            to: Vec::new(),
            subject: self.subject.clone(),
            body: self.body[..end.unwrap_or(self.body.len())].to_owned(),
            data: self.data.as_ref().filter(|_| !is_cut).cloned(),
            task: self.task.clone(),
            machine: self.machine.clone(),
            reply_to: self.reply_to.clone(),
            thread: self.thread.clone(),
            forwarded_from: self.forwarded_from.clone(),
            after: self.after.clone(),
            results: self.results.clone(),
            earlier: self.earlier.clone(),
            key: None,
            attachments: self.attachments.clone(),
            end: self.end.clone(),
            recipients: Vec::new(),
            cut_from: self.cut_from.or(is_cut.then_some(self.body.len() + data)),
            ..*self
        }
    }

    /// The subject, else the first line of the body. It is the sender's text, not yet escaped.
    pub fn gist(&self) -> String {
        gist(self.signal, self.subject.as_deref(), &self.body)
    }
}
