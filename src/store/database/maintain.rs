//! Maintenance of the store's files.
//!
//! A repack compresses git's new objects, syncs them and moves the checkpoint. Only then can the
//! spool's copies of those events go. A scrub also removes what is left of purged messages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use git2::Oid;

use super::Database;
use super::checkpoint::{read_checkpoint, remove_checkpoint, write_checkpoint};
use super::commit::commit_spool_locked;
use crate::files;
use crate::store::history::raw_pack;
use crate::store::history::shortcuts::remove_shortcuts;
use crate::store::{Job, Lock};

/// No write of ours or of git's keeps a temporary file for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The store at one moment, read under its lock.
struct Snapshot {
    head: Oid,
    /// The names of the files in `spool/kept/`.
    kept_files: Vec<String>,
    /// The index file of each uncompressed pack.
    raw_packs: Vec<PathBuf>,
}

/// Compresses the new objects. Senders carry on meanwhile.
pub fn repack(db: &Database) -> Result<()> {
    db.locks.with_lock(Lock::Maintenance, || {
        let snapshot = db.with_store_lock(|| {
            commit_spool_locked(db)?;
            take_snapshot(db)
        })?;
        db.packs().remove_leftovers(ABANDONED_AFTER)?;
        pack_snapshot(db, &snapshot)?;

        let has_moved = db.with_store_lock(|| try_move_checkpoint(db, &snapshot))?;
        if has_moved {
            remove_spool_copies(db, &snapshot)?;
        }

        while db.packs().roll_up()? {}
        Ok(())
    })
}

/// Moves the checkpoint to the snapshot, and returns whether it did.
fn try_move_checkpoint(db: &Database, snapshot: &Snapshot) -> Result<bool> {
    // If a purge came meanwhile, the snapshot is of a history that healing must never go back to.
    if db.jobs.has(Job::Scrub) {
        return Ok(false);
    }
    write_checkpoint(db, snapshot.head)?;
    Ok(true)
}

/// Trims the index's log in a quiet moment, so that the next sends need not. It does nothing if
/// another process holds the store's lock.
pub fn trim_index_log(db: &Database) -> Result<()> {
    db.locks.try_with_lock(Lock::Store, Duration::ZERO, || {
        db.index()?.trim_idle_log();
        Ok(())
    })?;
    Ok(())
}

/// Removes every trace of purged messages from the store. The caller holds the sync and import
/// locks.
pub fn scrub(db: &Database) -> Result<()> {
    // Pruning would delete the objects of a commit in the making, so senders must wait.
    db.locks.with_lock(Lock::Maintenance, || {
        db.with_store_lock(|| scrub_locked(db))
    })
}

fn scrub_locked(db: &Database) -> Result<()> {
    commit_spool_locked(db)?;

    // The fetched refs may still reach the old history. The next fetch writes them again.
    for path in db.incoming_ref_files() {
        files::remove(&path)?;
    }
    remove_checkpoint(db)?;
    remove_shortcuts(db);
    db.packs().remove_leftovers(Duration::ZERO)?;
    for path in files::walk(&db.damage.objects_dir()) {
        files::remove(&path)?;
    }

    let snapshot = take_snapshot(db)?;
    pack_snapshot(db, &snapshot)?;
    db.packs().pack_all()?;
    write_checkpoint(db, snapshot.head)?;
    remove_spool_copies(db, &snapshot)?;

    db.git().args(["prune", "--expire=now"]).run()?;
    db.attachments.remove_all_uploads()?;
    db.parts()?.forget_purged()?;
    db.index()?.scrub()
}

fn take_snapshot(db: &Database) -> Result<Snapshot> {
    let mut raw_packs = db.packs().indexes()?;
    raw_packs.retain(|pack_index| raw_pack::is_raw(pack_index));
    Ok(Snapshot {
        head: db.repo()?.head()?,
        kept_files: files::list(&db.spool.kept_dir())?,
        raw_packs,
    })
}

fn pack_snapshot(db: &Database, snapshot: &Snapshot) -> Result<()> {
    let checkpoint = read_checkpoint(db)?;
    let packed = db
        .packs()
        .pack_new(snapshot.head, checkpoint, &snapshot.raw_packs);
    if packed.is_err() {
        // No send reads an old commit, so packing may be the first step to meet a damaged commit.
        let _ = db.inboxes.request_healing();
    }
    packed
}

fn remove_spool_copies(db: &Database, snapshot: &Snapshot) -> Result<()> {
    let kept_dir = db.spool.kept_dir();
    for name in &snapshot.kept_files {
        files::remove(&kept_dir.join(name))?;
    }
    Ok(())
}

/// Removes the temporary files that killed writers have left behind.
pub fn remove_abandoned_files(db: &Database) {
    let damage_dir = db.damage.dir();
    let objects_dir = db.project.repo_dir().join("objects");
    let mut paths = files::walk(&db.project.store);
    paths.extend(db.mirror.files());

    for path in &paths {
        if !path.starts_with(&damage_dir)
            && is_temporary(path, &objects_dir)
            && files::age(path).is_some_and(|age| age > ABANDONED_AFTER)
        {
            let _ = files::remove(path);
        }
    }
}

/// Whether the path is a temporary file, and cannot be a file that is named after an agent.
///
/// Our temporary files start with a dot, which no agent's name can. Git's temporary files count
/// only among its objects, where nothing is named after an agent.
fn is_temporary(path: &Path, objects_dir: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_ours = name.starts_with('.') && name.ends_with(".tmp");
    let is_gits =
        path.starts_with(objects_dir) && (name.starts_with("tmp_") || name.starts_with(".tmp-"));
    is_ours || is_gits
}
