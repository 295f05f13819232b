//! Sending: every check first, then one durable write.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::{Actor, secrets};
use crate::error::FaultKind::{Invalid, Refused};
use crate::error::one_line;
use crate::event::{Letter, Message, MessageType, Name, Priority, Recipient, Signal, Status, Time, What};
use crate::files::Survive;
use crate::office::Office;
use crate::store::Chore;

/// A message to be sent. Make one with [`Draft::new`], then set what you need.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Draft {
    /// The text: UTF-8, up to 1 MiB.
    pub body: String,
    /// One line.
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
}

impl Draft {
    /// A notification with this text.
    pub fn new(body: impl Into<String>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }
}

/// A message that is safely kept.
pub struct Sent {
    pub message: Message,
    /// What did not go as it should afterwards.
    pub remarks: Vec<String>,
    /// Why it did not reach the remote, when that was tried.
    pub push_failure: Option<anyhow::Error>,
}

impl Office {
    pub fn send(&self, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
        self.post(actor, Letter::new(self.resolve(&actor.name, to, draft.allow_new)?, String::new()), draft)
    }

    /// Sends a request that the actor is about to wait on.
    pub fn ask(&self, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
        if to.contains(&actor.name) {
            let why = format!("{} cannot answer while it waits", actor.name);
            return Err(Invalid.error(why, "ask someone else, or act under another name"));
        }
        self.send(actor, to, Draft { kind: Some(MessageType::Request), ..draft })
    }

    /// Fills in a letter that has its recipients and its place in a thread, and sends it.
    pub(super) fn post(&self, actor: &Actor, mut letter: Letter, draft: Draft) -> Result<Sent> {
        let now = Time::now();
        letter.kind = if draft.signal.is_some() { MessageType::Signal } else { draft.kind.unwrap_or(letter.kind) };
        letter.priority = draft.priority.unwrap_or(match (letter.kind, draft.signal) {
            (_, Some(Signal::Abort)) => Priority::Urgent,
            (_, Some(_)) => Priority::High,
            (MessageType::Status, _) => Priority::Low,
            _ => Priority::Normal,
        });
        letter.expires =
            draft.ttl.or(self.config().span_or_none(&format!("ttl.{}", letter.kind))).map(|ttl| now.plus(ttl));
        (letter.body, letter.subject, letter.data) = (draft.body, draft.subject, draft.data.filter(|it| !it.is_null()));
        (letter.task, letter.ack, letter.signal) = (draft.task.or(letter.task), draft.ack, draft.signal);
        letter.check()?;
        if !draft.allow_secret {
            refuse_secrets(&letter)?;
        }
        for name in &letter.to {
            if let Some(why) = self.forbids(&actor.name, actor.by, letter.kind, name)? {
                return Err(Refused.error(why, "`msg config` shows the policy; nothing was sent"));
            }
            if draft.require_active && self.store.live_holder(name)?.is_none() {
                let hint = "`msg who` shows who is live; without --require-active the mail waits";
                return Err(Refused.error(format!("{name} has no live session on this machine"), hint));
            }
        }
        self.spend_send(actor)?;
        self.register(actor)?;
        self.register_generated(&letter.to)?;

        let after = self.store.index()?.clock()?;
        let sealed = self.seal(&actor.name, actor.by, now, after, What::Sent(Box::new(letter.clone())))?;
        let mut message = Message::new(
            sealed.id.clone(),
            &sealed.event.as_ref().map_err(|why| anyhow::anyhow!("{why}"))?.head,
            letter,
        );
        let pending = |name: &Name| Recipient {
            name: name.clone(),
            status: Status::Pending,
            at: None,
            reason: None,
            answer: None,
            open: message.wants_response(),
            forwarded: false,
        };
        message.recipients = message.to.iter().map(pending).collect();
        self.store.enqueue(&sealed, Survive::PowerCut)?;

        // It is sent. An error from here on would only make the sender send it twice.
        let remark =
            |error| format!("the message is kept, and the next command or hook commits it: {}", one_line(&error));
        let remarks = self.store.settle(&sealed.id).err().map(remark).into_iter().collect();
        if message.wants_response() && message.to.iter().any(|name| matches!(self.store.live_holder(name), Ok(Some(_))))
        {
            let _ = self.store.ask_for(Chore::Oversee);
        }
        let mut sent = Sent { message, remarks, push_failure: None };
        if sent.remarks.is_empty() {
            (sent.remarks, sent.push_failure) = self.carry_out(actor.session.is_some());
        }
        Ok(sent)
    }
}

fn refuse_secrets(letter: &Letter) -> Result<()> {
    let data = letter.data.as_ref().map(Value::to_string);
    let texts = [Some(&letter.body), letter.subject.as_ref(), letter.task.as_ref(), data.as_ref()];
    match texts.into_iter().flatten().find_map(|text| secrets::find(text)) {
        Some(kind) => Err(Refused.error(
            format!("the message looks like it holds {kind}"),
            "mail stays in git for good: say where the secret is instead, or pass --allow-secret if it is none",
        )),
        None => Ok(()),
    }
}
