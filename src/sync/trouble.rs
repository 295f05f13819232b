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

/// The run of failed syncs that we are in.
#[derive(Serialize, Deserialize)]
pub struct Trouble {
    pub why: String,
    pub failures: u32,
    pub at: Time,
}

impl Trouble {
    /// Retries come after 2 s, then twice as late each time, up to five minutes.
    pub fn is_due(&self, now: Time) -> bool {
        let wait = Duration::from_secs((1 << self.failures.min(9)).min(300));
        now < self.at || now.since(self.at) >= wait
    }
}

pub fn current(store: &Store) -> Option<Trouble> {
    files::read_json(&store.local("sync-trouble.json")).ok().flatten()
}

/// The person hears of the first failure in a run, and not of each retry.
pub(super) fn note(store: &Store, failure: Option<&anyhow::Error>) -> Result<()> {
    let path = store.local("sync-trouble.json");
    let Some(error) = failure else {
        return if files::remove(&path)? { store.alerts.withdraw(ALERT) } else { Ok(()) };
    };
    let failures = current(store).map_or(1, |trouble| trouble.failures + 1);
    let trouble = Trouble { why: one_line(error), failures, at: (store.clock)() };
    if failures == 1 {
        let text = format!("mail is kept here, but cannot be synced: {}", trouble.why);
        store.alerts.raise(ALERT, &Alert { text, message: None })?;
    }
    files::write_json(&path, &trouble, Survive::Kill)
}
