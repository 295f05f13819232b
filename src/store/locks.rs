//! The store's file locks, and how long a process waits for each.
//!
//! A lock is a file in `local/locks/`, and the kernel frees it when its holder dies. A waiting
//! process polls, so every wait here has a deadline. A wait that runs out names the holder in its
//! error, and raises an alert. A process that takes several locks takes them in the order of
//! [`Lock`]'s variants; nothing checks that order.
//!
//! Witnesses, listeners and leases also lock files, but only to show that their process is alive.
//! Those files are not managed here.

use std::collections::BTreeSet;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::alerts::{Alert, Alerts};
use crate::error::ErrorKind;
use crate::files::{self, Survive};
use crate::model::Name;
use crate::platform::{self, Process};
use crate::text;

/// The wait for a lock that is normally held only briefly.
const SHORT_WAIT: Duration = Duration::from_secs(10);

/// The wait for a lock that is rightly held for minutes. Only upkeep waits this long.
const LONG_WAIT: Duration = Duration::from_secs(1800);

/// How often a waiting process checks whether the holder is stopped. A stopped holder will not
/// finish, so the wait ends there.
const STOPPED_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The wait for a lock that this process has already given up on once.
const WAIT_AFTER_TIMEOUT: Duration = Duration::from_millis(100);

/// How far a wait may run past the command's own deadline.
const DEADLINE_GRACE: Duration = Duration::from_secs(1);

/// The pause between two tries doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

/// How much of the holder's command line an error shows.
const MAX_COMMAND_LENGTH: usize = 40;

/// The key of an alert about a lock is this prefix and the lock's file name.
const ALERT_PREFIX: &str = "stuck-";
const START_PREFIX: &str = "start-";

/// What a lock guards. The variants stand in the order in which locks must be taken.
#[derive(Clone, Copy)]
pub enum Lock<'a> {
    /// Being the worker, which holds this lock for as long as it runs.
    Worker,
    /// Changing the team, which includes all of `msg team`.
    Team,
    /// Starting an agent, until its session appears.
    Start(&'a Name),
    /// Changing the record of the agents that mail has started.
    Starts,
    /// Restoring or removing the clients' hooks.
    Hooks,
    /// Using the worktree in which work is checked, and moving the landing branch.
    Landing,
    /// Fetching and pushing.
    Sync,
    /// Importing what the user's own `git pull` brought.
    Import,
    /// Repacking and tidying the history.
    Maintenance,
    /// Committing on the code branch.
    CodeBranch,
    /// Changing which session holds which name.
    Sessions,
    /// Choosing what to show of a name's mail, and changing the inbox's state. Nothing is printed
    /// under this lock.
    Inbox(&'a Name),
    /// A send that has a key, from the search for that key until the event is in the spool.
    Keys,
    /// Counting a send.
    Rate,
    /// Reporting a stall, from the search for an earlier report until the new report is stored.
    Stalls,
    /// Committing and indexing. This lock is never held while waiting for the network.
    Store,
}

impl Lock<'_> {
    fn file_name(self) -> String {
        match self {
            Self::Worker => "background".into(),
            Self::Team => "team".into(),
            Self::Start(name) => format!("{START_PREFIX}{name}"),
            Self::Starts => "starts".into(),
            Self::Hooks => "hooks".into(),
            Self::Landing => "landing".into(),
            Self::Sync => "sync".into(),
            Self::Import => "import".into(),
            Self::Maintenance => "maintenance".into(),
            Self::CodeBranch => "code-branch".into(),
            Self::Sessions => "sessions".into(),
            Self::Inbox(name) => format!("inbox-{name}"),
            Self::Keys => "keys".into(),
            Self::Rate => "rate".into(),
            Self::Stalls => "stalls".into(),
            Self::Store => "store".into(),
        }
    }

    fn default_wait(self) -> Duration {
        match self {
            Self::Landing | Self::Sync | Self::Maintenance => LONG_WAIT,
            _ => SHORT_WAIT,
        }
    }
}

/// Whether a healthy process may hold the lock with this file name for a long time.
fn is_long_lived(file_name: &str) -> bool {
    let long_lived = [
        Lock::Worker,
        Lock::Landing,
        Lock::Team,
        Lock::Sync,
        Lock::Import,
        Lock::Maintenance,
        Lock::CodeBranch,
    ];
    file_name.starts_with(START_PREFIX)
        || long_lived.iter().any(|lock| lock.file_name() == file_name)
}

/// Marks the error of a wait for a lock that ran out.
#[derive(Debug)]
pub struct LockTimeout;

