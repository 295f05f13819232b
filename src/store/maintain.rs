//! Maintenance: once git's objects are packed, the spool's copies can go.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use git2::Oid;

use super::repo::Repo;
use super::{Job, Lock, Source, Store, Wait, raw_pack};
use crate::files::{self, Survive};
use crate::git::Git;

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

impl Store {
    /// The newest commit whose objects are all in packs that were synced to disk.
    pub(super) fn checkpoint(&self) -> Result<Option<Oid>> {
        let bytes = files::read(&self.local("checkpoint"))?.unwrap_or_default();
        Ok(std::str::from_utf8(&bytes).ok().filter(|text| text.len() == 40).and_then(|text| text.parse().ok()))
    }

    /// After a purge it names the old history, to which healing must never go back.
    pub(super) fn drop_checkpoint(&self) -> Result<()> {
        files::remove(&self.local("checkpoint"))?;
        Ok(files::sync_folder(&self.local(""))?)
    }

    /// Compresses what is new. Senders go on meanwhile.
    pub fn repack(&self) -> Result<()> {
        self.holding(Lock::Maintenance, || {
            let snapshot = self.locked(|| self.settle_locked().and_then(|()| self.snapshot()))?;
            self.drop_pack_leftovers(ABANDONED)?;
            self.pack(&snapshot)?;
            // After a purge that came meanwhile, the snapshot is of a history that healing must never go back to.
            let is_current = || !self.is_asked_for(Job::Scrub);
            if self.locked(|| is_current().then(|| self.set_checkpoint(snapshot.head)).transpose())?.is_some() {
                self.drop_copies(&snapshot)?;
            }
            while self.roll_up()? {}
            Ok(())
        })
    }

    /// For a quiet moment: does now what the next sends would have to.
    pub fn trim_index_log(&self) -> Result<()> {
        self.try_holding(Lock::Store, Wait::NONE, || self.index().map(|index| index.trim_idle_log())).map(drop)
    }

    /// Removes every trace of purged messages from the store. The caller holds the sync and import locks.
    pub fn scrub(&self) -> Result<()> {
        // Pruning would take the objects of a commit in the making, so senders wait.
        self.holding(Lock::Maintenance, || {
            self.locked(|| {
                self.settle_locked()?;
                // They may still name the old history. The next fetch sets them again.
                for source in [Source::Remote, Source::Pulled] {
                    files::remove(&self.repo_dir().join(source.reference()))?;
                }
                self.drop_checkpoint()?;
                self.drop_shortcuts();
                self.drop_pack_leftovers(Duration::ZERO)?;
                files::walk(&self.damaged_objects_dir()).iter().try_for_each(|path| files::remove(path).map(drop))?;
                let snapshot = self.snapshot()?;
                self.pack(&snapshot)?;
                self.pack_all()?;
                self.set_checkpoint(snapshot.head)?;
                self.drop_copies(&snapshot)?;
                Git::bare(&self.repo_dir()).args(["prune", "--expire=now"]).run()?;
                self.index()?.scrub()
            })
        })
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let raw = self.pack_indexes()?.into_iter().filter(|index| raw_pack::is_raw(index)).collect();
        Ok(Snapshot { head: Repo::open(&self.repo_dir())?.head()?, kept: files::list(&self.spool("kept"))?, raw })
    }

    /// No send reads an old commit, so this may be the first to meet a damaged one.
    fn pack(&self, snapshot: &Snapshot) -> Result<()> {
        self.pack_new(snapshot.head, &snapshot.raw).inspect_err(|_| drop(self.ask_for_healing()))
    }

    /// All that `head` reaches is packed. The caller holds the store's lock.
    fn set_checkpoint(&self, head: Oid) -> Result<()> {
        // The index has every event's bytes. Once it is synced too, no one damaged file can lose a message.
        // Its log is enough, and closing the database itself would drop SQLite's locks on it.
        files::sync_below(&self.local(""), [self.local("index.sqlite-wal")])?;
        files::write(&self.local("checkpoint"), head.to_string().as_bytes(), Survive::PowerCut)
    }

    fn drop_copies(&self, snapshot: &Snapshot) -> Result<()> {
        snapshot.kept.iter().try_for_each(|file| files::remove(&self.spool("kept").join(file)).map(drop))
    }

    /// Removes the temporary files of killed writers.
    pub fn sweep(&self) {
        let damaged = self.damaged_dir();
        let paths = [files::walk(&self.project.store), self.mirror_files()].concat();
        for path in paths.iter().filter(|path| !path.starts_with(&damaged)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_temporary = name.ends_with(".tmp") || name.starts_with("tmp_") || name.starts_with(".tmp-");
            if is_temporary && files::age(path).is_some_and(|age| age > ABANDONED) {
                let _ = files::remove(path);
            }
        }
    }
}
