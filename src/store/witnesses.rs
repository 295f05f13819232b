//! Lock files that show from any PID namespace or sandbox whether a client's process still runs.
//!
//! A hook cannot make its client hold a lock, so it starts a witness: a process that holds the lock, and sleeps until the
//! client ends. If their container is stopped, the kernel frees the lock.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::platform::Process;

pub struct Witnesses(PathBuf);

impl Witnesses {
    pub(super) fn at(local: &Path) -> Self {
        Self(local.join("witnesses"))
    }

    /// The locked file for a new witness to hold. `None` if the process has one.
    pub fn lock_for(&self, process: &Process) -> Result<Option<File>> {
        Ok(Some(files::open_or_create(&self.0.join(process.key()))?)
            .filter(|file| file.try_lock().is_ok()))
    }

    /// `None` if the process has never had a witness, or the lock cannot be tested.
    pub(super) fn is_holding(&self, process: &Process) -> Option<bool> {
        files::is_locked(&self.0.join(process.key()))
    }

    pub fn forget(&self, process: &Process) -> Result<()> {
        if self.is_holding(process) == Some(false) {
            files::remove(&self.0.join(process.key())).map(drop)
        } else {
            Ok(())
        }
    }
}
