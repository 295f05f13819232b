//! Merging another machine's history into ours.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use git2::{Oid, Tree};

use super::catch_up::Checked;
use super::commit::Committer;
use super::heal::REBUILT;
use super::repo::{Repo, set_head};
use super::{Job, Store};
use crate::error::FaultKind::Refused;
use crate::files;
use crate::format::SignedEvent;
use crate::model::{EventKind, Id, Time};

/// The index's note of the tracking ref's commit that was merged last.
pub(super) const MERGED_PULL: &str = "remote pulled";

/// Where a history came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Straight from the remote.
    Remote,
    /// From the project's tracking ref, which may be old.
    Pulled,
}

impl Source {
    /// The store's ref that a fetch from there updates.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Remote => "refs/incoming/remote",
            Self::Pulled => "refs/incoming/pulled",
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Merged {
    pub events: usize,
    pub messages: usize,
    pub passed_over: usize,
}

impl std::ops::AddAssign for Merged {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.messages += other.messages;
        self.passed_over += other.passed_over;
    }
}

impl Merged {
    pub fn count(&mut self, signed: &SignedEvent) {
        self.events += 1;
        self.messages += usize::from(signed.event.as_ref().is_ok_and(|event| matches!(event.kind, EventKind::Sent(_))));
    }
}

/// Whether a merge failed because libgit2 cannot parse one of their commits.
pub fn is_malformed_history(error: &anyhow::Error) -> bool {
    use git2::ErrorClass::{Invalid, Object, Tree};
    error.downcast_ref::<git2::Error>().is_some_and(|git| matches!(git.class(), Invalid | Object | Tree))
}

impl Store {
    pub fn head(&self) -> Result<String> {
        Ok(Repo::open(&self.repo_dir())?.head()?.to_string())
    }

    /// The commit that was last fetched from a source.
    pub fn fetched(&self, source: Source) -> Result<Option<String>> {
        Ok(Repo::open(&self.repo_dir())?.git.refname_to_id(source.reference()).ok().map(|id| id.to_string()))
    }

    /// Where the layer above notes what the user's `git fetch` had brought at the last import.
    pub fn pull_stamps(&self) -> PathBuf {
        self.local("pulled.json")
    }

    /// Takes in a commit that is in the store's repository. Afterwards our branch descends from it.
    pub fn merge(&self, theirs: &str, source: Source) -> Result<Merged> {
        if source == Source::Remote {
            return self.merge_commit(theirs.parse()?, source);
        }
        // A tracking ref may stay behind for ever, and finding it in our history costs all that came since.
        if self.index()?.meta::<String>(MERGED_PULL)?.is_some_and(|merged| merged == theirs) {
            return Ok(Merged::default());
        }
        let merged = self.merge_commit(theirs.parse()?, source)?;
        self.index()?.set_meta(MERGED_PULL, theirs).map(|()| merged)
    }

