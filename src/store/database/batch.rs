//! Indexing one batch of committed events, and passing the result on to the plain files.
//!
//! A batch is one transaction of the index. The plain files are written before the transaction
//! commits, so after a crash in between, the next process does both again. Sessions are woken only
//! after the commit.

use anyhow::Result;

use super::{Database, plain_files, standing_signal};
use crate::store::history::objects::ObjectId;
use crate::store::index::{Changes, Index, Tasks, apply, meta, notices, standings};
use crate::store::{Alert, Job};

/// A repack follows this many events. Until then their copies stay in the spool, and are checked
/// after every start of the machine.
const REPACK_EVENTS: i64 = 500;

/// A repack also follows this many batches. Each batch leaves a pack, and every git command opens
/// all the packs.
const REPACK_BATCHES: i64 = 100;

/// Runs one batch, in which `add_events` brings the index up to the commit `head`. The caller holds
/// the store's lock.
pub(super) fn index_batch(
    db: &Database,
    head: ObjectId,
    add_events: impl FnOnce(&Index, &mut Changes) -> Result<()>,
) -> Result<()> {
    let index = db.index()?;
    let transaction = index.begin()?;
    let seq_before = index.last_seq()?;

    let mut changes = apply::begin_batch(&index, db.keys.trust_with_kept_events()?)?;
    add_events(&index, &mut changes)?;
    if !changes.purged.is_empty() {
        // The effects that the purged events had on other events must go too.
        apply::reapply_all(&index, &mut changes)?;
    }
    standings::update_touched_tasks(&index, &mut changes)?;
    notices::withdraw_settled_refusals(&index, &mut changes)?;
    notices::withdraw_repeated_retractions(&index, &mut changes)?;
    if changes.has_task_news && Tasks(&*index).has_offers()? {
        db.jobs.request(Job::Tasks)?;
    }
    if changes.has_released_task {
        db.jobs.request(Job::Monitor)?;
    }

    // Reservations come before inboxes, because a lost reservation adds a notice.
    if changes.has_reservation_news {
        plain_files::write_reservations(db, &index, &mut changes)?;
    }
    if changes.may_have_lost_messages() {
        plain_files::remove_orphaned_attachments(db, &index)?;
    }
    let mut names_to_ring = plain_files::update_inboxes(db, &index, &changes)?;
    if changes.may_change_standing_signal() {
        names_to_ring.extend(standing_signal::write(db, &index)?);
    }
    remove_purged_copies(db, &changes)?;
    if changes.needs_upgrade {
        ask_for_upgrade(db)?;
    }
    if db.mirror.write_since(&index, seq_before).is_err() {
        db.jobs.request(Job::Mirror)?;
    }

    // Until a repack, a part may be in the spool as well as in git, and is not compressed.
    if changes.has_new_parts {
        db.jobs.request(Job::Repack)?;
    }
    count_towards_repack(db, &index, index.last_seq()? - seq_before)?;
    index.set_meta(meta::HEAD, head.to_string())?;
    transaction.commit()?;

    db.watchers.wake();
    for name in &names_to_ring {
        db.bells.ring(name);
    }
    index.trim_log();
    Ok(())
}

/// Tells the person that mail is held back, which would otherwise look like silence.
fn ask_for_upgrade(db: &Database) -> Result<()> {
    let text = "agent-mail needs an upgrade on this machine: a newer version has written mail \
                that this one cannot read. That mail is kept, and arrives after the upgrade";
    let alert = Alert {
        text: text.to_owned(),
        message: None,
    };
    db.alerts.raise("upgrade", &alert)
}

/// Counts a batch of `events` events, and asks for a repack when one is due.
fn count_towards_repack(db: &Database, index: &Index, events: i64) -> Result<()> {
    // A small batch counts as several events, so that one counter serves both limits.
    let weight = events.max(REPACK_EVENTS / REPACK_BATCHES);
    let mut unpacked = index.meta(meta::UNPACKED)?.unwrap_or(0) + weight;
    if unpacked >= REPACK_EVENTS {
        db.jobs.request(Job::Repack)?;
        unpacked = 0;
    }
    index.set_meta(meta::UNPACKED, unpacked)
}

/// Removes each purged event from the spool, the alerts and `.agent-mail/`.
fn remove_purged_copies(db: &Database, changes: &Changes) -> Result<()> {
    for event in &changes.purged {
        db.spool.drop_kept(&event.id)?;
        db.alerts.withdraw_about(&event.id)?;
        db.mirror.remove(&event.path);
    }
    Ok(())
}
