//! Waiting for something new, with no busy loop.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::files;

/// Notifications can be missing, as on a network file system or past the user's inotify limit.
const SLOW_POLL: Duration = Duration::from_secs(1);
const BLIND_POLL: Duration = Duration::from_millis(200);

pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    beats: Receiver<()>,
    /// Keeps the channel open, so that a wait with no watcher still sleeps.
    _sender: SyncSender<()>,
}

/// A folder in which a file changes whenever there is something new.
pub struct Watchers {
    dir: PathBuf,
}

impl Watchers {
    pub(super) fn at(local: &Path, name: &str) -> Self {
        Self {
            dir: local.join(name),
        }
    }

    /// Wakes every [`Watch`]. They also poll, so a failure only delays them.
    pub fn wake(&self) {
        let _ = files::mark(&self.dir.join("beat"), b".");
    }

    /// Make it before looking for news, so that none falls between the look and the wait.
    pub fn watch(&self) -> Watch {
        let (sender, beats) = mpsc::sync_channel(1);
        let tell = sender.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = tell.try_send(());
            }
        };
        let _ = std::fs::create_dir(&self.dir);
        let watcher = notify::recommended_watcher(on_event).and_then(|mut watcher| {
            watcher
                .watch(&self.dir, RecursiveMode::NonRecursive)
                .map(|()| watcher)
        });
        Watch {
            watcher: watcher.ok(),
            beats,
            _sender: sender,
        }
    }
}

impl Watch {
    /// Has it report the changes in one more folder, which must exist.
    pub fn add(&mut self, folder: &Path) {
        self.watcher
            .take_if(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive).is_err());
    }

    /// Returns at the next change. It polls only if the system gives no notifications.
    pub fn sleep(&self) {
        let _ = self.beats.recv_timeout(if self.watcher.is_some() {
            Duration::MAX
        } else {
            SLOW_POLL
        });
    }

    /// Returns at the next change, or sooner: after `longest`, or when it is time for a poll.
    /// True for a change.
    pub fn wait(&self, longest: Duration) -> bool {
        let poll = if self.watcher.is_some() {
            SLOW_POLL
        } else {
            BLIND_POLL
        };
        self.beats.recv_timeout(longest.min(poll)).is_ok()
    }
}
