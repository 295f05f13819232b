//! Maintenance: once git's objects are packed, the spool's copies can go.

use std::time::Duration;

use anyhow::Result;
use git2::Oid;

use super::repo::Repo;
use super::{Lock, Source, Store};
use crate::files::{self, Survive};
use crate::git::Git;

/// No write of ours or git's keeps a temporary file for this long.
const ABANDONED: Duration = Duration::from_secs(3600);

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

    /// Packs what is loose. Senders go on meanwhile.
    pub fn repack(&self) -> Result<()> {
        self.holding(Lock::Maintenance, || {
            let (head, kept) = self.locked(|| self.settle_locked().and_then(|()| self.snapshot()))?;
            self.drop_pack_leftovers(ABANDONED)?;
            self.pack_new(head)?;
            self.set_checkpoint(head, &kept)?;
            while self.roll_up()? {}
            self.sweep();
            Ok(())
        })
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
                self.drop_pack_leftovers(Duration::ZERO)?;
                let (head, kept) = self.snapshot()?;
                self.pack_all()?;
                self.set_checkpoint(head, &kept)?;
                Git::bare(&self.repo_dir()).args(["prune", "--expire=now"]).run()?;
                self.index()?.scrub()
            })
        })
    }

    fn snapshot(&self) -> Result<(Oid, Vec<String>)> {
        Ok((Repo::open(&self.repo_dir())?.head()?, files::list(&self.spool("kept"))?))
    }

    /// All that `head` reaches is packed, so the spool's copies can go.
    fn set_checkpoint(&self, head: Oid, kept: &[String]) -> Result<()> {
        // The index has every event's bytes. Once it is synced too, no one damaged file can lose a message.
        // Its log is enough, and closing the database itself would drop SQLite's locks on it.
        files::sync_below(&self.local(""), [self.local("index.sqlite-wal")])?;
        files::write(&self.local("checkpoint"), head.to_string().as_bytes(), Survive::PowerCut)?;
        kept.iter().try_for_each(|file| files::remove(&self.spool("kept").join(file)).map(drop))
    }

    /// Removes the temporary files of killed writers.
    fn sweep(&self) {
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
