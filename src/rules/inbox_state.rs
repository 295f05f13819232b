//! What this machine remembers about delivering to one name.
//!
//! The state is stored as one JSON file for each name. It holds no mail, so losing the file loses
//! no mail.

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::outage::Outage;
use super::pause::PauseState;
use super::reminders::Reminders;
use super::unconfirmed::UnconfirmedMail;
use super::wake::WakeState;
use crate::model::{HookEvent, OutageCause, Time};

/// Each part keeps its fields private, and changes only by the rules in its own module.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InboxState {
    #[serde(flatten)]
    pub unconfirmed: UnconfirmedMail,
    #[serde(rename = "owed")]
    pub owed: Reminders,
    #[serde(flatten)]
    pub pause: PauseState,
    #[serde(flatten)]
    pub wake: WakeState,
    #[serde(flatten)]
    pub budget: Budget,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
    /// An outage since which the model has made a tool call, but has finished no turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspended_outage: Option<Outage>,
}

impl InboxState {
    /// Whether a hook has nothing to do unless there is mail.
    pub fn is_quiet(&self) -> bool {
        self.unconfirmed.is_empty()
            && self.owed.is_empty()
            && self.outage.is_none()
            && self.suspended_outage.is_none()
            && !self.pause.is_halted()
            && !self.pause.has_lapsed()
            && self.wake == WakeState::default()
    }

    /// Begins an outage, or continues the one that there is, even if it is suspended.
    pub fn record_failure(&mut self, cause: OutageCause, now: Time) {
        let suspended = self.suspended_outage.take();
        let continued = suspended.filter(|outage| outage.is_continued_by(cause, now));
        self.outage = Some(Outage::after_failure(self.outage.or(continued), cause, now));
    }

    /// Suspends or ends the outage, for a hook call that follows an answer of the model's.
    pub fn record_model_answer(&mut self, event: HookEvent, now: Time) {
        match event {
            HookEvent::Stop => self.end_outage(now),
            HookEvent::AfterTools => {
                self.suspended_outage
                    .take_if(|outage| outage.is_forgotten(now));
                self.suspend_outage(now);
            }
            _ => {}
        }
    }

    pub fn end_outage(&mut self, now: Time) {
        self.suspend_outage(now);
        self.suspended_outage = None;
    }

    /// The reminders have waited during the outage, so their clocks start anew.
    fn suspend_outage(&mut self, now: Time) {
        if let Some(outage) = self.outage.take() {
            self.suspended_outage = Some(outage);
            self.owed.restart_all(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Signal;
    use crate::rules::fixtures::{at, signal};

    /// When the outage began that a second failure belongs to, with this hook call in between.
    fn outage_start(event: HookEvent, cause: OutageCause, minute: u32) -> Time {
        let mut state = InboxState::default();
        state.record_failure(OutageCause::ApiError, at(0));
        state.record_model_answer(event, at(1));
        assert_eq!(state.outage, None);

        state.record_failure(cause, at(minute));
        state.outage.unwrap().unexplained_since()
    }

    #[test]
    fn a_tool_call_suspends_an_outage_and_a_finished_turn_or_a_quiet_hour_ends_it() {
        use HookEvent::{AfterTools, Stop};

        assert_eq!(outage_start(AfterTools, OutageCause::Crash, 59), at(0));
        assert_eq!(outage_start(AfterTools, OutageCause::Crash, 60), at(60));
        assert_eq!(outage_start(AfterTools, OutageCause::Limit, 2), at(2));
        assert_eq!(outage_start(Stop, OutageCause::Crash, 2), at(2));
    }

    #[test]
    fn a_state_file_of_the_first_release_keeps_its_pause_and_its_budget() {
        let stored = serde_json::json!({
            "offers": [], "owed": [], "paused": { "signal": signal(5, Signal::Pause) },
            "signal_clock": 5, "rung": null, "wakes_full_at": at(60), "last_wake": at(0),
        });
        let state: InboxState = serde_json::from_value(stored).unwrap();
        assert_eq!(state.pause.current().unwrap().clock, 5);
        assert_eq!(state.budget.balance(), at(60));
    }
}
