//! Following up on mail that wants an answer: two reminders, then the human and the sender are told.

use anyhow::Result;

use super::desk::Owed;
use super::{InboxState, OpenInbox};
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Author, EventKind, Message, MessageType, Name, Priority, Stall, Status, Time};
use crate::store::Alert;
use crate::text::{self, Mark};

const REMINDERS: [Mark; 2] = [Mark::Retry, Mark::Urgent];

impl Context {
    /// Whether the time for an owed message's next step has come.
    fn is_due(&self, owed: &Owed, now: Time) -> bool {
        let after = || self.config().span_or_none("escalate.after");
        owed.reminders.is_some() && after().is_some_and(|after| now.since(owed.shown) >= after)
    }

    pub fn has_step_due(&self, desk: &InboxState, now: Time) -> bool {
        desk.owed.iter().any(|owed| self.is_due(owed, now))
    }

    /// Tells the sender, once for each reason, that `name` is not getting to a message.
    pub fn report_stall(&self, name: &Name, message: &Message, why: Stall) -> Result<()> {
        if self.store.messages()?.has_stalled(&message.id, name, why)? {
            return Ok(());
        }
        let tell = self.taken_over(&message.id)?.map_or(message.from.clone(), |(origin, _)| origin);
        let what = EventKind::Stalled { message: message.id.clone(), tell, why };
        self.store.spool.add(&self.sign_next(name, Author::Agent, what)?, Survive::Kill)
    }

    /// The requests that a name has been shown and has yet to answer.
    pub fn still_owed(&self, name: &Name) -> Result<Vec<Message>> {
        let mut open = self.store.messages()?.open_for(name)?;
        open.retain(|message| message.recipient(name).is_some_and(|it| it.status != Status::Pending));
        Ok(open)
    }
}

impl OpenInbox<'_> {
    /// Forgets what has been answered, and gives up on what has had all its reminders.
    /// It opens the index, so call it only when a step is due or a turn ends with something owed.
    pub fn review_owed(&mut self) -> Result<()> {
        let (cx, name) = (self.cx, self.name);
        let mut kept = Vec::new();
        for mut owed in std::mem::take(&mut self.desk.owed) {
            let message = cx.store.messages()?.message(&owed.brief.id)?;
            let Some(message) = message else { continue };
            if !cx.store.messages()?.is_open(&message.id, name)? {
                continue;
            }
            if message.recipient(name).is_some_and(|it| it.status == Status::Acked) {
                owed.reminders = None;
            }
            if owed.reminders == Some(REMINDERS.len() as u8) && cx.is_due(&owed, self.now) {
                (owed.reminders, owed.nudged) = (None, true);
                cx.report_stall(name, &message, Stall::Unanswered)?;
                let (id, gist) = (message.id.short(), text::line(&message.gist(), 80));
                let text = format!("{name} has not answered {id} from {}: {gist}", message.from);
                cx.store.alerts.raise(&format!("unanswered-{id}-{name}"), &Alert { text, message: Some(message) })?;
            }
            kept.extend((owed.reminders.is_some() || !owed.nudged).then_some(owed));
        }
        self.desk.owed = kept;
        Ok(())
    }

    /// For a session that cannot be woken: counts its reminders as given once the time for all has passed.
    pub fn skip_reminders(&mut self) {
        let Some(after) = self.cx.config().span_or_none("escalate.after") else { return };
        let whole = after.saturating_mul(REMINDERS.len() as u32 + 1);
        for owed in self.desk.owed.iter_mut().filter(|owed| self.now.since(owed.shown) >= whole) {
            owed.reminders = owed.reminders.map(|_| REMINDERS.len() as u8);
        }
    }

    /// Whether a reminder is due that is worth a turn.
    pub fn has_reminder(&self) -> bool {
        self.desk.owed.iter().any(|owed| owed.brief.priority != Priority::Low && self.cx.is_due(owed, self.now))
    }

    /// Offers `show` each reminder that is due, and counts those that it accepts.
    pub fn remind(&mut self, is_finishing: bool, mut show: impl FnMut(&Message, Mark) -> bool) {
        for owed in &mut self.desk.owed {
            let step = owed.reminders.filter(|_| self.cx.is_due(owed, self.now));
            match step.and_then(|step| Some((step, *REMINDERS.get(usize::from(step))?))) {
                Some((step, mark)) if show(&owed.brief, mark) => {
                    (owed.reminders, owed.shown) = (Some(step + 1), self.now);
                    owed.nudged |= is_finishing;
                }
                None if is_finishing && !owed.nudged && owed.brief.kind == MessageType::Request => {
                    owed.nudged = show(&owed.brief, Mark::Open);
                }
                _ => {}
            }
        }
    }
}
