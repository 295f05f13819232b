//! The clock of each message that a name has been shown, and has yet to answer.
//!
//! The message is shown again after one `escalate.after`, and once more after another. It is overdue
//! one interval after that. It is also overdue once three intervals have passed in which no reminder
//! could be given. All of this follows from two times, and `reconcile` decides who is told. Apart
//! from the reminders, a turn that is about to end is nudged once about each open request. The times
//! are this machine's own, so a clock that is set back delays the next step by as much.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, MessageType, Priority, Status, Time};
use crate::text::RepeatReason;

/// Reminders are given until one comes this many intervals after the clock's start.
const INTERVALS_OF_REMINDERS: u32 = 2;

const INTERVALS_TO_ESCALATION: u32 = INTERVALS_OF_REMINDERS + 1;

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
    /// When the clock started. The first reminder sets it to one interval ago, however late that
    /// reminder comes.
    #[serde(default)]
    since: Time,
    #[serde(rename = "shown")]
    last_shown: Time,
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
    /// When the sender and the person were last told that it has no answer.
    pub reported_at: Option<Time>,
}

/// The times that decide whether a reminder is due.
#[derive(Clone, Copy)]
pub struct Timer {
    /// The setting `escalate.after`. `None` turns the timed steps off.
    pub after: Option<Duration>,
    pub now: Time,
    /// Since when the session has done no work, if it does none.
    pub idle_since: Option<Time>,
}

/// What is still to come for one message. A time is `None` while the message's clock stands still.
#[derive(Clone, Copy)]
pub struct Deadlines {
    pub since: Time,
    pub reminder_at: Option<Time>,
    pub overdue_at: Option<Time>,
}

impl Timer {
    /// How long after its sending a request escalates, if no session can be reminded of it.
    pub fn time_until_escalation(self) -> Option<Duration> {
        let interval = self.after?;
        Some(interval.saturating_mul(INTERVALS_TO_ESCALATION))
    }
}

impl OwedAnswer {
    /// When this many intervals will have passed since the message was last shown. For an acked
    /// request, only the time that the session has been idle counts.
    fn time_after(&self, intervals: u32, timer: Timer) -> Option<Time> {
        let mut start = self.last_shown;
        if self.is_acked {
            start = start.max(timer.idle_since?);
        }
        Some(start.plus(timer.after?.saturating_mul(intervals)))
    }

    fn has_reminder_left(&self, timer: Timer) -> bool {
        let interval = timer.after.unwrap_or_default();
        self.last_shown.since(self.since) < interval.saturating_mul(INTERVALS_OF_REMINDERS)
    }

    fn deadlines(&self, timer: Timer) -> Deadlines {
        if self.has_reminder_left(timer) {
            return Deadlines {
                since: self.since,
                reminder_at: self.time_after(1, timer),
                overdue_at: self.time_after(INTERVALS_TO_ESCALATION, timer),
            };
        }
        Deadlines {
            since: self.since,
            reminder_at: None,
            overdue_at: self.time_after(1, timer),
        }
    }

    fn is_step_due(&self, timer: Timer) -> bool {
        self.time_after(1, timer).is_some_and(|at| at <= timer.now)
    }

    fn is_reminder_due(&self, timer: Timer) -> bool {
        self.has_reminder_left(timer) && self.is_step_due(timer)
    }

    fn needs_nudge(&self) -> bool {
        !self.nudged && !self.is_delegated
    }

    fn is_first_reminder(&self) -> bool {
        self.last_shown == self.since
    }

    fn record_reminder(&mut self, timer: Timer) {
        if self.is_first_reminder() {
            self.since = timer.now.minus(timer.after.unwrap_or_default());
        }
        self.last_shown = timer.now;
    }

    fn restart(&mut self, now: Time) {
        self.since = now;
        self.last_shown = now;
    }
}

impl Reminders {
    /// Starts the clock for a message, or starts it again.
    pub fn start(&mut self, message: &Message, now: Time) {
        self.retain(|id| *id != message.id);
        if self.0.len() >= MAX_OWED {
            return;
        }
        self.0.push(OwedAnswer {
            brief: message.brief(),
            since: now,
            last_shown: now,
            // Only a request is worth holding up the end of a turn.
            nudged: message.kind != MessageType::Request,
            is_acked: false,
            is_delegated: false,
        });
    }

    /// Starts every clock again, since the name could not work until now.
    pub fn restart_all(&mut self, now: Time) {
        for owed in &mut self.0 {
            owed.restart(now);
        }
    }

    /// Records that a session which we started has been shown all that the name owes. That is each
    /// due reminder, so an agent that never answers is not started again and again.
    pub fn record_briefing(&mut self, timer: Timer) {
        let timer = Timer {
            idle_since: Some(Time::default()),
            ..timer
        };
        for owed in &mut self.0 {
            if owed.is_reminder_due(timer) {
                owed.record_reminder(timer);
            }
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Id) -> bool) {
        self.0.retain(|owed| keep(&owed.brief.id));
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.briefs().map(|brief| &brief.id)
    }

