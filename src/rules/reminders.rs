//! Following up on mail that wants an answer: two reminders, and then the person and the sender are
//! told.
//!
//! Each step comes one `escalate.after` later than the one before. Apart from those steps, a turn
//! that is about to end is nudged once about each open request. The times are this machine's own,
//! so a clock that is set back delays the next step by as much.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, MessageType, Priority, Status, Time};
use crate::text::RepeatReason;

/// How a message is shown at each of its reminders.
const STEPS: [RepeatReason; 2] = [RepeatReason::Retry, RepeatReason::Urgent];

const REMINDER_COUNT: u8 = STEPS.len() as u8;

/// There is one interval before each reminder, and one more before the escalation.
const INTERVALS_TO_ESCALATION: u32 = REMINDER_COUNT as u32 + 1;

/// An agent that owes this many answers is not helped by more reminders.
const MAX_OWED: usize = 100;

/// The messages that one name has been shown and has yet to answer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reminders(Vec<OwedAnswer>);

/// A message that was shown, and wants a reply or an ack.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct OwedAnswer {
    /// The message, shortened for a reminder.
    brief: Message,
    #[serde(rename = "shown")]
    last_shown: Time,
    /// How many reminders have been given. `None` once the message has escalated.
    #[serde(rename = "reminders")]
    reminders_given: Option<u8>,
    /// Whether a turn that was ending has been reminded of the message, or need not be.
    nudged: bool,
    /// Whether this is a request that its holder has acked, and is left to work on.
    #[serde(default)]
    is_acked: bool,
    /// Whether the holder waited for tasks of its own at the last review.
    #[serde(default)]
    is_delegated: bool,
}

/// A message that a name has yet to answer.
pub struct OpenMessage {
    pub id: Id,
    pub status: Status,
    /// Whether the name has given out tasks for it, which others are getting on with.
    pub waits_for_own_tasks: bool,
}

/// The times that decide whether a reminder is due.
#[derive(Clone, Copy)]
pub struct Timer {
    /// The setting `escalate.after`. `None` turns the timed steps off.
    pub after: Option<Duration>,
    pub now: Time,
    /// Since when the session has been idle, if it is idle.
    pub idle_since: Option<Time>,
}

impl Timer {
    /// How long after its sending a request escalates, if no session can be reminded of it.
    pub fn time_until_escalation(self) -> Option<Duration> {
        let interval = self.after?;
        Some(interval.saturating_mul(INTERVALS_TO_ESCALATION))
    }
}

impl OwedAnswer {
    /// Whether this many intervals have passed since the message was last shown. For an acked
    /// request, only the time that the session has been idle counts.
    fn has_waited(&self, intervals: u32, timer: Timer) -> bool {
        let Some(interval) = timer.after else {
            return false;
        };
        let mut start = self.last_shown;
        if self.is_acked {
            let Some(idle_since) = timer.idle_since else {
                return false;
            };
            start = start.max(idle_since);
        }
        timer.now.since(start) >= interval.saturating_mul(intervals)
    }

    /// Whether it is time for the next reminder, or for the escalation.
    fn is_due(&self, timer: Timer) -> bool {
        self.reminders_given.is_some() && self.has_waited(1, timer)
    }

    fn needs_nudge(&self) -> bool {
        !self.nudged && !self.is_delegated
    }

    fn due_reminder(&self, timer: Timer) -> Option<RepeatReason> {
        if !self.is_due(timer) {
            return None;
        }
        STEPS.get(usize::from(self.reminders_given?)).copied()
    }
}

