//! Passing a message on, and following where it has gone.

use anyhow::Result;

use super::reply::refuse_notice;
use super::{Actor, Draft, Sent};
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::model::{Answer, Content, EventKind, Forward, Id, Message, MessageType, Name};

impl Context {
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
        let content = Content {
            thread: Some(original.thread.clone()),
            forwards: Some(Forward { id: original.id.clone(), origin, relieves }),
            ..Content::new(self.resolve(&actor.name, to, allow_new)?, String::new())
        };
        self.post(actor, content, draft)
    }

    /// A recipient hands over its own part. Anyone else hands over those that are stuck, or else all.
    fn relieved_by(&self, actor: &Actor, original: &Message) -> Result<Vec<Name>> {
        let (index, own, mut open) = (self.store.index()?, actor.copy_of(original), Vec::new());
        for recipient in original.recipients.iter().filter(|it| own.as_ref().is_none_or(|own| *own == it.name)) {
            if crate::store::index::Messages(&*index).is_open(&original.id, &recipient.name)? {
                open.push(recipient);
            }
        }
        let any_stuck = open.iter().any(|it| it.reason.is_some());
        Ok(open.into_iter().filter(|it| !any_stuck || it.reason.is_some()).map(|it| it.name.clone()).collect())
    }

    /// The copies that were forwarded from a message, and from those, oldest first.
    pub(super) fn forwarded_copies(&self, message: &Message) -> Result<Vec<Message>> {
        let (thread, mut copies) = (self.store.messages()?.thread(&message.thread)?, Vec::<Message>::new());
        for other in thread.into_iter().filter(|other| other.forwarded_from.is_some()) {
            let source = self.forward_in(&other.id)?.map(|forward| forward.id);
            if source.is_some_and(|id| id == message.id || copies.iter().any(|copy| copy.id == id)) {
                copies.push(other);
            }
        }
        Ok(copies)
    }

    fn forward_in(&self, id: &Id) -> Result<Option<Forward>> {
        Ok(self.store.index()?.event(id)?.and_then(|event| match event.kind {
            EventKind::Sent(content) => content.forwards,
            _ => None,
        }))
    }

    /// For a copy that came with the duty to answer: who first asked, and the earlier copies that it stands for.
    pub(super) fn taken_over(&self, id: &Id) -> Result<Option<(Name, Vec<Answer>)>> {
        let (mut link, mut origin, mut relieved) = (id.clone(), None, Vec::new());
        while let Some(forward) = self.forward_in(&link)?.filter(|it| !it.relieves.is_empty()) {
            relieved.extend(forward.relieves.into_iter().map(|name| Answer { id: forward.id.clone(), name }));
            (origin, link) = (Some(forward.origin), forward.id);
        }
        Ok(origin.map(|origin| (origin, relieved)))
    }

    /// All that holds a message's text, for a purge. It goes by the text, since a link of the chain may be missing here.
    pub fn copies_of(&self, message: &Message) -> Result<Vec<Id>> {
        refuse_notice(message)?;
        let thread = self.store.messages()?.thread(&message.thread)?;
        let is_copy = |other: &&Message| {
            other.id == message.id
                || (other.forwarded_from.is_some() || message.forwarded_from.is_some()) && other.body == message.body
        };
        Ok(thread.iter().filter(is_copy).map(|copy| copy.id.clone()).collect())
    }
}
