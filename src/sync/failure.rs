//! The record of failed syncs.
//!
//! The person is alerted at the first failure in a row, and not at each retry. Retries come less
//! and less often. The record is a plain file, so a hook can read it without opening the index.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, one_line};
use crate::files::{self, Survive};
use crate::model::{Id, Time};
use crate::store::{Alert, Store};

/// The key of the alert that says that syncing fails.
pub const ALERT: &str = "sync";

/// The key of the alert that says that the remote has refused this event.
pub fn refusal_alert_key(id: &Id) -> String {
    format!("refused-{}", id.short())
}

/// A failure that took this long is not worth a command's wait.
pub(super) const SLOW_FAILURE: Duration = Duration::from_secs(3);

const FILE: &str = "sync-trouble.json";
const MAX_RETRY_DELAY: Duration = Duration::from_secs(300);

/// The latest of the syncs that have failed in a row.
#[derive(Serialize, Deserialize)]
pub struct SyncFailure {
    pub why: String,
    /// How many syncs have failed in a row.
    pub failures: u32,
    pub at: Time,
    /// Only the push failed, so fetching goes on as usual.
    #[serde(default)]
    pub is_push_only: bool,
    /// The sync took long to fail, so no command tries again unless it is asked to.
    #[serde(default)]
    pub is_slow: bool,
}

impl SyncFailure {
    /// The first retry comes after 2 s. Each failure doubles the delay, up to five minutes.
    pub fn retry_at(&self, now: Time) -> Time {
        // The clock may have been set back.
        if now < self.at {
            return now;
        }
        let delay = Duration::from_secs(2u64.saturating_pow(self.failures));
        self.at.plus(delay.min(MAX_RETRY_DELAY))
    }

    pub fn is_due(&self, now: Time) -> bool {
        now >= self.retry_at(now)
    }
}

/// How a sync failed. [`SyncFailure`] explains the fields.
pub(super) struct Symptoms {
    pub is_push_only: bool,
    pub is_slow: bool,
}

/// Returns `None` if syncing works.
pub fn current(store: &Store) -> Option<SyncFailure> {
    files::read_json(&store.local_file(FILE)).unwrap_or_default()
}

/// Records a failed sync, and alerts the person if it is the first in a row.
pub(super) fn record(store: &Store, error: &anyhow::Error, symptoms: Symptoms) -> Result<()> {
    let earlier = current(store);
    let earlier_failures = earlier.as_ref().map_or(0, |earlier| earlier.failures);
    let failure = SyncFailure {
        why: one_line(error),
        failures: earlier_failures + 1,
        at: (store.clock)(),
        is_push_only: symptoms.is_push_only,
        is_slow: symptoms.is_slow,
    };

    // A refusal waits for the person, and so must not hide behind an earlier failure of the network.
    let is_new_refusal = ErrorKind::of(error) == ErrorKind::Refused
        && earlier.is_some_and(|earlier| earlier.why != failure.why);
    if earlier_failures == 0 || is_new_refusal {
        let alert = Alert {
            text: format!("mail is kept here, but cannot be synced: {}", failure.why),
            message: None,
        };
        store.alerts.raise(ALERT, &alert)?;
    }
    files::write_json(&store.local_file(FILE), &failure, Survive::Kill)
}

/// Removes the record, and withdraws its alert.
pub(super) fn clear(store: &Store) -> Result<()> {
    let was_failing = files::remove(&store.local_file(FILE))?;
    if was_failing {
        store.alerts.withdraw(ALERT)?;
    }
    Ok(())
}
