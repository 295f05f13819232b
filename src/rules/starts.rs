//! When mail may start an agent: one start at a time for a name, within two caps, and not after three failures.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Name, Time};
use crate::settings::Settings;

pub const MOST_FAILURES: u32 = 3;

const HOUR: Duration = Duration::from_secs(3600);

/// The pause after the first failure. It doubles with each.
const PAUSE: Duration = Duration::from_secs(2);

/// What this machine remembers of the agents that mail has started.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Starts {
    times: Vec<Time>,
    names: BTreeMap<Name, OfName>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct OfName {
    /// Failures count against this command only.
    command: Vec<String>,
    attempt: Option<Attempt>,
    failures: u32,
    failed_at: Time,
}

/// A start that has neither worked nor failed yet.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Time,
    /// What waited at the time.
    pub mail: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    /// Another try comes soon.
    NotYet,
    TooManyLive,
    TooManyStarts,
    GivenUp,
}

impl Starts {
    pub fn attempts(&self) -> impl Iterator<Item = (&Name, &Attempt)> {
        self.names
            .iter()
            .filter_map(|(name, it)| Some((name, it.attempt.as_ref()?)))
    }

    /// `live` counts the sessions here, and the agents that are about to be started beside those that are being.
    pub fn objection(
        &self,
        name: &Name,
        command: &[String],
        live: usize,
        settings: &Settings,
        now: Time,
    ) -> Option<Objection> {
        let own = self.names.get(name).cloned().unwrap_or_default();
        let failures = if own.command == command {
            own.failures
        } else {
            0
        };
        let is_pausing = failures > 0
            && own.failed_at <= now
            && now.since(own.failed_at) < PAUSE * (1 << (failures - 1).min(8));
        if failures >= MOST_FAILURES {
            Some(Objection::GivenUp)
        } else if own.attempt.is_some() || is_pausing {
            Some(Objection::NotYet)
        } else if live + self.attempts().count() >= settings.agents_most as usize {
            Some(Objection::TooManyLive)
        } else {
            let lately = self.times.iter().filter(|at| is_recent(**at, now)).count();
            (lately >= settings.agents_starts as usize).then_some(Objection::TooManyStarts)
        }
    }

    pub fn begin(&mut self, name: &Name, command: &[String], attempt: Attempt) {
        self.times.retain(|at| is_recent(*at, attempt.at));
        self.times.push(attempt.at);
        let own = self.names.entry(name.clone()).or_default();
        if own.command != command {
            *own = OfName {
                command: command.to_vec(),
                ..OfName::default()
            };
        }
        own.attempt = Some(attempt);
    }

    /// For a start that has worked, however it was made.
    pub fn forget(&mut self, name: &Name) {
        self.names.remove(name);
    }

    /// Returns how many have failed in a row.
    pub fn fail(&mut self, name: &Name, now: Time) -> u32 {
        let own = self.names.entry(name.clone()).or_default();
        (own.attempt, own.failures, own.failed_at) = (None, own.failures + 1, now);
        own.failures
    }
}

fn is_recent(at: Time, now: Time) -> bool {
    now.distance(at) < HOUR
}
