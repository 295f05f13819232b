//! Failed syncs: telling the person once, and trying again less and less often.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::error::one_line;
use crate::files::{self, Survive};
use crate::model::Time;
use crate::store::{Alert, Store};

/// The key of the alert.
pub const ALERT: &str = "sync";

const FILE: &str = "sync-trouble.json";

/// The run of failed syncs that we are in.
#[derive(Serialize, Deserialize)]
pub struct Trouble {
    pub why: String,
    pub failures: u32,
    pub at: Time,
    /// Fetching works, and so goes on as usual.
    #[serde(default)]
    pub is_push_only: bool,
    /// The last try was long in failing, so no command tries unless it is asked to.
    #[serde(default)]
    pub is_slow: bool,
}

impl Trouble {
    /// Retries come after 2 s, then twice as late each time, up to five minutes.
    pub fn retry_at(&self, now: Time) -> Time {
        // The clock may have been set back.
        if now < self.at {
            now
        } else {
            self.at
                .plus(Duration::from_secs((1 << self.failures.min(9)).min(300)))
        }
    }

    pub fn is_due(&self, now: Time) -> bool {
        now >= self.retry_at(now)
    }
}

pub fn current(store: &Store) -> Option<Trouble> {
    files::read_json(&store.local(FILE)).ok().flatten()
}

/// The person hears of the first failure in a run, and not of each retry.
pub(super) fn note(
    store: &Store,
    error: &anyhow::Error,
    is_push_only: bool,
    is_slow: bool,
) -> Result<()> {
    let failures = current(store).map_or(1, |trouble| trouble.failures + 1);
    let trouble = Trouble {
        why: one_line(error),
        failures,
        at: (store.clock)(),
        is_push_only,
        is_slow,
    };
    if failures == 1 {
        let text = format!("mail is kept here, but cannot be synced: {}", trouble.why);
        store.alerts.raise(
            ALERT,
            &Alert {
                text,
                message: None,
            },
        )?;
    }
    files::write_json(&store.local(FILE), &trouble, Survive::Kill)
}

pub(super) fn clear(store: &Store) -> Result<()> {
    if files::remove(&store.local(FILE))? {
        store.alerts.withdraw(ALERT)
    } else {
        Ok(())
    }
}
