//! Housekeeping, and handing it to the background process so that no caller waits for it.

mod notify;

use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::files;
use crate::store::{Backlog, Job, Lock};

/// The argument that makes any of our binaries the background process.
pub const BACKGROUND: &str = "--background";
const DAY: Duration = Duration::from_secs(86_400);
/// A session can be resumed for this long and keep its name.
const SESSION_MEMORY: Duration = Duration::from_secs(30 * 86_400);

impl Context {
    /// Has the background process look for work, and starts one if none runs.
    pub fn hand_over(&self) {
        let handed = if !self.env.is_our_binary {
            self.do_chores_now()
        } else if self.env.sandboxed || self.store.is_held(Lock::Background) {
            // One that we started in a sandbox would have no network, and die with this command.
            self.store.pulse();
            Ok(())
        } else {
            self.spawn_self(BACKGROUND).map(reap)
        };
        if let Err(error) = handed {
            self.store.log("upkeep", &format!("{error:#}"));
        }
    }

    /// For the end of a command: hands over if it has left anything to do.
    pub fn finish(&self) {
        let is_unpushed = || {
            self.may_sync_now()
                && self.store.index().and_then(|index| index.count_since_push()).is_ok_and(|count| count > 0)
        };
        if self.store.has_chores() || self.store.backlog().is_ok_and(|it| it != Backlog::Empty) || is_unpushed() {
            self.hand_over();
        }
    }

    /// A program that links the library has no binary of ours to start.
    fn do_chores_now(&self) -> Result<()> {
        self.store.take_chore(Job::Oversee)?;
        self.do_quick_chores()?;
        let is_asked = self.store.take_chore(Job::Sync)?;
        if self.may_sync_now() && (is_asked || self.store.index()?.count_since_push()? > 0) {
            self.sync_quietly()?;
        }
        self.do_slow_chores()
    }

    pub fn do_quick_chores(&self) -> Result<()> {
        if self.store.take_chore(Job::Notify)? {
            self.notify()?;
        }
        if self.store.take_chore(Job::Mirror)? {
            self.store.restore_mirror()?;
        }
        Ok(())
    }

    pub fn has_slow_chores(&self) -> bool {
        self.store.is_asked_for(Job::Scrub) || self.store.is_asked_for(Job::Repack) || self.is_tidying_due()
    }

    pub fn do_slow_chores(&self) -> Result<()> {
        self.scrub_if_asked()?;
        if self.store.is_asked_for(Job::Repack) {
            self.repack()?;
        }
        if self.is_tidying_due() {
            self.tidy()?;
        }
        Ok(())
    }

    /// Does every slow chore, due or not. Returns how many old files it cleared from `.agent-mail/`.
    pub fn collect_garbage(&self) -> Result<usize> {
        self.scrub_if_asked().and_then(|()| self.repack()).and_then(|()| self.tidy())
    }

    fn repack(&self) -> Result<()> {
        // Taken first, so that a failing repack is not tried in a loop. Later mail asks again.
        self.store.take_chore(Job::Repack)?;
        self.store.repack().and_then(|()| self.store.index()?.index_words())
    }

    fn is_tidying_due(&self) -> bool {
        files::age(&self.store.local("tidied")).is_none_or(|age| age > DAY)
    }

    /// Forgets old sessions, and clears leftovers and the old files in `.agent-mail/`. Returns how many of the last.
    fn tidy(&self) -> Result<usize> {
        files::mark(&self.store.local("tidied"), b".")?;
        let names = self.store.holding(Lock::Sessions, || self.store.forget_sessions(SESSION_MEMORY))?;
        names.iter().try_for_each(|name| files::remove(&self.store.desk_file(name)).map(drop))?;
        self.store.sweep();
        self.store.clear_mirror(self.config().span("retention"))
    }
}

/// A server or a long wait starts many of them, and must not collect zombies.
fn reap(child: std::process::Child) {
    static CHILDREN: std::sync::Mutex<Vec<std::process::Child>> = std::sync::Mutex::new(Vec::new());
    if let Ok(mut children) = CHILDREN.lock() {
        children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        children.push(child);
    }
}
