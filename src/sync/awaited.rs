//! Which of our events someone on another machine may be waiting for.
//!
//! Those are pushed at once, and the others wait for a push to ride with. All that is known of
//! other machines is as of the last fetch. In doubt, an event counts as awaited.

use std::collections::BTreeSet;
use std::slice;
use std::time::Duration;

use anyhow::Result;

use super::machines;
use crate::model::{Content, Event, EventKind, Id, Name, Naming, States};
use crate::rules::{notices, presence};
use crate::store::Database;

/// A machine that reports no live session counts as at work for this long after its last event.
const AT_WORK_FOR: Duration = Duration::from_secs(3600);

/// Who is at work, here and elsewhere.
pub(super) struct Audience<'a> {
    db: &'a Database,
    live_here: BTreeSet<Name>,
    live_elsewhere: BTreeSet<Name>,
    /// Whether any other machine is at work.
    pub has_other_machines: bool,
}

impl<'a> Audience<'a> {
    /// `states` is what this machine's sessions are doing.
    pub fn load(db: &'a Database, states: &States) -> Result<Self> {
        let mut live_elsewhere = BTreeSet::new();
        for report in machines::reported_presence(db)? {
            live_elsewhere.extend(live_names(&report.states));
        }

        let last_event_elsewhere = db.names()?.last_seen_elsewhere()?;
        let has_written_lately =
            last_event_elsewhere.is_some_and(|time| (db.clock)().since(time) < AT_WORK_FOR);
        Ok(Self {
            db,
            live_here: live_names(states).collect(),
            has_other_machines: has_written_lately || !live_elsewhere.is_empty(),
            live_elsewhere,
        })
    }

    pub fn awaits(&self, event: &Event) -> Result<bool> {
        match &event.kind {
            EventKind::Sent(content) => self.awaits_message(content),
            EventKind::Retracted { message } => match self.db.index()?.event(message)? {
                Some(Event {
                    kind: EventKind::Sent(content),
                    ..
                }) => self.awaits_message(&content),
                _ => Ok(true),
            },
            // A sender's wait can end on any of these, but not on a receipt for delivery or reading.
            EventKind::Acked { ids }
            | EventKind::Failed { ids, .. }
            | EventKind::Expired { ids, .. } => self.is_any_from_elsewhere(ids),
            EventKind::Delivered { .. } | EventKind::Read { .. } | EventKind::Progress(_) => {
                Ok(false)
            }
            EventKind::Stalled { tell, why, .. } => {
                Ok(notices::alerts_the_person(*why) || !self.reads_only_here(tell)?)
            }
            // A landing lets the answer through, which the owner may await on another machine.
            EventKind::Checked(check) => Ok(self.has_other_machines
                || self.is_any_from_elsewhere(slice::from_ref(&check.message))?),
            // Until it has this event, no other machine can write to the name.
            EventKind::Joined(joined) if joined.naming == Naming::Chosen => Ok(true),
            _ => Ok(self.has_other_machines),
        }
    }

    fn awaits_message(&self, content: &Content) -> Result<bool> {
        for name in &content.to {
            if !self.reads_only_here(name)? {
                return Ok(true);
            }
        }

        // The answer may let a task start on another machine.
        for answer in &content.answers {
            if self.has_other_machines && self.db.tasks()?.is_prerequisite(&answer.id)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_any_from_elsewhere(&self, messages: &[Id]) -> Result<bool> {
        for id in messages {
            let Some(message) = self.db.index()?.event(id)? else {
                return Ok(true);
            };
            let machine = self.db.names()?.machine_label(&message.head.machine)?;
            if machine.is_remote {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reads_only_here(&self, name: &Name) -> Result<bool> {
        if self.live_elsewhere.contains(name) {
            return Ok(false);
        }
        if self.live_here.contains(name) {
            return Ok(true);
        }

        // The name's next session may start on any machine that is at work.
        let record = self.db.names()?.record(name)?;
        let last_acted_here = record.is_some_and(|record| !record.remote);
        Ok(last_acted_here && !self.has_other_machines)
    }
}

fn live_names(states: &States) -> impl Iterator<Item = Name> {
    presence::live(states).map(|(name, _)| name.clone())
}
