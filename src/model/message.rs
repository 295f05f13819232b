//! A message as readers see it: what was sent, and what has become of each recipient's copy.
//!
//! A [`Message`] is worked out from a `sent` event and the events that refer to it. An inbox holds
//! a copy that [`Message::truncated`] has shortened, so a hook never reads a whole large body.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::summarize;
use super::words::words;
use super::{
    Attachment, Author, Content, Header, Id, Landed, MessageType, Name, Priority, Signal, Site,
    Time,
};

/// The most characters of a body that a reminder repeats.
const REMINDER_CHARS: usize = 200;

words! {
    /// What became of one recipient's copy. Where several hold, the last in this list counts.
    Status, "status":
    /// The message waits in the inbox.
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
    /// Whether this recipient's answer says that the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Whether the task is withheld from this recipient, because it waits for other tasks or is not
    /// this recipient's to do.
    #[serde(skip)]
    pub withheld: bool,
    /// Whether the copy's receipts were taken back. The recipient may have seen it all the same.
    #[serde(skip)]
    pub missed: bool,
}

/// A message and its state. Its serde form is the content of a file in an inbox.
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
    /// The label of the machine that signed the message.
    pub machine: String,
    /// Whether another machine signed the message.
    pub remote: bool,
    pub ack_required: bool,
    pub signal: Option<Signal>,
    pub reply_to: Option<Id>,
    pub thread: Id,
    /// Who wrote the text, when the sender only passed it on.
    pub forwarded_from: Option<Name>,
    pub retracted: bool,
    pub recipients: Vec<Recipient>,
    /// The message's position in the order of events.
    pub clock: i64,
    /// In a truncated copy, the bytes that the body and the data have in all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_from: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    /// The answers to the tasks in `after`, truncated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<Message>,
    /// For a task that has had an earlier holder, what became of that holder's try.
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
    /// In an inbox's truncated copy, the end of the body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    /// For a forward or a retry of a task, the id that the task has for life.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<Id>,
    /// Whether this is a reply to a task that closes nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// For an answer, the branch that it was given on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// For an answer, the commit that it was given at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// For an answer, where its work has landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landed>,
    /// Whether this is an answer that is withheld from its recipients, because its work has not
    /// landed.
    #[serde(skip)]
    pub is_unlanded: bool,
    /// Whether the tasks in `after` have more answers than `results` holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_more_results: bool,
    /// Whether `human` in this message means another person than the one at this machine.
    #[serde(skip)]
    pub is_for_another_person: bool,
}

impl Message {
    /// The message as it was sent, before anything is known of its recipients.
    pub fn new(id: Id, header: &Header, content: Content) -> Self {
        // Any reply has a site, but only for work is that worth showing.
        let is_about_work = content.continues_task() || content.task.is_some();
        let code = match &header.site {
            Some(site) if is_about_work => site.clone(),
            _ => Site::default(),
        };

        Self {
            from: header.actor.clone(),
            to: content.to,
            kind: content.kind,
            priority: content.priority,
            subject: content.subject,
            body: content.body,
            data: content.data,
            task: content.task,
            sent_at: header.time,
            expires_at: content.expires,
            until: content.until,
            by: header.by,
            machine: header.label.clone(),
            remote: false,
            ack_required: content.ack,
            signal: content.signal,
            reply_to: content.reply_to,
            thread: content.thread.unwrap_or_else(|| id.clone()),
            forwarded_from: content.forwards.map(|forward| forward.origin),
            retracted: false,
            recipients: Vec::new(),
            clock: header.clock,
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
            task_id: None,
            open: content.open,
            branch: code.branch,
            commit: content.submission.map(|work| work.commit).or(code.commit),
            landed: None,
            is_unlanded: false,
            has_more_results: false,
            is_for_another_person: false,
            id,
        }
    }

    pub fn recipient(&self, name: &Name) -> Option<&Recipient> {
        self.recipients
            .iter()
            .find(|recipient| recipient.name == *name)
    }

    /// Whether a recipient sees the message only after claiming it, or after other tasks are done.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    /// Whether the recipient `name` means what that name means on this machine. Only `human` can
    /// differ: it is the person at the machine that sent the mail, on any machine of theirs.
    pub fn belongs_here(&self, name: &Name) -> bool {
        !(name.is_human() && self.is_for_another_person)
    }

    /// The state of the copy for `name`, unless that copy is for another person's `human`.
    pub fn copy_here(&self, name: &Name) -> Option<&Recipient> {
        if !self.belongs_here(name) {
            return None;
        }
        self.recipient(name)
    }

    /// The id by which commands name the message. For a task, that is the task's id for life.
    pub fn id_for_commands(&self) -> &Id {
        self.task_id.as_ref().unwrap_or(&self.id)
    }

    /// Whether the sender expects a reply or an ack.
    pub fn wants_response(&self) -> bool {
        self.kind == MessageType::Request || self.ack_required
    }

    /// Whether acks are enough to end a wait on this message. A request needs a reply.
    pub fn awaits_acks(&self) -> bool {
        self.ack_required && self.kind != MessageType::Request
    }

    /// The message with only the start of its body, for a reminder.
    pub fn brief(&self) -> Self {
        Self {
            results: Vec::new(),
            has_more_results: false,
            attachments: Vec::new(),
            end: None,
            ..self.truncated(REMINDER_CHARS, 0)
        }
    }

    /// A copy with no recipients and no key, and of bounded size. If the body or the data is over
    /// its bound, the copy has no data and at most `max_body_chars` of the body.
    pub fn truncated(&self, max_body_chars: usize, max_data_bytes: usize) -> Self {
        let data_bytes = match &self.data {
            Some(data) => data.to_string().len(),
            None => 0,
        };
        let body = match self.body.char_indices().nth(max_body_chars) {
            Some((offset, _)) => &self.body[..offset],
            None => &self.body,
        };

        let mut data = None;
        let mut cut_from = self.cut_from;
        if body.len() == self.body.len() && data_bytes <= max_data_bytes {
            data = self.data.clone();
        } else if cut_from.is_none() {
            cut_from = Some(self.body.len() + data_bytes);
        }

        Self {
            id: self.id.clone(),
            from: self.from.clone(),
            to: Vec::new(),
            subject: self.subject.clone(),
            body: body.to_owned(),
            data,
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
            task_id: self.task_id.clone(),
            branch: self.branch.clone(),
            commit: self.commit.clone(),
            landed: self.landed.clone(),
            recipients: Vec::new(),
            cut_from,
            ..*self
        }
    }

    /// A one-line summary. It is the sender's text, not yet escaped.
    pub fn gist(&self) -> String {
        summarize(self.signal, self.subject.as_deref(), &self.body)
    }
}
