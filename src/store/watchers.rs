//! Waiting for news from another process, without a busy loop.
//!
//! The process with news writes a file in a folder, and each waiting process watches that folder
//! through the system's file notifications. Notifications can be missing, as on a network file
//! system or past the user's inotify limit, so waits also poll. A wait may return when nothing is
//! new: the caller must look for itself.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::files;
use crate::platform::clock;

const SLOW_POLL: Duration = Duration::from_secs(1);
const FAST_POLL: Duration = Duration::from_millis(200);

/// A folder in which a file changes whenever there is something new.
pub struct Watchers {
    dir: PathBuf,
}

impl Watchers {
    pub(super) fn at(local: &Path, folder_name: &str) -> Self {
        Self {
            dir: local.join(folder_name),
        }
    }

    /// Wakes every [`Watch`] on the folder. A failure is ignored, since polling makes up for it.
    pub fn wake(&self) {
        let _ = files::overwrite_start(&self.dir.join("beat"), b".");
    }

    /// Starts watching. Call this before looking for news, so that no change can fall between the
    /// look and the wait.
    pub fn watch(&self) -> Watch {
        let (sender, changes) = mpsc::sync_channel(1);
        let _ = std::fs::create_dir(&self.dir);
        let mut watch = Watch {
            watcher: start_watcher(&self.dir, sender.clone()).ok(),
            changes,
            _sender: sender,
        };
        // When a test moves the clock, a timer may have come due.
        if let Some(moves) = clock::moves_file() {
            watch.add(&moves);
        }
        watch
    }
}

/// Signals `sender` at each change in the folder. Merely reading a file is not a change.
fn start_watcher(folder: &Path, sender: SyncSender<()>) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_access = event.is_ok_and(|event| event.kind.is_access());
        if !is_access {
            let _ = sender.try_send(());
        }
    })?;
    watcher.watch(folder, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}

/// One process's subscription to changes.
pub struct Watch {
    /// `None` if the system gives no notifications.
    watcher: Option<RecommendedWatcher>,
    changes: Receiver<()>,
    /// Keeps the channel open, so that a wait with no watcher still sleeps.
    _sender: SyncSender<()>,
}

impl Watch {
    /// Watches one more folder, which must exist. If that fails, the watch falls back to polling.
    pub fn add(&mut self, folder: &Path) {
        if let Some(watcher) = &mut self.watcher
            && watcher.watch(folder, RecursiveMode::NonRecursive).is_err()
        {
            self.watcher = None;
        }
    }

    /// Sleeps until the next change, however long that takes. This polls only if the system gives
    /// no notifications.
    pub fn sleep(&self) {
        let timeout = if self.watcher.is_some() {
            Duration::MAX
        } else {
            SLOW_POLL
        };
        let _ = self.changes.recv_timeout(timeout);
    }

    /// Sleeps until the next change, the next poll or the timeout, whichever comes first. Returns
    /// whether there was a change.
    pub fn wait(&self, timeout: Duration) -> bool {
        let poll_interval = if self.watcher.is_some() {
            SLOW_POLL
        } else {
            FAST_POLL
        };
        self.changes
            .recv_timeout(timeout.min(poll_interval))
            .is_ok()
    }
}
