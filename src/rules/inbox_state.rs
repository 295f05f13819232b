//! What this machine remembers about delivering to one name. Losing it loses no mail.

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::offers::Offers;
use super::pause::PauseState;
use super::reminders::Reminders;
use super::wake::WakeState;

/// Each part keeps its fields to itself, and changes only by the rules in its own module.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InboxState {
    #[serde(flatten)]
    pub offers: Offers,
    pub owed: Reminders,
    #[serde(flatten)]
    pub pause: PauseState,
    #[serde(flatten)]
    pub wake: WakeState,
    #[serde(flatten)]
    pub budget: Budget,
}

impl InboxState {
    /// Whether a hook has nothing to do unless there is mail.
    pub fn is_quiet(&self) -> bool {
        self.offers.is_empty()
            && self.owed.is_empty()
            && !self.pause.is_halted()
            && !self.pause.has_lapsed()
            && self.wake == WakeState::default()
    }
}
