//! Leases on the mail that is being printed right now.
//!
//! Printing can block, so a reader must not hold the inbox's lock while it prints. Instead the
//! reader takes a lease: a locked file in `local/showing/` that lists the messages' ids. Other
//! readers skip those messages until the lease is dropped, its process dies, or it expires. No
//! process ever waits for a lease.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::model::{Id, Name};
use crate::{files, platform};

/// After this long behind a pager or in a stopped process, the mail is free for other readers.
const LEASE_DURATION: Duration = Duration::from_secs(30);

pub struct Leases {
    dir: PathBuf,
}

impl Leases {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            dir: local.join("showing"),
        }
    }

    /// Takes a lease on some of a name's messages, or returns `None` if there are no ids. The
    /// caller holds the inbox's lock.
    pub fn start<'a>(
        &self,
        name: &Name,
        ids: impl IntoIterator<Item = &'a Id>,
    ) -> Result<Option<Lease>> {
        let id_lines: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        if id_lines.is_empty() {
            return Ok(None);
        }

        let token = platform::random_token::<5>()?;
        let path = self.dir.join(format!("{name}+{token}"));
        let mut file = fd_lock::RwLock::new(files::open_or_create(&path)?);

        let mut guard = file.try_write()?;
        guard.write_all(id_lines.as_bytes())?;
        // Keep the lock beyond this function. Closing the file frees it.
        std::mem::forget(guard);

        Ok(Some(Lease {
            path,
            _locked_file: file,
        }))
    }

    /// The ids of the name's messages that are under a lease. Leases that have ended are removed on
    /// the way. The caller holds the inbox's lock.
    pub fn ids(&self, name: &Name) -> Result<HashSet<Id>> {
        let prefix = format!("{name}+");
        let mut ids = HashSet::new();

        for file_name in files::list(&self.dir)? {
            if !file_name.starts_with(&prefix) {
                continue;
            }
            let path = self.dir.join(file_name);
            if !is_in_force(&path) {
                files::remove(&path)?;
                continue;
            }

            let bytes = files::read(&path)?.unwrap_or_default();
            let id_lines = String::from_utf8_lossy(&bytes);
            ids.extend(id_lines.lines().filter_map(|line| line.parse().ok()));
        }
        Ok(ids)
    }
}

fn is_in_force(lease_file: &Path) -> bool {
    files::is_locked(lease_file) == Some(true)
        && files::age(lease_file).is_none_or(|age| age < LEASE_DURATION)
}

/// A lease that this process holds. Dropping the value ends the lease.
pub struct Lease {
    path: PathBuf,
    _locked_file: fd_lock::RwLock<File>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}
