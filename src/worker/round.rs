//! One round of the worker: a pass over all that may be due.
//!
//! A round commits the spool, monitors the sessions and does the quick jobs. A sync, a poll of the
//! links and the slow jobs each run in a thread, so that a long repack holds up no mail. All that
//! [`Worker`] remembers between rounds may be lost at any time: a new worker finds its work in the
//! store.

use std::time::Duration;

use anyhow::Result;

use super::job_thread::JobThread;
use super::jobs;
use super::landing::Supervisor;
use super::monitor::Monitor;
use crate::context::Context;
use crate::context::worker::record_duty;
use crate::model::{Session, States, Time};
use crate::platform::clock::Instant;
use crate::session::{pause, presence, wake_allowance};
use crate::share::links;
use crate::store::database::commit;
use crate::store::{Backlog, Job, LockTimeout};
use crate::sync::{failure, pace};

/// A remote is polled at this fraction of the time for which all has been quiet, within the two
/// bounds below.
const QUIET_TIME_DIVISOR: u32 = 30;
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// While nothing changes, the monitor runs at this many times the length of its last run, so it
/// uses little CPU however large the project is.
const MONITOR_INTERVAL_FACTOR: u32 = 300;
const MAX_MONITOR_INTERVAL: Duration = Duration::from_secs(30);

/// After the slow jobs have failed, they are left for this long.
const SLOW_JOB_RETRY_DELAY: Duration = Duration::from_secs(600);

/// Puts back the clients' hooks where they are missing. A higher layer owns that, so the worker's
/// front end passes it in.
pub type RestoreHooks = fn(&Context);

/// What the worker remembers from one round to the next.
#[derive(Default)]
pub struct Worker {
    sync_thread: JobThread,
    slow_jobs_thread: JobThread,
    links_thread: JobThread,

    last_sync_at: Option<Instant>,
    last_links_poll_at: Option<Instant>,
    /// Mail must go on, so this failure is returned only once the worker has no reason to stay.
    slow_job_failure: Option<SlowJobFailure>,

    /// The index's sequence number for its last event, and when we saw that number change.
    last_seq: i64,
    last_event_at: Time,

    landing: Supervisor,
    monitor: Monitor,
    /// When to run the monitor again, unless something changes before. `None` means at once.
    next_monitor_at: Option<Instant>,
    /// Whether the monitor's last run left anything to watch.
    is_watching: bool,
    /// Whether a session was live at that run, or mail may start one.
    has_readers: bool,
    /// What the sessions were doing at that run, if other machines are to be told.
    session_states: States,
}

struct SlowJobFailure {
    at: Instant,
    error: anyhow::Error,
}

impl Worker {
    pub fn new(now: Time) -> Self {
        Self {
            last_event_at: now,
            ..Self::default()
        }
    }

    /// When a round last found a new event, or else when the worker started.
    pub fn last_event_at(&self) -> Time {
        self.last_event_at
    }

    /// Has the next round run the monitor, however lately it ran.
    pub fn monitor_next_round(&mut self) {
        self.next_monitor_at = None;
    }

    pub fn take_slow_job_error(&mut self) -> Option<anyhow::Error> {
        self.slow_job_failure.take().map(|failure| failure.error)
    }

    /// Does or starts all that is due. Returns whether there is a reason to stay.
    pub fn run_round(&mut self, cx: &Context, restore_hooks: RestoreHooks) -> Result<bool> {
        let is_index_fresh = match commit::refresh(&cx.db) {
            Ok(()) => true,
            Err(error) if error.is::<LockTimeout>() => false,
            Err(error) => return Err(error),
        };
        cx.store.locks.withdraw_alerts()?;

        let has_work_to_land = self.landing.run(cx)?;

        // While another process keeps the store's lock, the index does not show the stalls that the
        // monitor has reported, and the monitor would report them again.
        if is_index_fresh && self.is_monitor_due(cx)? {
            self.run_monitor(cx, restore_hooks)?;
        }
        record_duty(
            &cx.files,
            self.is_watching || has_work_to_land || listens_for_work(cx),
        )?;
        if let Err(error) = jobs::do_quick_jobs(cx) {
            cx.log_failure("upkeep", &error);
        }
        self.notice_new_events(cx)?;

        let next_push = self.start_sync_if_due(cx)?;
        self.tend_links(cx)?;
        self.start_slow_jobs_if_due(cx)?;

        Ok(has_work_to_land || self.has_reason_to_stay(cx, next_push)?)
    }

