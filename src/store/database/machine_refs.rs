//! The refs that machines keep on the remote, one for each machine.
//!
//! A machine's ref is one commit. Its files are all the events that the machine has, and its
//! message is the machine's presence. We copy the events into a commit of our own, and never make
//! the ref's commit a part of our history.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::{Commit, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::commit::commit_spool_locked;
use super::ingest::Received;
use super::merge::predates_a_purge;
use super::union::{Union, union};
use crate::files;
use crate::format::{read_presence, sign_presence};
use crate::model::{MachineRef, Presence, Time};
use crate::store::Job;
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{Repo, set_head};
use crate::store::history::{Source, is_malformed};

/// Takes in the events of the refs that the last fetch changed, and updates the index's list of
/// the refs.
pub fn ingest_changed(db: &Database) -> Result<Received> {
    let known = db.pushed()?.machine_refs()?;
    let mut fetched = read_fetched_refs(db)?;

    for (name, old) in &known {
        if fetched.get(name) == Some(&old.commit) {
            fetched.remove(name);
            continue;
        }
        // The ref has moved or gone. Until now, our copy of it kept purged events from being
        // scrubbed.
        if predates_purge(db, &old.commit)? {
            db.jobs.request(Job::Scrub)?;
        }
        if !fetched.contains_key(name) {
            db.pushed()?.set_machine_ref(name, None)?;
        }
    }

    // Only the refs that are new or have moved are left.
    if fetched.is_empty() {
        return Ok(Received::default());
    }
    db.with_store_lock(|| merge_changed_refs(db, fetched))
}

/// The commit of each fetched ref, by the last part of the ref's name.
pub fn read_fetched_refs(db: &Database) -> Result<BTreeMap<String, String>> {
    let folder = db.project.repo_dir().join(Source::Machines.reference());
    let mut refs = BTreeMap::new();
    for name in files::list(&folder)? {
        let path = folder.join(&name);
        if path.is_file() {
            let bytes = files::read(&path)?.unwrap_or_default();
            refs.insert(name, String::from_utf8_lossy(&bytes).trim().to_owned());
        }
    }
    Ok(refs)
}

/// Adds the events of all these refs to our branch in one commit. The caller holds the store's lock.
fn merge_changed_refs(db: &Database, changed: BTreeMap<String, String>) -> Result<Received> {
    commit_spool_locked(db)?;
    let repo = db.repo()?;
    let head = repo.head()?;
    let mut tree = repo.tree_of(head)?;
    let mut received = Received::default();
    let mut merged_refs = Vec::new();

    for (name, commit_id) in changed {
        // One machine's broken ref must not hold up the mail of the other machines.
        let Ok(commit) = commit_id.parse().and_then(|id| repo.git.find_commit(id)) else {
            continue;
        };
        match union_with_ref(db, &repo, &tree, &commit) {
            Err(error) if is_malformed(&error) => {}
            Err(error) => return Err(error),
            // A purge must arrive by the mail branch, which brings the rebuilt history. The ref is
            // left unrecorded, so that it is looked at again after that.
            Ok(union) if union.ingest.has_tombstone => continue,
            Ok(union) => {
                if let Some(grown_tree) = union.tree {
                    tree = repo.git.find_tree(grown_tree)?;
                }
                received += union.ingest.received;
            }
        }
        let machine_ref = MachineRef {
            commit: commit_id,
            time: Time::from_millis(commit.time().seconds().saturating_mul(1000)),
            presence: read_presence(commit.message_bytes()).ok(),
        };
        merged_refs.push((name, machine_ref));
    }

    if received.events > 0 {
        let message = "take in mail that is on its way to the branch\n";
        let commit = commit_tree(&repo, tree.id(), &[head], message, (db.clock)())?;
        set_head(&repo.dir, commit)?;
        catch_up(db, &repo, Checked::Yes)?;
    }
    for (name, machine_ref) in &merged_refs {
        db.pushed()?.set_machine_ref(name, Some(machine_ref))?;
    }
    Ok(received)
}

fn union_with_ref(db: &Database, repo: &Repo, ours: &Tree, commit: &Commit) -> Result<Union> {
    let theirs = commit.tree()?;
    union(db, repo, Some(ours), &theirs, Source::Machines)
}

/// Makes the commit for this machine's own ref: `head` with this machine's presence on top.
pub fn commit_own_ref(db: &Database, head: &str, presence: Presence) -> Result<MachineRef> {
    let repo = db.repo()?;
    let head = head.parse()?;
    let message = sign_presence(&presence, db.keys.key()?)?;
    let tree = repo.tree_of(head)?;
    let commit = commit_tree(&repo, tree.id(), &[head], &message, presence.time)?;
    Ok(MachineRef {
        commit: commit.to_string(),
        time: presence.time,
        presence: Some(presence),
    })
}

/// Makes a commit that has all our events and no parent. Given a parent, the remote would search
/// its whole history for that parent.
pub fn commit_without_parent(db: &Database, presence: &Presence) -> Result<String> {
    let repo = db.repo()?;
    let message = sign_presence(presence, db.keys.key()?)?;
    let tree = repo.tree_of(repo.head()?)?;
    let commit = commit_tree(&repo, tree.id(), &[], &message, presence.time)?;
    Ok(commit.to_string())
}

/// Whether a ref's commit is from before a purge, and so may keep purged events on the remote.
pub fn predates_purge(db: &Database, commit: &str) -> Result<bool> {
    if db.index()?.tombstone_paths()?.is_empty() {
        return Ok(false);
    }
    let repo = db.repo()?;
    let Some(tree) = find_tree(&repo, commit) else {
        return Ok(false);
    };
    predates_a_purge(db, &repo, &tree)
}

/// Whether the commit `branch` has every event of a ref's commit.
pub fn is_on_branch(db: &Database, commit: &str, branch: &str) -> Result<bool> {
    let repo = db.repo()?;
    let Some(ref_tree) = find_tree(&repo, commit) else {
        return Ok(false);
    };
    let Some(branch_tree) = find_tree(&repo, branch) else {
        return Ok(false);
    };
    let Ok(common) = repo.common_tree(&branch_tree, &ref_tree) else {
        return Ok(false);
    };
    Ok(ref_tree.is_empty() || common == Some(ref_tree.id()))
}

fn find_tree<'a>(repo: &'a Repo, commit: &str) -> Option<Tree<'a>> {
    let commit = commit.parse().ok()?;
    repo.tree_of(commit).ok()
}
