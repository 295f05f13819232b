//! What a `sent` event carries: a message as its sender wrote it, in its stored form.
//!
//! [`Content::check`] has the rules that every message must meet. What became of a message after it
//! was sent is in `message.rs`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::words::words;
use super::{
    Attachment, Id, LandingTerms, MachineId, Name, Submission, Time, check_attachments,
    check_count, check_line,
};
use crate::error::ErrorKind::Invalid;
use crate::limits;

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

impl Signal {
    /// Whether this is a pause or a resume. The latest such signal decides if an agent is paused.
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Pause | Self::Resume)
    }
}

/// One copy of a request that a reply closes: the request's id, and the recipient on whose behalf
/// the reply answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub id: Id,
    pub name: Name,
    /// In the answer to a task: the assignment or the claim that began the try which it ends.
    #[serde(rename = "try", default, skip_serializing_if = "Option::is_none")]
    pub try_id: Option<Id>,
}

/// Whom a task is offered to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<Name>,
    /// Groups, whose members are read when the task is taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Name>,
    /// Members of those groups who may not take the task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Name>,
}

/// The message that a forward passes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forward {
    pub id: Id,
    /// Who wrote the text, at the start of the chain.
    pub origin: Name,
    /// The recipients who owe no answer, because the forward passes their duty on.
    pub relieves: Vec<Name>,
    /// The summary of the handover that the forward is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handover: Option<Id>,
}

/// The members of a `sent` event. `docs/format.md` describes each of them.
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
    /// Set in a pause or a resume to `all`. It also binds the agents that `to` does not name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub everyone: bool,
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
    /// For an offer to a group, the addresses as they were given. `to` has the members of the day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    /// The requests that must be done before this one is shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// The task of which this is a new try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<Id>,
    /// Set in an answer to say that the work was not done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// Set in a reply to a task to say that the reply is no answer, and closes nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open: bool,
    /// Set in a request that asks for an answer and for no work, so nothing of it is checked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub question: bool,
    /// In a request, that its work is to be checked and landed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub landing: Option<LandingTerms>,
    /// In an answer, the work that must land before the answer counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submission: Option<Submission>,
    /// A key that the sender chose, by which a repeat of this send is recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The person whom `human` means.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// For each linked project among the recipients, the one machine that is to carry the message
    /// there.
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
            everyone: false,
            reply_to: None,
            thread: None,
            answers: Vec::new(),
            forwards: None,
            one: false,
            offer: None,
            after: Vec::new(),
            due: None,
            retries: None,
            failed: false,
            open: false,
            question: false,
            landing: None,
            submission: None,
            key: None,
            owner: None,
            attachments: Vec::new(),
            via: BTreeMap::new(),
        }
    }

    /// Whether a recipient sees the message only after claiming it, or after other tasks are done.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    /// Whether the message retries a task, moves it to another holder, or ends one of its tries.
    pub fn continues_task(&self) -> bool {
        let moves_duty = self
            .forwards
            .as_ref()
            .is_some_and(|forward| !forward.relieves.is_empty());
        let is_assignment =
            self.kind == MessageType::Request && (moves_duty || self.retries.is_some());
        is_assignment || self.answers.iter().any(|answer| answer.try_id.is_some())
    }

    /// A one-line summary. It is the sender's text, not yet escaped.
    pub fn gist(&self) -> String {
        summarize(self.signal, self.subject.as_deref(), &self.body)
    }

    /// Checks the rules for a message. They are the same for what we send and for what arrives.
    pub fn check(&self) -> Result<()> {
        self.check_recipients()?;
        self.check_body()?;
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
        for attachment in &self.attachments {
            attachment.check()?;
        }

        let has_task_options = self.is_gated() || self.due.is_some();
        if has_task_options && self.kind != MessageType::Request {
            return Err(Invalid.error(
                "only a request can go to one, wait for others, or be due",
                "use `msg assign`",
            ));
        }

        if let Some(data) = &self.data {
            check_data(data)?;
        }
        if let Some(terms) = &self.landing {
            terms.validate()?;
        }
        if let Some(submission) = &self.submission {
            submission.validate()?;
        }
        Ok(())
    }

    /// Checks the length of every list that names recipients.
    fn check_recipients(&self) -> Result<()> {
        let relieved = match &self.forwards {
            Some(forward) => forward.relieves.len(),
            None => 0,
        };
        let offered = match &self.offer {
            Some(offer) => offer.names.len() + offer.groups.len() + offer.except.len(),
            None => 0,
        };
        let longest_list = self
            .to
            .len()
            .max(self.answers.len())
            .max(relieved)
            .max(offered);
        if self.to.is_empty() || longest_list > limits::RECIPIENTS {
            return Err(Invalid.error(
                format!(
                    "a message has 1 to {} recipients, not {}",
                    limits::RECIPIENTS,
                    self.to.len()
                ),
                "`msg who` lists the names",
            ));
        }
        Ok(())
    }

    fn check_body(&self) -> Result<()> {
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
        Ok(())
    }
}

fn check_data(data: &Value) -> Result<()> {
    if nests_deeper_than(data, limits::NESTING) {
        return Err(Invalid.error(
            format!("the data nests deeper than {} levels", limits::NESTING),
            "flatten it, or send it as the body",
        ));
    }
    if data.to_string().len() > limits::DATA {
        return Err(Invalid.error(
            "the data is over the limit of 256 KiB",
            "send it as a file, with --attach",
        ));
    }
    Ok(())
}

fn nests_deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| nests_deeper_than(item, levels - 1)),
        Value::Object(members) => members
            .values()
            .any(|member| nests_deeper_than(member, levels - 1)),
        _ => false,
    }
}

/// The subject, or else the first line of the body that has text, after the signal if there is one.
pub(super) fn summarize(signal: Option<Signal>, subject: Option<&str>, body: &str) -> String {
    let headline = subject.or_else(|| body.lines().map(str::trim).find(|line| !line.is_empty()));
    match (signal, headline) {
        (Some(signal), Some(reason)) => format!("{signal}: {reason}"),
        (Some(signal), None) => signal.to_string(),
        (None, Some(headline)) => headline.to_owned(),
        (None, None) => "(data)".to_owned(),
    }
}
