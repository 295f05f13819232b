//! Committing our events anew on top of another history: before a push, and for a purge.
//!
//! Until they are pushed, our commits are only ours, and may include merges and mail from the machines' refs.
//! What goes to the remote has one commit for each event that it lacks.

use std::collections::HashSet;

use anyhow::Result;
use git2::{Oid, Tree};

use super::Database;
use super::catch_up::{Checked, catch_up};
use super::settle::settle_locked;
use crate::error::FaultKind::Refused;
use crate::format::SignedEvent;
use crate::model::Id;
use crate::store::history::commit::{Committer, commit_tree, event_of, is_foreign, root};
use crate::store::history::repo::{Repo, set_head};

/// A backlog of more events than this keeps its commits, and joins the branch by a merge.
const LONG: usize = 200;

/// Our branch, fit to be pushed.
pub struct Outgoing {
    pub head: String,
    /// The number of its last event.
    pub seq: i64,
}

/// The events that a commit of the remote's lacks.
pub fn lacking(db: &Database, theirs: &str) -> Result<Vec<Id>> {
    let repo = db.repo()?;
    let lacking = repo.events_added(
        &repo.tree_of(theirs.parse()?)?,
        &repo.tree_of(repo.head()?)?,
    )?;
    Ok(lacking.into_iter().map(|(id, _)| id).collect())
}

/// `theirs` is the remote's branch, which has been merged.
pub fn outgoing(db: &Database, theirs: Option<&str>) -> Result<Outgoing> {
    db.locked(|| {
        settle_locked(db)?;
        let repo = db.repo()?;
        let (ours, theirs) = (
            repo.head()?,
            theirs.map_or_else(|| root(&repo), |it| Ok(it.parse()?))?,
        );
        let mut head = ours;
        if !is_fit_to_push(&repo, ours, theirs)? {
            let tree = repo.tree_of(ours)?;
            head = replay(
                db,
                &repo,
                without_junk(db, &repo, theirs, &tree)?,
                &tree,
                &HashSet::new(),
            )?;
            set_head(&repo.dir, head)?;
            catch_up(db, &repo, Checked::Yes)?;
        }
        Ok(Outgoing {
            head: head.to_string(),
            seq: db.index()?.last_seq()?,
        })
    })
}

/// Commits events on top of `head` and leaves our branch where it is, so that they count only if the remote takes them.
pub fn commit_aside(db: &Database, head: &str, events: &[SignedEvent]) -> Result<String> {
    db.locked(|| {
        let dir = db.project.repo_dir();
        let mut committer = Committer::on(&dir, head.parse::<Oid>()?.into(), (db.clock)());
        events
            .iter()
            .try_for_each(|signed| committer.append(signed))?;
        Ok(committer.finish()?.to_string())
    })
}

/// A foreign commit that the remote lacks was taken off it on purpose, and must not come back.
fn is_fit_to_push(repo: &Repo, ours: Oid, theirs: Oid) -> Result<bool> {
    if ours == theirs || !repo.git.graph_descendant_of(ours, theirs)? {
        return Ok(ours == theirs);
    }
    let (mut walk, mut committed, mut is_plain) = (repo.git.revwalk()?, HashSet::new(), true);
    walk.push(ours).and_then(|()| walk.hide(theirs))?;
    for id in walk {
        let commit = repo.git.find_commit(id?)?;
        if is_foreign(&commit) {
            return Ok(false);
        }
        is_plain &= event_of(&commit).map(|id| committed.insert(id)).is_some();
    }
    let lacking = repo.events_added(&repo.tree_of(theirs)?, &repo.tree_of(ours)?)?;
    let is_exact =
        lacking.len() == committed.len() && lacking.iter().all(|(id, _)| committed.contains(id));
    Ok(is_exact && (is_plain || lacking.len() > LONG))
}

/// Their commit, or one on top of it that has only those of its files that are in `valid`.
pub(super) fn without_junk(db: &Database, repo: &Repo, theirs: Oid, valid: &Tree) -> Result<Oid> {
    let tree = repo.tree_of(theirs)?;
    match repo
        .common(valid, &tree)?
        .map_or_else(|| repo.git.treebuilder(None)?.write(), Ok)?
    {
        clean if clean == tree.id() => Ok(theirs),
        clean => commit_tree(
            repo,
            clean,
            &[theirs],
            "drop what is not mail\n",
            (db.clock)(),
        ),
    }
}

