//! Taking a message out of history. It is the only thing that ever replaces the remote's branch.

use anyhow::Result;

use super::{Prompts, Remote};
use crate::context::Context;
use crate::error::FaultKind::Failed;
use crate::model::{Author, EventKind, Id, Name};
use crate::store::database::{maintain, merge};
use crate::store::history::Source;
use crate::store::{Lock, Wait};

impl Context {
    /// If the remote cannot be reached or refuses, nothing changes here either.
    pub fn purge(&self, person: &Name, ids: Vec<Id>, prompts: Prompts) -> Result<()> {
        let remote = self.pushes_mail_branch().then(|| Remote::chosen(self)).transpose()?;
        self.holding_sync(|| {
            for _ in 0..5 {
                // What others have pushed must be in the new history, or replacing theirs would lose it.
                let theirs = remote.as_ref().map(|remote| remote.fetch(prompts)).transpose()?.flatten();
                theirs.iter().try_for_each(|theirs| merge::merge(&self.store, theirs, Source::Remote).map(drop))?;
                let tombstone = self.sign_next(person, Author::Person, EventKind::Purged { ids: ids.clone() })?;
                let clean = merge::history_without(&self.store, &tombstone)?;
                if let Some(remote) = &remote
                    && !remote.push(&clean, theirs.as_deref(), true, prompts)?
                {
                    continue;
                }
                merge::merge(&self.store, &clean, Source::Remote)?;
                if remote.is_some() {
                    self.exchange_locked(prompts, true)?;
                }
                return Ok(());
            }
            Err(Failed.error("other machines kept pushing during the purge", "nothing has changed; try again"))
        })?;
        self.scrub_if_asked()
    }

    /// Removes what is left of purged messages from the store's files.
    pub fn scrub_if_asked(&self) -> Result<()> {
        use crate::store::Job::Scrub;
        if !self.store.jobs.has(Scrub) {
            return Ok(());
        }
        let scrub = || {
            maintain::scrub(&self.store)?;
            self.scrub_desks()?;
            // Only now, since a scrub that is killed must be done again. The locks keep a second purge from asking in between.
            self.store.jobs.take(Scrub).map(drop)
        };
        self.store.locks.holding(Lock::Sync, || self.store.locks.holding(Lock::Import, scrub))
    }

    /// Desks keep copies, for reminders and second offers.
    fn scrub_desks(&self) -> Result<()> {
        let purged = self.store.index()?.purged()?;
        for name in self.store.inboxes.names_with_state()? {
            self.with_tray(&name, Wait::Forever, |mut tray| {
                let desk = &mut tray.desk;
                desk.owed.retain(|owed| !purged.contains(&owed.brief.id));
                desk.offers.iter_mut().for_each(|offer| offer.messages.retain(|it| !purged.contains(&it.id)));
                for halt in desk.paused.iter_mut().chain(&mut desk.aborted) {
                    if purged.contains(&halt.signal.id) {
                        (halt.signal.body, halt.signal.subject, halt.signal.task) = Default::default();
                    }
                }
                tray.close(Author::Agent)
            })?;
        }
        Ok(())
    }
}
