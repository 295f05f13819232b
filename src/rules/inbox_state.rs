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
}

impl InboxState {
    /// Whether a hook has nothing to do unless there is mail.
    pub fn is_quiet(&self) -> bool {
        self.unconfirmed.is_empty()
            && self.owed.is_empty()
            && self.outage.is_none()
            && !self.pause.is_halted()
            && !self.pause.has_lapsed()
            && self.wake == WakeState::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Signal;
    use crate::rules::fixtures::{at, signal};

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
