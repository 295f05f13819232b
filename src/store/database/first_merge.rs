//! Taking a whole history into an empty store. Each event is read once, and indexed while its signature is checked.

use std::sync::mpsc;

use super::Database;
use super::fold::fold;
use super::ingest::{Ingest, Received};
use super::union::hopeful_union;
use crate::store::history::repo::{Repo, set_head};
use crate::store::index;
use anyhow::{Result, anyhow, ensure};
use git2::Oid;

/// The caller holds the store's lock. `None`, with nothing changed, if their tree has anything but valid events.
pub(super) fn first_merge(db: &Database, theirs: Oid) -> Result<Option<Received>> {
    let (dir, on_progress, ingest) = (db.project.repo_dir(), db.on_progress, Ingest::new(db)?);
    let (queue, events) = mpsc::sync_channel(32);
    let check = move || {
        let repo = Repo::open(&dir)?;
        let tree = repo.tree_of(theirs)?;
        let sink = |signed, done| {
            on_progress.inspect(|tell| tell("checking", done));
            let _ = queue.send(signed);
        };
        let union = hopeful_union(&repo, None, &tree, ingest, &sink)?;
        anyhow::Ok(
            union
                .filter(|union| union.tree == Some(tree.id()))
                .map(|union| union.ingest.received),
        )
    };
    let (mut merged, mut is_plain) = (None, true);
    let folded = fold(db, theirs.into(), |index, changes| {
        index.prepare_for_bulk()?;
        merged = std::thread::scope(|scope| {
            let checker = scope.spawn(check);
            events
                .into_iter()
                .try_for_each(|signed| index::fold::add(index, &signed, changes))?;
            checker
                .join()
                .map_err(|_| anyhow!("checking the history panicked"))?
        })?;
        is_plain = merged.is_some() && changes.purged.is_empty();
        // Failing undoes the indexing.
        ensure!(is_plain, "the history needs an ordinary merge");
        set_head(&db.project.repo_dir(), theirs)
    });
    if is_plain {
        folded.map(|()| merged)
    } else {
        Ok(None)
    }
}
