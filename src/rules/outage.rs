//! An outage: the time in which an agent cannot work, and when it is tried again.
//!
//! Nothing is counted, so the tries never run out. The wait before a try is twice as long as the
//! outage had lasted at the try before, within two bounds. A limit whose reset is known is simply
//! waited out. An outage ends when the model is seen to work again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{HookEvent, OutageCause, Time};

const SHORTEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// A try that comes this late was not needed before, or the machine was off. What fails then is a
/// new outage.
const STALE_AFTER: Duration = Duration::from_secs(3600);

/// An agent that crashes in the middle of its work answers a few times before each crash. So it has
/// recovered only once it has finished a turn, or has worked for this long.
const PROBATION: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// The cause of the latest failure.
    pub cause: OutageCause,
    since: Time,
    /// When the agent was last tried. Before the first try, this is `since`.
    tried_at: Time,
    /// Whether the person has been told.
    pub is_reported: bool,
    /// Whether a try has begun, and the session has yet to be told to go on.
    pub awaits_turn: bool,
    /// When the usage limit ends. It is read from the client's transcript, and not stored.
    #[serde(skip)]
    pub limit_reset: Option<Time>,
}

impl Outage {
    /// The outage after a failure, which continues the `current` outage if there is one.
    pub fn after_failure(current: Option<Self>, cause: OutageCause, now: Time) -> Self {
        let Some(current) = current else {
            return Self {
                cause,
                since: now,
                tried_at: now,
                is_reported: false,
                awaits_turn: false,
                limit_reset: None,
            };
        };

        let is_new_bill = cause == OutageCause::Billing && current.cause != cause;
        Self {
            cause,
            is_reported: current.is_reported && !is_new_bill,
            ..current
        }
    }

    /// When the failures began that no known limit explains.
    pub fn unexplained_since(&self) -> Time {
        self.since.max(self.limit_reset.unwrap_or_default())
    }

    /// The reset of the usage limit, while that is still to come.
    pub fn limited_until(&self, now: Time) -> Option<Time> {
        self.limit_reset.filter(|reset| *reset > now)
    }

    pub fn next_try(&self, now: Time) -> Time {
        if let Some(reset) = self.limit_reset
            && reset > self.tried_at
        {
            return reset;
        }
        // A try in the future shows that the clock was set back, and is not waited for.
        if self.tried_at > now {
            return now;
        }

        let lasted = self.tried_at.since(self.unexplained_since());
        let wait = (lasted * 2).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        self.tried_at.plus(wait)
    }

    pub fn is_try_due(&self, now: Time) -> bool {
        self.next_try(now) <= now
    }

    pub fn begin_try(&mut self, now: Time) {
        let is_stale = now.since(self.next_try(now)) > STALE_AFTER;
        if is_stale || self.since > now {
            self.since = now;
            self.is_reported = false;
        }
        self.tried_at = now;
        self.awaits_turn = self.cause != OutageCause::FailedStart;
    }

    /// Whether the outage is likely to last, so that another agent should have the task. A single
    /// error is not worth losing what the agent has learnt and not yet committed.
    pub fn is_lasting(&self) -> bool {
        let is_lasting_cause = matches!(self.cause, OutageCause::Limit | OutageCause::Billing);
        is_lasting_cause || self.limit_reset.is_some() || self.tried_at > self.since
    }

    /// Whether a hook call, which follows an answer of the model's, ends the outage.
    pub fn is_ended_by(&self, event: HookEvent, now: Time) -> bool {
        match event {
            HookEvent::Stop => true,
            HookEvent::AfterTools => {
                self.cause != OutageCause::Crash || now.since(self.tried_at) >= PROBATION
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at};

    fn outage(cause: OutageCause, minute: u32) -> Outage {
        Outage::after_failure(None, cause, at(minute))
    }

    #[test]
    fn the_waits_grow_to_a_quarter_of_an_hour_and_never_end() {
        let mut outage = outage(OutageCause::ApiError, 0);
        let mut now = at(0);

        let mut waits = Vec::new();
        for _ in 0..100 {
            let next_try = outage.next_try(now);
            waits.push(next_try.since(now).as_secs());
            now = next_try;
            outage.begin_try(now);
        }

        assert_eq!(waits[..6], [5, 10, 30, 90, 270, 810]);
        assert_eq!(waits[6..], [900; 94]);
    }

    #[test]
    fn a_limit_is_tried_at_its_reset_and_soon_after_if_that_fails() {
        let mut outage = outage(OutageCause::Limit, 0);
        outage.limit_reset = Some(at(180));
        assert_eq!(outage.next_try(at(1)), at(180));

        outage.begin_try(at(180));
        assert_eq!(outage.limited_until(at(180)), None);
        assert!(outage.is_try_due(at(181)));
    }

    #[test]
    fn a_failure_in_the_future_does_not_delay_the_next_try() {
        assert!(outage(OutageCause::Crash, YEAR).is_try_due(at(0)));
    }

    #[test]
    fn a_tool_call_ends_an_api_error_at_once_and_a_crash_only_after_a_while() {
        assert!(outage(OutageCause::ApiError, 0).is_ended_by(HookEvent::AfterTools, at(1)));

        let crash = outage(OutageCause::Crash, 0);
        assert!(!crash.is_ended_by(HookEvent::AfterTools, at(1)));
        assert!(crash.is_ended_by(HookEvent::AfterTools, at(5)));
        assert!(crash.is_ended_by(HookEvent::Stop, at(1)));
    }
}
