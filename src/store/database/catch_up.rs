//! Committing events to the history, and bringing the index up to the head of the mail branch.
//!
//! The index records the commit that it is at. New events are found by comparing that commit's tree
//! with the head's tree. A cursor would not do, because a late pull can bring old mail.
//! Every caller holds the store's lock.

use std::sync::mpsc;

use anyhow::{Result, anyhow};
use git2::{Oid, TreeEntry};

use super::Database;
use super::batch::index_batch;
use super::ingest::Ingest;
use crate::format::SignedEvent;
use crate::model::Id;
use crate::store::history::commit::Committer;
use crate::store::history::objects::ObjectId;
use crate::store::history::repo::{Repo, read_head_file, set_head};
use crate::store::index::{Index, apply, meta};

/// During a rebuild, the reading thread runs at most this many events ahead of the index.
const READ_AHEAD: usize = 16;

/// Whether the events that are on the branch but not in the index have just passed ingest's checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checked {
    Yes,
    No,
}

/// The commit whose events the index holds, if the index names one.
pub(super) fn indexed_commit(index: &Index) -> Result<Option<Oid>> {
    let commit = index.meta::<String>(meta::HEAD)?;
    Ok(commit.and_then(|commit| commit.parse().ok()))
}

/// Commits the events to the mail branch, and then brings the index up to date.
pub(super) fn commit_and_index(
    db: &Database,
    events: &[&SignedEvent],
    checked: Checked,
) -> Result<()> {
    let repo_dir = db.project.repo_dir();
    // The branch is usually a plain file, and reading that file saves opening the repository.
    let head_in_file = read_head_file(&repo_dir)?;
    let old_head = match head_in_file {
        Some(head) => head,
        None => ObjectId::from(Repo::open(&repo_dir)?.head()?),
    };

    let mut committer = Committer::on(&repo_dir, old_head, (db.clock)());
    for (done, signed) in events.iter().enumerate() {
        if !db.index()?.is_purged(&signed.id)? {
            committer.append(signed)?;
        }
        db.report_progress("committing", done);
    }
    let new_head = committer.finish()?;
    if head_in_file != Some(new_head) {
        set_head(&repo_dir, new_head)?;
    }

    let index_was_behind = db.index()?.meta(meta::HEAD)? != Some(old_head.to_string());
    if index_was_behind {
        return catch_up(db, &Repo::open(&repo_dir)?, checked);
    }
    index_batch(db, new_head, |index, changes| {
        for signed in events {
            apply::add_event(index, signed, changes)?;
        }
        Ok(())
    })
}

/// Indexes every event that the mail branch has and the index lacks.
pub(super) fn catch_up(db: &Database, repo: &Repo, checked: Checked) -> Result<()> {
    let indexed = indexed_commit(&*db.index()?)?;
    let head = repo.head()?;
    let ingest = match checked {
        Checked::Yes => None,
        Checked::No => Some(Ingest::new(db)?),
    };
    let new_events = NewEvents {
        indexed,
        head,
        ingest,
    };

    index_batch(db, head.into(), |index, changes| {
        let is_rebuild = index.last_seq()? == 0;
        let mut done = 0;
        let add = |signed: SignedEvent| {
            done += 1;
            db.report_progress("indexing", done);
            apply::add_event(index, &signed, changes)
        };

        if is_rebuild {
            index.prepare_for_bulk()?;
            new_events.read_in_background(repo, add)
        } else {
            new_events.read(repo, |id| index.has(id).unwrap_or(false), add)
        }
    })
}

/// The events that `head` adds to the commit that the index is at.
struct NewEvents {
    indexed: Option<Oid>,
    head: Oid,
    /// Checks each event. `None` if the events have been checked already.
    ingest: Option<Ingest>,
}

impl NewEvents {
    /// Visits each valid event, without loading those for which `is_indexed` is true.
    fn read(
        mut self,
        repo: &Repo,
        is_indexed: impl Fn(&Id) -> bool,
        mut visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        let indexed_tree = self.indexed.and_then(|commit| repo.tree_of(commit).ok());
        let head_tree = repo.tree_of(self.head)?;
        repo.for_each_added(indexed_tree.as_ref(), &head_tree, "", &mut |path, entry| {
            if let Some(id) = Id::in_path(path)
                && (is_indexed(&id) || self.is_purged(&id))
            {
                return Ok(());
            }
            match self.load(repo, path, entry)? {
                Some(signed) => visit(signed),
                None => Ok(()),
            }
        })
    }

    /// As [`Self::read`], for an empty index. A rebuild takes every event, so a second thread can
    /// read from git while this thread writes the index.
    fn read_in_background(
        self,
        repo: &Repo,
        mut visit: impl FnMut(SignedEvent) -> Result<()>,
    ) -> Result<()> {
        let (sender, receiver) = mpsc::sync_channel(READ_AHEAD);
        let repo_dir = &repo.dir;
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let repo = Repo::open(repo_dir)?;
                self.read(
                    &repo,
                    |_| false,
                    |signed| {
                        sender
                            .send(signed)
                            .map_err(|_| anyhow!("the index takes no more"))
                    },
                )
            });
            for signed in receiver {
                visit(signed)?;
            }
            reader
                .join()
                .map_err(|_| anyhow!("reading the branch panicked"))?
        })
    }

    fn is_purged(&self, id: &Id) -> bool {
        self.ingest
            .as_ref()
            .is_some_and(|ingest| ingest.purged.contains(id))
    }

    /// Loads one file, or returns `None` if the file is not a valid event. Only a failure of git
    /// itself is an error.
    fn load(&mut self, repo: &Repo, path: &str, entry: &TreeEntry) -> Result<Option<SignedEvent>> {
        let loaded = match &mut self.ingest {
            Some(ingest) => ingest.admit_entry(repo, path, entry),
            None => repo.read(entry.id()).and_then(SignedEvent::parse),
        };
        match loaded {
            Ok(signed) => Ok(Some(signed)),
            Err(error) if error.is::<git2::Error>() => Err(error),
            Err(why) => {
                // If the events were checked already, the bad file was recorded at that time.
                if let Some(ingest) = &mut self.ingest {
                    ingest.skip(path, &entry.id().to_string(), &why)?;
                }
                Ok(None)
            }
        }
    }
}