    fn merge_commit(&self, theirs: Oid, source: Source) -> Result<Merged> {
        self.locked(|| {
            self.settle_locked()?;
            let repo = Repo::open(&self.repo_dir())?;
            let ours = repo.head()?;
            let was_rebuilt = self.local(REBUILT).exists();
            // Only the remote itself has all that we may have pushed.
            let forget_rebuild = || {
                if was_rebuilt && source == Source::Remote { files::remove(&self.local(REBUILT)) } else { Ok(false) }
            };
            let (our_tree, their_tree) = (repo.tree_of(ours)?, repo.tree_of(theirs)?);
            // A new store has nothing to keep, and comparing the histories would walk all of theirs.
            let is_new = our_tree.is_empty() && !their_tree.is_empty();
            if ours == theirs || (!is_new && repo.git.graph_descendant_of(ours, theirs)?) {
                forget_rebuild()?;
                return Ok(Merged::default());
            }
            if their_tree.get_name("events").is_none() && repo.git.merge_base(ours, theirs).is_err() {
                return Err(Refused.error(
                    "the remote's branch of that name holds something other than mail",
                    "choose another with `msg config sync.branch NAME`",
                ));
            }
            if is_new && let Some(merged) = self.first_merge(theirs)? {
                return forget_rebuild().map(|_| merged);
            }
            let union = self.union(&repo, Some(&our_tree), &their_tree)?;
            let (tree, was_purged) = (union.tree.unwrap_or(our_tree.id()), union.tombstones > 0);
            let head = if is_new && tree == their_tree.id() {
                theirs
            } else if was_purged {
                // Their history was rebuilt. Linking ours to it would bring back what was purged.
                let clean = self.union(&repo, None, &their_tree)?.tree;
                let base = match clean.filter(|clean| *clean != their_tree.id()) {
                    Some(clean) => repo.commit(clean, &[theirs], "drop what is not mail\n", Time::now())?,
                    None => theirs,
                };
                self.replay(&repo, base, &our_tree, &union.purged)?
            } else if source == Source::Pulled
                && self.index()?.tombstones()?.iter().any(|path| !repo.contains(&their_tree, path).unwrap_or(false))
            {
                // The tracking ref is from before a purge.
                self.replay(&repo, ours, &repo.git.find_tree(tree)?, &union.purged)?
            } else if was_rebuilt && union.merged.passed_over == 0 {
                // A merge would show an event twice in the log: in the commit that we lost, and in its successor.
                self.replay(&repo, theirs, &our_tree, &union.purged)?
            } else if tree == their_tree.id() && repo.git.graph_descendant_of(theirs, ours)? {
                theirs
            } else {
                repo.commit(tree, &[ours, theirs], "merge mail from the remote\n", Time::now())?
            };
            if was_purged {
                self.ask_for(Job::Scrub)?;
                files::remove(&self.repo_dir().join(Source::Pulled.reference()))?;
                self.drop_checkpoint()?;
            }
            set_head(&repo.dir, head)?;
            forget_rebuild()?;
            self.catch_up(&repo, Checked::Yes)?;
            Ok(union.merged)
        })
    }

    /// Commits our own tree without what a merge would not have taken. Returns whether there was any.
    pub(super) fn drop_invalid_files(&self, repo: &Repo) -> Result<bool> {
        let head = repo.head()?;
        let tree = repo.tree_of(head)?;
        let clean = self.union(repo, None, &tree)?.tree.map_or_else(|| repo.git.treebuilder(None)?.write(), Ok)?;
        if clean != tree.id() {
            set_head(&repo.dir, repo.commit(clean, &[head], "drop what is not mail\n", Time::now())?)?;
        }
        Ok(clean != tree.id())
    }

    /// Builds, beside the branch, a history that has the tombstone and never had what it names.
    pub fn history_without(&self, tombstone: &SignedEvent) -> Result<String> {
        let gone = tombstone.event.as_ref().map_or(&[][..], |event| event.kind.about());
        let (repo, index) = (Repo::open(&self.repo_dir())?, self.index()?);
        let paths = gone.iter().map(|id| index.path_of(id)).collect::<Result<Option<Vec<String>>>>()?;
        let (head, mut base) = (repo.head()?, repo.root()?);
        // Trees only grow, so history up to the last commit that lacks them all can stay. What was purged
        // before is in no tree of ours, and may still be anywhere in a history that came back.
        let mut next = paths.as_ref().map(|_| head);
        while let Some(commit) = next {
            let tree = repo.tree_of(commit)?;
            if paths.iter().flatten().all(|path| repo.contains(&tree, path).is_ok_and(|found| !found)) {
                base = commit;
                break;
            }
            next = repo.git.find_commit(commit)?.parent_id(0).ok();
        }
        let rest = self.replay(&repo, base, &repo.tree_of(head)?, &gone.iter().cloned().collect())?;
        let mut committer = Committer::on(&repo.dir, rest.into());
        committer.append(tombstone)?;
        Ok(committer.finish()?.to_string())
    }

    /// Commits anew, on top of `base` and in clock order, each event of `tree` that it lacks.
    fn replay(&self, repo: &Repo, base: Oid, tree: &Tree, purged: &HashSet<Id>) -> Result<Oid> {
        let (mut committer, mut blobs) = (Committer::on(&repo.dir, base.into()), Vec::new());
        repo.added(Some(&repo.tree_of(base)?), tree, "", &mut |path, blob| {
            if Id::in_path(path).is_some_and(|id| !purged.contains(&id)) {
                blobs.push((SignedEvent::parse(repo.read(blob)?)?.clock(), blob));
            }
            Ok(())
        })?;
        blobs.sort();
        for (done, (_, blob)) in blobs.into_iter().enumerate() {
            committer.append(&SignedEvent::parse(repo.read(blob)?)?)?;
            self.progress("rebuilding history", done);
        }
        Ok(committer.finish()?.try_into()?)
    }
}