    fn is_monitor_due(&self, cx: &Context) -> Result<bool> {
        Ok(cx.store.jobs.take(Job::Monitor)?
            || cx.store.jobs.has(Job::Tasks)
            || self.next_monitor_at.is_none_or(|due| Instant::now() >= due))
    }

    fn run_monitor(&mut self, cx: &Context, restore_hooks: RestoreHooks) -> Result<()> {
        let started_at = Instant::now();

        let sessions = cx.store.sessions.live()?;
        if sessions
            .iter()
            .any(|session| needs_hooks_checked(cx, session))
        {
            restore_hooks(cx);
        }
        self.is_watching = self.monitor.run(cx, &sessions)?;
        self.has_readers = !sessions.is_empty() || !cx.settings().start_commands().is_empty();
        if cx.settings().syncs_by_itself() {
            self.session_states = presence::of_this_machine(&cx.files)?.states;
        }

        let mut interval = started_at.elapsed() * MONITOR_INTERVAL_FACTOR;
        if let Some(look_again) = self.monitor.look_again() {
            interval = interval.min(look_again.since(cx.now()));
        }
        self.next_monitor_at = Some(started_at + interval.min(MAX_MONITOR_INTERVAL));

        // This commits what the monitor has spooled.
        cx.refresh()
    }

    fn notice_new_events(&mut self, cx: &Context) -> Result<()> {
        let seq = cx.db.index()?.last_seq()?;
        if seq != self.last_seq {
            self.last_seq = seq;
            self.last_event_at = cx.now();
        }
        Ok(())
    }

    /// Returns when the next push is due, or `None` if there is nothing to push.
    fn start_sync_if_due(&mut self, cx: &Context) -> Result<Option<Time>> {
        // A scrub holds the sync lock, perhaps for longer than a sync would wait.
        self.collect_slow_jobs(cx);
        let is_scrubbing = self.slow_jobs_thread.is_busy() && cx.store.jobs.has(Job::Scrub);

        self.sync_thread.collect_result()?;
        let next_push = if cx.settings().syncs_by_itself() {
            pace::next_push(&cx.db, &self.session_states)?
        } else {
            None
        };

        if !self.sync_thread.is_busy() && !is_scrubbing && self.is_sync_due(cx, next_push)? {
            cx.store.jobs.take(Job::Sync)?;
            self.last_sync_at = Some(Instant::now());
            if next_push.is_some() {
                // The sync reads the sessions' states for itself. Our older copy would differ from
                // what it publishes, and so seem to need another push.
                self.monitor_next_round();
            }
            self.sync_thread.start(cx, jobs::sync_unattended)?;
        }
        Ok(next_push)
    }

    /// A request for a sync stays until it is followed, unless the settings forbid that.
    fn is_sync_due(&self, cx: &Context, next_push: Option<Time>) -> Result<bool> {
        if !cx.settings().syncs_by_itself() {
            cx.store.jobs.take(Job::Sync)?;
            return Ok(false);
        }
        let is_requested = cx.store.jobs.has(Job::Sync);
        let failure = failure::current(&cx.store);
        let now = cx.now();

        // With nobody here to read mail, a worker tries a failing push only once.
        let may_push = failure.is_none() || self.has_readers || self.last_sync_at.is_none();
        let is_push_due = may_push && next_push.is_some_and(|due| due <= now);

        // While fetching fails too, the failure's retry time sets the pace.
        if let Some(failure) = failure
            && !failure.is_push_only
        {
            let is_wanted = is_requested || is_push_due || self.has_readers;
            return Ok(is_wanted && failure.is_due(now));
        }

        Ok(is_requested || is_push_due || self.is_poll_due(cx, self.last_sync_at))
    }

