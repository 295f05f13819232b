//! Packing git's objects, after which the spool's copies can go.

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
            self.pack(&["--geometric=2"], head, &kept)?;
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
                self.pack(&["-a"], head, &kept)?;
                Git::bare(&self.repo_dir()).args(["prune", "--expire=now"]).run()?;
                self.index()?.scrub()
            })
        })
    }

    fn snapshot(&self) -> Result<(Oid, Vec<String>)> {
        Ok((Repo::open(&self.repo_dir())?.head()?, files::list(&self.spool("kept"))?))
    }

    fn packer(&self) -> Git {
        let git = Git::bare(&self.repo_dir()).set("core.fsync", "all").set("core.fsyncMethod", "fsync");
        git.set("repack.writeBitmaps", "false").set("pack.threads", "1")
    }

    /// A geometric repack does not know the paths of loose objects, so it finds few deltas between trees.
    /// Packing the new commits first halves their size.
    fn pack_new(&self, head: Oid) -> Result<()> {
        let range = format!("{head}\n{}", self.checkpoint()?.map(|old| format!("^{old}\n")).unwrap_or_default());
        let flags = ["--revs", "--incremental", "--non-empty", "--delta-base-offset", "-q", "objects/pack/pack"];
        self.packer().arg("pack-objects").args(flags).input(range).run()?;
        self.packer().arg("prune-packed").run().map(drop)
    }

    fn pack(&self, how: &[&str], head: Oid, kept: &[String]) -> Result<()> {
        let repack = |how: &[&str]| self.packer().args(["repack", "-d", "-q", "-n"]).args(how).run();
        // Git before 2.33 has no geometric repack.
        repack(how).or_else(|error| if how == ["-a"] { Err(error) } else { repack(&[]) })?;
        files::sync_folder(&self.repo_dir().join("objects/pack"))?;
        // The index has every event's bytes. Once it is synced too, no one damaged file can lose a message.
        // Its log is enough, and closing the database itself would drop SQLite's locks on it.
        files::sync_below(&self.local(""), [self.local("index.sqlite-wal")])?;
        files::write(&self.local("checkpoint"), head.to_string().as_bytes(), Survive::PowerCut)?;
        kept.iter().try_for_each(|file| files::remove(&self.spool("kept").join(file)).map(drop))
    }

    /// Removes what a killed fetch or repack leaves among the packs, and git never would: a `.keep`,
    /// which bars its pack from every repack, and the parts of a pack that has no index.
    fn drop_pack_leftovers(&self, older_than: Duration) -> Result<()> {
        for path in files::walk(&self.repo_dir().join("objects/pack")) {
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_leftover = is_hidden
                || path.extension().is_some_and(|end| end == "keep")
                || path.with_extension("idx").try_exists().is_ok_and(|has_index| !has_index);
            if is_leftover && files::age(&path).is_some_and(|age| age >= older_than) {
                files::remove(&path)?;
            }
        }
        Ok(())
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
