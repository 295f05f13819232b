//! The worker: the one background process of a store. It commits what hooks spool, syncs, and keeps the timers
//! that an idle session cannot keep for itself. It exits as soon as it has nothing to wait for.

use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;

use super::jobs;
use super::monitor::Monitor;
use crate::context::Context;
use crate::context::worker::{WORKER, has_work, spawn_program};
use crate::model::{States, Time};
use crate::platform::clock::Instant;
use crate::session::{allowance, presence};
use crate::share::links;
use crate::store::database::{maintain, settle};
use crate::store::{Backlog, Job, Lock, Stuck};
use crate::sync::{pace, trouble};
use crate::{files, programs};

/// It stays this long after its last work, so that a burst of hooks starts one process.
const LINGER: Duration = Duration::from_millis(500);

/// The remote is polled at a thirtieth of the time for which all has been quiet, within these bounds.
const POLL: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(60));

/// Slow jobs that have failed are left for this long.
const AFTER_FAILURE: Duration = Duration::from_secs(600);

/// After a look at the sessions, the next waits this many times as long as it took, and no longer than this.
const REST: (u32, Duration) = (300, Duration::from_secs(30));

/// Returns at once if another worker runs.
pub fn serve(cx: &Context) -> Result<()> {
    // A hook that checks whether we run holds the lock for a moment itself.
    let wait = Duration::from_millis(50);
    let binary = Binary::find();
    let work = || {
        Worker {
            last_news: cx.now(),
            ..Worker::default()
        }
        .serve(cx, &binary)
    };
    while let Some(successor) = cx.store.locks.try_holding(Lock::Worker, wait, work)? {
        if let Some(program) = successor {
            return spawn_program(&cx.files, &program, WORKER).map(drop);
        }
        // Work that came while we were leaving found the lock held, and started no other worker.
        if !(cx.store.project.has_store() && has_work(&cx.files)) {
            break;
        }
    }
    Ok(())
}

/// Where `msg` is installed, and what was there when we started.
struct Binary {
    path: PathBuf,
    stamp: String,
}

impl Binary {
    fn find() -> Self {
        let path = programs::lasting("msg").unwrap_or_default();
        Self {
            stamp: files::stamp(&path),
            path,
        }
    }

    /// An installer may be half-way through, so the new one must show that it runs.
    fn is_replaced(&self) -> bool {
        files::stamp(&self.path) != self.stamp && programs::version_of(&self.path).is_some()
    }
}

#[derive(Default)]
struct Worker {
    /// These run beside the loop and beside each other, so that a long repack holds up no mail.
    sync: Task,
    slow_jobs: Task,
    /// When they last failed, and why. Mail must go on, so that ends the worker only once it has no reason to stay.
    slow_failure: Option<(Instant, anyhow::Error)>,
    links: Task,
    links_polled: Option<Instant>,
    last_seq: i64,
    last_news: Time,
    polled: Option<Instant>,
    monitor: Monitor,
    /// When to look at the sessions again, unless there is news before.
    next_look: Option<Instant>,
    /// Whether a session is live, or mail may start one.
    has_readers: bool,
    /// What the sessions were doing at that look, if other machines are to know.
    states: States,
    is_watching: bool,
}

impl Worker {
    /// Returns the program to hand over to, after an upgrade.
    fn serve(&mut self, first: &Context, binary: &Binary) -> Result<Option<PathBuf>> {
        let (watch, home) = (first.store.watchers.watch(), first.store.sessions.home());
        let mut busy = Instant::now();
        first
            .store
            .locks
            .note_holder(Lock::Worker)
            .unwrap_or_else(|error| first.log("worker", &error));
        // The project may be moved or deleted under us, and we must not write it back.
        while first.store.project.has_store() && first.store.sessions.home() == home {
            if binary.is_replaced() {
                return Ok(Some(binary.path.clone()));
            }
            // Afresh each time, since settings change while we run.
            let must_stay = match self.round(&first.reopen()?) {
                Err(error) if error.is::<Stuck>() => true,
                other => other?,
            };
            if must_stay {
                busy = Instant::now();
            }
            let is_leaving = busy.elapsed() >= LINGER;
            if is_leaving || first.now().since(self.last_news) >= LINGER {
                maintain::trim_index_log(&first.db)?;
            }
            if is_leaving {
                break;
            }
            if watch.wait(if must_stay { Duration::MAX } else { LINGER }) {
                self.next_look = None;
            }
        }
        self.slow_failure
            .take()
            .map_or(Ok(None), |(_, error)| Err(error))
    }

    /// Whether no slow job runs.
    fn is_free_of_slow_jobs(&mut self, cx: &Context) -> bool {
        self.slow_jobs.is_free().unwrap_or_else(|error| {
            cx.log("upkeep", &error);
            self.slow_failure = Some((Instant::now(), error));
            true
        })
    }

