//! Sending: every check first, then one durable write.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::{Actor, secrets};
use crate::context::Context;
use crate::error::FaultKind::{Invalid, Refused};
use crate::error::one_line;
use crate::files::Survive;
use crate::model::{Content, EventKind, Message, MessageType, Name, Priority, Recipient, Signal, Status, Time};
use crate::store::Job;
use crate::store::database::settle;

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

impl Context {
    pub fn send(&self, actor: &Actor, to: &[Name], draft: Draft) -> Result<Sent> {
        self.post(actor, Content::new(self.resolve(&actor.name, to, draft.allow_new)?, String::new()), draft)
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
    pub(super) fn post(&self, actor: &Actor, mut content: Content, draft: Draft) -> Result<Sent> {
        let now = Time::now();
        content.kind = if draft.signal.is_some() { MessageType::Signal } else { draft.kind.unwrap_or(content.kind) };
        content.priority = draft.priority.unwrap_or(match (content.kind, draft.signal) {
            (_, Some(Signal::Abort)) => Priority::Urgent,
            (_, Some(_)) => Priority::High,
            (MessageType::Status, _) => Priority::Low,
            _ => Priority::Normal,
        });
        content.expires =
            draft.ttl.or(self.config().span_or_none(&format!("ttl.{}", content.kind))).map(|ttl| now.plus(ttl));
        (content.body, content.subject, content.data) =
            (draft.body, draft.subject, draft.data.filter(|it| !it.is_null()));
        (content.task, content.ack, content.signal) = (draft.task.or(content.task), draft.ack, draft.signal);
        content.check()?;
        if !draft.allow_secret {
            refuse_secrets(&content)?;
        }
        for name in &content.to {
            if let Some(why) = self.forbids(&actor.name, actor.by, content.kind, name)? {
                return Err(Refused.error(why, "`msg config` shows the policy; nothing was sent"));
            }
            if draft.require_active && self.store.sessions.live_holder(name)?.is_none() {
                let hint = "`msg who` shows who is live; without --require-active the mail waits";
                return Err(Refused.error(format!("{name} has no live session on this machine"), hint));
            }
        }
        self.spend_send(actor)?;
        self.register(actor)?;
        self.register_generated(&content.to)?;

        let after = self.store.index()?.clock()?;
        let signed = self.sign(&actor.name, actor.by, now, after, EventKind::Sent(Box::new(content.clone())))?;
        let mut message = Message::new(
            signed.id.clone(),
            &signed.event.as_ref().map_err(|why| anyhow::anyhow!("{why}"))?.head,
            content,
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
        self.store.spool.add(&signed, Survive::PowerCut)?;

        // It is sent. An error from here on would only make the sender send it twice.
        let remark =
            |error| format!("the message is kept, and the next command or hook commits it: {}", one_line(&error));
        let remarks = settle::settle(&self.store, &signed.id).err().map(remark).into_iter().collect();
        if message.wants_response()
            && message.to.iter().any(|name| matches!(self.store.sessions.live_holder(name), Ok(Some(_))))
        {
            let _ = self.store.jobs.ask_for(Job::Monitor);
        }
        let mut sent = Sent { message, remarks, push_failure: None };
        if sent.remarks.is_empty() {
            (sent.remarks, sent.push_failure) = self.publish(actor.session.is_some());
        }
        Ok(sent)
    }
}

fn refuse_secrets(content: &Content) -> Result<()> {
    let data = content.data.as_ref().map(Value::to_string);
    let texts = [Some(&content.body), content.subject.as_ref(), content.task.as_ref(), data.as_ref()];
    match texts.into_iter().flatten().find_map(|text| secrets::find(text)) {
        Some(kind) => Err(Refused.error(
            format!("the message looks like it holds {kind}"),
            "mail stays in git for good: say where the secret is instead, or pass --allow-secret if it is none",
        )),
        None => Ok(()),
    }
}
