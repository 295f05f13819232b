//! Bells: the files that wake idle sessions.
//!
//! Each session has a folder in `local/bells/`, which its client or a listener watches. New mail
//! writes the file `ring` in that folder. A ring carries no content and takes no lock, and a lost
//! ring only delays the mail until the session's next hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::jobs::{Job, Jobs};
use super::sessions::Sessions;
use crate::files;
use crate::model::{Clock, Name, Session};
use crate::rules::presence::may_miss_bell;

pub struct Bells {
    dir: PathBuf,
    sessions: Sessions,
    jobs: Jobs,
    clock: Clock,
}

impl Bells {
    pub(super) fn at(root: &Path, clock: Clock) -> Self {
        let local = root.join("local");
        Self {
            dir: local.join("bells"),
            sessions: Sessions::at(root, clock),
            jobs: Jobs::at(&local),
            clock,
        }
    }

    /// The folder that the session's client watches.
    pub fn folder(&self, session: &Session) -> PathBuf {
        self.dir.join(session.bell.as_str())
    }

    fn ring_file(&self, session: &Session) -> PathBuf {
        self.folder(session).join("ring")
    }

    /// Rings the bell of the session that holds the name. A failure is ignored, since the session's
    /// next hook delivers the mail anyway.
    pub fn ring(&self, name: &Name) {
        let Ok(Some(session)) = self.sessions.holder(name) else {
            return;
        };
        if session.ended {
            return;
        }

        // The monitor rings again for a session that may have missed its first ring.
        if self.time_since_ring(&session).is_none() {
            let last_hook = self.sessions.activity(&session.id);
            if may_miss_bell(&session, last_hook, (self.clock)()) {
                let _ = self.jobs.request(Job::Monitor);
            }
        }

        let _ = files::overwrite_start(&self.ring_file(&session), b".");
    }

    /// How long ago the bell rang, or `None` if it has not since the session's process started.
    pub fn time_since_ring(&self, session: &Session) -> Option<Duration> {
        files::age(&self.ring_file(session))
    }

    /// Forgets that the bell has rung.
    pub fn reset(&self, session: &Session) -> Result<()> {
        files::remove(&self.ring_file(session))?;
        Ok(())
    }
}