    /// A remote is polled only for readers, and less often the longer there has been no event and
    /// no prompt from the person.
    fn is_poll_due(&self, cx: &Context, last_poll_at: Option<Instant>) -> bool {
        if !self.has_readers {
            return false;
        }
        let Some(last_poll_at) = last_poll_at else {
            return true;
        };

        let last_activity = self
            .last_event_at
            .max(wake_allowance(&cx.files).last_prompt);
        let quiet_time = cx.now().since(last_activity);
        let interval = quiet_time / QUIET_TIME_DIVISOR;
        last_poll_at.elapsed() >= interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)
    }

    /// Looking at the linked stores costs a few small files, so each round does it. Their remotes
    /// are polled at the pace of our own.
    fn tend_links(&mut self, cx: &Context) -> Result<()> {
        // This project's own mail must go on, whatever becomes of another project's.
        if let Err(error) = self.links_thread.collect_result() {
            cx.log_failure("link", &error);
        }
        if self.links_thread.is_busy() || !cx.store.links.has_any() {
            return Ok(());
        }

        links::carry_quietly(cx);
        if self.is_poll_due(cx, self.last_links_poll_at) {
            self.last_links_poll_at = Some(Instant::now());
            self.links_thread.start(cx, links::poll)?;
        }
        Ok(())
    }

    fn start_slow_jobs_if_due(&mut self, cx: &Context) -> Result<()> {
        self.collect_slow_jobs(cx);
        let has_just_failed = self
            .slow_job_failure
            .as_ref()
            .is_some_and(|failure| failure.at.elapsed() < SLOW_JOB_RETRY_DELAY);

        if !self.slow_jobs_thread.is_busy() && !has_just_failed && jobs::has_slow_jobs(cx) {
            self.slow_job_failure = None;
            self.slow_jobs_thread.start(cx, jobs::do_slow_jobs)?;
        }
        Ok(())
    }

    /// Frees the slow jobs' thread if they have ended, and remembers their failure.
    fn collect_slow_jobs(&mut self, cx: &Context) {
        if let Err(error) = self.slow_jobs_thread.collect_result() {
            cx.log_failure("upkeep", &error);
            self.slow_job_failure = Some(SlowJobFailure {
                at: Instant::now(),
                error,
            });
        }
    }

    fn has_reason_to_stay(&self, cx: &Context, next_push: Option<Time>) -> Result<bool> {
        let has_running_job = self.sync_thread.is_busy()
            || self.slow_jobs_thread.is_busy()
            || self.links_thread.is_busy();

        // If another process keeps the spool from being committed, we commit it once we can.
        let has_backlog = cx.store.spool.backlog()? != Backlog::Empty;

        let will_push = next_push.is_some() && self.should_wait_to_push(cx);
        let will_sync = will_push || cx.store.jobs.has(Job::Sync);
        let has_source_to_poll = cx.store.links.has_any() || cx.settings().syncs_by_itself();
        let will_poll = self.has_readers && has_source_to_poll;

        Ok(self.is_watching || has_running_job || has_backlog || will_sync || will_poll)
    }

    /// A failed push is left to the next command. But no command tries a remote that has hung, so
    /// then each new worker stays for one try.
    fn should_wait_to_push(&self, cx: &Context) -> bool {
        match failure::current(&cx.store) {
            Some(failure) => failure.is_slow && self.last_sync_at.is_none(),
            None => true,
        }
    }
}

/// Whether mail from another machine may start an agent here.
fn listens_for_work(cx: &Context) -> bool {
    cx.settings().syncs_by_itself() && !cx.settings().start_commands().is_empty()
}

/// A pause or an abort from another machine comes with no command here that would check the hooks.
/// And hooks that were missing may be back.
fn needs_hooks_checked(cx: &Context, session: &Session) -> bool {
    let signals = cx.store.inboxes.signals(&session.name);
    signals.is_ok_and(|signals| !signals.is_empty())
        || pause::is_paused(&cx.files, &session.name).unwrap_or(false)
        || cx.store.sessions.lacks_hooks(&session.id)
}
