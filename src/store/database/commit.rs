//! Committing the spool: from there, events go to the history, the index, the inboxes and
//! `.agent-mail/`.
//!
//! Whoever holds the store's lock commits all that is in the spool, and heals the store first if
//! that is needed. Every step can be done twice, so the next process finishes what a killed process
//! began. The other local writes to the history and the index also start here.

use std::time::Duration;

use anyhow::Result;

use super::Database;
use super::catch_up::{Checked, commit_and_index};
use super::heal::{Depth, heal_locked};
use super::plain_files::rebuild_inboxes;
use crate::files::{self, Survive};
use crate::format::SignedEvent;
use crate::model::{Id, Name};
use crate::store::history::repo::read_head_file;
use crate::store::index::meta;
use crate::store::{Backlog, Lock, access};

/// Creates whatever is missing of a store.
pub fn create(db: &Database) -> Result<()> {
    db.with_store_lock(|| {
        // These folders are made before any send, so that no sender relies on a folder that
        // another sender has yet to sync.
        let folders = [
            db.spool.new_dir(),
            db.spool.kept_dir(),
            db.project.settings_dir(),
        ];
        for folder in folders {
            files::make_folder(&folder, Survive::PowerCut)?;
        }
        access::close_to_others(db);
        db.keys.create()?;
        commit_spool_locked(db)?;
        db.mirror.write_since(&*db.index()?, 0)
    })
}

/// Checks all of git's objects and rebuilds all derived state. Returns a line for the user about
/// each thing that was mended.
pub fn repair(db: &Database) -> Result<Vec<String>> {
    db.with_store_lock(|| {
        // The index is discarded only after it has given back any events that the branch lost.
        let mended = heal_locked(db, Depth::Full)?;
        db.discard_index()?;
        heal_locked(db, Depth::SinceCheckpoint)?;
        commit_spool_locked(db)?;
        Ok(mended)
    })
}

/// Brings the history, the index and the plain files up to date. When nothing is behind, it takes
/// no lock.
pub fn refresh(db: &Database) -> Result<()> {
    if is_up_to_date(db) {
        return Ok(());
    }
    db.with_store_lock(|| commit_spool_locked(db))
}

/// As [`refresh`], but waits only so long for the lock. Returns whether the store is up to date.
pub fn refresh_within(db: &Database, wait: Duration) -> Result<bool> {
    if is_up_to_date(db) {
        return Ok(true);
    }
    let committed = db
        .locks
        .try_with_lock(Lock::Store, wait, || commit_spool_locked(db))?;
    Ok(committed.is_some())
}

/// Commits the spool, or waits until another process has committed the spooled event `id`.
///
/// It does not queue for the lock: a sender whose event is done would wait behind the next batch.
pub fn commit_spool(db: &Database, id: &Id) -> Result<()> {
    let committed_copy = db.spool.kept_dir().join(format!("{id}.json"));
    db.locks.with_lock_unless(
        Lock::Store,
        || committed_copy.exists(),
        || commit_spool_locked(db),
    )
}

/// Records the event that `decide` returns. `decide` sees an index that is up to date, and no other
/// writer comes between its decision and the commit.
pub fn record_if(
    db: &Database,
    decide: impl FnOnce() -> Result<SignedEvent>,
) -> Result<SignedEvent> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        let signed = decide()?;
        db.spool.add(&signed, Survive::PowerCut)?;
        commit_spool_locked(db)?;
        Ok(signed)
    })
}

/// As [`record_if`], for any number of events. Readers see all of the events or none, unless this
/// process dies half-way.
pub fn record_all(db: &Database, decide: impl FnOnce() -> Result<Vec<SignedEvent>>) -> Result<()> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        for signed in decide()? {
            db.spool.add(&signed, Survive::PowerCut)?;
        }
        commit_spool_locked(db)
    })
}

/// As [`record_all`], but leaves the events in the spool. They are kept from then on, and the next
/// writer commits them before it decides anything.
pub fn spool_all(db: &Database, decide: impl FnOnce() -> Result<Vec<SignedEvent>>) -> Result<()> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        for signed in decide()? {
            db.spool.add(&signed, Survive::PowerCut)?;
        }
        Ok(())
    })
}

/// Records who the person at this clone is. Mail that their agents on other clones send to `human`
/// then reaches the inbox here too.
pub fn set_person(db: &Database, person: &Name) -> Result<()> {
    if db.names()?.is_our_person(Some(person))? {
        return Ok(());
    }
    db.with_store_lock(|| {
        commit_spool_locked(db)?;

        let index = db.index()?;
        let transaction = index.begin()?;
        index.set_meta(meta::PERSON, person)?;
        rebuild_inboxes(db, &index)?;
        transaction.commit()?;

        db.watchers.wake();
        Ok(())
    })
}

/// Commits events that have passed ingest's checks. They skip the spool, so the caller must have
/// another safe copy of them.
pub fn commit_ingested(db: &Database, events: &[SignedEvent]) -> Result<()> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        let events: Vec<&SignedEvent> = events.iter().collect();
        commit_and_index(db, &events, Checked::Yes)
    })
}

/// Whether there is nothing to heal, commit or index. A store that cannot be read counts as behind.
fn is_up_to_date(db: &Database) -> bool {
    check_up_to_date(db).unwrap_or(false)
}

fn check_up_to_date(db: &Database) -> Result<bool> {
    if db.inboxes.need_healing() || db.spool.backlog()? != Backlog::Empty {
        return Ok(false);
    }
    let index = db.index()?;
    let Some(head) = read_head_file(&db.project.repo_dir())? else {
        return Ok(false);
    };
    if index.meta(meta::HEAD)? != Some(head.to_string()) {
        return Ok(false);
    }
    Ok(index.meta(meta::TRUST_DIGEST)? == Some(db.keys.trust()?.digest()))
}

/// Commits the spool, and on a failure heals the store and tries once more. The caller holds the
/// store's lock.
pub(super) fn commit_spool_locked(db: &Database) -> Result<()> {
    if db.inboxes.need_healing() {
        heal_locked(db, Depth::SinceCheckpoint)?;
    }
    let Err(first_error) = commit_waiting_events(db) else {
        return Ok(());
    };

    if heal_locked(db, Depth::SinceCheckpoint).is_err() {
        // Healing most likely failed for the same cause, which the first error names.
        return Err(first_error);
    }
    commit_waiting_events(db)
}

/// Commits the events of all senders, because one process does that faster than a queue of them.
fn commit_waiting_events(db: &Database) -> Result<()> {
    let waiting = db.spool.read_new()?;
    if waiting.is_empty() && is_up_to_date(db) {
        return Ok(());
    }

    let events: Vec<&SignedEvent> = waiting.iter().map(|(_, signed)| signed).collect();
    commit_and_index(db, &events, Checked::No)?;
    for (file, _) in &waiting {
        db.spool.mark_committed(file)?;
    }
    Ok(())
}
