//! Housekeeping, and handing it to the background process so that no caller waits for it.

mod notify;

use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::files;
use crate::store::database::maintain;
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
        } else if self.env.sandboxed || self.store.locks.is_held(Lock::Worker) {
            // One that we started in a sandbox would have no network, and die with this command.
            self.store.watchers.wake();
            Ok(())
        } else {
            self.spawn_self(BACKGROUND).map(reap)
        };
        if let Err(error) = handed {
            self.store.failures.log("upkeep", &format!("{error:#}"));
        }
    }

    /// For the end of a command: hands over if it has left anything to do.
    pub fn finish(&self) {
        let is_unpushed = || {
            self.may_sync_now()
                && self
                    .store
                    .index()
                    .and_then(|index| crate::store::index::Pushed(&*index).count_since_push())
                    .is_ok_and(|count| count > 0)
        };
        if self.store.jobs.has_any() || self.store.spool.backlog().is_ok_and(|it| it != Backlog::Empty) || is_unpushed()
        {
            self.hand_over();
        }
    }

    /// A program that links the library has no binary of ours to start.
    fn do_chores_now(&self) -> Result<()> {
        self.store.jobs.take(Job::Monitor)?;
        self.do_quick_chores()?;
        let is_asked = self.store.jobs.take(Job::Sync)?;
        if self.may_sync_now() && (is_asked || self.store.pushed()?.count_since_push()? > 0) {
            self.sync_quietly()?;
        }
        self.do_slow_chores()
    }

    pub fn do_quick_chores(&self) -> Result<()> {
        if self.store.jobs.take(Job::Notify)? {
            self.notify()?;
        }
        if self.store.jobs.take(Job::Mirror)? {
            self.store.mirror.write_since(&*self.store.index()?, 0)?;
        }
        Ok(())
    }

    pub fn has_slow_chores(&self) -> bool {
        self.store.jobs.has(Job::Scrub) || self.store.jobs.has(Job::Repack) || self.is_tidying_due()
    }

    pub fn do_slow_chores(&self) -> Result<()> {
        self.scrub_if_asked()?;
        if self.store.jobs.has(Job::Repack) {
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
        self.store.jobs.take(Job::Repack)?;
        maintain::repack(&self.store).and_then(|()| self.store.search()?.index_words())
    }

    fn forget_sessions(&self) -> Result<Vec<crate::model::Name>> {
        let (sessions, mut names) = (&self.store.sessions, Vec::new());
        for session in sessions.all()?.into_iter().filter(|session| !sessions.is_live(session)) {
            if sessions
                .activity(&session.id)
                .is_none_or(|(_, seen)| crate::model::Time::now().since(seen) > SESSION_MEMORY)
            {
                if sessions.holder(&session.name)?.is_none_or(|holder| holder.id == session.id) {
                    let _ = std::fs::remove_dir_all(self.store.bells.folder(&session));
                    names.extend(session.generated.then(|| session.name.clone()));
                }
                sessions.forget(&session)?;
            }
        }
        Ok(names)
    }

    fn is_tidying_due(&self) -> bool {
        files::age(&self.store.local("tidied")).is_none_or(|age| age > DAY)
    }

    /// Forgets old sessions, and clears leftovers and the old files in `.agent-mail/`. Returns how many of the last.
    fn tidy(&self) -> Result<usize> {
        files::mark(&self.store.local("tidied"), b".")?;
        let names = self.store.locks.holding(Lock::Sessions, || self.forget_sessions())?;
        names.iter().try_for_each(|name| files::remove(&self.store.inboxes.state_file(name)).map(drop))?;
        maintain::sweep(&self.store);
        self.store.mirror.clear(&*self.store.index()?, crate::model::Time::now().minus(self.config().span("retention")))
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
