//! The mail branch: fetch, merge, push, and again if another machine was quicker.

use std::time::Duration;

use anyhow::Result;

use super::{Remote, Sharing, trouble};
use crate::error::FaultKind::Failed;
use crate::platform::random;
use crate::store::Lock;
use crate::store::database::ingest::Received;
use crate::store::database::{merge, settle};
use crate::store::history::{Source, is_malformed};

/// In each round of a race one machine wins, so this many outlasts any likely crowd.
const MOST_ROUNDS: u32 = 40;

#[derive(Clone, Copy, Debug, Default)]
pub struct Synced {
    pub received: Received,
    /// Our own events that the remote did not have.
    pub pushed: usize,
}

/// Syncs, unless the remote has everything, perhaps from a sync that we waited for.
pub fn push_if_behind(sharing: Sharing) -> Result<()> {
    holding_sync(sharing, || match sharing.db.pushed()?.count_since_push()? {
        0 => Ok(()),
        _ => exchange_locked(sharing, true).map(drop),
    })
}

/// Fetches and merges, and with `push` also pushes.
pub fn exchange(sharing: Sharing, push: bool) -> Result<Synced> {
    holding_sync(sharing, || exchange_locked(sharing, push))
}

pub(super) fn holding_sync<T>(sharing: Sharing, work: impl FnOnce() -> Result<T>) -> Result<T> {
    sharing.db.locks.holding_within(Lock::Sync, sharing.settings.sync_timeout * 2, || {
        settle::refresh(sharing.db).and_then(|()| work())
    })
}

pub(super) fn exchange_locked(sharing: Sharing, push: bool) -> Result<Synced> {
    let remote = Remote::chosen(sharing);
    if !sharing.settings.is_shared() {
        return remote.map(|_| Synced::default());
    }
    let result = remote.and_then(|remote| race(sharing, &remote, push));
    // A fetch that works says nothing of a push that did not.
    if result.is_err() || push || !sharing.settings.pushes_mail_branch() {
        trouble::note(sharing.db, result.as_ref().err())?;
    }
    result
}

fn race(sharing: Sharing, remote: &Remote, push: bool) -> Result<Synced> {
    let mut synced = Synced::default();
    for round in 0..MOST_ROUNDS {
        let theirs = remote.fetch()?;
        if let Some(theirs) = &theirs {
            synced.received +=
                merge::merge(sharing.db, theirs, Source::Remote).map_err(|error| explain(error, remote))?;
        }
        if !push {
            return Ok(synced);
        }
        // The number first: an event that comes between the two is then pushed again, not missed.
        let (seq, ours) = (sharing.db.index()?.last_seq()?, sharing.db.pushed()?.count_unpushed()?);
        let head = merge::head(sharing.db)?;
        let is_level = theirs.as_ref() == Some(&head);
        if is_level || remote.push(&head, theirs.as_deref(), false)? {
            sharing.db.pushed()?.set_pushed(seq)?;
            synced.pushed = if is_level { 0 } else { ours };
            return Ok(synced);
        }
        std::thread::sleep(jitter(Duration::from_millis(40) * (round.min(12) + 1))?);
    }
    let why = format!("{} kept refusing the push as out of date", remote.shown());
    Err(Failed.error(why, "nothing is lost; try `msg sync` again"))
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
