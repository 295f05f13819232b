//! Acting on an earlier message: reply, ack and retract.

use anyhow::Result;

use super::{Actor, Draft, Sent};
use crate::context::Context;
use crate::error::FaultKind::{Invalid, Refused};
use crate::limits;
use crate::model::{Answer, Author, Content, EventKind, Id, Message, MessageType, Name, Status};
use crate::store::database::settle;

impl Actor {
    /// The address under which the actor got a message, if it did.
    pub fn copy_of(&self, message: &Message) -> Option<Name> {
        self.inboxes().into_iter().find(|name| message.to.contains(name) && message.belongs_here(name))
    }
}

impl Context {
    /// The message that an id, or the start of one, names.
    pub fn message(&self, id: &str) -> Result<Message> {
        settle::refresh(&self.store)?;
        self.store.messages()?.find(id)
    }

    /// A response closes the request, and any that was forwarded to make it.
    pub fn reply(&self, actor: &Actor, original: &Message, draft: Draft) -> Result<Sent> {
        refuse_notice(original)?;
        let mut copies = if actor.copy_of(original).is_none() { self.forwarded_copies(original)? } else { Vec::new() };
        copies.retain(|copy| actor.copy_of(copy).is_some());
        let original = copies.last().unwrap_or(original);
        let mut answers: Vec<Answer> =
            actor.copy_of(original).map(|name| Answer { id: original.id.clone(), name }).into_iter().collect();
        let mut to = vec![original.from.clone()];
        if answers.is_empty() && original.from == actor.name {
            to.clone_from(&original.to);
        }
        if !answers.is_empty()
            && let Some((origin, relieved)) = self.taken_over(&original.id)?
        {
            answers.extend(relieved);
            to = vec![origin];
        }
        let closes = draft.kind.is_none_or(|kind| kind == MessageType::Response);
        let content = Content {
            kind: MessageType::Response,
            task: original.task.clone(),
            reply_to: Some(original.id.clone()),
            thread: Some(original.thread.clone()),
            answers: if closes { answers } else { Vec::new() },
            ..Content::new(to, String::new())
        };
        self.post(actor, content, draft)
    }

    /// Says "I have it" of each message. If one is not the actor's, none is acked.
    pub fn ack(&self, actor: &Actor, messages: &[Message]) -> Result<()> {
        if let Some(other) = messages.iter().find(|message| actor.copy_of(message).is_none()) {
            let hint = "only a recipient can ack; `msg whoami` shows who you are";
            return Err(Refused.error(format!("{} was not sent to {}", other.id.short(), actor.name), hint));
        }
        for name in actor.inboxes() {
            let is_new = |message: &&Message| message.copy_here(&name).is_some_and(|it| it.status != Status::Acked);
            let ids: Vec<Id> = messages.iter().filter(is_new).map(|message| message.id.clone()).collect();
            for ids in ids.chunks(limits::RECEIPT_IDS) {
                settle::record_if(&self.store, || {
                    self.sign_next(&name, actor.by, EventKind::Acked { ids: ids.to_vec() })
                })?;
            }
        }
        Ok(())
    }

    /// Stops what is undelivered, and tells those who have seen it. That goes for forwarded copies too.
    pub fn retract(&self, actor: &Actor, message: &Message) -> Result<Message> {
        if message.from != actor.name && message.forwarded_from.as_ref() != Some(&actor.name) {
            let why = format!("{} was sent by {}, not by {}", message.id.short(), message.from, actor.name);
            return Err(Refused.error(why, "only the sender can retract a message"));
        }
        let mut copies = self.forwarded_copies(message)?;
        copies.retain(|copy| copy.forwarded_from.as_ref() == Some(&actor.name));
        for each in std::iter::once(message).chain(&copies).filter(|it| !it.retracted) {
            self.record(actor, EventKind::Retracted { message: each.id.clone() })?;
        }
        self.store.messages()?.expect(&message.id)
    }
}

pub(super) fn refuse_notice(message: &Message) -> Result<()> {
    match message.by {
        Author::System => Err(Invalid.error(
            format!("{} is a notice from agent-mail itself", message.id.short()),
            "use the id of the message that it is about",
        )),
        _ => Ok(()),
    }
}
