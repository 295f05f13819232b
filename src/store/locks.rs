//! File locks, and how long anyone waits for one. The kernel frees them when their holder dies.
//!
//! Who takes several takes them in the order of [`Lock`]'s variants.

use std::collections::BTreeSet;
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::alerts::{Alert, Alerts};
use crate::error::FaultKind::Failed;
use crate::files::{self, Survive};
use crate::model::Name;
use crate::platform::{self, Process};
use crate::text;

/// A holder that has been stopped will not finish, so nobody waits longer than this for it.
const FOR_A_STOPPED_HOLDER: Duration = Duration::from_secs(2);

/// The wait for a lock that this process has already given up on once.
const SECOND_TIME: Duration = Duration::from_millis(100);

/// The start of the key of an alert about a lock.
const ALERT: &str = "stuck-";
const START: &str = "start-";

#[derive(Clone, Copy)]
pub enum Lock<'a> {
    /// Held for life by the one worker.
    Worker,
    /// Starting an agent, until it is there.
    Start(&'a Name),
    /// Changing the record of the agents that mail has started.
    Starts,
    /// Fetching and pushing.
    Sync,
    /// Taking in what the user's own `git pull` brought.
    Import,
    Maintenance,
    /// A commit on the code branch.
    CodeBranch,
    /// Which session holds which name.
    Sessions,
    /// Choosing what to show of a name's mail, and changing its state. Nothing is printed under it.
    Inbox(&'a Name),
    /// From looking for a send's key until the send is kept.
    Keys,
    /// Counting a send.
    Rate,
    /// From looking for an earlier report of a stall until the new one is kept.
    Stalls,
    /// Committing and folding. Never held across the network.
    Store,
}

impl Lock<'_> {
    fn file(self) -> String {
        match self {
            Self::Worker => "background".into(),
            Self::Start(name) => format!("{START}{name}"),
            Self::Starts => "starts".into(),
            Self::Keys => "keys".into(),
            Self::Sync => "sync".into(),
            Self::Import => "import".into(),
            Self::Maintenance => "maintenance".into(),
            Self::CodeBranch => "code-branch".into(),
            Self::Sessions => "sessions".into(),
            Self::Inbox(name) => format!("inbox-{name}"),
            Self::Rate => "rate".into(),
            Self::Stalls => "stalls".into(),
            Self::Store => "store".into(),
        }
    }

    /// Only upkeep waits for the locks that are rightly held for minutes.
    fn usual_wait(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Sync | Self::Maintenance) {
            1800
        } else {
            10
        })
    }
}

/// Marks the error of a wait for a lock that ran out.
#[derive(Debug)]
pub struct Stuck;

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the store is busy")
    }
}

pub struct Locks {
    dir: PathBuf,
    alerts: Alerts,
    waits: Mutex<Waits>,
}

#[derive(Default)]
struct Waits {
    deadline: Option<Instant>,
    given_up_on: BTreeSet<String>,
}

