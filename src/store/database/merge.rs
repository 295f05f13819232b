//! Taking the remote's mail branch into ours.

use anyhow::Result;
use git2::{Oid, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::checkpoint::drop_checkpoint;
use super::first_merge::first_merge;
use super::heal::MERGED_PULL;
use super::ingest::Received;
use super::replay::{replay, without_junk};
use super::settle::settle_locked;
use super::union::{Union, union};
use crate::error::FaultKind::Refused;
use crate::files;
use crate::model::Id;
use crate::store::Job;
use crate::store::history::Source;
use crate::store::history::commit::commit_tree;
use crate::store::history::repo::{Repo, set_head};

/// The commit that was last fetched from a source.
pub fn fetched(db: &Database, source: Source) -> Result<Option<String>> {
    Ok(db
        .repo()?
        .git
        .refname_to_id(source.reference())
        .ok()
        .map(|id| id.to_string()))
}

/// Takes in a commit that is in the store's repository. Afterwards our branch descends from it.
pub fn merge(db: &Database, theirs: &str, source: Source) -> Result<Received> {
    if source == Source::Remote {
        return merge_commit(db, theirs.parse()?, source);
    }
    let merged = merge_commit(db, theirs.parse()?, source)?;
    let repo = db.repo()?;
    // Fetching it has brought back the objects of what was purged.
    if predates_a_purge(db, &repo, &repo.tree_of(theirs.parse()?)?)? {
        db.jobs.ask_for(Job::Scrub)?;
    }
    db.index()?.set_meta(MERGED_PULL, theirs).map(|()| merged)
}

/// A tracking ref may stay behind for ever, and finding it in our history costs all that came since.
pub fn was_pulled(db: &Database, commit: &str) -> Result<bool> {
    Ok(db
        .index()?
        .meta::<String>(MERGED_PULL)?
        .is_some_and(|merged| merged == commit))
}

fn merge_commit(db: &Database, theirs: Oid, source: Source) -> Result<Received> {
    db.locked(|| {
        settle_locked(db)?;
        let repo = db.repo()?;
        let ours = repo.head()?;
        let (our_tree, their_tree) = (repo.tree_of(ours)?, repo.tree_of(theirs)?);
        // A new store has nothing to keep, and comparing the histories would walk all of theirs.
        let is_new = our_tree.is_empty() && !their_tree.is_empty();
        if ours == theirs || (!is_new && repo.git.graph_descendant_of(ours, theirs)?) {
            return Ok(Received::default());
        }
        if !starts_with_an_event(&repo, &their_tree) && repo.git.merge_base(ours, theirs).is_err() {
            files::remove(&repo.dir.join(source.reference()))?;
            return Err(not_mail());
        }
        if is_new && let Some(merged) = first_merge(db, theirs)? {
            return Ok(merged);
        }
        let Union { tree, ingest } = union(db, &repo, Some(&our_tree), &their_tree, source)?;
        let (tree, was_purged) = (
            repo.git.find_tree(tree.unwrap_or(our_tree.id()))?,
            ingest.has_tombstone,
        );
        let head = if tree.id() == their_tree.id() {
            // They have all our events, if not in our commits.
            theirs
        } else if was_purged {
            // Their history was rebuilt. Linking ours to it would bring back what was purged.
            replay(
                db,
                &repo,
                without_junk(db, &repo, theirs, &tree)?,
                &our_tree,
                &ingest.purged,
            )?
        } else if source == Source::Pulled && predates_a_purge(db, &repo, &their_tree)? {
            replay(db, &repo, ours, &tree, &ingest.purged)?
        } else {
            commit_tree(
                &repo,
                tree.id(),
                &[ours, theirs],
                "merge mail from the remote\n",
                (db.clock)(),
            )?
        };
        if was_purged {
            db.jobs.ask_for(Job::Scrub)?;
            files::remove(&db.project.repo_dir().join(Source::Pulled.reference()))?;
            drop_checkpoint(db)?;
        }
        set_head(&repo.dir, head)?;
        catch_up(db, &repo, Checked::Yes)?;
        Ok(ingest.received)
    })
}

pub fn not_mail() -> anyhow::Error {
    let why = "the remote's branch of that name holds something other than mail";
    Refused.error(why, "choose another with `msg config sync.branch NAME`")
}

/// Whether the tree lacks a tombstone that we have.
pub(super) fn predates_a_purge(db: &Database, repo: &Repo, tree: &Tree) -> Result<bool> {
    Ok(db
        .index()?
        .tombstones()?
        .iter()
        .any(|path| !repo.contains(tree, path).unwrap_or(false)))
}

/// A quick sign of mail. Code may well have a folder called `events`, but not with an event's path in it.
fn starts_with_an_event(repo: &Repo, tree: &Tree) -> bool {
    let (mut path, mut next) = (
        String::new(),
        tree.get_name(Id::FOLDERS[0]).map(|entry| entry.to_owned()),
    );
    for _ in 0..=Id::FOLDERS.len() {
        let Some(entry) = next else { return false };
        path = format!("{path}/{}", String::from_utf8_lossy(entry.name_bytes()));
        next = repo
            .git
            .find_tree(entry.id())
            .ok()
            .and_then(|below| below.get(0).map(|entry| entry.to_owned()));
    }
    Id::in_path(&path[1..]).is_some()
}
