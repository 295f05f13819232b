//! From the spool to git, the index, inboxes and `.agent-mail/`.
//!
//! Every step can be done twice, so the next process finishes what a killed one began.

use std::time::Duration;

use anyhow::Result;

use super::Database;
use super::catch_up::{Checked, commit_and_fold};
use super::filing::refile_all;
use super::heal::heal_locked;
use crate::files::{self, Survive};
use crate::format::SignedEvent;
use crate::model::{Id, Name};
use crate::rules::trust::Trust;
use crate::store::history::repo::plain_head;
use crate::store::{Backlog, Lock};

/// Makes whatever is missing of a store.
pub fn create(db: &Database) -> Result<()> {
    db.locked(|| {
        // Made before any send, so that no sender rests on a folder that another has yet to sync.
        for folder in [
            db.spool.new_dir(),
            db.spool.kept_dir(),
            db.project.settings_dir(),
        ] {
            files::make_folder(&folder, Survive::PowerCut)?;
        }
        db.keys.create()?;
        settle_locked(db)?;
        db.mirror.write_since(&*db.index()?, 0)
    })
}

/// Checks all of git's objects and rebuilds all derived state. Returns what it had to mend.
pub fn repair(db: &Database) -> Result<Vec<String>> {
    db.locked(|| {
        let mended = heal_locked(db, true)?;
        db.discard_index()?;
        heal_locked(db, false)?;
        settle_locked(db).map(|()| mended)
    })
}

/// Applies the change to all mail, past and future.
pub fn change_trust(db: &Database, change: impl FnOnce(&mut Trust)) -> Result<()> {
    db.locked(|| {
        let mut trust = db.keys.trust()?;
        change(&mut trust);
        db.keys.save_trust(&trust).and_then(|()| settle_locked(db))
    })
}

/// Brings everything up to date. When nothing is behind, it takes no lock.
pub fn refresh(db: &Database) -> Result<()> {
    if is_settled(db) {
        Ok(())
    } else {
        db.locked(|| settle_locked(db))
    }
}

/// Whether it got there before the wait ran out.
pub fn refresh_within(db: &Database, wait: Duration) -> Result<bool> {
    Ok(is_settled(db)
        || db
            .locks
            .try_holding(Lock::Store, wait, || settle_locked(db))?
            .is_some())
}

/// Waits until a spooled event is committed, by us or by another sender.
///
/// It does not queue for the lock: those whose events are done would wait behind the next batch.
pub fn settle(db: &Database, id: &Id) -> Result<()> {
    let kept = db.spool.kept_dir().join(format!("{id}.json"));
    db.locks
        .holding_unless(Lock::Store, || kept.exists(), || settle_locked(db))
}

/// Decides on an event and records it, with no other writer in between.
pub fn record_if(
    db: &Database,
    decide: impl FnOnce() -> Result<SignedEvent>,
) -> Result<SignedEvent> {
    db.locked(|| {
        settle_locked(db)?;
        let signed = decide()?;
        db.spool.add(&signed, Survive::PowerCut)?;
        settle_locked(db).map(|()| signed)
    })
}

/// As [`record_if`], for any number of events. Readers see all of them or none, unless we die half-way.
pub fn record_all(db: &Database, decide: impl FnOnce() -> Result<Vec<SignedEvent>>) -> Result<()> {
    db.locked(|| {
        settle_locked(db)?;
        decide()?
            .iter()
            .try_for_each(|signed| db.spool.add(signed, Survive::PowerCut))?;
        settle_locked(db)
    })
}

/// Notes who the person at this clone is. What their agents on other clones send to `human` is then filed here too.
pub fn set_person(db: &Database, person: &Name) -> Result<()> {
    if db.names()?.is_our_person(Some(person))? {
        return Ok(());
    }
    db.locked(|| {
        settle_locked(db)?;
        let index = db.index()?;
        let transaction = index.begin()?;
        index.set_meta("person", person)?;
        refile_all(db, &index)?;
        transaction.commit()?;
        db.watchers.wake();
        Ok(())
    })
}

/// Commits events that have been checked, and are safe somewhere else. It skips the spool.
pub fn adopt(db: &Database, events: &[SignedEvent]) -> Result<()> {
    db.locked(|| {
        settle_locked(db)?;
        commit_and_fold(db, &events.iter().collect::<Vec<_>>(), Checked::Yes)
    })
}

fn is_settled(db: &Database) -> bool {
    let check = || -> Result<bool> {
        if db.inboxes.need_healing() || db.spool.backlog()? != Backlog::Empty {
            return Ok(false);
        }
        let (index, Some(head)) = (db.index()?, plain_head(&db.project.repo_dir())?) else {
            return Ok(false);
        };
        Ok(index.meta("head")? == Some(head.to_string())
            && index.meta("view")? == Some(db.keys.trust()?.digest()))
    };
    check().unwrap_or(false)
}

pub(super) fn settle_locked(db: &Database) -> Result<()> {
    if db.inboxes.need_healing() {
        heal_locked(db, false)?;
    }
    drain(db).or_else(|error| match heal_locked(db, false) {
        Ok(_) => drain(db),
        // The first error is the cause; this one is likely its echo.
        Err(_) => Err(error),
    })
}

/// Commits all that waits, not only our own: one process is faster at it than a queue of them.
fn drain(db: &Database) -> Result<()> {
    let waiting = db.spool.read_new()?;
    if waiting.is_empty() && is_settled(db) {
        return Ok(());
    }
    commit_and_fold(
        db,
        &waiting.iter().map(|(_, signed)| signed).collect::<Vec<_>>(),
        Checked::No,
    )?;
    waiting
        .iter()
        .try_for_each(|(file, _)| db.spool.mark_committed(file))
}
