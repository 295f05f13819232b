//! Merging another machine's history into ours.

use std::collections::HashSet;

use anyhow::Result;
use git2::{Oid, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::checkpoint::drop_checkpoint;
use super::first_merge::first_merge;
use super::heal::{MERGED_PULL, REBUILT};
use super::ingest::Received;
use super::settle::settle_locked;
use super::union::{Union, union};
use crate::error::FaultKind::Refused;
use crate::files;
use crate::format::SignedEvent;
use crate::model::Id;
use crate::store::Job;
use crate::store::history::Source;
use crate::store::history::commit::{Committer, commit_tree, root};
use crate::store::history::repo::{Repo, set_head};

pub fn head(db: &Database) -> Result<String> {
    Ok(db.repo()?.head()?.to_string())
}

/// The commit that was last fetched from a source.
pub fn fetched(db: &Database, source: Source) -> Result<Option<String>> {
    Ok(db.repo()?.git.refname_to_id(source.reference()).ok().map(|id| id.to_string()))
}

/// Takes in a commit that is in the store's repository. Afterwards our branch descends from it.
pub fn merge(db: &Database, theirs: &str, source: Source) -> Result<Received> {
    if source == Source::Remote {
        return merge_commit(db, theirs.parse()?, source);
    }
    // A tracking ref may stay behind for ever, and finding it in our history costs all that came since.
    if db.index()?.meta::<String>(MERGED_PULL)?.is_some_and(|merged| merged == theirs) {
        return Ok(Received::default());
    }
    let merged = merge_commit(db, theirs.parse()?, source)?;
    db.index()?.set_meta(MERGED_PULL, theirs).map(|()| merged)
}

fn merge_commit(db: &Database, theirs: Oid, source: Source) -> Result<Received> {
    db.locked(|| {
        settle_locked(db)?;
        let repo = db.repo()?;
        let ours = repo.head()?;
        let was_rebuilt = db.local(REBUILT).exists();
        // Only the remote itself has all that we may have pushed.
        let forget_rebuild = || {
            if was_rebuilt && source == Source::Remote { files::remove(&db.local(REBUILT)) } else { Ok(false) }
        };
        let (our_tree, their_tree) = (repo.tree_of(ours)?, repo.tree_of(theirs)?);
        // A new store has nothing to keep, and comparing the histories would walk all of theirs.
        let is_new = our_tree.is_empty() && !their_tree.is_empty();
        if ours == theirs || (!is_new && repo.git.graph_descendant_of(ours, theirs)?) {
            forget_rebuild()?;
            return Ok(Received::default());
        }
        if their_tree.get_name("events").is_none() && repo.git.merge_base(ours, theirs).is_err() {
            return Err(Refused.error(
                "the remote's branch of that name holds something other than mail",
                "choose another with `msg config sync.branch NAME`",
            ));
        }
        if is_new && let Some(merged) = first_merge(db, theirs)? {
            return forget_rebuild().map(|_| merged);
        }
        let Union { tree, ingest } = union(db, &repo, Some(&our_tree), &their_tree)?;
        let (tree, was_purged) = (tree.unwrap_or(our_tree.id()), ingest.has_tombstone);
        let head = if is_new && tree == their_tree.id() {
            theirs
        } else if was_purged {
            // Their history was rebuilt. Linking ours to it would bring back what was purged.
            let clean = union(db, &repo, None, &their_tree)?.tree;
            let base = match clean.filter(|clean| *clean != their_tree.id()) {
                Some(clean) => commit_tree(&repo, clean, &[theirs], "drop what is not mail\n", (db.clock)())?,
                None => theirs,
            };
            replay(db, &repo, base, &our_tree, &ingest.purged)?
        } else if source == Source::Pulled
            && db.index()?.tombstones()?.iter().any(|path| !repo.contains(&their_tree, path).unwrap_or(false))
        {
            // The tracking ref is from before a purge.
            replay(db, &repo, ours, &repo.git.find_tree(tree)?, &ingest.purged)?
        } else if was_rebuilt && ingest.received.passed_over == 0 {
            // A merge would show an event twice in the log: in the commit that we lost, and in its successor.
            replay(db, &repo, theirs, &our_tree, &ingest.purged)?
        } else if tree == their_tree.id() && repo.git.graph_descendant_of(theirs, ours)? {
            theirs
        } else {
            commit_tree(&repo, tree, &[ours, theirs], "merge mail from the remote\n", (db.clock)())?
        };
        if was_purged {
            db.jobs.ask_for(Job::Scrub)?;
            files::remove(&db.project.repo_dir().join(Source::Pulled.reference()))?;
            drop_checkpoint(db)?;
        }
        set_head(&repo.dir, head)?;
        forget_rebuild()?;
        catch_up(db, &repo, Checked::Yes)?;
        Ok(ingest.received)
    })
}

/// Builds, beside the branch, a history that has the tombstone and never had what it names.
pub fn history_without(db: &Database, tombstone: &SignedEvent) -> Result<String> {
    let gone = tombstone.event.as_ref().map_or(&[][..], |event| event.kind.about());
    let (repo, index) = (db.repo()?, db.index()?);
    let paths = gone.iter().map(|id| index.path_of(id)).collect::<Result<Option<Vec<String>>>>()?;
    let (head, mut base) = (repo.head()?, root(&repo)?);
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
    let rest = replay(db, &repo, base, &repo.tree_of(head)?, &gone.iter().cloned().collect())?;
    let mut committer = Committer::on(&repo.dir, rest.into(), (db.clock)());
    committer.append(tombstone)?;
    Ok(committer.finish()?.to_string())
}

/// Commits anew, on top of `base` and in clock order, each event of `tree` that it lacks.
fn replay(db: &Database, repo: &Repo, base: Oid, tree: &Tree, purged: &HashSet<Id>) -> Result<Oid> {
    let (mut committer, mut blobs) = (Committer::on(&repo.dir, base.into(), (db.clock)()), Vec::new());
    repo.added(Some(&repo.tree_of(base)?), tree, "", &mut |path, entry| {
        if Id::in_path(path).is_some_and(|id| !purged.contains(&id)) {
            blobs.push((SignedEvent::parse(repo.read(entry.id())?)?.clock(), entry.id()));
        }
        Ok(())
    })?;
    blobs.sort();
    for (done, (_, blob)) in blobs.into_iter().enumerate() {
        committer.append(&SignedEvent::parse(repo.read(blob)?)?)?;
        db.progress("rebuilding history", done);
    }
    Ok(committer.finish()?.try_into()?)
}
