//! The life of the worker process.
//!
//! The worker holds a lock, so a store has only one. It runs a round at each change in the store,
//! and at least once a second. It exits when it has had no reason to stay for a moment, or when the
//! store has gone. After an upgrade it starts the new `msg` as the worker in its place. A round that
//! fails is tried again, for as long as the worker has something to watch.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result};

use super::round::{RestoreHooks, Worker};
use crate::context::Context;
use crate::context::worker::{WORKER_FLAG, has_work_for_worker, spawn_msg_at, was_on_duty};
use crate::platform::clock::{self, Instant};
use crate::store::database::maintain;
use crate::store::{Lock, LockTimeout};
use crate::{files, programs};

/// How long to wait for the worker's lock. A hook that checks whether a worker runs holds the lock
/// for a moment itself.
const LOCK_WAIT: Duration = Duration::from_millis(50);

/// The worker stays this long after its last work, so that a burst of hooks starts one process.
const LINGER: Duration = Duration::from_millis(500);

/// A worker that has nothing to watch gives up when this many rounds have failed within
/// [`FAILURE_WINDOW`]. The next command or hook starts another worker.
const MAX_FAILED_ROUNDS: u64 = 5;
const FAILURE_WINDOW: Duration = Duration::from_secs(60);

/// Why the worker stopped running rounds.
enum Exit {
    /// There is nothing to wait for, or the store has gone.
    Finished,
    /// Another `msg` has been installed.
    Upgraded,
}

/// Serves as the store's worker. Returns at once if another worker runs.
pub fn serve(cx: &Context, restore_hooks: RestoreHooks) -> Result<()> {
    let binary = InstalledBinary::find();
    let locks = &cx.store.locks;

    loop {
        let exit = locks.try_with_lock(Lock::Worker, LOCK_WAIT, || {
            run_rounds(cx, &binary, restore_hooks)
        })?;
        match exit {
            None => return Ok(()),
            Some(Exit::Upgraded) => {
                spawn_msg_at(&cx.reopen()?.files, &binary.path, WORKER_FLAG)?;
                return Ok(());
            }
            Some(Exit::Finished) => {}
        }

        // Work that came while we were leaving found the lock held, and started no other worker.
        let has_late_work = cx.store.project.has_store() && has_work_for_worker(&cx.files);
        if !has_late_work {
            return Ok(());
        }
    }
}

/// The caller holds the worker's lock. Jobs that still run in threads end before this returns.
fn run_rounds(cx: &Context, binary: &InstalledBinary, restore_hooks: RestoreHooks) -> Result<Exit> {
    let mut worker = Worker::new(cx.now());
    let watch = cx.store.watchers.watch();
    let store_inode = cx.store.sessions.store_inode();
    let mut last_needed = Instant::now();
    let mut failures = RecentFailures::default();
    if let Err(error) = cx.store.locks.record_holder(Lock::Worker) {
        cx.log_failure("worker", &error);
    }

    // The project may be moved or deleted under us, and we must not write it back.
    while cx.store.project.has_store() && cx.store.sessions.store_inode() == store_inode {
        if binary.is_replaced() {
            return Ok(Exit::Upgraded);
        }

        // Each round gets a new context, since the settings may change while we run.
        let round = cx
            .reopen()
            .and_then(|cx| worker.run_round(&cx, restore_hooks));
        let must_stay = match round {
            Ok(must_stay) => must_stay,
            // Another process has kept a lock for too long. The work must still be done after it.
            Err(error) if error.is::<LockTimeout>() => true,
            Err(error) => {
                failures.wait_or_give_up(cx, error)?;
                true
            }
        };
        if must_stay {
            last_needed = Instant::now();
        }

        // Any time may pass between two looks at the clock, so the time alone does not decide.
        let is_leaving = !must_stay && last_needed.elapsed() >= LINGER;
        let is_quiet = is_leaving || cx.now().since(worker.last_event_at()) >= LINGER;
        if is_quiet && let Err(error) = maintain::trim_index_log(&cx.db) {
            failures.wait_or_give_up(cx, error)?;
        }
        if is_leaving {
            break;
        }

        let timeout = if must_stay { Duration::MAX } else { LINGER };
        let has_changed = watch.wait(timeout);
        if has_changed {
            worker.monitor_next_round();
        }
    }

    match worker.take_slow_job_error() {
        Some(error) => Err(error),
        None => Ok(Exit::Finished),
    }
}

/// When rounds have failed, within the last [`FAILURE_WINDOW`].
#[derive(Default)]
struct RecentFailures(Vec<Instant>);

impl RecentFailures {
    /// Waits a second for each recent failure, or returns the error if the worker is to give up.
    /// One that is on duty never does, since at night no command may come to start another.
    fn wait_or_give_up(&mut self, cx: &Context, error: Error) -> Result<()> {
        self.0.retain(|at| at.elapsed() < FAILURE_WINDOW);
        self.0.push(Instant::now());
        let count = self.0.len() as u64;
        if count >= MAX_FAILED_ROUNDS && !was_on_duty(&cx.files) {
            return Err(error);
        }

        cx.log_failure("worker", &error);
        clock::sleep(Duration::from_secs(count));
        Ok(())
    }
}

/// Where `msg` is installed, and which file was there when we started.
struct InstalledBinary {
    path: PathBuf,
    stamp: String,
}

impl InstalledBinary {
    fn find() -> Self {
        let path = programs::find_stable_path("msg").unwrap_or_default();
        let stamp = files::stamp(&path);
        Self { path, stamp }
    }

    /// An installer may be half-way through, so a new file counts only once it shows that it runs.
    fn is_replaced(&self) -> bool {
        files::stamp(&self.path) != self.stamp && programs::version_of(&self.path).is_some()
    }
}
