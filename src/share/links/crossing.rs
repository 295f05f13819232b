//! What an event becomes in the other project. Whatever is not about that project stays behind.

use anyhow::Result;

use crate::context::Context;
use crate::model::{Answer, Content, Event, EventKind, Id, MachineId, Name, Stall};

/// One direction of a link.
pub struct Crossing<'a> {
    pub from: &'a Context,
    pub to: &'a Context,
    /// What `from` calls `to`, and what `to` calls `from`.
    pub names: [&'a Name; 2],
    /// Whether `from` is the project that has the link.
    pub is_outward: bool,
    pub machine: &'a MachineId,
}

impl Crossing<'_> {
    /// `None` for a name in a third project.
    pub fn name(&self, name: &Name) -> Option<Name> {
        match name.split() {
            Some((name, project)) => (project == *self.names[0]).then_some(name),
            None => Some(name.at(self.names[1])),
        }
    }

    fn is_over_there(&self, name: &Name) -> bool {
        name.is_linked() && self.name(name).is_some()
    }

    /// An event here that is a copy of one over there.
    fn copy(&self, id: &Id) -> Result<Option<Event>> {
        Ok(self
            .from
            .db
            .index()?
            .event(id)?
            .filter(|it| it.head.origin.is_some() && self.is_over_there(&it.head.actor)))
    }

    /// Whether this very link has brought it.
    fn is_ours(&self, copy: &Event) -> bool {
        let origin = copy.head.origin.as_ref();
        copy.head.machine == *self.machine
            && origin.is_some_and(|it| it.is_their_link != self.is_outward)
    }

    /// What an event that we have brought here is a copy of.
    fn origin(&self, id: &Id) -> Result<Option<Id>> {
        Ok(self
            .copy(id)?
            .filter(|it| self.is_ours(it))
            .and_then(|it| it.head.origin)
            .map(|it| it.id))
    }

    /// The same event over there, whichever is the copy.
    pub fn counterpart(&self, id: &Id) -> Result<Option<Id>> {
        self.origin(id)?.map_or_else(
            || self.to.db.messages()?.copy_of(id, self.machine),
            |id| Ok(Some(id)),
        )
    }

    pub fn message(&self, content: &Content) -> Result<Option<Content>> {
        let to: Vec<&Name> = content
            .to
            .iter()
            .filter(|it| self.is_over_there(it))
            .collect();
        if content.via.get(self.names[0]) != Some(self.machine) {
            return Ok(None);
        }
        let mut answers = Vec::new();
        for Answer { id, name } in content.answers.iter().filter(|it| !it.name.is_linked()) {
            answers.extend(
                self.origin(id)?
                    .zip(self.name(name))
                    .map(|(id, name)| Answer { id, name }),
            );
        }
        let [reply_to, thread] = [&content.reply_to, &content.thread]
            .map(|id| id.as_ref().map_or(Ok(None), |id| self.counterpart(id)));
        let reply_to = reply_to?.or(answers.first().map(|it| it.id.clone()));
        let earlier = reply_to
            .clone()
            .or(thread?)
            .map(|id| self.to.db.messages()?.as_sent(&id, None))
            .transpose()?
            .flatten();
        Ok(Some(Content {
            to: to.into_iter().filter_map(|it| self.name(it)).collect(),
            thread: earlier.map(|it| it.thread),
            reply_to,
            answers,
            // It crosses only once it is due, and what it waited for is this project's business.
            after: Vec::new(),
            one: false,
            retries: None,
            forwards: None,
            key: None,
            via: Default::default(),
            ..content.clone()
        }))
    }

    /// A receipt or a stall goes back to where its message came from, and a retraction follows its message.
    pub fn news(&self, kind: &EventKind) -> Result<Option<EventKind>> {
        let back = |ids: &[Id]| {
            ids.iter()
                .filter_map(|id| self.origin(id).transpose())
                .collect::<Result<Vec<Id>>>()
        };
        let ids = match kind {
            EventKind::Retracted { message } => {
                Vec::from_iter(self.to.db.messages()?.copy_of(message, self.machine)?)
            }
            _ => back(kind.about())?,
        };
        let Some(message) = ids.first().cloned() else {
            return Ok(None);
        };
        let there = |name: &Name| self.name(name).filter(|it| !it.is_linked());
        Ok(match kind.clone() {
            EventKind::Delivered { .. } => Some(EventKind::Delivered { ids }),
            EventKind::Read { .. } => Some(EventKind::Read { ids }),
            EventKind::Acked { .. } => Some(EventKind::Acked { ids }),
            EventKind::Failed { reason, .. } => Some(EventKind::Failed { ids, reason }),
            EventKind::Expired { tell, .. } => Some(EventKind::Expired {
                ids,
                tell: tell.as_ref().and_then(there),
            }),
            EventKind::Retracted { .. } => Some(EventKind::Retracted { message }),
            EventKind::Stalled {
                tell, why, detail, ..
            } if why < Stall::Overdue => there(&tell).map(|tell| EventKind::Stalled {
                message,
                tell,
                why,
                detail,
            }),
            _ => None,
        })
    }
}
