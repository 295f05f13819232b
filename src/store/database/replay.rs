//! Committing our events anew on top of another history: before a push, and for a purge.
//!
//! Until they are pushed, our commits are private, and may include merges and mail from the
//! machines' refs. What goes to the remote has one commit for each event that the remote lacks.
//! A *foreign* commit is one on the mail branch that agent-mail did not make.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use git2::{Commit, Oid, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::commit::commit_spool_locked;
use super::union::{commit_cleaned_tree, tree_or_empty};
use crate::error::ErrorKind::Refused;
use crate::format::SignedEvent;
use crate::model::Id;
use crate::store::history::commit::{
    Committer, commit_tree, event_of, is_committed_by, is_foreign, root,
};
use crate::store::history::identity;
use crate::store::history::repo::{Repo, set_head};

/// A backlog of more events than this keeps its commits, and joins the branch by a merge.
const LONG_BACKLOG: usize = 200;

/// A shorter prefix is never taken for the start of a commit's id.
const MIN_COMMIT_PREFIX: usize = 7;

/// Our branch, ready to be pushed.
pub struct Outgoing {
    pub head: String,
    /// The sequence number of the last event that `head` has.
    pub seq: i64,
}

/// The events that our branch has and a commit of the remote's lacks.
pub fn events_missing_from(db: &Database, theirs: &str) -> Result<Vec<Id>> {
    let repo = db.repo()?;
    let their_tree = repo.tree_of(theirs.parse()?)?;
    let our_tree = repo.tree_of(repo.head()?)?;
    let events = repo.events_added(&their_tree, &our_tree)?;
    Ok(events.into_iter().map(|(id, _)| id).collect())
}

/// Rebuilds our branch on top of the remote's, unless it can be pushed as it is. `theirs` is the
/// head of the remote's branch, which has been merged, or `None` if the remote has no branch.
///
/// The mail that the remote has refused ends up in a commit after the one that is to be pushed.
pub fn prepare_outgoing(db: &Database, theirs: Option<&str>) -> Result<Outgoing> {
    db.with_store_lock(|| {
        commit_spool_locked(db)?;
        let repo = db.repo()?;
        let mut head = repo.head()?;
        let theirs = commit_or_root(&repo, theirs)?;
        let left_out = db.refusals()?.left_out()?;

        if !left_out.is_empty() || !is_ready_to_push(&repo, head, theirs)? {
            let tree = repo.tree_of(head)?;
            let base = without_invalid_files(db, &repo, theirs, &tree)?;
            head = replay(db, &repo, base, &tree, &left_out)?;
            set_head(&repo.dir, with_refused_mail(db, &repo, head, &tree)?)?;
            catch_up(db, &repo, Checked::Yes)?;
        }
        Ok(Outgoing {
            head: head.to_string(),
            seq: db.index()?.last_seq()?,
        })
    })
}

fn commit_or_root(repo: &Repo, commit: Option<&str>) -> Result<Oid> {
    match commit {
        Some(commit) => Ok(commit.parse()?),
        None => root(repo),
    }
}

/// Returns `outgoing` if it has all the events, and otherwise a commit that adds the rest to it.
fn with_refused_mail(db: &Database, repo: &Repo, outgoing: Oid, all_events: &Tree) -> Result<Oid> {
    if repo.tree_of(outgoing)?.id() == all_events.id() {
        return Ok(outgoing);
    }
    let message = "keep the mail that the remote has refused\n";
    commit_tree(repo, all_events.id(), &[outgoing], message, (db.clock)())
}

/// Commits only these of our events on top of the remote's branch, and returns the last commit. It
/// moves no branch. With no events, the commit is an empty one.
pub fn commit_only(db: &Database, theirs: Option<&str>, ids: &HashSet<&Id>) -> Result<String> {
    db.with_store_lock(|| {
        let repo = db.repo()?;
        let tree = repo.tree_of(repo.head()?)?;
        let base = without_invalid_files(db, &repo, commit_or_root(&repo, theirs)?, &tree)?;
        let base_tree = repo.tree_of(base)?;

        if ids.is_empty() && theirs.is_some() {
            let message = "see whether the remote takes a commit\n";
            let commit = commit_tree(&repo, base_tree.id(), &[base], message, (db.clock)())?;
            return Ok(commit.to_string());
        }

        let lacking = repo.events_added(&base_tree, &tree)?;
        let lacking_ids = lacking.into_iter().map(|(id, _)| id);
        let left_out = lacking_ids.filter(|id| !ids.contains(id)).collect();
        Ok(replay(db, &repo, base, &tree, &left_out)?.to_string())
    })
}

