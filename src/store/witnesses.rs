//! Lock files that show from any PID namespace or sandbox whether a client's process still runs.
//!
//! A hook cannot make its client hold a lock, so the hook starts a witness: a process that holds
//! the lock, and sleeps until the client ends. If their container is stopped, the kernel frees the
//! lock. These locks are only ever tried; no process waits for one.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::platform::Process;

pub struct Witnesses {
    dir: PathBuf,
}

impl Witnesses {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            dir: local.join("witnesses"),
        }
    }

    fn lock_file(&self, process: &Process) -> PathBuf {
        self.dir.join(process.key())
    }

    /// Returns the locked file for a new witness to hold, or `None` if the process has a witness.
    pub fn lock_for(&self, process: &Process) -> Result<Option<File>> {
        let file = files::open_or_create(&self.lock_file(process))?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        Ok(Some(file))
    }

    /// Whether a witness holds the process's lock. The answer is `None` if the process has never
    /// had a witness, or the lock cannot be tested.
    pub(super) fn is_witnessed(&self, process: &Process) -> Option<bool> {
        files::is_locked(&self.lock_file(process))
    }

    /// Removes the process's lock file, if its witness is known to have ended.
    pub fn forget(&self, process: &Process) -> Result<()> {
        if self.is_witnessed(process) == Some(false) {
            files::remove(&self.lock_file(process))?;
        }
        Ok(())
    }
}
