//! Merging the remote's mail branch into ours.
//!
//! Events are files named after their hashes, so a merge is the union of two trees, and never
//! conflicts. A purge is the exception to linking the two histories: the older history still holds
//! the purged events, so its other events are committed anew on top of the rebuilt history.

use anyhow::Result;
use git2::{Oid, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::checkpoint::remove_checkpoint;
use super::commit::commit_spool_locked;
use super::first_merge::first_merge;
use super::ingest::Received;
use super::replay::{first_parents, replay, without_invalid_files};
use super::union::{Union, union};
use crate::error::ErrorKind::Refused;
use crate::files;
use crate::model::Id;
use crate::store::Job;
use crate::store::history::Source;
use crate::store::history::commit::{commit_tree, is_foreign};
use crate::store::history::repo::{Repo, set_head};
use crate::store::index::meta;

/// The commit that was last fetched from a source.
pub fn fetched_commit(db: &Database, source: Source) -> Result<Option<String>> {
    let commit = db.repo()?.git.refname_to_id(source.reference()).ok();
    Ok(commit.map(|commit| commit.to_string()))
}

/// Merges a commit that is in the store's repository. Afterwards our branch descends from that
/// commit, unless it is a pulled copy from before a purge.
pub fn merge(db: &Database, theirs: &str, source: Source) -> Result<Received> {
    let commit = theirs.parse()?;
    let received = db.with_store_lock(|| merge_locked(db, commit, source))?;
    if source == Source::Remote {
        return Ok(received);
    }

    // Fetching a commit from before a purge has brought back the objects of the purged events.
    let repo = db.repo()?;
    if predates_a_purge(db, &repo, &repo.tree_of(commit)?)? {
        db.jobs.request(Job::Scrub)?;
    }
    db.index()?.set_meta(meta::MERGED_PULL, theirs)?;
    Ok(received)
}

/// Whether this is the pulled commit that was merged last.
///
/// The answer is stored because the user's tracking ref may stay behind for ever, and finding its
/// commit in our history would walk every commit since.
pub fn was_pulled(db: &Database, commit: &str) -> Result<bool> {
    let merged = db.index()?.meta::<String>(meta::MERGED_PULL)?;
    Ok(merged.as_deref() == Some(commit))
}

/// One side of a merge.
struct Side<'repo> {
    commit: Oid,
    tree: Tree<'repo>,
}

impl<'repo> Side<'repo> {
    fn at(repo: &'repo Repo, commit: Oid) -> Result<Self> {
        Ok(Self {
            commit,
            tree: repo.tree_of(commit)?,
        })
    }
}

fn merge_locked(db: &Database, their_commit: Oid, source: Source) -> Result<Received> {
    commit_spool_locked(db)?;
    let repo = db.repo()?;
    let ours = Side::at(&repo, repo.head()?)?;
    let theirs = Side::at(&repo, their_commit)?;

    // An empty store has nothing to keep, and comparing the histories would walk all of theirs.
    let is_first_merge = ours.tree.is_empty() && !theirs.tree.is_empty();
    let is_merged = ours.commit == theirs.commit
        || (!is_first_merge && repo.git.graph_descendant_of(ours.commit, theirs.commit)?);
    if is_merged {
        return Ok(Received::default());
    }

    let is_mail = starts_with_an_event(&repo, &theirs.tree)
        || repo.git.merge_base(ours.commit, theirs.commit).is_ok()
        || starts_at_mail_root(&repo, theirs.commit)?;
    if !is_mail {
        files::remove(&repo.dir.join(source.reference()))?;
        return Err(not_a_mail_branch_error());
    }

    if is_first_merge && let Some(received) = first_merge(db, theirs.commit)? {
        return Ok(received);
    }

    let union = union(db, &repo, Some(&ours.tree), &theirs.tree, source)?;
    let head = commit_union(db, &repo, &ours, &theirs, &union, source)?;
    if union.ingest.has_tombstone {
        // Nothing may lead back to the history from before the purge.
        db.jobs.request(Job::Scrub)?;
        files::remove(&db.project.repo_dir().join(Source::Pulled.reference()))?;
        remove_checkpoint(db)?;
    }
    set_head(&repo.dir, head)?;
    catch_up(db, &repo, Checked::Yes)?;
    Ok(union.ingest.received)
}

/// Finds or makes the commit that has the events of both sides. It moves no branch.
fn commit_union(
    db: &Database,
    repo: &Repo,
    ours: &Side,
    theirs: &Side,
    union: &Union,
    source: Source,
) -> Result<Oid> {
    let tree = repo.git.find_tree(union.tree.unwrap_or(ours.tree.id()))?;
    let purged = &union.ingest.purged;

    if tree.id() == theirs.tree.id() {
        // Their commit has all our events, though perhaps not our commits.
        return Ok(theirs.commit);
    }
    if union.ingest.has_tombstone {
        // A purge has rebuilt their history. Linking ours to it would bring back the purged events.
        let base = without_invalid_files(db, repo, theirs.commit, &tree)?;
        return replay(db, repo, base, &ours.tree, purged);
    }
    if source == Source::Pulled && predates_a_purge(db, repo, &theirs.tree)? {
        // A purge has rebuilt our history, and theirs still holds the purged events.
        return replay(db, repo, ours.commit, &tree, purged);
    }

    let parents = [ours.commit, theirs.commit];
    commit_tree(
        repo,
        tree.id(),
        &parents,
        "merge mail from the remote\n",
        (db.clock)(),
    )
}

/// The error for a remote branch that has the mail branch's name but other contents.
pub fn not_a_mail_branch_error() -> anyhow::Error {
    Refused.error(
        "the remote's branch of that name holds something other than mail",
        "choose another with `msg config sync.branch NAME`",
    )
}

/// Whether the tree lacks a tombstone that we have.
pub(super) fn predates_a_purge(db: &Database, repo: &Repo, tree: &Tree) -> Result<bool> {
    let tombstones = db.index()?.tombstone_paths()?;
    Ok(tombstones
        .iter()
        .any(|path| !repo.contains(tree, path).unwrap_or(false)))
}

/// Whether the history starts with an empty commit of agent-mail's own.
fn starts_at_mail_root(repo: &Repo, head: Oid) -> Result<bool> {
    let Some(root) = first_parents(Some(repo.git.find_commit(head)?)).last() else {
        return Ok(false);
    };
    Ok(!is_foreign(&root) && root.tree()?.is_empty())
}

/// Whether the first file below `events/` has an event's path, which is a quick sign of mail.
/// Code may well have a folder called `events`, but not with such a path in it.
fn starts_with_an_event(repo: &Repo, tree: &Tree) -> bool {
    let top_folder = Id::FOLDERS[0];
    let Some(top_entry) = tree.get_name(top_folder) else {
        return false;
    };

    let mut path = top_folder.to_owned();
    let mut object = top_entry.id();
    for _ in 0..Id::FOLDERS.len() {
        let Ok(folder) = repo.git.find_tree(object) else {
            return false;
        };
        let Some(first) = folder.get(0) else {
            return false;
        };
        path = format!("{path}/{}", String::from_utf8_lossy(first.name_bytes()));
        object = first.id();
    }
    Id::in_path(&path).is_some()
}
