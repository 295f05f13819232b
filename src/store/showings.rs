//! Which mail is being printed right now. A reader takes a lease on it, so that it need hold no lock while it prints.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::model::{Id, Name};
use crate::{files, platform};

/// After this long behind a pager or a stopped process, the mail is offered to others again.
const LEASE: Duration = Duration::from_secs(30);

pub struct Showings(PathBuf);

/// It ends when it is dropped, or its process dies.
pub struct Showing {
    path: PathBuf,
    _locked: fd_lock::RwLock<File>,
}

impl Showings {
    pub(super) fn at(local: &Path) -> Self {
        Self(local.join("showing"))
    }

    /// The caller holds the inbox's lock.
    pub fn start<'a>(
        &self,
        name: &Name,
        ids: impl IntoIterator<Item = &'a Id>,
    ) -> Result<Option<Showing>> {
        let list: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        if list.is_empty() {
            return Ok(None);
        }
        let path = self
            .0
            .join(format!("{name}+{}", platform::random_token::<5>()?));
        let mut file = fd_lock::RwLock::new(files::open_or_create(&path)?);
        let mut held = file.try_write()?;
        held.write_all(list.as_bytes())?;
        // Closing the file frees the lock.
        std::mem::forget(held);
        Ok(Some(Showing {
            path,
            _locked: file,
        }))
    }

    /// The caller holds the inbox's lock.
    pub fn ids(&self, name: &Name) -> Result<HashSet<Id>> {
        let (mut ids, start) = (HashSet::new(), format!("{name}+"));
        for path in files::list(&self.0)?
            .iter()
            .filter(|file| file.starts_with(&start))
            .map(|file| self.0.join(file))
        {
            if files::is_locked(&path) == Some(true)
                && files::age(&path).is_none_or(|age| age < LEASE)
            {
                let list = files::read(&path)?.unwrap_or_default();
                ids.extend(
                    String::from_utf8_lossy(&list)
                        .lines()
                        .filter_map(|id| id.parse().ok()),
                );
            } else {
                files::remove(&path)?;
            }
        }
        Ok(ids)
    }
}

impl Drop for Showing {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}
