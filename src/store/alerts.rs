//! Alerts: what the person at this clone should hear about.
//!
//! An alert goes into two queues, each a folder with one file for each key. `local/alerts/` has the
//! line for a screen, and `local/notify/` has the whole alert for the notify command. The process
//! that removes a file delivers that alert, so the queues need no lock.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::jobs::{Job, Jobs};
use crate::files::{self, Survive};
use crate::model::{Id, Message};

#[derive(Serialize, Deserialize)]
pub struct Alert {
    /// One line, already escaped.
    pub text: String,
    pub message: Option<Message>,
}

impl Alert {
    /// Keeps the first `limit` lines. The last line that is kept says how many were left out.
    pub fn truncated(mut lines: Vec<String>, limit: usize) -> Vec<String> {
        let left_out = lines.len().saturating_sub(limit);
        lines.truncate(limit);

        if left_out > 0
            && let Some(last) = lines.last_mut()
        {
            *last += &format!(" (and {left_out} more; see `msg inbox`)");
        }
        lines
    }
}

#[derive(Clone)]
pub struct Alerts {
    local: PathBuf,
    jobs: Jobs,
}

impl Alerts {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            local: local.to_owned(),
            jobs: Jobs::at(local),
        }
    }

    fn screen_queue(&self) -> PathBuf {
        self.local.join("alerts")
    }

    fn notify_queue(&self) -> PathBuf {
        self.local.join("notify")
    }

    /// Queues an alert for the screen and for the notify command. The alert replaces any earlier
    /// alert with the same key.
    pub fn raise(&self, key: &str, alert: &Alert) -> Result<()> {
        files::write(
            &self.screen_queue().join(key),
            alert.text.as_bytes(),
            Survive::Kill,
        )?;
        files::write_json(&self.notify_queue().join(key), alert, Survive::Kill)?;
        self.jobs.request(Job::Notify)
    }

    /// Takes an alert out of the screen's queue. The notify command still gets the alert.
    pub fn withdraw(&self, key: &str) -> Result<()> {
        files::remove(&self.screen_queue().join(key))?;
        Ok(())
    }

    /// The keys of the alerts that wait for a screen.
    pub(super) fn keys(&self) -> Result<Vec<String>> {
        files::list(&self.screen_queue())
    }

    /// Takes the alerts that quote a message out of both queues. Such an alert always has the
    /// message's id in its text.
    pub(super) fn withdraw_about(&self, id: &Id) -> Result<()> {
        let mut paths = files::walk(&self.screen_queue());
        paths.extend(files::walk(&self.notify_queue()));

        for path in paths {
            let bytes = files::read(&path)?.unwrap_or_default();
            if String::from_utf8_lossy(&bytes).contains(id.short()) {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// The lines that wait for a screen, newest first. They stay in the queue.
    pub fn peek(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for path in list_newest_first(&self.screen_queue())? {
            if let Some(bytes) = files::read(&path)? {
                lines.push(String::from_utf8_lossy(&bytes).into_owned());
            }
        }
        Ok(lines)
    }

    /// As [`Self::peek`], but takes the lines out of the queue, so the caller must show them. When
    /// callers race, each line goes to exactly one caller.
    pub fn take(&self) -> Result<Vec<String>> {
        let contents = drain_newest_first(&self.screen_queue())?;
        let lines = contents
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(lines.collect())
    }

    /// Takes the alerts that the notify command has not had yet, oldest first.
    pub fn take_notifications(&self) -> Result<Vec<Alert>> {
        let contents = drain_newest_first(&self.notify_queue())?;
        let alerts = contents
            .iter()
            .rev()
            .filter_map(|bytes| serde_json::from_slice(bytes).ok());
        Ok(alerts.collect())
    }
}

fn list_newest_first(queue: &Path) -> Result<Vec<PathBuf>> {
    let keys = files::list(queue)?;
    let mut paths: Vec<PathBuf> = keys.iter().map(|key| queue.join(key)).collect();
    paths.sort_by_cached_key(|path| Reverse(files::modified(path)));
    Ok(paths)
}

/// Empties a queue, and returns the contents of the files that this process removed.
fn drain_newest_first(queue: &Path) -> Result<Vec<Vec<u8>>> {
    let mut contents = Vec::new();
    for path in list_newest_first(queue)? {
        let Some(bytes) = files::read(&path)? else {
            continue;
        };
        let was_removed = files::remove(&path)?;
        if was_removed && !bytes.is_empty() {
            contents.push(bytes);
        }
    }
    Ok(contents)
}