    /// Does what there is to do. Returns whether there is a reason to stay.
    fn round(&mut self, cx: &Context) -> Result<bool> {
        let store = &cx.store;
        // Behind a stuck process the index does not show what we have reported, and we would report it again.
        let is_fresh = settle::refresh(&cx.db).map(|()| true).or_else(|error| {
            if error.is::<Stuck>() {
                Ok(false)
            } else {
                Err(error)
            }
        })?;
        store.locks.withdraw_alerts()?;
        if is_fresh
            && (store.jobs.take(Job::Monitor)?
                || store.jobs.has(Job::Tasks)
                || self.next_look.is_none_or(|due| Instant::now() >= due))
        {
            let (start, sessions) = (Instant::now(), store.sessions.live()?);
            self.is_watching = self.monitor.look(cx, &sessions)?;
            self.has_readers = !sessions.is_empty() || !cx.settings().start_commands().is_empty();
            if cx.settings().syncs_by_itself() {
                self.states = presence::here(&cx.files)?.states;
            }
            self.next_look = Some(start + (start.elapsed() * REST.0).min(REST.1));
            cx.refresh()?;
        }
        jobs::do_quick_jobs(cx).unwrap_or_else(|error| cx.log("upkeep", &error));
        let seq = cx.db.index()?.last_seq()?;
        if std::mem::replace(&mut self.last_seq, seq) != seq {
            self.last_news = cx.now();
        }
        // A scrub holds the sync lock, perhaps for longer than a sync would wait.
        let is_scrubbing = !self.is_free_of_slow_jobs(cx) && store.jobs.has(Job::Scrub);
        let is_free = self.sync.is_free()?;
        let next_push = cx
            .settings()
            .syncs_by_itself()
            .then(|| pace::next_push(&cx.db, &self.states))
            .transpose()?
            .flatten();
        if is_free && !is_scrubbing && self.is_sync_due(cx, next_push)? {
            // The sync looks at the sessions for itself, and we must not go on by an older look.
            (self.polled, self.next_look) = (
                Some(Instant::now()),
                self.next_look.filter(|_| next_push.is_none()),
            );
            self.sync.start(cx, jobs::sync_quietly)?;
        }
        let has_links = store.links.has_any();
        // This project's own mail must go on, whatever becomes of another's.
        if self
            .links
            .is_free()
            .inspect_err(|error| cx.log("link", error))
            .unwrap_or(true)
            && has_links
        {
            self.tend_links(cx)?;
        }
        if self.is_free_of_slow_jobs(cx)
            && self
                .slow_failure
                .as_ref()
                .is_none_or(|(at, _)| at.elapsed() >= AFTER_FAILURE)
            && jobs::has_slow_jobs(cx)
        {
            self.slow_failure = None;
            self.slow_jobs.start(cx, jobs::do_slow_jobs)?;
        }
        let is_working = [&self.sync, &self.slow_jobs, &self.links]
            .iter()
            .any(|task| task.0.is_some());
        // A spool that a stuck process keeps from being committed is ours to commit once it is free.
        let is_behind = store.spool.backlog()? != Backlog::Empty;
        // With no session, a push that fails is left to the next command, or if the remote has hung, to the next worker.
        let will_push = next_push.is_some()
            && trouble::current(store).is_none_or(|it| it.is_slow && self.polled.is_none());
        Ok(self.is_watching
            || is_working
            || is_behind
            || will_push
            || ((has_links || cx.settings().syncs_by_itself()) && self.has_readers))
    }

    /// A look at the other stores costs a few small files. Their remotes are polled at the pace of our own.
    fn tend_links(&mut self, cx: &Context) -> Result<()> {
        links::carry_quietly(cx);
        if self.has_readers && self.is_time_to_poll(cx, self.links_polled) {
            self.links_polled = Some(Instant::now());
            self.links.start(cx, links::poll)?;
        }
        Ok(())
    }

    fn is_time_to_poll(&self, cx: &Context, last: Option<Instant>) -> bool {
        let quiet = cx
            .now()
            .since(self.last_news.max(allowance(&cx.files).last_prompt));
        last.is_none_or(|polled| polled.elapsed() >= (quiet / 30).clamp(POLL.0, POLL.1))
    }

    fn is_sync_due(&self, cx: &Context, next_push: Option<Time>) -> Result<bool> {
        let is_asked = cx.store.jobs.take(Job::Sync)?;
        if !cx.settings().syncs_by_itself() {
            return Ok(false);
        }
        let (trouble, now) = (trouble::current(&cx.store), cx.now());
        let may_retry = trouble.is_none() || self.has_readers || self.polled.is_none();
        let must_push = may_retry && next_push.is_some_and(|at| at <= now);
        if let Some(trouble) = trouble.filter(|trouble| !trouble.is_push_only) {
            return Ok(trouble.is_due(now) && (is_asked || self.has_readers || must_push));
        }
        Ok(is_asked || must_push || (self.has_readers && self.is_time_to_poll(cx, self.polled)))
    }
}

#[derive(Default)]
struct Task(Option<JoinHandle<Result<()>>>);

impl Task {
    /// Passes on the failure of one that has ended.
    fn is_free(&mut self) -> Result<bool> {
        if let Some(thread) = self.0.take_if(|thread| thread.is_finished()) {
            thread
                .join()
                .map_err(|_| anyhow::anyhow!("a job panicked"))??;
        }
        Ok(self.0.is_none())
    }

    fn start(&mut self, cx: &Context, work: fn(&Context) -> Result<()>) -> Result<()> {
        let cx = cx.reopen()?;
        self.0 = Some(std::thread::spawn(move || {
            work(&cx).inspect(|()| cx.store.watchers.wake())
        }));
        Ok(())
    }
}

/// One job's failure must not cut the other short.
impl Drop for Task {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}
