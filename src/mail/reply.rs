//! Acting on an earlier message: reply, forward, ack and retract.

use anyhow::Result;

use super::{Actor, Draft, Sent};
use crate::error::FaultKind::{Invalid, Refused};
use crate::event::{Answer, Author, Forward, Id, Letter, Message, MessageType, Name, Status, What};
use crate::limits;
use crate::office::Office;

impl Actor {
    /// The address under which the actor got a message, if it did.
    pub fn copy_of(&self, message: &Message) -> Option<Name> {
        self.inboxes().into_iter().find(|name| message.to.contains(name) && message.belongs_here(name))
    }
}

impl Office {
    /// The message that an id, or the start of one, names.
    pub fn message(&self, id: &str) -> Result<Message> {
        self.store.refresh()?;
        self.store.index()?.find(id)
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
        let mut link = original.id.clone();
        while let Some(forward) = self.forward_in(&link)?.filter(|it| !answers.is_empty() && !it.relieves.is_empty()) {
            answers.extend(forward.relieves.into_iter().map(|name| Answer { id: forward.id.clone(), name }));
            (to, link) = (vec![forward.origin], forward.id);
        }
        let closes = draft.kind.is_none_or(|kind| kind == MessageType::Response);
        let letter = Letter {
            kind: MessageType::Response,
            task: original.task.clone(),
            reply_to: Some(original.id.clone()),
            thread: Some(original.thread.clone()),
            answers: if closes { answers } else { Vec::new() },
            ..Letter::new(to, String::new())
        };
        self.post(actor, letter, draft)
    }

    /// Passes a message on. With an open request goes the duty to answer it.
    pub fn forward(&self, actor: &Actor, original: &Message, to: &[Name], allow_new: bool) -> Result<Sent> {
        refuse_notice(original)?;
        if original.signal.is_some() || original.retracted {
            let what = if original.retracted { "was retracted" } else { "is a signal" };
            return Err(Invalid.error(format!("{} {what}", original.id.short()), "send a new message instead"));
        }
        let relieves = self.relieved_by(actor, original)?;
        if relieves.is_empty() {
            // It has been passed on already, so it moves from where it is now.
            for copy in self.forwarded_copies(original)?.iter().rev() {
                let is_ours = copy.from == actor.name || copy.forwarded_from.as_ref() == Some(&actor.name);
                if is_ours && !self.relieved_by(actor, copy)?.is_empty() {
                    return self.forward(actor, copy, to, allow_new);
                }
            }
        }
        let is_closed_request = original.kind == MessageType::Request && relieves.is_empty();
        let draft = Draft {
            subject: original.subject.clone(),
            kind: Some(if is_closed_request { MessageType::Notification } else { original.kind }),
            priority: Some(original.priority),
            task: original.task.clone(),
            data: original.data.clone(),
            ack: original.ack_required && !relieves.is_empty(),
            // It is in history already.
            allow_secret: true,
            ..Draft::new(&original.body)
        };
        let origin = original.forwarded_from.as_ref().unwrap_or(&original.from).clone();
        let letter = Letter {
            thread: Some(original.thread.clone()),
            forwards: Some(Forward { id: original.id.clone(), origin, relieves }),
            ..Letter::new(self.expand(&actor.name, to, allow_new)?, String::new())
        };
        self.post(actor, letter, draft)
    }

    /// A recipient hands over its own part. Anyone else hands over those that are stuck, or else all.
    fn relieved_by(&self, actor: &Actor, original: &Message) -> Result<Vec<Name>> {
        let (index, own, mut open) = (self.store.index()?, actor.copy_of(original), Vec::new());
        for recipient in original.recipients.iter().filter(|it| own.as_ref().is_none_or(|own| *own == it.name)) {
            if index.is_open(&original.id, &recipient.name)? {
                open.push(recipient);
            }
        }
        let any_stuck = open.iter().any(|it| it.reason.is_some());
        Ok(open.into_iter().filter(|it| !any_stuck || it.reason.is_some()).map(|it| it.name.clone()).collect())
    }

    /// The copies that were forwarded from a message, and from those, oldest first.
    pub(super) fn forwarded_copies(&self, message: &Message) -> Result<Vec<Message>> {
        let (thread, mut copies) = (self.store.index()?.thread(&message.thread)?, Vec::<Message>::new());
        for other in thread.into_iter().filter(|other| other.forwarded_from.is_some()) {
            let source = self.forward_in(&other.id)?.map(|forward| forward.id);
            if source.is_some_and(|id| id == message.id || copies.iter().any(|copy| copy.id == id)) {
                copies.push(other);
            }
        }
        Ok(copies)
    }

    pub(super) fn forward_in(&self, id: &Id) -> Result<Option<Forward>> {
        Ok(self.store.index()?.event(id)?.and_then(|event| match event.what {
            What::Sent(letter) => letter.forwards,
            _ => None,
        }))
    }

    /// Says "I have it" of each message. If one is not the actor's, none is acked.
    pub fn ack(&self, actor: &Actor, messages: &[Message]) -> Result<()> {
        if let Some(other) = messages.iter().find(|message| actor.copy_of(message).is_none()) {
            let hint = "only a recipient can ack; `msg whoami` shows who you are";
            return Err(Refused.error(format!("{} was not sent to {}", other.id.short(), actor.name), hint));
        }
        for name in actor.inboxes() {
            let is_new = |message: &&Message| message.recipient(&name).is_some_and(|it| it.status != Status::Acked);
            let ids: Vec<Id> = messages.iter().filter(is_new).map(|message| message.id.clone()).collect();
            for ids in ids.chunks(limits::RECEIPT_IDS) {
                self.store.record_if(|| self.seal_next(&name, actor.by, What::Acked { ids: ids.to_vec() }))?;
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
            self.record(actor, What::Retracted { message: each.id.clone() })?;
        }
        self.store.index()?.expect(&message.id)
    }
}

fn refuse_notice(message: &Message) -> Result<()> {
    match message.by {
        Author::System => Err(Invalid.error(
            format!("{} is a notice from agent-mail itself", message.id.short()),
            "use the id of the message that it is about",
        )),
        _ => Ok(()),
    }
}
