//! Folding a batch of committed events into the index, and from there into the plain files.

use anyhow::Result;

use super::{Database, filing};
use crate::store::Job;
use crate::store::history::objects::ObjectId;
use crate::store::index::{self, Changes, Index, Tasks};

/// A repack follows this many events, whose copies in the spool are checked after every start of the machine.
const REPACK_EVENTS: i64 = 500;

/// Or this many batches. Each leaves a pack, and every git command opens them all.
const REPACK_BATCHES: i64 = 100;

/// Files are brought in line before the index commits, so a crash in between does both again.
pub(super) fn fold(
    db: &Database,
    head: ObjectId,
    add: impl FnOnce(&Index, &mut Changes) -> Result<()>,
) -> Result<()> {
    let index = db.index()?;
    let transaction = index.begin()?;
    let before = index.last_seq()?;
    let mut changes = index::fold::begin_batch(&index, db.keys.trust()?)?;
    add(&index, &mut changes)?;
    if !changes.purged.is_empty() {
        index::fold::refold(&index, &mut changes)?;
    }
    index::standings::settle(&index, &mut changes)?;
    if changes.has_task_news
        && (Tasks(&*index).has_offers()? || !Tasks(&*index).troubled()?.is_empty())
    {
        db.jobs.ask_for(Job::Tasks)?;
    }
    if changes.reservations {
        filing::file_reservations(db, &index, &mut changes)?;
    }
    filing::file_attachments(db, &index, changes.touched().map(|_| &changes.with_files))?;
    let bells = filing::file_mail(db, &index, &changes)?;
    forget_purged(db, &changes)?;
    if db.mirror.write_since(&index, before).is_err() {
        db.jobs.ask_for(Job::Mirror)?;
    }
    count_batch(db, &index, index.last_seq()? - before)?;
    index.set_meta("head", head.to_string())?;
    transaction.commit()?;
    db.watchers.wake();
    bells.iter().for_each(|name| db.bells.ring(name));
    index.trim_log();
    Ok(())
}

fn count_batch(db: &Database, index: &Index, events: i64) -> Result<()> {
    let share = events.max(REPACK_EVENTS / REPACK_BATCHES);
    let unpacked = index.meta("unpacked")?.unwrap_or(0) + share;
    if unpacked >= REPACK_EVENTS {
        db.jobs.ask_for(Job::Repack)?;
    }
    index.set_meta(
        "unpacked",
        if unpacked >= REPACK_EVENTS {
            0
        } else {
            unpacked
        },
    )
}

fn forget_purged(db: &Database, changes: &Changes) -> Result<()> {
    for (id, path) in &changes.purged {
        db.spool.drop_kept(id)?;
        db.alerts.withdraw_about(id)?;
        db.mirror.remove(path);
    }
    Ok(())
}
