//! Work that is left for whichever process can next do it: one empty file for each job.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// `.agent-mail/` lacks files, as after a send from a sandbox.
    Mirror,
    Repack,
    /// A purged message may still be in unreachable objects.
    Scrub,
    /// Alerts wait for the notify command.
    Notify,
    /// Look at the remote now.
    Sync,
    /// A live session has a request, and may get stuck with it.
    Monitor,
    /// A task may be there to take, or its sender to be told that it is stuck.
    Tasks,
}

#[derive(Clone)]
pub struct Jobs(PathBuf);

impl Jobs {
    pub(super) fn at(local: &Path) -> Self {
        Self(local.join("chores"))
    }

    fn file(&self, job: Job) -> PathBuf {
        self.0.join(match job {
            Job::Mirror => "mirror",
            Job::Repack => "repack",
            Job::Scrub => "scrub",
            Job::Notify => "notify",
            Job::Sync => "sync",
            Job::Monitor => "oversee",
            Job::Tasks => "tasks",
        })
    }

    pub fn ask_for(&self, job: Job) -> Result<()> {
        files::open_or_create(&self.file(job)).map(drop)
    }

    /// Whether the job was asked for. It is now the caller's.
    pub fn take(&self, job: Job) -> Result<bool> {
        files::remove(&self.file(job))
    }

    pub fn has(&self, job: Job) -> bool {
        self.file(job).exists()
    }

    pub fn has_any(&self) -> bool {
        files::list(&self.0).is_ok_and(|jobs| !jobs.is_empty())
    }
}
