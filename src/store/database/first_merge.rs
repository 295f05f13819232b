//! Taking a whole history into an empty store, as when a machine joins.
//!
//! This is a fast path. Each event is read once, and is indexed while other threads check the
//! signatures. If anything is unusual, the indexing is rolled back and an ordinary merge follows.

use std::path::Path;
use std::sync::mpsc::{self, SyncSender};

use anyhow::{Result, anyhow, ensure};
use git2::Oid;

use super::batch::index_batch;
use super::ingest::{Ingest, Received};
use super::union::optimistic_union;
use super::{Database, OnProgress};
use crate::format::SignedEvent;
use crate::store::history::repo::{Repo, set_head};
use crate::store::index::apply;

/// The checking thread runs at most this many events ahead of the index.
const READ_AHEAD: usize = 32;

/// Indexes their commit and makes it our head. The caller holds the store's lock.
///
/// Returns `None`, with nothing changed, if their tree holds anything but valid events, or holds an
/// event that one of its own tombstones purges.
pub(super) fn first_merge(db: &Database, theirs: Oid) -> Result<Option<Received>> {
    let repo_dir = db.project.repo_dir();
    let on_progress = db.on_progress;
    let ingest = Ingest::new(db)?;
    let (sender, receiver) = mpsc::sync_channel(READ_AHEAD);

    let mut received = None;
    let mut needs_ordinary_merge = false;
    let indexed = index_batch(db, theirs.into(), |index, changes| {
        index.prepare_for_bulk()?;
        received = std::thread::scope(|scope| {
            let checker =
                scope.spawn(|| check_history(&repo_dir, theirs, ingest, sender, on_progress));
            for signed in receiver {
                apply::add_event(index, &signed, changes)?;
            }
            checker
                .join()
                .map_err(|_| anyhow!("checking the history panicked"))?
        })?;

        needs_ordinary_merge = received.is_none() || !changes.purged.is_empty();
        // An error rolls back the index's transaction.
        ensure!(!needs_ordinary_merge, "the history needs an ordinary merge");
        set_head(&repo_dir, theirs)
    });

    if needs_ordinary_merge {
        return Ok(None);
    }
    indexed?;
    Ok(received)
}

/// Checks every file of their commit, and sends each event on to be indexed. Returns `None` unless
/// all the files are valid events.
fn check_history(
    repo_dir: &Path,
    theirs: Oid,
    ingest: Ingest,
    to_index: SyncSender<SignedEvent>,
    on_progress: Option<OnProgress>,
) -> Result<Option<Received>> {
    let repo = Repo::open(repo_dir)?;
    let tree = repo.tree_of(theirs)?;
    let union = optimistic_union(&repo, None, &tree, ingest, &|signed, done| {
        if let Some(report) = on_progress {
            report("checking", done);
        }
        // Sending fails only if indexing has failed, and the indexing thread reports that error.
        let _ = to_index.send(signed);
    })?;

    match union {
        Some(union) if union.tree == Some(tree.id()) => Ok(Some(union.ingest.received)),
        _ => Ok(None),
    }
}