/// Whether `ours` adds to `theirs` a commit of the user's for each event that `theirs` lacks, and
/// nothing else.
fn is_ready_to_push(repo: &Repo, ours: Oid, theirs: Oid) -> Result<bool> {
    if ours == theirs {
        return Ok(true);
    }
    if !repo.git.graph_descendant_of(ours, theirs)? {
        return Ok(false);
    }

    let mut new_commits = repo.git.revwalk()?;
    new_commits.push(ours)?;
    new_commits.hide(theirs)?;

    let user = identity::read(&repo.dir);
    let mut committed = HashSet::new();
    let mut has_only_event_commits = true;
    for id in new_commits {
        let commit = repo.git.find_commit(id?)?;
        // A foreign commit that the remote lacks was removed on purpose, and must not come back.
        if is_foreign(&commit) || !is_committed_by(&commit, user.as_deref()) {
            return Ok(false);
        }
        if let Some(event) = event_of(&commit) {
            committed.insert(event);
        } else {
            has_only_event_commits = false;
        }
    }

    let lacking = repo.events_added(&repo.tree_of(theirs)?, &repo.tree_of(ours)?)?;
    let commits_match_events =
        lacking.len() == committed.len() && lacking.iter().all(|(id, _)| committed.contains(id));
    Ok(commits_match_events && (has_only_event_commits || lacking.len() > LONG_BACKLOG))
}

/// Returns `theirs` if all its files are in `valid`. Otherwise it makes a commit on top of `theirs`
/// that drops the other files.
pub(super) fn without_invalid_files(
    db: &Database,
    repo: &Repo,
    theirs: Oid,
    valid: &Tree,
) -> Result<Oid> {
    let tree = repo.tree_of(theirs)?;
    let clean_tree = tree_or_empty(repo, repo.common_tree(valid, &tree)?)?;
    if clean_tree == tree.id() {
        return Ok(theirs);
    }
    commit_cleaned_tree(db, repo, clean_tree, theirs)
}

/// Commits on top of `base`, in clock order, each event of `tree` that `base` lacks and that is not
/// left out. Returns the last commit, and moves no branch.
pub(super) fn replay(
    db: &Database,
    repo: &Repo,
    base: Oid,
    tree: &Tree,
    left_out: &HashSet<Id>,
) -> Result<Oid> {
    let mut committer = Committer::on(&repo.dir, base.into(), (db.clock)());

    // Each event is read twice, so that only one event is in memory at a time.
    let mut blobs_by_clock = Vec::new();
    for (id, blob) in repo.events_added(&repo.tree_of(base)?, tree)? {
        if !left_out.contains(&id) {
            let signed = SignedEvent::parse(repo.read(blob)?)?;
            blobs_by_clock.push((signed.clock(), blob));
        }
    }
    blobs_by_clock.sort();

    for (done, (_, blob)) in blobs_by_clock.into_iter().enumerate() {
        let signed = SignedEvent::parse(repo.read(blob)?)?;
        committer.append(&signed)?;
        db.report_progress("rebuilding history", done);
    }
    Ok(committer.finish()?.try_into()?)
}

/// Commits events on top of `base`, and returns the last commit. It moves no branch.
pub fn commit_on_top(db: &Database, base: &str, events: &[SignedEvent]) -> Result<String> {
    let repo_dir = db.project.repo_dir();
    let mut committer = Committer::on(&repo_dir, base.parse()?, (db.clock)());
    for signed in events {
        committer.append(signed)?;
    }
    Ok(committer.finish()?.to_string())
}

/// Commits events on top of `head` under the store's lock. Our branch stays where it is, so the
/// events count only if the remote accepts the push.
pub fn commit_aside(db: &Database, head: &str, events: &[SignedEvent]) -> Result<String> {
    db.with_store_lock(|| commit_on_top(db, head, events))
}

/// The empty commit at which a new mail branch starts.
pub fn first_commit(db: &Database) -> Result<String> {
    let repo = db.repo()?;
    Ok(root(&repo)?.to_string())
}

/// Whether the commit has the event. An event that the index lacks counts as missing.
pub fn has_event(db: &Database, commit: &str, id: &Id) -> Result<bool> {
    let repo = db.repo()?;
    let Some(path) = db.index()?.path_of(id)? else {
        return Ok(false);
    };
    let tree = repo.tree_of(commit.parse()?)?;
    repo.contains(&tree, &path)
}

/// The full id of the commit in our history that starts with `prefix`. It is an error if that
/// commit is not foreign.
pub fn foreign_commit(db: &Database, prefix: &str) -> Result<Option<String>> {
    let repo = db.repo()?;
    let head = repo.head()?;
    let Ok(commit) = repo.git.find_commit_by_prefix(prefix) else {
        return Ok(None);
    };
    if prefix.len() < MIN_COMMIT_PREFIX || !is_in_history(&repo, commit.id(), head) {
        return Ok(None);
    }
    if !is_foreign(&commit) {
        return Err(Refused.error(
            "that commit is agent-mail's own",
            "to remove a message, give its id",
        ));
    }
    Ok(Some(commit.id().to_string()))
}

