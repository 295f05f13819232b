//! Work that is left for whichever process can next do it, usually the worker.
//!
//! A requested job is an empty file in `local/chores/`, so many requests for one job count as one.
//! The process that removes the file has claimed the job. A request starts no process.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// Write the files that `.agent-mail/` lacks, as it does after a send from a sandbox.
    Mirror,
    /// Compress the history's new objects.
    Repack,
    /// Remove unreachable objects, which may still hold a purged message.
    Scrub,
    /// Pass the waiting alerts to the notify command.
    Notify,
    /// Look at the remote now.
    Sync,
    /// Push the messages that wait for a later push, since a headless run is ending.
    Push,
    /// Watch a live session that has a request, and may get stuck with the request.
    Monitor,
    /// Look for a task to take, or for a stuck task whose sender must be told.
    Tasks,
}

impl Job {
    fn file_name(self) -> &'static str {
        match self {
            Self::Mirror => "mirror",
            Self::Repack => "repack",
            Self::Scrub => "scrub",
            Self::Notify => "notify",
            Self::Sync => "sync",
            Self::Push => "push",
            Self::Monitor => "oversee",
            Self::Tasks => "tasks",
        }
    }
}

#[derive(Clone)]
pub struct Jobs {
    dir: PathBuf,
}

impl Jobs {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            dir: local.join("chores"),
        }
    }

    fn file(&self, job: Job) -> PathBuf {
        self.dir.join(job.file_name())
    }

    pub fn request(&self, job: Job) -> Result<()> {
        files::open_or_create(&self.file(job))?;
        Ok(())
    }

    /// Returns whether the job was requested. If so, the caller must now do the job.
    pub fn take(&self, job: Job) -> Result<bool> {
        files::remove(&self.file(job))
    }

    pub fn has(&self, job: Job) -> bool {
        self.file(job).exists()
    }

    pub fn has_any(&self) -> bool {
        files::list(&self.dir).is_ok_and(|jobs| !jobs.is_empty())
    }
}