/// Commits on top of `base`, in clock order, each event of `tree` that it lacks.
pub(super) fn replay(
    db: &Database,
    repo: &Repo,
    base: Oid,
    tree: &Tree,
    purged: &HashSet<Id>,
) -> Result<Oid> {
    let (mut committer, mut blobs) = (
        Committer::on(&repo.dir, base.into(), (db.clock)()),
        Vec::new(),
    );
    for (_, blob) in repo
        .events_added(&repo.tree_of(base)?, tree)?
        .into_iter()
        .filter(|(id, _)| !purged.contains(id))
    {
        blobs.push((SignedEvent::parse(repo.read(blob)?)?.clock(), blob));
    }
    blobs.sort();
    for (done, (_, blob)) in blobs.into_iter().enumerate() {
        committer.append(&SignedEvent::parse(repo.read(blob)?)?)?;
        db.progress("rebuilding history", done);
    }
    Ok(committer.finish()?.try_into()?)
}

/// The commit that results from adding events to another. It moves no branch.
pub fn on_top(db: &Database, base: &str, events: &[SignedEvent]) -> Result<String> {
    let dir = db.project.repo_dir();
    let mut committer = Committer::on(&dir, base.parse()?, (db.clock)());
    events
        .iter()
        .try_for_each(|signed| committer.append(signed))?;
    Ok(committer.finish()?.to_string())
}

/// The empty commit that every mail history starts at.
pub fn first_commit(db: &Database) -> Result<String> {
    Ok(root(&db.repo()?)?.to_string())
}

/// Whether the commit has the event.
pub fn has_event(db: &Database, commit: &str, id: &Id) -> Result<bool> {
    let (repo, Some(path)) = (db.repo()?, db.index()?.path_of(id)?) else {
        return Ok(false);
    };
    repo.contains(&repo.tree_of(commit.parse()?)?, &path)
}

/// The whole name of the foreign commit in our history that starts so.
pub fn foreign_commit(db: &Database, start: &str) -> Result<Option<String>> {
    let repo = db.repo()?;
    let head = repo.head()?;
    let is_ours = |id: Oid| id == head || repo.git.graph_descendant_of(head, id).unwrap_or(false);
    let commit = repo
        .git
        .find_commit_by_prefix(start)
        .ok()
        .filter(|it| start.len() >= 7 && is_ours(it.id()));
    match commit {
        Some(commit) if !is_foreign(&commit) => Err(Refused.error(
            "that commit is agent-mail's own",
            "to remove a message, give its id",
        )),
        commit => Ok(commit.map(|commit| commit.id().to_string())),
    }
}

/// Builds, beside the branch, a history that has the tombstones, and never had what they name or that foreign commit.
pub fn history_without(
    db: &Database,
    tombstones: &[SignedEvent],
    foreign: Option<&str>,
) -> Result<String> {
    let gone: Vec<Id> = tombstones
        .iter()
        .flat_map(|it| &it.event)
        .flat_map(|it| it.kind.about())
        .cloned()
        .collect();
    let (repo, index, foreign) = (
        db.repo()?,
        db.index()?,
        foreign.map(str::parse::<Oid>).transpose()?,
    );
    let paths = gone
        .iter()
        .map(|id| index.path_of(id))
        .collect::<Result<Option<Vec<String>>>>()?;
    let head = repo.head()?;
    let base = match (foreign, paths) {
        (Some(commit), _) => before(&repo, commit)?,
        (None, Some(paths)) => last_without(&repo, head, &paths)?,
        // What was purged before is in no tree of ours, and may be anywhere in a history that came back.
        (None, None) => root(&repo)?,
    };
    let tree = repo.tree_of(head)?;
    let rest = replay(
        db,
        &repo,
        without_junk(db, &repo, base, &tree)?,
        &tree,
        &gone.iter().cloned().collect(),
    )?;
    on_top(db, &rest.to_string(), tombstones)
}

/// The last commit of our own making that came before a foreign one. Its neighbours go with it.
fn before(repo: &Repo, foreign: Oid) -> Result<Oid> {
    let mut earlier = std::iter::successors(repo.git.find_commit(foreign).ok(), |commit| {
        commit.parent(0).ok()
    });
    earlier
        .find(|commit| !is_foreign(commit))
        .map_or_else(|| root(repo), |commit| Ok(commit.id()))
}

/// Trees only grow, so the history of the last commit that lacks all these files never had them.
fn last_without(repo: &Repo, head: Oid, paths: &[String]) -> Result<Oid> {
    for commit in std::iter::successors(Some(repo.git.find_commit(head)?), |commit| {
        commit.parent(0).ok()
    }) {
        let tree = commit.tree()?;
        if paths
            .iter()
            .all(|path| repo.contains(&tree, path).is_ok_and(|found| !found))
        {
            return Ok(commit.id());
        }
    }
    root(repo)
}