impl fmt::Display for LockTimeout {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the store is busy")
    }
}

/// A lock that could not be taken, in words for the user.
pub struct StuckLock {
    /// Says which process holds which lock.
    pub description: String,
    pub remedy: String,
}

pub struct Locks {
    dir: PathBuf,
    alerts: Alerts,
    wait_limits: Mutex<WaitLimits>,
}

/// What shortens this process's waits.
#[derive(Default)]
struct WaitLimits {
    deadline: Option<Instant>,
    /// The file names of the locks for which a wait has run out, and which were not taken since.
    timed_out: BTreeSet<String>,
}

impl Locks {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            dir: local.join("locks"),
            alerts: Alerts::at(local),
            wait_limits: Mutex::default(),
        }
    }

    fn wait_limits(&self) -> MutexGuard<'_, WaitLimits> {
        self.wait_limits
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies a command's `--timeout`: no later wait runs more than a second past the timeout.
    pub fn set_deadline(&self, timeout: Duration) {
        self.wait_limits().deadline = Instant::now().checked_add(timeout);
    }

    /// Shortens a wait to fit the command's deadline.
    pub fn within_deadline(&self, wait: Duration) -> Duration {
        let Some(deadline) = self.wait_limits().deadline else {
            return wait;
        };
        let time_left = deadline.saturating_duration_since(Instant::now());
        wait.min(time_left + DEADLINE_GRACE)
    }

    /// Runs `work` under a lock. If the lock cannot be taken in time, the error is a
    /// [`LockTimeout`] that names the holder.
    pub fn with_lock<T>(&self, lock: Lock, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with_lock_within(lock, lock.default_wait(), work)
    }

    /// As [`Self::with_lock`], but the caller chooses how long to wait.
    pub fn with_lock_within<T>(
        &self,
        lock: Lock,
        wait: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match self.try_with_lock(lock, wait, work)? {
            Some(output) => Ok(output),
            None => Err(self.report_timeout(&lock.file_name())),
        }
    }

    /// Runs `work` under a lock, or returns `None` if another process holds the lock for longer
    /// than `wait`.
    pub fn try_with_lock<T>(
        &self,
        lock: Lock,
        wait: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        self.lock_and_run(&lock.file_name(), wait, || false, work)
    }

    /// As [`Self::with_lock`], but stops waiting as soon as `is_done` shows that another process
    /// has done the same work.
    pub fn with_lock_unless(
        &self,
        lock: Lock,
        is_done: impl Fn() -> bool,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if is_done() {
            return Ok(());
        }

        let file_name = lock.file_name();
        let output = self.lock_and_run(&file_name, lock.default_wait(), &is_done, work)?;
        if output.is_some() || is_done() {
            return Ok(());
        }
        Err(self.report_timeout(&file_name))
    }

    pub fn is_held(&self, lock: Lock) -> bool {
        self.stays_held(&lock.file_name(), Duration::ZERO)
    }

    /// Whether the lock cannot be taken within `wait`. A lock that cannot be tested counts as free.
    fn stays_held(&self, file_name: &str, wait: Duration) -> bool {
        let outcome = self.lock_and_run(file_name, wait, || false, || Ok(()));
        matches!(outcome, Ok(None))
    }

    /// Polls for the lock, and runs `work` under it. Returns `None`, without running `work`, if the
    /// wait runs out, the holder is stopped, or `is_done` becomes true.
    fn lock_and_run<T>(
        &self,
        file_name: &str,
        wait: Duration,
        is_done: impl Fn() -> bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let path = self.dir.join(file_name);
        let mut lock = fd_lock::RwLock::new(files::open_or_create(&path)?);
        let wait = self.limit_wait(file_name, wait);

        let start = Instant::now();
        let mut next_stopped_check = STOPPED_CHECK_INTERVAL;
        let mut pause = FIRST_PAUSE;
        loop {
            match lock.try_write() {
                Ok(_guard) => {
                    self.wait_limits().timed_out.remove(file_name);
                    let output = work()?;
                    return Ok(Some(output));
                }
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) => {}
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }

            let waited = start.elapsed();
            if waited >= wait {
                return Ok(None);
            }
            if waited >= next_stopped_check {
                if self.is_holder_stopped(file_name) {
                    return Ok(None);
                }
                next_stopped_check += STOPPED_CHECK_INTERVAL;
            }

            std::thread::sleep(pause);
            if is_done() {
                return Ok(None);
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn limit_wait(&self, file_name: &str, wait: Duration) -> Duration {
        let has_timed_out = self.wait_limits().timed_out.contains(file_name);
        if has_timed_out {
            wait.min(WAIT_AFTER_TIMEOUT)
        } else {
            self.within_deadline(wait)
        }
    }

    fn is_holder_stopped(&self, file_name: &str) -> bool {
        platform::lock_holder(&self.dir.join(file_name)).is_some_and(|holder| holder.is_stopped)
    }

    /// Records that a wait ran out, raises an alert the first time, and returns the error.
    fn report_timeout(&self, file_name: &str) -> anyhow::Error {
        let stuck = self.describe(file_name);

        // A wait that the command's own deadline cut short says nothing about the holder.
        let was_cut_short = self.within_deadline(STOPPED_CHECK_INTERVAL) < STOPPED_CHECK_INTERVAL;
        let is_first_timeout = self.wait_limits().timed_out.insert(file_name.to_owned());
        if is_first_timeout && !was_cut_short {
            self.raise_alert(file_name);
        }

        ErrorKind::Failed
            .error(stuck.description, stuck.remedy)
            .context(LockTimeout)
    }

    fn raise_alert(&self, file_name: &str) {
        let stuck = self.describe(file_name);
        let alert = Alert {
            text: format!("mail is held up: {}; {}", stuck.description, stuck.remedy),
            message: None,
        };
        let _ = self
            .alerts
            .raise(&format!("{ALERT_PREFIX}{file_name}"), &alert);
    }

    fn describe(&self, file_name: &str) -> StuckLock {
        let path = self.dir.join(file_name);
        let Some(holder) = platform::lock_holder(&path) else {
            return StuckLock {
                description: format!("another process holds the {file_name} lock"),
                remedy: format!(
                    "`lsof {}` shows which; wait for it, or end it",
                    path.display()
                ),
            };
        };

        let pid = holder.pid;
        let command = text::line(&holder.command, MAX_COMMAND_LENGTH);
        if holder.is_stopped {
            StuckLock {
                description: format!(
                    "process {pid} ({command}) is stopped, and holds the {file_name} lock"
                ),
                remedy: format!("resume it with `fg` or `kill -CONT {pid}`, or end it"),
            }
        } else {
            StuckLock {
                description: format!("process {pid} ({command}) holds the {file_name} lock"),
                remedy: "wait for it, or end it; that loses no mail".to_owned(),
            }
        }
    }

    /// Raises an alert if the lock's holder is stopped. This is for a lock that no process waits
    /// for, where no timeout would reveal the stopped holder.
    pub fn alert_if_stopped(&self, lock: Lock) {
        // Asking Linux who holds a lock takes 15 ms, during which no process on the machine can
        // take a lock. So do not ask when the recorded holder is known not to be stopped.
        if let Ok(Some(recorded)) = files::read_json::<Process>(&self.holder_file(lock))
            && !recorded.is_stopped()
        {
            return;
        }

        let file_name = lock.file_name();
        if self.is_holder_stopped(&file_name) {
            self.raise_alert(&file_name);
        }
    }

    /// Records this process as the lock's holder, which makes [`Self::alert_if_stopped`] cheap. Use
    /// this only for a lock that is held for long, and whose every holder records itself.
    pub fn record_holder(&self, lock: Lock) -> Result<()> {
        let this_process = Process::find(std::process::id());
        files::write_json(&self.holder_file(lock), &this_process, Survive::Kill)
    }

    fn holder_file(&self, lock: Lock) -> PathBuf {
        self.dir.join(format!(".{}.holder", lock.file_name()))
    }

    /// Withdraws the alerts about locks that have come free, and any alert about the worker's lock.
    pub fn withdraw_alerts(&self) -> Result<()> {
        for key in self.alerts.keys()? {
            let Some(file_name) = key.strip_prefix(ALERT_PREFIX) else {
                continue;
            };
            if file_name == Lock::Worker.file_name() || !self.stays_held(file_name, Duration::ZERO)
            {
                self.alerts.withdraw(&key)?;
            }
        }
        Ok(())
    }

    /// Finds each lock whose holder is stopped, or keeps a brief lock for all of the usual wait.
    pub fn find_stuck(&self) -> Result<Vec<StuckLock>> {
        let mut stuck = Vec::new();
        for file_name in files::list(&self.dir)? {
            let is_stuck = if is_long_lived(&file_name) {
                self.is_holder_stopped(&file_name)
            } else {
                self.stays_held(&file_name, SHORT_WAIT)
            };
            if is_stuck {
                stuck.push(self.describe(&file_name));
            }
        }
        Ok(stuck)
    }
}
