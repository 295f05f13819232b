//! What every route is given: the store, the settings, and whom git may ask for a password.
//!
//! The sync lock is taken here too. It lets one process at a time fetch from or push to the remote.

use std::path::Path;

use anyhow::Result;

use crate::settings::Settings;
use crate::store::database::commit;
use crate::store::{Database, Lock};

#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub db: &'a Database,
    pub settings: &'a Settings,
    /// Our folder among the user's application data, which has the recovery keys.
    pub data_dir: Option<&'a Path>,
    pub asks: PasswordPrompt,
}

/// Whom git may ask for a password that no credential helper has. Unless git may ask a person, it
/// is stopped when it stays silent for `sync.timeout`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PasswordPrompt {
    /// The person at the terminal, where git also shows its progress.
    Person,
    /// The askpass program that the caller has named, as a CI job does.
    Askpass,
    Nobody,
}

impl Sharing<'_> {
    /// Takes the sync lock, brings the history and the index up to date, and runs `work`.
    pub fn with_sync_lock<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let longest_wait = self.settings.sync_timeout * 2;
        self.db
            .locks
            .with_lock_within(Lock::Sync, longest_wait, || {
                commit::refresh(self.db)?;
                work()
            })
    }
}