impl Locks {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            dir: local.join("locks"),
            alerts: Alerts::at(local),
            waits: Mutex::default(),
        }
    }

    fn waits(&self) -> MutexGuard<'_, Waits> {
        self.waits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a command with `--timeout`: from now on, no wait goes more than a second past it.
    pub fn set_deadline(&self, timeout: Duration) {
        self.waits().deadline = Instant::now().checked_add(timeout);
    }

    /// The wait, shortened to fit the deadline.
    pub fn within_deadline(&self, wait: Duration) -> Duration {
        let left = |deadline: Instant| {
            deadline.saturating_duration_since(Instant::now()) + Duration::from_secs(1)
        };
        self.waits()
            .deadline
            .map_or(wait, |deadline| wait.min(left(deadline)))
    }

    /// Runs `work` under a lock, or returns `None` if another process keeps it for longer than `wait`.
    pub fn try_holding<T>(
        &self,
        lock: Lock,
        wait: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        self.attempt(&lock.file(), wait, || false, work)
    }

    /// Runs `work` under a lock. If that cannot be had in time, the error is [`Stuck`], and names who has it.
    pub fn holding<T>(&self, lock: Lock, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.holding_within(lock, lock.usual_wait(), work)
    }

    pub fn holding_within<T>(
        &self,
        lock: Lock,
        wait: Duration,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.attempt(&lock.file(), wait, || false, work)?
            .ok_or_else(|| self.give_up(&lock.file()))
    }

    /// As [`Self::holding`], unless another process does the same work while we wait.
    pub fn holding_unless(
        &self,
        lock: Lock,
        is_done: impl Fn() -> bool,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match is_done()
            || self
                .attempt(&lock.file(), lock.usual_wait(), &is_done, work)?
                .is_some()
            || is_done()
        {
            true => Ok(()),
            false => Err(self.give_up(&lock.file())),
        }
    }

    pub fn is_held(&self, lock: Lock) -> bool {
        self.is_file_held(&lock.file(), Duration::ZERO)
    }

    fn is_file_held(&self, file: &str, wait: Duration) -> bool {
        matches!(self.attempt(file, wait, || false, || Ok(())), Ok(None))
    }

    fn attempt<T>(
        &self,
        file: &str,
        wait: Duration,
        is_done: impl Fn() -> bool,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        let path = self.dir.join(file);
        let mut lock = fd_lock::RwLock::new(files::open_or_create(&path)?);
        let wait = if self.waits().given_up_on.contains(file) {
            wait.min(SECOND_TIME)
        } else {
            self.within_deadline(wait)
        };
        let (start, mut next_look, mut pause) = (
            Instant::now(),
            FOR_A_STOPPED_HOLDER,
            Duration::from_millis(1),
        );
        loop {
            match lock.try_write() {
                Ok(_held) => {
                    self.waits().given_up_on.remove(file);
                    return work().map(Some);
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => {
                    return Err(error).with_context(|| format!("cannot lock {}", path.display()));
                }
            }
            let looks = start.elapsed() >= next_look;
            if start.elapsed() >= wait
                || (looks && platform::lock_holder(&path).is_some_and(|it| it.is_stopped))
            {
                return Ok(None);
            }
            std::thread::sleep(pause);
            if is_done() {
                return Ok(None);
            }
            (next_look, pause) = (
                if looks {
                    next_look + FOR_A_STOPPED_HOLDER
                } else {
                    next_look
                },
                (pause * 2).min(Duration::from_millis(8)),
            );
        }
    }

    /// The error, and an alert, for a lock that could not be had.
    fn give_up(&self, file: &str) -> anyhow::Error {
        let (who, remedy) = self.describe(file);
        // Our own deadline may be short, and then says nothing of the holder.
        let is_impatient = self.within_deadline(FOR_A_STOPPED_HOLDER) < FOR_A_STOPPED_HOLDER;
        if self.waits().given_up_on.insert(file.to_owned()) && !is_impatient {
            self.raise_alert(file);
        }
        Failed.error(who, remedy).context(Stuck)
    }

    fn raise_alert(&self, file: &str) {
        let (who, remedy) = self.describe(file);
        let _ = self.alerts.raise(
            &format!("{ALERT}{file}"),
            &Alert {
                text: format!("mail is held up: {who}; {remedy}"),
                message: None,
            },
        );
    }

    /// Who has a lock, and what to do about it.
    fn describe(&self, file: &str) -> (String, String) {
        let path = self.dir.join(file);
        let Some(holder) = platform::lock_holder(&path) else {
            return (
                format!("another process holds the {file} lock"),
                format!(
                    "`lsof {}` shows which; wait for it, or end it",
                    path.display()
                ),
            );
        };
        let (pid, command) = (holder.pid, text::line(&holder.command, 40));
        match holder.is_stopped {
            true => (
                format!("process {pid} ({command}) is stopped, and holds the {file} lock"),
                format!("resume it with `fg` or `kill -CONT {pid}`, or end it"),
            ),
            false => (
                format!("process {pid} ({command}) holds the {file} lock"),
                "wait for it, or end it; that loses no mail".to_owned(),
            ),
        }
    }

    /// For a lock that nobody waits for, and so nobody would miss.
    pub fn alert_if_stopped(&self, lock: Lock) {
        // Asking Linux who has a lock takes 15 ms, and for that long no process on the machine can take one.
        let noted = files::read_json::<Process>(&self.holder_note(lock))
            .ok()
            .flatten();
        if noted.is_none_or(|holder| holder.is_stopped())
            && platform::lock_holder(&self.dir.join(lock.file()))
                .is_some_and(|holder| holder.is_stopped)
        {
            self.raise_alert(&lock.file());
        }
    }

    /// Makes [`Self::alert_if_stopped`] cheap. It is for a lock that every holder notes, and keeps for long.
    pub fn note_holder(&self, lock: Lock) -> Result<()> {
        files::write_json(
            &self.holder_note(lock),
            &Process::find(std::process::id()),
            Survive::Kill,
        )
    }

    fn holder_note(&self, lock: Lock) -> PathBuf {
        self.dir.join(format!(".{}.holder", lock.file()))
    }

    /// Takes back the alerts about locks that have come free.
    pub fn withdraw_alerts(&self) -> Result<()> {
        let is_free = |key: &&String| {
            key.strip_prefix(ALERT).is_some_and(|file| {
                file == Lock::Worker.file() || !self.is_file_held(file, Duration::ZERO)
            })
        };
        self.alerts
            .keys()?
            .iter()
            .filter(is_free)
            .try_for_each(|key| self.alerts.withdraw(key))
    }

    /// Each lock that is stuck, with the remedy: its holder is stopped, or has kept a brief lock for all of the usual wait.
    pub fn stuck(&self) -> Result<Vec<(String, String)>> {
        let long = [
            Lock::Worker,
            Lock::Sync,
            Lock::Import,
            Lock::Maintenance,
            Lock::CodeBranch,
        ]
        .map(Lock::file);
        let is_stuck = |file: &&String| match long.contains(file) || file.starts_with(START) {
            true => {
                platform::lock_holder(&self.dir.join(file)).is_some_and(|holder| holder.is_stopped)
            }
            false => self.is_file_held(file, Lock::Store.usual_wait()),
        };
        Ok(files::list(&self.dir)?
            .iter()
            .filter(is_stuck)
            .map(|file| self.describe(file))
            .collect())
    }
}