/// Builds the history for a purge, and returns its head. It moves no branch.
///
/// The new history ends with the tombstones. None of its commits has an event that the tombstones
/// name, and it leaves out the commit `foreign`, if one is given. It lacks the mail that the remote
/// has refused too, which stays in our branch when the new history is merged.
pub fn history_without(
    db: &Database,
    tombstones: &[SignedEvent],
    foreign: Option<&str>,
) -> Result<String> {
    let purged: HashSet<Id> = tombstones
        .iter()
        .filter_map(|signed| signed.event.as_ref().ok())
        .flat_map(|event| event.kind.message_ids())
        .cloned()
        .collect();
    let repo = db.repo()?;
    let purged_paths = paths_of_all(db, &purged)?;
    let head = repo.head()?;

    let base = if let Some(commit) = foreign {
        last_own_commit_before(&repo, commit.parse()?)?
    } else if let Some(paths) = purged_paths {
        last_commit_without(&repo, head, &paths)?
    } else {
        // An event that was purged before is in none of our trees, and may be anywhere in an old
        // history that has come back.
        root(&repo)?
    };

    let tree = repo.tree_of(head)?;
    let base = without_invalid_files(db, &repo, base, &tree)?;
    let left_out = &purged | &db.refusals()?.left_out()?;
    let replayed = replay(db, &repo, base, &tree, &left_out)?;
    commit_on_top(db, &replayed.to_string(), tombstones)
}

/// Builds the history of a branch that the mail has left anew, without the purged events and
/// without foreign commits. It adds the tombstones for what it drops, and nothing else of ours.
pub fn former_history_without_purged(db: &Database, head: &str) -> Result<String> {
    let repo = db.repo()?;
    let tree = repo.tree_of(head.parse()?)?;
    let root = root(&repo)?;
    let replayed = replay(db, &repo, root, &tree, &db.index()?.purged()?)?;

    let events = repo.events_added(&repo.tree_of(root)?, &tree)?;
    let ids: HashSet<Id> = events.into_iter().map(|(id, _)| id).collect();
    let our_tree = repo.tree_of(repo.head()?)?;

    let mut tombstones = Vec::new();
    for path in db.index()?.tombstone_paths()? {
        let blob = our_tree.get_path(Path::new(&path))?.id();
        let signed = SignedEvent::parse(repo.read(blob)?)?;
        let Ok(event) = &signed.event else {
            continue;
        };
        let names_mail_there = event.kind.message_ids().iter().any(|id| ids.contains(id));
        if names_mail_there && !ids.contains(&signed.id) {
            tombstones.push(signed);
        }
    }
    commit_on_top(db, &replayed.to_string(), &tombstones)
}

/// The paths of the events, or `None` if the index lacks any of the events.
fn paths_of_all(db: &Database, ids: &HashSet<Id>) -> Result<Option<Vec<String>>> {
    let index = db.index()?;
    let mut paths = Vec::new();
    for id in ids {
        let Some(path) = index.path_of(id)? else {
            return Ok(None);
        };
        paths.push(path);
    }
    Ok(Some(paths))
}

/// The last commit of agent-mail's own before a foreign commit. Any foreign commits between the
/// two are left behind as well.
fn last_own_commit_before(repo: &Repo, foreign: Oid) -> Result<Oid> {
    for commit in first_parents(repo.git.find_commit(foreign).ok()) {
        if !is_foreign(&commit) {
            return Ok(commit.id());
        }
    }
    root(repo)
}

/// The last commit that lacks all these files. Trees only grow, so its ancestors lack them too.
fn last_commit_without(repo: &Repo, head: Oid, paths: &[String]) -> Result<Oid> {
    for commit in first_parents(Some(repo.git.find_commit(head)?)) {
        let tree = commit.tree()?;
        let lacks_all = paths
            .iter()
            .all(|path| matches!(repo.contains(&tree, path), Ok(false)));
        if lacks_all {
            return Ok(commit.id());
        }
    }
    root(repo)
}

/// A commit and its ancestors, newest first, following first parents.
pub(super) fn first_parents(start: Option<Commit>) -> impl Iterator<Item = Commit> {
    std::iter::successors(start, |commit| commit.parent(0).ok())
}

/// Whether `commit` is `head` or one of its ancestors.
pub(super) fn is_in_history(repo: &Repo, commit: Oid, head: Oid) -> bool {
    commit == head || repo.git.graph_descendant_of(head, commit).unwrap_or(false)
}
