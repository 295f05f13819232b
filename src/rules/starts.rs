//! When mail may start an agent.
//!
//! A name has one start under way at a time. Two settings cap the live agents and the starts in an
//! hour. After a failure the next start waits, and after three failures in a row there is none
//! until the name's command changes or a start by other means works.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Name, Time};
use crate::settings::Settings;

/// After this many failures in a row, mail starts the name no more.
pub const MAX_FAILURES: u32 = 3;

/// The span in which starts count against the setting `agents.starts`.
const RATE_WINDOW: Duration = Duration::from_secs(3600);

/// The wait after the first failure. It doubles with each further failure.
const FIRST_BACKOFF: Duration = Duration::from_secs(2);

/// What this machine remembers of the agents that mail has started.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Starts {
    /// When the recent starts began, for all names.
    times: Vec<Time>,
    names: BTreeMap<Name, StartRecord>,
}

/// The starts of one name since the last start that worked.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StartRecord {
    /// The failures count against this command only.
    command: Vec<String>,
    attempt: Option<Attempt>,
    failures: u32,
    failed_at: Time,
}

/// A start that has neither worked nor failed yet.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Time,
    /// The messages that were waiting when the start began.
    pub mail: Vec<Id>,
}

/// Why an agent may not be started now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    /// A start is under way, or the next comes after a short wait.
    NotYet,
    TooManyLive,
    TooManyStarts,
    GivenUp,
}

impl StartRecord {
    fn objection(&self, command: &[String], now: Time) -> Option<Objection> {
        let is_same_command = self.command == command;
        if is_same_command && self.failures >= MAX_FAILURES {
            Some(Objection::GivenUp)
        } else if self.attempt.is_some() || (is_same_command && self.is_backing_off(now)) {
            Some(Objection::NotYet)
        } else {
            None
        }
    }

    fn is_backing_off(&self, now: Time) -> bool {
        // A failure in the future shows that the clock was set back, and is not waited for.
        if self.failures == 0 || self.failed_at > now {
            return false;
        }
        let backoff = FIRST_BACKOFF * 2_u32.saturating_pow(self.failures - 1);
        now.since(self.failed_at) < backoff
    }
}

impl Starts {
    /// The starts that are under way.
    pub fn attempts(&self) -> impl Iterator<Item = (&Name, &Attempt)> {
        self.names.iter().filter_map(|(name, record)| {
            let attempt = record.attempt.as_ref()?;
            Some((name, attempt))
        })
    }

    /// Why `name` may not be started with `command` now, if it may not.
    ///
    /// `live` counts the sessions here, and the agents that the caller is about to start. The
    /// starts that are already under way are added to that count.
    pub fn objection(
        &self,
        name: &Name,
        command: &[String],
        live: usize,
        settings: &Settings,
        now: Time,
    ) -> Option<Objection> {
        if let Some(record) = self.names.get(name)
            && let Some(objection) = record.objection(command, now)
        {
            return Some(objection);
        }
        if live + self.attempts().count() >= settings.agents_most as usize {
            return Some(Objection::TooManyLive);
        }
        let recent_starts = self
            .times
            .iter()
            .filter(|start| is_recent(**start, now))
            .count();
        if recent_starts >= settings.agents_starts as usize {
            return Some(Objection::TooManyStarts);
        }
        None
    }

    /// Records that a start has begun. A new command begins with no failures.
    pub fn begin(&mut self, name: &Name, command: &[String], attempt: Attempt) {
        self.times.retain(|start| is_recent(*start, attempt.at));
        self.times.push(attempt.at);

        let record = self.names.entry(name.clone()).or_default();
        if record.command != command {
            *record = StartRecord {
                command: command.to_vec(),
                ..StartRecord::default()
            };
        }
        record.attempt = Some(attempt);
    }

    /// Records that a start has worked, however the agent was started.
    pub fn forget(&mut self, name: &Name) {
        self.names.remove(name);
    }

    /// Records that a start has failed. Returns how many have failed in a row.
    pub fn fail(&mut self, name: &Name, now: Time) -> u32 {
        let record = self.names.entry(name.clone()).or_default();
        record.attempt = None;
        record.failures += 1;
        record.failed_at = now;
        record.failures
    }
}

fn is_recent(start: Time, now: Time) -> bool {
    now.distance(start) < RATE_WINDOW
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, default_settings, name};

    fn begin_bob(starts: &mut Starts, now: Time) {
        let attempt = Attempt {
            at: now,
            mail: Vec::new(),
        };
        starts.begin(&name("bob"), &["run".to_owned()], attempt);
    }

    fn objection_to(starts: &Starts, command: &str, now: Time) -> Option<Objection> {
        starts.objection(
            &name("bob"),
            &[command.to_owned()],
            0,
            &default_settings(),
            now,
        )
    }

    #[test]
    fn a_command_that_keeps_failing_is_given_up_and_a_new_command_is_tried() {
        let mut starts = Starts::default();
        for minute in 0..MAX_FAILURES {
            assert_eq!(objection_to(&starts, "run", at(minute)), None);
            begin_bob(&mut starts, at(minute));
            assert_eq!(
                objection_to(&starts, "run", at(minute)),
                Some(Objection::NotYet)
            );
            starts.fail(&name("bob"), at(minute));
            assert!(objection_to(&starts, "run", at(minute)).is_some());
        }
        assert_eq!(
            objection_to(&starts, "run", at(YEAR)),
            Some(Objection::GivenUp)
        );
        assert_eq!(objection_to(&starts, "mended", at(YEAR)), None);
    }

    #[test]
    fn a_failure_in_the_future_does_not_delay_the_next_start() {
        let mut starts = Starts::default();
        begin_bob(&mut starts, at(YEAR));
        starts.fail(&name("bob"), at(YEAR));
        assert_eq!(objection_to(&starts, "run", at(0)), None);
    }

    #[test]
    fn the_hourly_cap_outlasts_a_small_step_back_of_the_clock_and_not_a_large_one() {
        let mut starts = Starts::default();
        for _ in 0..default_settings().agents_starts {
            begin_bob(&mut starts, at(YEAR));
            starts.forget(&name("bob"));
        }
        assert_eq!(
            objection_to(&starts, "run", at(YEAR - 1)),
            Some(Objection::TooManyStarts)
        );
        assert_eq!(objection_to(&starts, "run", at(0)), None);
    }
}
