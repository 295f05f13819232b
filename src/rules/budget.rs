//! Limits on what mail may cost: a budget of wakes, and a rate of sends.
//!
//! Each limit is a token bucket that refills evenly. A bucket is stored as the time at which it
//! will be full, so nothing has to run for it to refill. A clock that is set back can therefore
//! leave a bucket empty until the clock has caught up.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Time};

/// The person hears of one name's spent budget no more often than this, unless they have typed
/// since.
const ALERT_INTERVAL: Duration = Duration::from_secs(30 * 60);

/// What it would mean to take one token from a bucket now.
pub struct Draw {
    /// How long until the bucket has a token. Zero if it has one now.
    pub wait: Duration,
    /// When the bucket is full again, if the token is taken.
    pub full_at: Time,
}

/// Asks for a token from a bucket that holds `size`, and gains one in each `refill`.
pub fn draw(full_at: Time, size: u32, refill: Duration, now: Time) -> Draw {
    let time_to_fill = refill.saturating_mul(size);
    // A bucket is never emptier than empty, even after the clock was set back.
    let debt = full_at.since(now).min(time_to_fill) + refill;
    Draw {
        wait: debt.saturating_sub(time_to_fill),
        full_at: now.plus(debt),
    }
}

/// What decides how many wakes a name gets.
#[derive(Clone, Copy)]
pub struct Allowance {
    /// How many wakes a full budget has.
    pub size: u32,
    /// How long the budget takes to regain one wake.
    pub refill: Duration,
    /// When a person last typed a prompt, which refills every budget in the clone.
    pub last_prompt: Time,
}

/// One name's budget of wakes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    wakes_full_at: Time,
    last_wake: Time,
    /// When the person was last told that the budget is spent.
    #[serde(rename = "held_alert")]
    last_alert: Time,
    /// The held messages whose senders have been told.
    held: Vec<Id>,
}

/// Who must be told that a spent budget holds mail back.
pub struct HeldMail {
    /// The messages whose senders have yet to be told.
    pub newly_held: Vec<Id>,
    pub alerts_person: bool,
}

impl Budget {
    fn draw_wake(&self, allowance: Allowance, now: Time) -> Draw {
        let was_refilled = allowance.last_prompt > self.last_wake;
        let full_at = if was_refilled {
            now
        } else {
            self.wakes_full_at
        };
        draw(full_at, allowance.size, allowance.refill, now)
    }

    pub fn has_wake(&self, allowance: Allowance, now: Time) -> bool {
        allowance.size > 0 && self.draw_wake(allowance, now).wait.is_zero()
    }

    /// Takes one wake. Returns false, and changes nothing, if the budget has none.
    pub fn spend(&mut self, allowance: Allowance, now: Time) -> bool {
        if !self.has_wake(allowance, now) {
            return false;
        }
        self.wakes_full_at = self.draw_wake(allowance, now).full_at;
        self.last_wake = now;
        self.held.clear();
        true
    }

    /// Makes sure that there is one wake: a spent budget must not keep a resumed agent asleep.
    pub fn grant(&mut self, allowance: Allowance, now: Time) {
        if !self.has_wake(allowance, now) {
            let missing_wakes = allowance.size.saturating_sub(1);
            self.wakes_full_at = now.plus(allowance.refill.saturating_mul(missing_wakes));
        }
    }

    /// The value to give [`Self::refund`], to undo the wakes that are spent after this call.
    pub fn balance(&self) -> Time {
        self.wakes_full_at
    }

    pub fn refund(&mut self, balance: Time) {
        self.wakes_full_at = balance;
    }

    /// Records that exactly the `waiting` messages are held, and says who must be told.
    pub fn hold(&mut self, waiting: Vec<Id>, allowance: Allowance, now: Time) -> HeldMail {
        let newly_held = waiting
            .iter()
            .filter(|id| !self.held.contains(id))
            .cloned()
            .collect();
        self.held = waiting;

        let has_typed_since_alert = allowance.last_prompt > self.last_alert;
        let may_alert = has_typed_since_alert || now.since(self.last_alert) > ALERT_INTERVAL;
        let alerts_person = self.holds_mail() && may_alert;
        if alerts_person {
            self.last_alert = now;
        }
        HeldMail {
            newly_held,
            alerts_person,
        }
    }

    pub fn holds_mail(&self) -> bool {
        !self.held.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{MINUTE, YEAR, at, for_seeds};

    fn allowance(size: u32) -> Allowance {
        Allowance {
            size,
            refill: MINUTE * 2,
            last_prompt: Time::default(),
        }
    }

    #[test]
    fn a_bucket_gives_its_size_and_then_one_for_each_refill() {
        let mut full_at = Time::default();
        for _ in 0..3 {
            let token = draw(full_at, 3, MINUTE, at(0));
            assert!(token.wait.is_zero());
            full_at = token.full_at;
        }
        assert_eq!(draw(full_at, 3, MINUTE, at(0)).wait, MINUTE);
        assert!(draw(full_at, 3, MINUTE, at(1)).wait.is_zero());
    }

    #[test]
    fn a_clock_that_is_set_back_leaves_a_bucket_no_emptier_than_empty() {
        assert_eq!(draw(at(1000), 3, MINUTE, at(0)).wait, MINUTE);
    }

    #[test]
    fn no_run_of_wakes_outspends_the_budget() {
        for_seeds(|rng| {
            let allowance = allowance(rng.u32(..6));
            let mut budget = Budget::default();
            let mut minutes = 0;
            let mut spent = 0;
            for _ in 0..50 {
                minutes += rng.u32(..2);
                spent += u32::from(budget.spend(allowance, at(minutes)));
                assert!(spent <= allowance.size + minutes / 2);
            }

            let prompt_time = at(minutes + 1);
            let refilled = Allowance {
                last_prompt: prompt_time,
                ..allowance
            };
            assert_eq!(budget.has_wake(refilled, prompt_time), allowance.size > 0);
        });
    }

    #[test]
    fn a_clock_that_jumps_ahead_gives_no_more_than_a_full_budget() {
        let mut budget = Budget::default();
        assert!(budget.spend(allowance(2), at(0)));
        assert!(budget.spend(allowance(2), at(YEAR)));
        assert!(budget.spend(allowance(2), at(YEAR)));
        assert!(!budget.spend(allowance(2), at(YEAR)));
    }

    #[test]
    fn a_resumed_agent_gets_its_wake_though_the_clock_was_set_back() {
        let mut budget = Budget::default();
        budget.spend(allowance(2), at(YEAR));
        budget.grant(allowance(2), at(0));
        assert!(budget.has_wake(allowance(2), at(0)));
    }
}
