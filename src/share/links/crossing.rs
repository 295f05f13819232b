//! What an event becomes in the other project.
//!
//! Names gain or lose their `@project`, and ids are replaced by those of the same events over
//! there. Whatever is not about the other project stays behind. This module only reads the two
//! stores.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::context::Context;
use crate::model::{Answer, Content, Event, EventKind, Id, MachineId, Name, Stall};

/// One direction of a link.
pub struct Crossing<'a> {
    pub source: &'a Context,
    pub target: &'a Context,
    /// What the target project calls the source project.
    pub source_name: &'a Name,
    /// What the source project calls the target project.
    pub target_name: &'a Name,
    /// Whether the source is the project that has the link.
    pub is_outward: bool,
    /// The machine that has the link, and signs every copy.
    pub machine: &'a MachineId,
}

impl Crossing<'_> {
    /// What the target project calls a name of the source project. Returns `None` for a name in a
    /// third project.
    pub fn translate_name(&self, name: &Name) -> Option<Name> {
        match name.split() {
            Some((plain_name, project)) if project == *self.target_name => Some(plain_name),
            Some(_) => None,
            None => Some(name.at(self.source_name)),
        }
    }

    /// The plain name in the target project, if `name` is an address in that project.
    fn name_in_target(&self, name: &Name) -> Option<Name> {
        if !name.is_linked() {
            return None;
        }
        self.translate_name(name)
    }

    /// The message as the target project is to get it. Returns `None` if its sender chose another
    /// machine to carry it.
    pub fn translate_message(&self, content: &Content) -> Result<Option<Content>> {
        if content.via.get(self.target_name) != Some(self.machine) {
            return Ok(None);
        }

        let recipients = content.to.iter();
        let to = recipients
            .filter_map(|name| self.name_in_target(name))
            .collect();
        let answers = self.translate_answers(&content.answers)?;

        let mut reply_to = self.find_counterpart(content.reply_to.as_ref())?;
        if reply_to.is_none() {
            reply_to = answers.first().map(|answer| answer.id.clone());
        }
        let thread_start = self.find_counterpart(content.thread.as_ref())?;
        let thread = match reply_to.as_ref().or(thread_start.as_ref()) {
            Some(earlier) => self.thread_in_target(earlier)?,
            None => None,
        };

        Ok(Some(Content {
            to,
            thread,
            reply_to,
            answers,
            // A task crosses only once it is due, and what it waited for is the source project's
            // business.
            after: Vec::new(),
            one: false,
            // No project pauses all of another.
            everyone: false,
            offer: None,
            retries: None,
            forwards: None,
            key: None,
            // An answer crosses only once its work has landed.
            submission: None,
            landing: None,
            via: BTreeMap::new(),
            ..content.clone()
        }))
    }

    /// Keeps the answers that the source project's own names give to the target project's requests.
    fn translate_answers(&self, answers: &[Answer]) -> Result<Vec<Answer>> {
        let mut translated = Vec::new();
        for answer in answers {
            if !answer.name.is_linked()
                && let Some(id) = self.find_original(&answer.id)?
                && let Some(name) = self.translate_name(&answer.name)
            {
                // A task is never on offer to another project, so its try began with its request.
                let try_id = answer.try_id.as_ref().and(Some(id.clone()));
                translated.push(Answer { id, name, try_id });
            }
        }
        Ok(translated)
    }

    fn thread_in_target(&self, id: &Id) -> Result<Option<Id>> {
        let message = self.target.db.messages()?.as_sent(id, None)?;
        Ok(message.map(|message| message.thread))
    }

    /// Translates an event that is about messages. A receipt or a stall goes back to where its
    /// message came from, and a retraction follows its message. Returns `None` for all else.
    pub fn translate_update(&self, kind: &EventKind) -> Result<Option<EventKind>> {
        if let EventKind::Retracted { message } = kind {
            let copy = self.find_copy_in_target(message)?;
            return Ok(copy.map(|message| EventKind::Retracted { message }));
        }

        let mut ids = Vec::new();
        for id in kind.message_ids() {
            if let Some(original) = self.find_original(id)? {
                ids.push(original);
            }
        }
        let Some(first_id) = ids.first().cloned() else {
            return Ok(None);
        };

        let translated = match kind.clone() {
            EventKind::Delivered { .. } => EventKind::Delivered { ids },
            EventKind::Read { .. } => EventKind::Read { ids },
            EventKind::Acked { .. } => EventKind::Acked { ids },
            EventKind::Missed { receipts, .. } => EventKind::Missed {
                message: first_id,
                receipts,
            },
            EventKind::Failed { reason, .. } => EventKind::Failed { ids, reason },
            EventKind::Expired { tell, .. } => EventKind::Expired {
                ids,
                tell: tell.and_then(|name| self.name_in_target(&name)),
            },
            // From `Overdue` on, a stall is about a whole task, which only its sender's project
            // judges.
            EventKind::Stalled {
                tell,
                why,
                detail,
                part_of,
                ..
            } if why < Stall::Overdue => {
                let Some(tell) = self.name_in_target(&tell) else {
                    return Ok(None);
                };
                EventKind::Stalled {
                    message: first_id,
                    tell,
                    why,
                    detail,
                    part_of: self.find_counterpart(part_of.as_ref())?,
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(translated))
    }

    /// The id that an event of the source project has in the target project, whichever of the two
    /// is the copy.
    fn find_counterpart(&self, id: Option<&Id>) -> Result<Option<Id>> {
        let Some(id) = id else {
            return Ok(None);
        };
        match self.find_original(id)? {
            Some(original) => Ok(Some(original)),
            None => self.find_copy_in_target(id),
        }
    }

    /// The copy that this machine has made in the target project of a source project's event.
    pub fn find_copy_in_target(&self, id: &Id) -> Result<Option<Id>> {
        self.target
            .db
            .messages()?
            .find_linked_copy(id, self.machine)
    }

    /// For a copy that this link has brought from the target project, the id of its original there.
    fn find_original(&self, id: &Id) -> Result<Option<Id>> {
        let Some(Event { head, .. }) = self.source.db.index()?.event(id)? else {
            return Ok(None);
        };
        let Some(origin) = head.origin else {
            return Ok(None);
        };

        let is_from_target = self.name_in_target(&head.actor).is_some();
        // The target project may have a link back, which is another link on the same machine.
        let is_by_this_link =
            head.machine == *self.machine && origin.is_their_link != self.is_outward;
        if !is_from_target || !is_by_this_link {
            return Ok(None);
        }
        Ok(Some(origin.id))
    }
}
