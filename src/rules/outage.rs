//! An outage: the time in which an agent cannot work, and when it is tried again.
//!
//! Nothing is counted, so the tries never run out. The wait before a try is twice as long as the
//! outage had lasted at the try before, within two bounds. A limit whose reset is known is simply
//! waited out.
//!
//! An outage ends when a turn is finished. A tool call only suspends it, since an agent may make a
//! few calls before each failure. The next failure then takes the outage up where it was.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{OutageCause, Time};

const SHORTEST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// A try that comes this late was not needed before, or the machine was off. What fails then is a
/// new outage.
const STALE_AFTER: Duration = Duration::from_secs(3600);

/// A suspended outage has ended once its last failure is this long ago.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

/// A try that works for this long before it fails has got on with the task.
const USEFUL_TRY: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// The cause of the latest failure.
    pub cause: OutageCause,
    since: Time,
    /// When the agent was last tried. Before the first try, this is `since`.
    tried_at: Time,
    /// The time of the latest failure.
    #[serde(default)]
    pub failed_at: Time,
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
                failed_at: now,
                is_reported: false,
                awaits_turn: false,
                limit_reset: None,
            };
        };

        let is_new_bill = cause == OutageCause::Billing && current.cause != cause;
        Self {
            cause,
            failed_at: now,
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
        // The transcript ceases to show a limit once the agent works again.
        self.since = self
            .since
            .max(self.limit_reset.unwrap_or_default().min(now));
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
        let was_tried_in_vain =
            self.tried_at > self.since && self.failed_at.since(self.tried_at) < USEFUL_TRY;
        is_lasting_cause || self.limit_reset.is_some() || was_tried_in_vain
    }

    /// For a suspended outage: whether the agent has gone long enough without a failure.
    pub fn is_forgotten(&self, now: Time) -> bool {
        now.distance(self.failed_at) >= FORGOTTEN_AFTER
    }

    /// For a suspended outage: whether this failure continues it. A limit is no sign that an earlier
    /// error has come back, and each billing error has to stop the agent anew.
    pub fn is_continued_by(&self, cause: OutageCause, now: Time) -> bool {
        let is_related = match cause {
            OutageCause::Billing => false,
            OutageCause::Limit => self.cause == OutageCause::Limit,
            _ => true,
        };
        is_related && !self.is_forgotten(now)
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
    fn a_try_that_worked_for_a_while_keeps_its_task() {
        let mut tried = outage(OutageCause::ApiError, 0);
        tried.begin_try(at(1));

        assert!(Outage::after_failure(Some(tried), OutageCause::ApiError, at(2)).is_lasting());
        assert!(!Outage::after_failure(Some(tried), OutageCause::ApiError, at(30)).is_lasting());
    }

    #[test]
    fn the_wait_for_a_limit_does_not_count_against_a_later_error() {
        let mut limit = outage(OutageCause::Limit, 0);
        limit.limit_reset = Some(at(30));
        limit.begin_try(at(30));
        limit.limit_reset = None;

        assert_eq!(limit.unexplained_since(), at(30));
    }
}
