//! The one background process of a store. It commits what hooks spool, syncs, and keeps the timers
//! that an idle session cannot keep for itself. It exits as soon as it has nothing to wait for.

use std::ffi::OsString;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::context::Context;
use crate::mail::Overseer;
use crate::model::Time;
use crate::store::database::{maintain, settle};
use crate::store::{Backlog, Job, Lock, Wait};

/// It stays this long after its last work, so that a burst of hooks starts one process.
const LINGER: Duration = Duration::from_millis(500);
/// The remote is polled at a thirtieth of the time for which all has been quiet, within these bounds.
const POLL: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));

pub fn main(arguments: &[OsString]) -> i32 {
    let Some(cx) = Context::for_job(arguments.get(2)) else { return 1 };
    let store = &cx.store;
    loop {
        // A hook that checks whether we run holds the lock for a moment itself.
        let served =
            store.locks.try_holding(Lock::Worker, Wait::For(Duration::from_millis(50)), || Keeper::new().serve(&cx));
        match served {
            // Work that came while we were leaving found the lock held, and started nobody.
            Ok(Some(()))
                if store.project.has_store()
                    && (store.jobs.has_any() || store.spool.backlog().is_ok_and(|it| it != Backlog::Empty)) => {}
            Ok(_) => return 0,
            Err(error) => {
                store.failures.log("background", &format!("{error:#}"));
                return 1;
            }
        }
    }
}

struct Keeper {
    /// These run beside the loop and beside each other, so that a long repack holds up no mail.
    sync: Task,
    chores: Task,
    last_seq: i64,
    stirred: Time,
    polled: Option<Instant>,
    overseer: Overseer,
}

impl Keeper {
    fn new() -> Self {
        Self {
            sync: Task::default(),
            chores: Task::default(),
            last_seq: 0,
            stirred: Time::now(),
            polled: None,
            overseer: Overseer::default(),
        }
    }

    fn serve(&mut self, first: &Context) -> Result<()> {
        let (watch, home) = (first.store.watchers.watch(), first.store.sessions.home());
        let mut busy = Instant::now();
        // The project may be moved or deleted under us, and we must not write it back.
        while first.store.project.has_store() && first.store.sessions.home() == home {
            // Afresh each time, since settings change while we run.
            let must_stay = self.round(&first.reopen()?)?;
            if must_stay {
                busy = Instant::now();
            }
            let is_leaving = busy.elapsed() >= LINGER;
            if is_leaving || Time::now().since(self.stirred) >= LINGER {
                maintain::trim_index_log(&first.store)?;
            }
            if is_leaving {
                break;
            }
            watch.wait(if must_stay { Duration::MAX } else { LINGER });
        }
        Ok(())
    }

    /// Does what there is to do. Returns whether there is a reason to stay.
    fn round(&mut self, cx: &Context) -> Result<bool> {
        let store = &cx.store;
        settle::refresh(store)?;
        store.jobs.take(Job::Monitor)?;
        let sessions = store.sessions.live()?;
        let is_watching = self.overseer.look(cx, &sessions)?;
        settle::refresh(store)?;
        if let Err(error) = cx.do_quick_chores() {
            store.failures.log("upkeep", &format!("{error:#}"));
        }
        let seq = store.index()?.last_seq()?;
        if std::mem::replace(&mut self.last_seq, seq) != seq {
            self.stirred = Time::now();
        }
        // A scrub holds the sync lock, perhaps for longer than a sync would wait.
        let is_scrubbing = !self.chores.is_free()? && store.jobs.has(Job::Scrub);
        if self.sync.is_free()? && !is_scrubbing && self.is_sync_due(cx, !sessions.is_empty())? {
            self.polled = Some(Instant::now());
            self.sync.start(cx, Context::sync_quietly)?;
        }
        if self.chores.is_free()? && cx.has_slow_chores() {
            self.chores.start(cx, Context::do_slow_chores)?;
        }
        let is_working = self.sync.0.is_some() || self.chores.0.is_some();
        Ok(is_watching || is_working || (cx.syncs_by_itself() && !sessions.is_empty()))
    }

    fn is_sync_due(&self, cx: &Context, has_sessions: bool) -> Result<bool> {
        let is_asked = cx.store.jobs.take(Job::Sync)?;
        if !cx.syncs_by_itself() {
            return Ok(false);
        }
        let is_behind = cx.store.pushed()?.count_since_push()? > 0;
        if let Some(trouble) = cx.sync_trouble() {
            return Ok(trouble.is_due() && (is_asked || has_sessions || (is_behind && self.polled.is_none())));
        }
        let quiet = Time::now().since(self.stirred.max(cx.last_human_prompt()));
        let is_time = self.polled.is_none_or(|polled| polled.elapsed() >= (quiet / 30).clamp(POLL.0, POLL.1));
        Ok(is_asked || is_behind || (has_sessions && is_time))
    }
}

#[derive(Default)]
struct Task(Option<JoinHandle<Result<()>>>);

impl Task {
    /// Passes on the failure of one that has ended.
    fn is_free(&mut self) -> Result<bool> {
        if let Some(thread) = self.0.take_if(|thread| thread.is_finished()) {
            thread.join().map_err(|_| anyhow::anyhow!("a job panicked"))??;
        }
        Ok(self.0.is_none())
    }

    fn start(&mut self, cx: &Context, work: fn(&Context) -> Result<()>) -> Result<()> {
        let cx = cx.reopen()?;
        self.0 = Some(std::thread::spawn(move || work(&cx).inspect(|()| cx.store.watchers.wake())));
        Ok(())
    }
}

/// One job's failure must not cut the other short.
impl Drop for Task {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
