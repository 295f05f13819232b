//! The tool calls that started agents were denied, for the person to read in the morning.
//!
//! `local/denials/` has a file for each name and call, with the times at which it was denied. A
//! tool's input may hold secrets, so none of this enters the history. There is no lock: hooks that
//! race may count a repeated call once.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::files::{self, Survive};
use crate::model::{Clock, Id, Name, Time};
use crate::rules::secrets;

/// Beyond this many, the oldest denials are forgotten.
const MAX_DENIALS: usize = 200;

/// Beyond this many times of one call, the oldest are forgotten.
const MAX_TIMES: usize = 1000;

/// What is stored for one name and call.
#[derive(Serialize, Deserialize)]
struct Record {
    name: Name,
    call: String,
    /// In the order of the denials.
    times: Vec<Time>,
}

impl Record {
    fn add(&mut self, time: Time) {
        self.times.push(time);
        let excess = self.times.len().saturating_sub(MAX_TIMES);
        self.times.drain(..excess);
    }

    /// `None` if the call has not been denied at `start` or later.
    fn since(mut self, start: Time) -> Option<Denial> {
        self.times.retain(|time| *time >= start);
        Some(Denial {
            at: *self.times.last()?,
            count: self.times.len(),
            name: self.name,
            call: secrets::hide_in_command(&self.call),
        })
    }
}

/// The denials of one name and call in some period.
#[derive(Clone, Debug, Serialize)]
pub struct Denial {
    pub name: Name,
    /// The shell command, or the tool and its file. It is one line, and is not escaped.
    pub call: String,
    pub count: usize,
    /// When the call was last denied.
    pub at: Time,
}

pub struct Denials {
    local: PathBuf,
    clock: Clock,
}

impl Denials {
    pub(super) fn at(local: &Path, clock: Clock) -> Self {
        Self {
            local: local.to_owned(),
            clock,
        }
    }

    fn folder(&self) -> PathBuf {
        self.local.join("denials")
    }

    pub fn record(&self, name: &Name, call: &str) -> Result<()> {
        let path = self.folder().join(key(name, call).as_str());
        let earlier: Option<Record> = files::read_json(&path).unwrap_or_default();
        let mut record = earlier.unwrap_or_else(|| Record {
            name: name.clone(),
            call: call.to_owned(),
            times: Vec::new(),
        });

        record.add((self.clock)());
        files::write_json(&path, &record, Survive::Kill)?;
        self.forget_oldest()
    }

    fn forget_oldest(&self) -> Result<()> {
        let mut paths = files::walk(&self.folder());
        let excess = paths.len().saturating_sub(MAX_DENIALS);
        if excess == 0 {
            return Ok(());
        }

        paths.sort_by_cached_key(|path| files::modified(path));
        for path in &paths[..excess] {
            files::remove(path)?;
        }
        Ok(())
    }

    /// The denials at `time` or later, oldest first. Agents can read the board too, so a call
    /// that seems to hold a secret is cut to its first word.
    pub fn since(&self, time: Time) -> Result<Vec<Denial>> {
        let mut denials = Vec::new();
        for file_name in files::list(&self.folder())? {
            if let Ok(Some(record)) = files::read_json::<Record>(&self.folder().join(file_name))
                && let Some(denial) = record.since(time)
            {
                denials.push(denial);
            }
        }
        denials.sort_by_key(|denial| denial.at);
        Ok(denials)
    }

    /// The calls of a name whose client does not report a denial, from their start to their end.
    fn unfinished_folder(&self, name: &Name) -> PathBuf {
        self.local.join("unfinished-calls").join(name.as_str())
    }

    pub fn begin_call(&self, name: &Name, call: &str) -> Result<()> {
        let path = self.unfinished_folder(name).join(key(name, call).as_str());
        files::write(&path, call.as_bytes(), Survive::Kill)
    }

    pub fn finish_call(&self, name: &Name, call: &str) -> Result<()> {
        files::remove(&self.unfinished_folder(name).join(key(name, call).as_str()))?;
        Ok(())
    }

    /// Returns the name's calls that have begun and not finished, and forgets them.
    pub fn take_unfinished_calls(&self, name: &Name) -> Result<Vec<String>> {
        let mut calls = Vec::new();
        for path in files::walk(&self.unfinished_folder(name)) {
            if let Some(bytes) = files::read(&path)?
                && files::remove(&path)?
            {
                calls.push(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Ok(calls)
    }
}

fn key(name: &Name, call: &str) -> Id {
    Id::of(format!("{name} {call}").as_bytes())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_call_that_is_denied_without_end_keeps_only_its_latest_times() {
        let start: Time = "2026-03-01T00:00:00Z".parse().unwrap();
        let mut record = Record {
            name: "bob".parse().unwrap(),
            call: "make".to_owned(),
            times: Vec::new(),
        };
        for second in 0..=MAX_TIMES as u64 {
            record.add(start.plus(Duration::from_secs(second)));
        }

        assert_eq!(record.times.len(), MAX_TIMES);
        assert_eq!(record.times[0], start.plus(Duration::from_secs(1)));
    }
}