impl Reminders {
    /// Starts the reminders for a message, or starts them again.
    pub fn start(&mut self, message: &Message, now: Time) {
        self.retain(|id| *id != message.id);
        if self.0.len() >= MAX_OWED {
            return;
        }
        self.0.push(OwedAnswer {
            brief: message.brief(),
            last_shown: now,
            reminders_given: Some(0),
            // Only a request is worth holding up the end of a turn.
            nudged: message.kind != MessageType::Request,
            is_acked: false,
            is_delegated: false,
        });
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

    /// Whether any message is due for a reminder or for its escalation.
    pub fn has_step_due(&self, timer: Timer) -> bool {
        self.0.iter().any(|owed| owed.is_due(timer))
    }

    pub fn is_worth_a_wake(&self, timer: Timer) -> bool {
        self.0
            .iter()
            .any(|owed| owed.brief.priority != Priority::Low && owed.is_due(timer))
    }

    /// Whether a turn that is about to end should go on, to be reminded.
    pub fn is_worth_continuing(&self, timer: Timer) -> bool {
        self.is_worth_a_wake(timer) || self.0.iter().any(OwedAnswer::needs_nudge)
    }

    /// Forgets the messages that are not among the name's `open` copies. Returns the messages that
    /// escalate now, because all their reminders went unanswered.
    pub fn review(&mut self, open: &[OpenMessage], timer: Timer) -> Vec<Id> {
        let mut escalated = Vec::new();
        for mut owed in std::mem::take(&mut self.0) {
            let Some(message) = open.iter().find(|open| open.id == owed.brief.id) else {
                continue;
            };

            // The time that a holder spends waiting for its own tasks does not count against it.
            owed.is_delegated = message.waits_for_own_tasks;
            if owed.is_delegated {
                owed.reminders_given = Some(0);
                owed.last_shown = timer.now;
            }
            if message.status == Status::Acked && !owed.is_acked {
                owed.is_acked = true;
                owed.reminders_given = Some(0);
            }
            if owed.reminders_given == Some(REMINDER_COUNT) && owed.is_due(timer) {
                owed.reminders_given = None;
                owed.nudged = true;
                escalated.push(message.id.clone());
            }
            if owed.reminders_given.is_some() || !owed.nudged {
                self.0.push(owed);
            }
        }
        escalated
    }

    /// For a session that cannot be woken: counts a message's reminders as given once the time for
    /// all of them has passed, so that the message still escalates.
    pub fn skip(&mut self, timer: Timer) {
        for owed in &mut self.0 {
            if owed.reminders_given.is_some() && owed.has_waited(INTERVALS_TO_ESCALATION, timer) {
                owed.reminders_given = Some(REMINDER_COUNT);
            }
        }
    }

    /// Passes each reminder that is due to `show`. A reminder counts as given only if `show`
    /// returns true.
    pub fn give(
        &mut self,
        timer: Timer,
        is_turn_ending: bool,
        mut show: impl FnMut(&Message, RepeatReason) -> bool,
    ) {
        for owed in &mut self.0 {
            if let Some(reminder) = owed.due_reminder(timer) {
                let was_shown = show(&owed.brief, reminder);
                if was_shown {
                    owed.reminders_given = owed.reminders_given.map(|count| count + 1);
                    owed.last_shown = timer.now;
                    owed.nudged |= is_turn_ending;
                }
            } else if is_turn_ending && owed.needs_nudge() {
                owed.nudged = show(&owed.brief, RepeatReason::Open);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{MINUTE, YEAR, at, request};

    #[derive(Debug, PartialEq)]
    enum Step {
        Reminder(RepeatReason),
        Escalation,
    }

    fn timer(minute: u32, idle_since: Option<u32>) -> Timer {
        Timer {
            after: Some(MINUTE * 5),
            now: at(minute),
            idle_since: idle_since.map(at),
        }
    }

    fn open_request(status: Status) -> OpenMessage {
        OpenMessage {
            id: request().id,
            status,
            waits_for_own_tasks: false,
        }
    }

    #[test]
    fn a_holder_that_waits_for_its_own_tasks_is_neither_reminded_nor_reported() {
        let mut reminders = Reminders::default();
        reminders.start(&request(), at(0));
        let open = [OpenMessage {
            waits_for_own_tasks: true,
            ..open_request(Status::Delivered)
        }];

        for minute in (5..60).step_by(5) {
            assert!(reminders.review(&open, timer(minute, None)).is_empty());
            assert!(!reminders.is_worth_continuing(timer(minute, None)));
        }
        assert!(reminders.has_step_due(timer(60, None)));
    }

    /// Shows a request at `shown_at`, reads these minutes off the clock, and lists the steps.
    fn run(shown_at: Time, minutes: impl IntoIterator<Item = u32>) -> Vec<(u32, Step)> {
        let open = [open_request(Status::Delivered)];
        let mut reminders = Reminders::default();
        reminders.start(&request(), shown_at);

        let mut steps = Vec::new();
        for minute in minutes {
            for _ in reminders.review(&open, timer(minute, None)) {
                steps.push((minute, Step::Escalation));
            }
            reminders.give(timer(minute, None), false, |_, again| {
                steps.push((minute, Step::Reminder(again)));
                true
            });
        }
        steps
    }

    fn all_steps_after(minute: u32) -> [(u32, Step); 3] {
        [
            (minute + 5, Step::Reminder(RepeatReason::Retry)),
            (minute + 10, Step::Reminder(RepeatReason::Urgent)),
            (minute + 15, Step::Escalation),
        ]
    }

    #[test]
    fn an_unanswered_request_is_reminded_twice_and_then_reported_once() {
        assert_eq!(run(at(0), 1..40), all_steps_after(0));
    }

    #[test]
    fn a_clock_that_is_set_back_loses_no_step() {
        assert_eq!(run(at(60), 0..100), all_steps_after(60));
    }

    #[test]
    fn a_clock_that_jumps_ahead_brings_only_one_reminder() {
        assert_eq!(
            run(at(0), [YEAR, YEAR + 1]),
            [(YEAR, Step::Reminder(RepeatReason::Retry))]
        );
    }

    #[test]
    fn a_request_stamped_far_in_the_future_is_reminded_on_time() {
        let request = Message {
            sent_at: at(YEAR),
            ..request()
        };
        let mut reminders = Reminders::default();
        reminders.start(&request, at(0));
        assert!(reminders.has_step_due(timer(5, None)));
    }

    #[test]
    fn an_acked_request_is_reminded_only_of_time_spent_idle() {
        let mut reminders = Reminders::default();
        reminders.start(&request(), at(0));
        reminders.review(&[open_request(Status::Acked)], timer(1, None));

        assert!(!reminders.has_step_due(timer(60, None)));
        assert!(!reminders.has_step_due(timer(60, Some(58))));
        assert!(reminders.has_step_due(timer(60, Some(55))));
    }
}
