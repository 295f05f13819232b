//! The refs that machines keep on the remote. Each is one commit, whose files are all of that machine's events,
//! and whose message is its presence. We take the events, and never link to the commit.

use std::collections::BTreeMap;

use anyhow::Result;
use git2::Tree;

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::ingest::Received;
use super::merge::predates_a_purge;
use super::settle::settle_locked;
use super::union::{Union, union};
use crate::files;
use crate::format::{read_presence, sign_presence};
use crate::model::{MachineRef, Presence, Time};
use crate::store::Job;
use crate::store::history::Source;
use crate::store::history::commit::commit_tree;
use crate::store::history::is_malformed;
use crate::store::history::repo::{Repo, set_head};

/// Takes in the refs that the last fetch changed, and brings the index's list of them up to date.
pub fn take_in(db: &Database) -> Result<Received> {
    let (dir, known) = (
        db.project.repo_dir().join(Source::Machines.reference()),
        db.pushed()?.machine_refs()?,
    );
    let mut fetched = BTreeMap::new();
    for name in files::list(&dir)?
        .into_iter()
        .filter(|name| dir.join(name).is_file())
    {
        fetched.insert(
            name.clone(),
            String::from_utf8_lossy(&files::read(&dir.join(name))?.unwrap_or_default())
                .trim()
                .to_owned(),
        );
    }
    for (name, gone) in known
        .iter()
        .filter(|(name, it)| fetched.get(*name) != Some(&it.commit))
    {
        // Our copy of it kept what was purged from being scrubbed.
        if is_stale(db, &gone.commit)? {
            db.jobs.ask_for(Job::Scrub)?;
        }
        if !fetched.contains_key(name) {
            db.pushed()?.set_machine_ref(name, None)?;
        }
    }
    fetched.retain(|name, commit| known.get(name).is_none_or(|it| it.commit != *commit));
    if fetched.is_empty() {
        Ok(Received::default())
    } else {
        db.locked(|| take_in_locked(db, fetched))
    }
}

fn take_in_locked(db: &Database, changed: BTreeMap<String, String>) -> Result<Received> {
    settle_locked(db)?;
    let repo = db.repo()?;
    let (head, mut received, mut taken) = (repo.head()?, Received::default(), Vec::new());
    let mut tree = repo.tree_of(head)?;
    for (name, id) in changed {
        // One machine's broken ref must not keep the mail of the others away.
        let Ok(commit) = id.parse().and_then(|id| repo.git.find_commit(id)) else {
            continue;
        };
        match commit
            .tree()
            .map_err(Into::into)
            .and_then(|theirs| union(db, &repo, Some(&tree), &theirs, Source::Machines))
        {
            Err(error) if is_malformed(&error) => {}
            Err(error) => return Err(error),
            // A purge comes by the branch, with a history to start from. This ref is looked at again after that.
            Ok(union) if union.ingest.has_tombstone => continue,
            Ok(Union { tree: more, ingest }) => {
                tree = more.map_or(Ok(tree), |id| repo.git.find_tree(id))?;
                received += ingest.received;
            }
        }
        let time = Time::from_millis(commit.time().seconds().saturating_mul(1000));
        taken.push((
            name,
            MachineRef {
                commit: id,
                time,
                presence: read_presence(commit.message_bytes()).ok(),
            },
        ));
    }
    if received.events > 0 {
        let message = "take in mail that is on its way to the branch\n";
        set_head(
            &repo.dir,
            commit_tree(&repo, tree.id(), &[head], message, (db.clock)())?,
        )?;
        catch_up(db, &repo, Checked::Yes)?;
    }
    taken
        .iter()
        .try_for_each(|(name, it)| db.pushed()?.set_machine_ref(name, Some(it)))
        .map(|()| received)
}

/// The commit for this machine's own ref.
pub fn commit_own(db: &Database, head: &str, presence: Presence) -> Result<MachineRef> {
    let (repo, head) = (db.repo()?, head.parse()?);
    let message = sign_presence(&presence, db.keys.key()?)?;
    let commit = commit_tree(
        &repo,
        repo.tree_of(head)?.id(),
        &[head],
        &message,
        presence.time,
    )?;
    Ok(MachineRef {
        commit: commit.to_string(),
        time: presence.time,
        presence: Some(presence),
    })
}

/// A commit of all our events that has no parent. With one, the remote would search its whole history for that.
pub fn commit_alone(db: &Database, presence: &Presence) -> Result<String> {
    let (repo, message) = (db.repo()?, sign_presence(presence, db.keys.key()?)?);
    Ok(commit_tree(
        &repo,
        repo.tree_of(repo.head()?)?.id(),
        &[],
        &message,
        presence.time,
    )?
    .to_string())
}

/// Whether a ref's commit is from before a purge, and so may keep on the remote what was purged.
pub fn is_stale(db: &Database, commit: &str) -> Result<bool> {
    if db.index()?.tombstones()?.is_empty() {
        return Ok(false);
    }
    let repo = db.repo()?;
    tree_of(&repo, commit).map_or(Ok(false), |tree| predates_a_purge(db, &repo, &tree))
}

/// Whether the branch has every event of a ref's commit.
pub fn is_folded(db: &Database, commit: &str, branch: &str) -> Result<bool> {
    let repo = db.repo()?;
    let Some((theirs, branch)) = tree_of(&repo, commit).zip(tree_of(&repo, branch)) else {
        return Ok(false);
    };
    Ok(repo
        .common(&branch, &theirs)
        .is_ok_and(|common| theirs.is_empty() || common == Some(theirs.id())))
}

fn tree_of<'a>(repo: &'a Repo, commit: &str) -> Option<Tree<'a>> {
    repo.tree_of(commit.parse().ok()?).ok()
}
