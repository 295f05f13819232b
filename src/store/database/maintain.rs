//! Maintenance: once git's objects are packed, the spool's copies can go.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use git2::Oid;

use super::Database;
use super::checkpoint::{checkpoint, drop_checkpoint, set_checkpoint};
use super::settle::settle_locked;
use crate::files;
use crate::git::Git;
use crate::store::history::raw_pack;
use crate::store::history::shortcuts::drop_shortcuts;
use crate::store::{Job, Lock};

/// No write of ours or git's keeps a temporary file for this long.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The store at one moment, under its lock.
struct Snapshot {
    head: Oid,
    /// The files in `spool/kept/`.
    kept: Vec<String>,
    /// The index of each raw pack.
    raw: Vec<PathBuf>,
}

/// Compresses what is new. Senders go on meanwhile.
pub fn repack(db: &Database) -> Result<()> {
    db.locks.holding(Lock::Maintenance, || {
        let snapshot = db.locked(|| settle_locked(db).and_then(|()| snapshot(db)))?;
        db.packs().drop_leftovers(ABANDONED)?;
        pack(db, &snapshot)?;
        // After a purge that came meanwhile, the snapshot is of a history that healing must never go back to.
        let is_current = || !db.jobs.has(Job::Scrub);
        if db
            .locked(|| {
                is_current()
                    .then(|| set_checkpoint(db, snapshot.head))
                    .transpose()
            })?
            .is_some()
        {
            drop_copies(db, &snapshot)?;
        }
        while db.packs().roll_up()? {}
        Ok(())
    })
}

/// For a quiet moment: does now what the next sends would have to.
pub fn trim_index_log(db: &Database) -> Result<()> {
    db.locks
        .try_holding(Lock::Store, Duration::ZERO, || {
            db.index().map(|index| index.trim_idle_log())
        })
        .map(drop)
}

/// Removes every trace of purged messages from the store. The caller holds the sync and import locks.
pub fn scrub(db: &Database) -> Result<()> {
    // Pruning would take the objects of a commit in the making, so senders wait.
    db.locks.holding(Lock::Maintenance, || {
        db.locked(|| {
            settle_locked(db)?;
            // They may still name the old history. The next fetch sets them again.
            files::walk(&db.project.repo_dir().join("refs/incoming"))
                .iter()
                .try_for_each(|it| files::remove(it).map(drop))?;
            drop_checkpoint(db)?;
            drop_shortcuts(db);
            db.packs().drop_leftovers(Duration::ZERO)?;
            files::walk(&db.damage.objects_dir())
                .iter()
                .try_for_each(|path| files::remove(path).map(drop))?;
            let snapshot = snapshot(db)?;
            pack(db, &snapshot)?;
            db.packs().pack_all()?;
            set_checkpoint(db, snapshot.head)?;
            drop_copies(db, &snapshot)?;
            Git::bare(&db.project.repo_dir())
                .args(["prune", "--expire=now"])
                .run()?;
            crate::store::index::EARLIER_FILES
                .iter()
                .try_for_each(|file| db.remove_index(file))?;
            db.attachments.remove_all_uploads()?;
            db.index()?.scrub()
        })
    })
}

fn snapshot(db: &Database) -> Result<Snapshot> {
    let raw = db
        .packs()
        .indexes()?
        .into_iter()
        .filter(|index| raw_pack::is_raw(index))
        .collect();
    Ok(Snapshot {
        head: db.repo()?.head()?,
        kept: files::list(&db.spool.kept_dir())?,
        raw,
    })
}

/// No send reads an old commit, so this may be the first to meet a damaged one.
fn pack(db: &Database, snapshot: &Snapshot) -> Result<()> {
    db.packs()
        .pack_new(snapshot.head, checkpoint(db)?, &snapshot.raw)
        .inspect_err(|_| drop(db.inboxes.ask_for_healing()))
}

fn drop_copies(db: &Database, snapshot: &Snapshot) -> Result<()> {
    snapshot
        .kept
        .iter()
        .try_for_each(|file| files::remove(&db.spool.kept_dir().join(file)).map(drop))
}

/// Removes the temporary files of killed writers.
pub fn sweep(db: &Database) {
    let (damaged, objects) = (db.damage.dir(), db.project.repo_dir().join("objects"));
    let paths = [files::walk(&db.project.store), db.mirror.files()].concat();
    for path in paths.iter().filter(|path| !path.starts_with(&damaged)) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // Git's own lie among its objects, where nothing is named after an agent. Ours are hidden, which no name can be.
        let is_gits =
            path.starts_with(&objects) && (name.starts_with("tmp_") || name.starts_with(".tmp-"));
        let is_temporary = is_gits || (name.starts_with('.') && name.ends_with(".tmp"));
        if is_temporary && files::age(path).is_some_and(|age| age > ABANDONED) {
            let _ = files::remove(path);
        }
    }
}
