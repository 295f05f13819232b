//! Putting the store right after a power cut or other damage.
//!
//! Git's newest objects, the inboxes and the end of the index are written without fsync. So after
//! every start of the machine, and after any failure to commit, they are checked against the spool.

use std::fs;

use anyhow::Result;
use git2::Oid;

use super::catch_up::Checked;
use super::index::{Changes, is_corrupt};
use super::merge::MERGED_PULL;
use super::packs::pack_files;
use super::repo::{Repo, set_head};
use super::{Job, Store, raw_pack};
use crate::files::{self, Survive};
use crate::format::{SignedEvent, Verifier};
use crate::git::Git;
use crate::model::Id;
use crate::{limits, platform, text};

/// Names the boot in which the store was last known to be whole. It lies among the inboxes, so
/// that deleting those asks for healing too.
const BOOT: &str = "inbox/.boot";
/// Says that commits were made anew, of which the remote may have the originals.
pub(super) const REBUILT: &str = "rebuilt";

impl Store {
    pub fn needs_healing(&self) -> bool {
        !fs::read(self.local(BOOT)).is_ok_and(|boot| boot == platform::boot_id().as_bytes())
    }

    pub(super) fn ask_for_healing(&self) -> Result<()> {
        files::remove(&self.local(BOOT)).map(drop)
    }

    /// Checks all of git's objects and rebuilds all derived state. Returns what it had to mend.
    pub fn repair(&self) -> Result<Vec<String>> {
        self.locked(|| {
            let mended = self.heal_locked(true)?;
            self.discard_index()?;
            self.heal_locked(false)?;
            self.settle_locked().map(|()| mended)
        })
    }

    pub(super) fn heal_locked(&self, thorough: bool) -> Result<Vec<String>> {
        // If we die half-way, the next process starts again.
        self.ask_for_healing()?;
        let mut mended = Vec::new();
        let had_repo = self.repo_dir().exists();
        Repo::make(&self.repo_dir())?;
        self.drop_shortcuts();
        if self.index().and_then(|index| index.check()).is_err_and(|error| is_corrupt(&error)) {
            self.discard_index()?;
            mended.push("rebuilt the damaged index".to_owned());
        }
        let is_new = !had_repo && self.index()?.last_seq()? == 0;
        match self.set_aside_bad_objects(thorough)? {
            0 => {}
            bad => mended.push(format!("set aside {}", text::count(bad, "damaged git file"))),
        }
        let repo = Repo::open(&self.repo_dir())?;
        let checkpoint = self.checkpoint()?.filter(|_| !thorough);
        let mut spare = self.read_spool("kept")?.into_iter().map(|(_, signed)| signed).collect::<Vec<_>>();
        let is_whole = match repo.head() {
            Ok(head) => self.is_connected(head, checkpoint)?,
            Err(_) => false,
        };
        if !is_whole {
            spare.extend(self.salvage(&repo)?);
            if !is_new {
                files::mark(&self.local(REBUILT), b"")?;
            }
            self.rewind(&repo, thorough)?;
            mended.extend((!is_new).then(|| "rebuilt the mail branch from the copies that survived".to_owned()));
        }
        if !is_new {
            self.drop_broken_incoming(&repo, checkpoint)?;
        }
        if thorough && self.drop_invalid_files(&repo)? {
            mended.push("took files that are not valid events off the mail branch".to_owned());
        }
        if thorough || self.index()?.meta("head")? != Some(repo.head()?.to_string()) {
            spare.extend(self.only_in_the_index(&repo)?);
        }
        // A power cut can also put the branch back at an earlier commit that is whole.
        let (tree, waiting) = (repo.tree_of(repo.head()?)?, self.read_spool("new")?);
        let is_lacking = |signed: &SignedEvent| !repo.contains(&tree, &signed.path()).unwrap_or(false);
        if spare.iter().chain(waiting.iter().map(|(_, signed)| signed)).any(is_lacking) {
            files::mark(&self.local(REBUILT), b"")?;
        }
        // The note that a pull was taken in can outlive what it brought. An empty one has it taken in again.
        if self.pull_stamps().exists() {
            files::write(&self.pull_stamps(), b"", Survive::Kill)?;
        }
        self.index()?.set_meta(MERGED_PULL, "")?;
        spare.sort_by_key(|signed| signed.time);
        self.commit_and_fold(&spare.iter().collect::<Vec<_>>(), Checked::No)?;
        let index = self.index()?;
        self.publish_reservations(&index, &mut Changes::default())?;
        self.refile_all(&index)?.iter().for_each(|name| self.ring(name));
        if !is_new {
            // Mail must not wait for a checkout that is out of reach, as it can be from a sandbox.
            if let Err(error) = self.drop_torn_mirror() {
                self.log("healing", &format!("{error:#}"));
            }
            self.ask_for(Job::Mirror)?;
        }
        files::write(&self.local(BOOT), platform::boot_id().as_bytes(), Survive::Kill)?;
        Ok(mended)
    }

