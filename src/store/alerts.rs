//! What the person at this clone should hear about.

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
    /// At most so many lines. The last counts those that are left out.
    pub fn first(mut lines: Vec<String>, most: usize) -> Vec<String> {
        let more = lines.len().saturating_sub(most);
        lines.truncate(most);
        if let Some(last) = lines.last_mut().filter(|_| more > 0) {
            *last += &format!(" (and {more} more; see `msg inbox`)");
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

    /// Queues an alert for the screen and for the notify command. A later one with the same key replaces it.
    pub fn raise(&self, key: &str, alert: &Alert) -> Result<()> {
        files::write(
            &self.local.join("alerts").join(key),
            alert.text.as_bytes(),
            Survive::Kill,
        )?;
        files::write_json(&self.local.join("notify").join(key), alert, Survive::Kill)?;
        self.jobs.ask_for(Job::Notify)
    }

    pub fn withdraw(&self, key: &str) -> Result<()> {
        files::remove(&self.local.join("alerts").join(key)).map(drop)
    }

    pub(super) fn keys(&self) -> Result<Vec<String>> {
        files::list(&self.local.join("alerts"))
    }

    /// An alert that quotes a message also gives its id.
    pub(super) fn withdraw_about(&self, id: &Id) -> Result<()> {
        for path in [
            files::walk(&self.local.join("alerts")),
            files::walk(&self.local.join("notify")),
        ]
        .concat()
        {
            if String::from_utf8_lossy(&files::read(&path)?.unwrap_or_default())
                .contains(id.short())
            {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// The lines that no screen has kept yet, newest first.
    pub fn peek(&self) -> Result<Vec<String>> {
        let read = |path: &PathBuf| files::read(path).transpose();
        let found = self
            .newest_first("alerts")?
            .iter()
            .filter_map(read)
            .collect::<Result<Vec<_>>>()?;
        Ok(found
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            .collect())
    }

    /// As [`Self::peek`], but they are now the caller's to show. Of racing callers, one gets each.
    pub fn take(&self) -> Result<Vec<String>> {
        let taken = self.take_files("alerts")?;
        Ok(taken
            .iter()
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
            .collect())
    }

    /// The alerts that the notify command has not had yet, oldest first.
    pub fn take_notifications(&self) -> Result<Vec<Alert>> {
        Ok(self
            .take_files("notify")?
            .iter()
            .rev()
            .filter_map(|bytes| serde_json::from_slice(bytes).ok())
            .collect())
    }

    fn newest_first(&self, folder: &str) -> Result<Vec<PathBuf>> {
        let folder = self.local.join(folder);
        let mut paths: Vec<PathBuf> = files::list(&folder)?
            .iter()
            .map(|key| folder.join(key))
            .collect();
        paths.sort_by_cached_key(|path| {
            Reverse(path.metadata().and_then(|file| file.modified()).ok())
        });
        Ok(paths)
    }

    fn take_files(&self, folder: &str) -> Result<Vec<Vec<u8>>> {
        let mut taken = Vec::new();
        for path in self.newest_first(folder)? {
            if let Some(bytes) = files::read(&path)?
                && files::remove(&path)?
                && !bytes.is_empty()
            {
                taken.push(bytes);
            }
        }
        Ok(taken)
    }
}
