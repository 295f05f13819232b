//! The mail branch: fetch, merge, push, and again if another machine was quicker.

use std::time::Duration;

use anyhow::Result;

use super::{Prompts, Remote};
use crate::context::Context;
use crate::error::FaultKind::Failed;
use crate::platform::random;
use crate::store::database::ingest::Received;
use crate::store::database::{merge, settle};
use crate::store::history::{Source, is_malformed};
use crate::store::{Lock, Wait};

/// In each round of a race one machine wins, so this many outlasts any likely crowd.
const MOST_ROUNDS: u32 = 40;

#[derive(Clone, Copy, Debug, Default)]
pub struct Synced {
    pub received: Received,
    /// Our own events that the remote did not have.
    pub pushed: usize,
}

impl Context {
    /// Both directions, as far as the settings allow.
    pub fn sync(&self, prompts: Prompts) -> Result<Synced> {
        let pulled = self.import_pulled()?;
        let mut synced = self.sync_remote(prompts)?;
        synced.received += pulled;
        Ok(synced)
    }

    /// What the policy refuses of the new mail is reported in the same breath.
    pub fn sync_remote(&self, prompts: Prompts) -> Result<Synced> {
        let synced = self.exchange(prompts, self.pushes_mail_branch())?;
        if self.has_policy() {
            self.screen_inboxes()?;
            if self.pushes_mail_branch() {
                self.push_if_behind(prompts)?;
            }
        }
        Ok(synced)
    }

    /// A sync that nobody asked for. Its failure is noted for the human and for the next try, and so is no error.
    pub fn sync_quietly(&self) -> Result<()> {
        self.import_if_pulled();
        self.sync_remote(Prompts::Never).map(drop).or_else(|error| self.sync_trouble().map(drop).ok_or(error))
    }

    /// Syncs, unless the remote has everything, perhaps from a sync that we waited for.
    pub fn push_if_behind(&self, prompts: Prompts) -> Result<()> {
        self.holding_sync(|| match self.store.pushed()?.count_since_push()? {
            0 => Ok(()),
            _ => self.exchange_locked(prompts, true).map(drop),
        })
    }

    pub(super) fn exchange(&self, prompts: Prompts, push: bool) -> Result<Synced> {
        self.holding_sync(|| self.exchange_locked(prompts, push))
    }

    pub(super) fn holding_sync<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let patience = Wait::For(self.config().span("sync.timeout") * 2);
        let done = self
            .store
            .locks
            .try_holding(Lock::Sync, patience, || settle::refresh(&self.store).and_then(|()| work()))?;
        done.ok_or_else(|| Failed.error("another sync is still running", "nothing is lost; try `msg sync` again"))
    }

    pub(super) fn exchange_locked(&self, prompts: Prompts, push: bool) -> Result<Synced> {
        let remote = Remote::chosen(self);
        if !self.is_shared() {
            return remote.map(|_| Synced::default());
        }
        let result = remote.and_then(|remote| self.race(&remote, prompts, push));
        // A fetch that works says nothing of a push that did not.
        if result.is_err() || push || !self.pushes_mail_branch() {
            self.note_sync(result.as_ref().err())?;
        }
        result
    }

    fn race(&self, remote: &Remote, prompts: Prompts, push: bool) -> Result<Synced> {
        let mut synced = Synced::default();
        for round in 0..MOST_ROUNDS {
            let theirs = remote.fetch(prompts)?;
            if let Some(theirs) = &theirs {
                synced.received +=
                    merge::merge(&self.store, theirs, Source::Remote).map_err(|error| explain(error, remote))?;
            }
            if !push {
                return Ok(synced);
            }
            // The number first: an event that comes between the two is then pushed again, not missed.
            let (seq, ours) = (self.store.index()?.last_seq()?, self.store.pushed()?.count_unpushed()?);
            let head = merge::head(&self.store)?;
            let is_level = theirs.as_ref() == Some(&head);
            if is_level || remote.push(&head, theirs.as_deref(), false, prompts)? {
                self.store.pushed()?.set_pushed(seq)?;
                synced.pushed = if is_level { 0 } else { ours };
                return Ok(synced);
            }
            std::thread::sleep(jitter(Duration::from_millis(40) * (round.min(12) + 1))?);
        }
        let why = format!("{} kept refusing the push as out of date", remote.shown());
        Err(Failed.error(why, "nothing is lost; try `msg sync` again"))
    }
}

/// A bad file can be passed over, but every push must descend from a bad commit.
fn explain(error: anyhow::Error, remote: &Remote) -> anyhow::Error {
    if !is_malformed(&error) {
        return error;
    }
    let hint = format!(
        "nothing is lost: delete that branch with `git push {} :{}`, and each clone's next sync puts its mail back",
        remote.shown(),
        remote.branch
    );
    Failed.error(format!("the remote's mail branch has a commit that cannot be read: {error}"), hint)
}

/// A random part of `longest`, so that racing machines fall out of step.
fn jitter(longest: Duration) -> Result<Duration> {
    Ok(longest * u32::from(random::<1>()?[0]) / 256)
}
