//! The bell: a file that an idle session's client watches, and that new mail changes.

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

    /// A failure is ignored, since the session's next hook delivers the mail anyway.
    pub fn ring(&self, name: &Name) {
        if let Ok(Some(session)) = self
            .sessions
            .holder(name)
            .map(|holder| holder.filter(|session| !session.ended))
        {
            let last_hook = || self.sessions.activity(&session.id);
            if self.last_ring(&session).is_none()
                && may_miss_bell(&session, last_hook(), (self.clock)())
            {
                let _ = self.jobs.ask_for(Job::Monitor);
            }
            let _ = files::mark(&self.folder(&session).join("ring"), b".");
        }
    }

    /// How long ago the bell rang, if it has since the session's process started.
    pub fn last_ring(&self, session: &Session) -> Option<Duration> {
        files::age(&self.folder(session).join("ring"))
    }

    pub fn reset(&self, session: &Session) -> Result<()> {
        files::remove(&self.folder(session).join("ring")).map(drop)
    }
}
