//! File locks. The kernel frees them when their holder dies, so none goes stale.
//!
//! Who takes several takes them in the order of [`Lock`]'s variants.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::files;
use crate::model::Name;

#[derive(Clone, Copy)]
pub enum Lock<'a> {
    /// Held for life by the one worker.
    Worker,
    /// Fetching and pushing.
    Sync,
    /// Taking in what the user's own `git pull` brought.
    Import,
    Maintenance,
    /// A commit on the code branch.
    CodeBranch,
    /// Which session holds which name.
    Sessions,
    /// Showing a name's mail, and changing its state.
    Inbox(&'a Name),
    /// Counting a send.
    Rate,
    /// Committing and folding. Never held across the network.
    Store,
}

#[derive(Clone, Copy)]
pub enum Wait {
    Forever,
    For(Duration),
}

impl Wait {
    pub const NONE: Self = Self::For(Duration::ZERO);
}

pub struct Locks {
    dir: PathBuf,
}

impl Locks {
    pub(super) fn at(local: &Path) -> Self {
        Self { dir: local.join("locks") }
    }

    /// Runs `work` under a lock, or returns `None` if another process keeps it too long.
    pub fn try_holding<T>(&self, lock: Lock, wait: Wait, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let file = match lock {
            Lock::Worker => "background".to_owned(),
            Lock::Sync => "sync".to_owned(),
            Lock::Import => "import".to_owned(),
            Lock::Maintenance => "maintenance".to_owned(),
            Lock::CodeBranch => "code-branch".to_owned(),
            Lock::Sessions => "sessions".to_owned(),
            Lock::Inbox(name) => format!("inbox-{name}"),
            Lock::Rate => "rate".to_owned(),
            Lock::Store => "store".to_owned(),
        };
        let path = self.dir.join(file);
        let mut lock = fd_lock::RwLock::new(files::open_or_create(&path)?);
        let start = Instant::now();
        loop {
            let attempt = match wait {
                Wait::Forever => lock.write(),
                Wait::For(_) => lock.try_write(),
            };
            match (attempt, wait) {
                (Ok(_held), _) => return work().map(Some),
                (Err(error), _) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
                (_, Wait::For(limit)) if start.elapsed() >= limit => return Ok(None),
                _ => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    pub fn holding<T>(&self, lock: Lock, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.try_holding(lock, Wait::Forever, work)?.context("the lock was not granted")
    }

    pub fn is_held(&self, lock: Lock) -> bool {
        matches!(self.try_holding(lock, Wait::NONE, || Ok(())), Ok(None))
    }
}