    /// The index holds every event's bytes, so it gives back what the branch has lost.
    fn only_in_the_index(&self, repo: &Repo) -> Result<Vec<SignedEvent>> {
        let (tree, mut verifier) = (repo.tree_of(repo.head()?)?, Verifier::default());
        let (mut found, mut is_damaged) = (Vec::new(), false);
        let scanned = self.index()?.each_event_after(0, |signed| {
            if !repo.contains(&tree, &signed.path())? {
                // SQLite has no checksums, and a flipped bit must not enter history as a new event.
                match verifier.open(signed.bytes) {
                    Ok(signed) => found.push(signed),
                    Err(_) => is_damaged = true,
                }
            }
            Ok(())
        });
        match scanned {
            Err(error) if error.is::<git2::Error>() || (error.is::<rusqlite::Error>() && !is_corrupt(&error)) => {
                return Err(error);
            }
            Ok(()) if !is_damaged => {}
            _ => {
                // These have no other copy, so they must be safe before the index goes.
                found.iter().try_for_each(|signed| self.enqueue(signed, Survive::PowerCut))?;
                self.discard_index()?;
            }
        }
        Ok(found)
    }

    fn discard_index(&self) -> Result<()> {
        *self.index.try_borrow_mut()? = None;
        // The log goes first: beside a new database, an old one would be damage of our own making.
        ["-wal", "-shm", ""]
            .iter()
            .try_for_each(|end| files::remove(&self.local(&format!("index.sqlite{end}"))).map(drop))
    }

    /// Git takes a torn file for a written one, so bad ones must go before any commit.
    fn set_aside_bad_objects(&self, packs_too: bool) -> Result<usize> {
        let (objects, aside) = (self.repo_dir().join("objects"), self.damaged_objects_dir());
        let mut bad = Vec::new();
        for path in self.pack_indexes()? {
            let is_whole = match raw_pack::is_raw(&path) {
                // A repack may be removing it just now.
                true => raw_pack::is_whole(&path)? || !path.exists(),
                false => !packs_too || Git::bare(&self.repo_dir()).arg("verify-pack").arg(&path).try_run()?.ok,
            };
            if !is_whole {
                bad.extend(pack_files(&path).into_iter().filter(|path| path.exists()));
            }
        }
        let loose = git2::Odb::new()?;
        loose.add_disk_alternate(&objects.to_string_lossy())?;
        for (id, path) in self.loose_objects()? {
            let is_huge = loose.read_header(id).is_ok_and(|(size, _)| size > limits::TREE);
            if !is_huge && loose.read(id).is_err() && path.exists() {
                bad.push(path);
            }
        }
        for path in &bad {
            files::relocate(path, &aside.join(path.strip_prefix(&objects)?))?;
        }
        Ok(bad.len())
    }

    /// Whether every object between `base` and `commit` is there.
    fn is_connected(&self, commit: Oid, base: Option<Oid>) -> Result<bool> {
        let git = Git::bare(&self.repo_dir()).args(["rev-list", "--objects", "--quiet", &commit.to_string()]);
        Ok(git.args(base.map(|base| format!("^{base}"))).try_run()?.ok)
    }

    /// Moves the branch back to the last commit that is known to be whole.
    fn rewind(&self, repo: &Repo, thorough: bool) -> Result<()> {
        let safe = match self.checkpoint()? {
            Some(commit) if self.is_connected(commit, Some(commit).filter(|_| !thorough))? => commit,
            _ => {
                files::remove(&self.local("checkpoint"))?;
                repo.root()?
            }
        };
        set_head(&repo.dir, safe)?;
        let index = self.index()?;
        index.set_meta("head", "")?;
        index.forget_remote()
    }

    /// Git trusts what its refs reach, and would not fetch a missing object again.
    fn drop_broken_incoming(&self, repo: &Repo, checkpoint: Option<Oid>) -> Result<()> {
        for path in files::walk(&self.repo_dir().join("refs/incoming")) {
            let name = path.strip_prefix(self.repo_dir())?.to_string_lossy().into_owned();
            if !repo.git.refname_to_id(&name).map_or(Ok(false), |commit| self.is_connected(commit, checkpoint))? {
                files::remove(&path)?;
            }
        }
        Ok(())
    }

    /// Events that the index lacks: in what can be read of the branch, and our own in `.agent-mail/`.
    fn salvage(&self, repo: &Repo) -> Result<Vec<SignedEvent>> {
        let (index, trust, mut verifier) = (self.index()?, self.trust()?, Verifier::default());
        let mut found = Vec::new();
        let mut open: Vec<Oid> = repo.head().and_then(|head| Ok(repo.tree_of(head)?.id())).into_iter().collect();
        while let Some(id) = open.pop() {
            match repo.git.find_tree(id) {
                Ok(tree) => open.extend(tree.iter().map(|entry| entry.id())),
                Err(_) => {
                    let unknown = repo.read(id).ok().filter(|bytes| !index.has(&Id::of(bytes)).unwrap_or(false));
                    found.extend(unknown.and_then(|bytes| verifier.open(bytes).ok()));
                }
            }
        }
        for path in files::walk(&self.project.folder().join("events")) {
            let bytes = fs::File::open(path).and_then(|file| files::read_up_to(file, limits::EVENT));
            // Others' files there may have come with a stranger's branch.
            let is_ours =
                |signed: &SignedEvent| signed.event.as_ref().is_ok_and(|event| trust.own.contains(&event.head.machine));
            found.extend(bytes.ok().and_then(|bytes| verifier.open(bytes).ok()).filter(is_ours));
        }
        Ok(found)
    }
}
