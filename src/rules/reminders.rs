//! Following up on mail that wants an answer: two reminders, then the person and the sender are told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, MessageType, Priority, Status, Time};
use crate::text::Again;

const STEPS: [Again; 2] = [Again::Retry, Again::Urgent];

/// An agent that is this far behind is not helped by more reminders.
const MOST_OWED: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reminders(Vec<Owed>);

/// Mail that was shown, and wants a reply or an ack.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Owed {
    brief: Message,
    shown: Time,
    /// How many have been given. `None` once they have stopped.
    reminders: Option<u8>,
    /// Whether a finishing turn has been reminded of it.
    nudged: bool,
    /// A request that its holder has acked, and is left to work on.
    #[serde(default)]
    is_acked: bool,
}

/// The setting `escalate.after`, and the time.
#[derive(Clone, Copy)]
pub struct Timer {
    pub after: Option<Duration>,
    pub now: Time,
    /// Since when the session has been idle, if it is.
    pub idle_since: Option<Time>,
}

impl Timer {
    /// How long after its sending a request escalates that no session can be reminded of.
    pub fn whole_course(self) -> Option<Duration> {
        self.after
            .map(|after| after.saturating_mul(STEPS.len() as u32 + 1))
    }
}

impl Owed {
    /// Whether `escalate.after` has passed this many times. For an acked request, only time spent idle counts.
    fn has_waited(&self, times: u32, timer: Timer) -> bool {
        let since = if self.is_acked {
            timer.idle_since.map(|idle| idle.max(self.shown))
        } else {
            Some(self.shown)
        };
        timer
            .after
            .zip(since)
            .is_some_and(|(after, since)| timer.now.since(since) >= after.saturating_mul(times))
    }

    fn is_due(&self, timer: Timer) -> bool {
        self.reminders.is_some() && self.has_waited(1, timer)
    }
}

impl Reminders {
    /// Starts, or starts again, the reminders for a message.
    pub fn start(&mut self, message: &Message, now: Time) {
        self.retain(|id| *id != message.id);
        if self.0.len() < MOST_OWED {
            let nudged = message.kind != MessageType::Request;
            self.0.push(Owed {
                brief: message.brief(),
                shown: now,
                reminders: Some(0),
                nudged,
                is_acked: false,
            });
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        self.0.retain(|owed| keep(&owed.brief.id));
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.0.iter().map(|owed| &owed.brief.id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_step_due(&self, timer: Timer) -> bool {
        self.0.iter().any(|owed| owed.is_due(timer))
    }

    pub fn is_worth_a_wake(&self, timer: Timer) -> bool {
        self.0
            .iter()
            .any(|owed| owed.brief.priority != Priority::Low && owed.is_due(timer))
    }

    pub fn is_worth_continuing(&self, timer: Timer) -> bool {
        self.is_worth_a_wake(timer) || self.0.iter().any(|owed| !owed.nudged)
    }

    /// Forgets what is no longer open, given the status of the name's `open` copies. Returns what has had all its reminders.
    pub fn review(&mut self, open: &[(Id, Status)], timer: Timer) -> Vec<Id> {
        let mut unanswered = Vec::new();
        self.0.retain_mut(|owed| {
            let Some((id, status)) = open.iter().find(|(id, _)| *id == owed.brief.id) else {
                return false;
            };
            if *status == Status::Acked && !owed.is_acked {
                (owed.is_acked, owed.reminders) = (true, Some(0));
            }
            if owed.reminders == Some(STEPS.len() as u8) && owed.is_due(timer) {
                (owed.reminders, owed.nudged) = (None, true);
                unanswered.push(id.clone());
            }
            owed.reminders.is_some() || !owed.nudged
        });
        unanswered
    }

    /// For a session that cannot be woken: counts its reminders as given once the time for all has passed.
    pub fn skip(&mut self, timer: Timer) {
        let is_over = |owed: &&mut Owed| owed.has_waited(STEPS.len() as u32 + 1, timer);
        self.0
            .iter_mut()
            .filter(is_over)
            .for_each(|owed| owed.reminders = owed.reminders.map(|_| STEPS.len() as u8));
    }

    /// Gives `show` each reminder that is due, and counts those that it accepts.
    pub fn give(
        &mut self,
        timer: Timer,
        is_finishing: bool,
        mut show: impl FnMut(&Message, Again) -> bool,
    ) {
        for owed in &mut self.0 {
            let step = owed.reminders.filter(|_| owed.is_due(timer));
            match step.and_then(|step| Some((step, *STEPS.get(usize::from(step))?))) {
                Some((step, again)) if show(&owed.brief, again) => {
                    (owed.reminders, owed.shown) = (Some(step + 1), timer.now);
                    owed.nudged |= is_finishing;
                }
                None if is_finishing && !owed.nudged => {
                    owed.nudged = show(&owed.brief, Again::Open)
                }
                _ => {}
            }
        }
    }
}
