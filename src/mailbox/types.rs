//! The types that the library's users see.
//!
//! They mirror the crate's inner types, so that those can change while these stay the same.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mail::wait::WaitEnd;
use crate::model::{Author, Id, MessageType, Name, Priority, Signal, Status, TaskState, Time};

/// One recipient of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recipient {
    /// The recipient's name.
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
    /// Whether their answer says that the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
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
    /// A title, on one line.
    pub subject: Option<String>,
    /// The text, as it was given.
    pub body: String,
    /// Structured data that came with it.
    pub data: Option<Value>,
    /// The sender's label for the work that it belongs to.
    pub task: Option<String>,
    /// When it was sent, by the sender's clock.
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
    /// Its logical clock, which orders it among all events.
    pub(super) clock: i64,
    /// The whole length of body and data, in an inbox entry that holds only their start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cut_from: Option<usize>,
    /// Whether only one of the recipients gets this request.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one: bool,
    /// The requests that must be done before this one is shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    /// The first few answers to the requests in `after`, each cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<Message>,
    /// For a task that has had an earlier holder: what became of that try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<String>,
    /// When the sender is alerted if this request is still open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// Whether this answer says that the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The key that it was sent with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// For a forward or a retry of a task, the id that the task has for life.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<Id>,
    /// Whether this is a reply to a task that closes nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// For an answer to a task, the branch that it was given on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// For an answer to a task, the commit that it was given at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The files that came with it.
    #[serde(default)]
    pub attachments: Vec<Attachment>,
}

/// A file that came with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// The name that the sender gave it. Do not use it as a path.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// A read-only file on this machine, which stays for a week. Mail that you receive has one, once
    /// all of the file has arrived. Mail that you have only sent may have none.
    pub path: Option<PathBuf>,
}

/// A message to be sent. Make one with [`Draft::new`], then set what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Draft {
    /// The text: UTF-8, up to 1 MiB.
    pub body: String,
    /// A title, on one line.
    pub subject: Option<String>,
    /// `None` means a notification, or a response in a reply.
    pub kind: Option<MessageType>,
    /// `None` means the default for its type.
    pub priority: Option<Priority>,
    /// How long it waits for delivery. `None` means the setting for its type.
    pub ttl: Option<Duration>,
    /// A label for the work that it belongs to.
    pub task: Option<String>,
    /// Structured data.
    pub data: Option<Value>,
    /// Ask each recipient for an ack.
    pub ack: bool,
    /// Makes it a signal, with the body as the reason.
    pub signal: Option<Signal>,
    /// Accept a recipient that has not joined yet.
    pub allow_new: bool,
    /// Refuse unless a live session on this machine holds every recipient's name.
    pub require_active: bool,
    /// Send it even if it seems to hold a key or token.
    pub allow_secret: bool,
    /// Give a request to exactly one of the recipients.
    pub one: bool,
    /// Keep a request unseen until these are done: task labels or ids.
    pub after: Vec<String>,
    /// Alert the sender and the person if a request is still open after this long.
    pub due: Option<Duration>,
    /// In a reply: say that the work was not done.
    pub failed: bool,
    /// In a reply: leave the task open, as for a question about it.
    pub open: bool,
    /// Makes a retry safe: the same sender and key give the first message again.
    pub key: Option<String>,
    /// Files to send with it: up to 20, of 20 MiB each.
    pub attach: Vec<PathBuf>,
}

impl Draft {
    /// A notification with this text.
    pub fn new(body: impl Into<String>) -> Self {
        Self {
            body: body.into(),
            ..Self::default()
        }
    }
}

/// The result of waiting for answers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Why it ended.
    pub end: WaitEnd,
    /// The message that was waited on, as it stood when the wait ended.
    pub request: Message,
    /// The answers so far, oldest first.
    pub answers: Vec<Message>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// What ended it early: the other side's request, or agent-mail's notices of a stall.
    pub causes: Vec<Message>,
}

/// A request as the board shows it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// The id of its first request, which it keeps through every forward and retry.
    pub id: Id,
    /// Its label.
    pub task: Option<String>,
    /// The sender.
    pub from: Name,
    /// The recipients.
    pub to: Vec<Name>,
    /// Who has it or had it last. `None` while nobody has taken an offer.
    pub holder: Option<Name>,
    /// How far it has come.
    pub state: TaskState,
    /// The start of its subject or text.
    pub summary: String,
    /// Why it is stuck or not taken, or once it has ended, the start of its answer.
    pub why: Option<String>,
    /// The tasks that it still waits for.
    pub waits_for: Vec<Id>,
    /// The replies that closed it.
    pub answers: Vec<Id>,
    /// When it came to its state.
    pub since: Time,
    /// Whether it is still open after it was due.
    pub overdue: bool,
    /// Who gets its answers: the sender, or the sender's heir.
    pub owner: Name,
    /// The number of the present try. It is 0 for a task that was never taken or retried.
    pub tries: u32,
    /// The branch that the deciding answer was given on.
    pub branch: Option<String>,
    /// The holder's commit: the one that was last submitted, or else that of the deciding answer.
    pub commit: Option<String>,
    /// What its latest check came to, in words.
    pub check: Option<String>,
    /// The commit of the landing branch that has its work.
    pub landed: Option<String>,
    /// The test files that its work has changed or deleted.
    pub touched_tests: Vec<String>,
}

/// What a handover moved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Moved {
    /// The open requests.
    pub requests: Vec<Id>,
    /// The tasks that were on offer to the name.
    pub offers: Vec<Id>,
    /// The open tasks that the name had assigned.
    pub assigned: Vec<Id>,
    /// The other mail that was pending.
    pub mail: Vec<Id>,
    /// The reserved patterns.
    pub reservations: Vec<String>,
}
