//! Waiting for something new, with no busy loop.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::Store;

/// Notifications can be missing, as on a network file system or past the user's inotify limit.
const SLOW_POLL: Duration = Duration::from_secs(1);
const BLIND_POLL: Duration = Duration::from_millis(200);

pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    beats: Receiver<()>,
    /// Keeps the channel open, so that a wait with no watcher still sleeps.
    _sender: SyncSender<()>,
}

impl Store {
    /// Make it before looking for news, so that none falls between the look and the wait.
    pub fn watch(&self) -> Watch {
        let (sender, beats) = mpsc::sync_channel(1);
        let tell = sender.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = tell.try_send(());
            }
        };
        let _ = std::fs::create_dir(self.pulse_dir());
        let watcher = notify::recommended_watcher(on_event)
            .and_then(|mut watcher| watcher.watch(&self.pulse_dir(), RecursiveMode::NonRecursive).map(|()| watcher));
        Watch { watcher: watcher.ok(), beats, _sender: sender }
    }
}

impl Watch {
    /// Returns at the next change, or sooner: after `longest`, or when it is time for a poll.
    pub fn wait(&self, longest: Duration) {
        let _ = self.beats.recv_timeout(longest.min(if self.watcher.is_some() { SLOW_POLL } else { BLIND_POLL }));
    }
}
