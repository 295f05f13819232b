//! Limits on what mail may cost: a budget of wakes, and a rate of sends.
//!
//! Each is a bucket that refills evenly, stored as the time at which it will be full.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Time};

/// The person hears of one name's spent budget no more often than this, unless they have typed since.
const ALERT_GAP: Duration = Duration::from_secs(1800);

/// How long until the bucket has one to give, and when it is full again if that one is taken now.
pub fn draw(full_at: Time, size: u32, refill: Duration, now: Time) -> (Duration, Time) {
    let whole = refill.saturating_mul(size);
    // A clock that was set back must not empty it for longer than it takes to fill.
    let debt = full_at.since(now).min(whole) + refill;
    (debt.saturating_sub(whole), now.plus(debt))
}

/// The settings for wakes, and when a person last typed a prompt, which refills every budget in the clone.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub size: u32,
    pub refill: Duration,
    pub last_prompt: Time,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    wakes_full_at: Time,
    last_wake: Time,
    /// When the person was last told that the budget is spent.
    held_alert: Time,
    /// The held messages whose senders have been told.
    held: Vec<Id>,
}

impl Budget {
    fn draw(&self, allowance: Allowance, now: Time) -> (Duration, Time) {
        let full_at = if allowance.last_prompt > self.last_wake {
            now
        } else {
            self.wakes_full_at
        };
        draw(full_at, allowance.size, allowance.refill, now)
    }

    pub fn has_wake(&self, allowance: Allowance, now: Time) -> bool {
        allowance.size > 0 && self.draw(allowance, now).0.is_zero()
    }

    /// Takes one wake, if there is one.
    pub fn spend(&mut self, allowance: Allowance, now: Time) -> bool {
        let has_wake = self.has_wake(allowance, now);
        if has_wake {
            (self.wakes_full_at, self.last_wake, self.held) =
                (self.draw(allowance, now).1, now, Vec::new());
        }
        has_wake
    }

    /// Makes sure that there is one wake: a spent budget must not keep a resumed agent asleep.
    pub fn grant(&mut self, allowance: Allowance, now: Time) {
        if !self.has_wake(allowance, now) {
            self.wakes_full_at = now.plus(
                allowance
                    .refill
                    .saturating_mul(allowance.size.saturating_sub(1)),
            );
        }
    }

    /// What [`Self::refund`] takes, to undo the wakes that are spent after this.
    pub fn balance(&self) -> Time {
        self.wakes_full_at
    }

    pub fn refund(&mut self, balance: Time) {
        self.wakes_full_at = balance;
    }

    /// Notes that these messages are held. Returns those that were not before, and whether to alert the person.
    pub fn hold(&mut self, waiting: Vec<Id>, allowance: Allowance, now: Time) -> (Vec<Id>, bool) {
        let new = waiting
            .iter()
            .filter(|id| !self.held.contains(id))
            .cloned()
            .collect();
        let alerts = !waiting.is_empty()
            && (now.since(self.held_alert) > ALERT_GAP || allowance.last_prompt > self.held_alert);
        (self.held, self.held_alert) = (waiting, if alerts { now } else { self.held_alert });
        (new, alerts)
    }

    pub fn holds_mail(&self) -> bool {
        !self.held.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_gives_its_size_and_then_one_for_each_refill() {
        let (now, minute) = (Time::from_millis(1_000_000), Duration::from_secs(60));
        let mut full_at = Time::default();
        for _ in 0..3 {
            let (wait, next) = draw(full_at, 3, minute, now);
            assert!(wait.is_zero());
            full_at = next;
        }
        assert_eq!(draw(full_at, 3, minute, now).0, minute);
        assert!(draw(full_at, 3, minute, now.plus(minute)).0.is_zero());
        assert_eq!(draw(now.plus(minute * 1000), 3, minute, now).0, minute);
    }
}