    pub fn briefs(&self) -> impl Iterator<Item = &Message> {
        self.0.iter().map(|owed| &owed.brief)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` for a message that has no clock here.
    pub fn deadlines(&self, id: &Id, timer: Timer) -> Option<Deadlines> {
        let owed = self.0.iter().find(|owed| owed.brief.id == *id)?;
        Some(owed.deadlines(timer))
    }

    /// Whether an interval has passed for any message, so that the messages need a review.
    pub fn has_step_due(&self, timer: Timer) -> bool {
        self.0.iter().any(|owed| owed.is_step_due(timer))
    }

    pub fn is_worth_a_wake(&self, timer: Timer) -> bool {
        self.0
            .iter()
            .any(|owed| owed.brief.priority != Priority::Low && owed.is_reminder_due(timer))
    }

    /// Whether a turn that is about to end should go on, to be reminded.
    pub fn is_worth_continuing(&self, timer: Timer) -> bool {
        self.is_worth_a_wake(timer) || self.0.iter().any(OwedAnswer::needs_nudge)
    }

    /// Forgets the messages that are not among the name's `open` copies, and those that have had
    /// their reminders and been reported.
    pub fn review(&mut self, open: &[OpenMessage], timer: Timer) {
        for mut owed in std::mem::take(&mut self.0) {
            let Some(message) = open.iter().find(|open| open.id == owed.brief.id) else {
                continue;
            };

            // The time that a holder spends waiting for its own tasks does not count against it.
            owed.is_delegated = message.waits_for_own_tasks;
            if owed.is_delegated {
                owed.restart(timer.now);
            }
            if message.status == Status::Acked && !owed.is_acked {
                owed.is_acked = true;
                owed.restart(owed.last_shown);
            }

            let is_reported = message.reported_at >= Some(owed.since);
            if !is_reported || owed.has_reminder_left(timer) {
                self.0.push(owed);
            }
        }
    }

    /// Passes each reminder that is due to `show`. A reminder is given only if `show` returns true.
    pub fn give(
        &mut self,
        timer: Timer,
        is_turn_ending: bool,
        mut show: impl FnMut(&Message, RepeatReason) -> bool,
    ) {
        for owed in &mut self.0 {
            if owed.is_reminder_due(timer) {
                let reason = if owed.is_first_reminder() {
                    RepeatReason::Retry
                } else {
                    RepeatReason::Urgent
                };
                if show(&owed.brief, reason) {
                    owed.record_reminder(timer);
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
        Overdue,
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
            reported_at: None,
        }
    }

    fn overdue_at(reminders: &Reminders, timer: Timer) -> Option<Time> {
        reminders.deadlines(&request().id, timer)?.overdue_at
    }

    #[test]
    fn a_holder_that_waits_for_its_own_tasks_is_neither_reminded_nor_overdue() {
        let mut reminders = Reminders::default();
        reminders.start(&request(), at(0));
        let open = [OpenMessage {
            waits_for_own_tasks: true,
            ..open_request(Status::Delivered)
        }];

        for minute in (5..60).step_by(5) {
            reminders.review(&open, timer(minute, None));
            assert!(!reminders.is_worth_continuing(timer(minute, None)));
            assert!(overdue_at(&reminders, timer(minute, None)) > Some(at(minute)));
        }
        assert!(reminders.has_step_due(timer(60, None)));
    }

    /// Shows a request at `shown_at`, reads these minutes off the clock, and lists the steps.
    fn run(shown_at: Time, minutes: impl IntoIterator<Item = u32>) -> Vec<(u32, Step)> {
        let mut open = [open_request(Status::Delivered)];
        let mut reminders = Reminders::default();
        reminders.start(&request(), shown_at);

        let mut steps = Vec::new();
        for minute in minutes {
            let timer = timer(minute, None);
            reminders.review(&open, timer);
            reminders.give(timer, false, |_, again| {
                steps.push((minute, Step::Reminder(again)));
                true
            });
            if overdue_at(&reminders, timer).is_some_and(|overdue| overdue <= timer.now) {
                steps.push((minute, Step::Overdue));
                open[0].reported_at = Some(timer.now);
            }
        }
        steps
    }

    fn all_steps_after(minute: u32) -> [(u32, Step); 3] {
        [
            (minute + 5, Step::Reminder(RepeatReason::Retry)),
            (minute + 10, Step::Reminder(RepeatReason::Urgent)),
            (minute + 15, Step::Overdue),
        ]
    }

    #[test]
    fn an_unanswered_request_is_reminded_twice_and_then_reported_once() {
        assert_eq!(run(at(0), 1..40), all_steps_after(0));
    }

    #[test]
    fn a_request_whose_reminders_cannot_be_given_is_overdue_all_the_same() {
        let mut reminders = Reminders::default();
        reminders.start(&request(), at(0));
        assert_eq!(overdue_at(&reminders, timer(1, None)), Some(at(15)));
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
