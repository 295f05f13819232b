//! [`Database`]: the store's plain files, with access to its history and its index.
//!
//! The index is opened on first use and then kept open. The history is opened anew by each
//! procedure that needs it. A `Database` belongs to one thread.

use std::cell::{Ref, RefCell};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::files;
use crate::git::Git;
use crate::store::history::packs::Packs;
use crate::store::history::repo::Repo;
use crate::store::index::{
    self, Index, Listings, Messages, Names, Parts, Pushed, Refusals, Search, Stream, Tasks,
};
use crate::store::{Lock, Store};

/// Is told how far a long job has come: what the job is doing, and how many events it has done.
pub type OnProgress = fn(&str, usize);

pub struct Database {
    store: Arc<Store>,
    pub on_progress: Option<OnProgress>,
    index: RefCell<Option<Index>>,
}

impl Deref for Database {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Database {
    /// Touches no file.
    pub fn new(store: Arc<Store>, on_progress: Option<OnProgress>) -> Self {
        Self {
            store,
            on_progress,
            index: RefCell::new(None),
        }
    }

    /// The index as it stands. `commit::refresh` brings it up to date.
    pub fn index(&self) -> Result<Ref<'_, Index>> {
        // Another process may have replaced a damaged index while this process held it open. The
        // connection can be replaced only while no caller is using it.
        if let Ok(mut slot) = self.index.try_borrow_mut()
            && !slot.as_ref().is_some_and(Index::is_current)
        {
            // The old connection is closed before the new one is opened.
            *slot = None;
            *slot = Some(Index::open(&self.local_file(index::FILE), self.clock)?);
        }
        let index = Ref::filter_map(self.index.borrow(), Option::as_ref);
        index.ok().context("the index is closed")
    }

    pub fn messages(&self) -> Result<Messages<Ref<'_, Index>>> {
        self.index().map(Messages)
    }

    pub fn names(&self) -> Result<Names<Ref<'_, Index>>> {
        self.index().map(Names)
    }

    pub fn tasks(&self) -> Result<Tasks<Ref<'_, Index>>> {
        self.index().map(Tasks)
    }

    pub fn listings(&self) -> Result<Listings<Ref<'_, Index>>> {
        self.index().map(Listings)
    }

    pub fn stream(&self) -> Result<Stream<Ref<'_, Index>>> {
        self.index().map(Stream)
    }

    pub fn parts(&self) -> Result<Parts<Ref<'_, Index>>> {
        self.index().map(Parts)
    }

    pub fn pushed(&self) -> Result<Pushed<Ref<'_, Index>>> {
        self.index().map(Pushed)
    }

    pub fn refusals(&self) -> Result<Refusals<Ref<'_, Index>>> {
        self.index().map(Refusals)
    }

    pub fn search(&self) -> Result<Search<Ref<'_, Index>>> {
        self.index().map(Search)
    }

    /// Closes the index and deletes its files. The next use creates an empty index.
    pub(super) fn discard_index(&self) -> Result<()> {
        *self.index.try_borrow_mut()? = None;
        // The log goes first, because an old log beside a new database would damage the database.
        for suffix in ["-wal", "-shm", ""] {
            files::remove(&self.local_file(&format!("{}{suffix}", index::FILE)))?;
        }
        Ok(())
    }

    pub(super) fn repo(&self) -> Result<Repo> {
        Repo::open(&self.project.repo_dir())
    }

    /// A git command that runs in the store's repository.
    pub(super) fn git(&self) -> Git {
        Git::bare(&self.project.repo_dir())
    }

    pub(super) fn packs(&self) -> Packs {
        Packs {
            repo_dir: self.project.repo_dir(),
        }
    }

    /// The files of the refs that fetches have written.
    pub(super) fn incoming_ref_files(&self) -> Vec<PathBuf> {
        files::walk(&self.project.repo_dir().join("refs/incoming"))
    }

    /// Runs `work` as the only writer of the history and the index.
    pub(super) fn with_store_lock<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.locks.with_lock(Lock::Store, work)
    }

    /// Reports how far a long job has come, if anyone is listening.
    pub fn report_progress(&self, doing: &str, done: usize) {
        if let Some(report) = self.on_progress {
            report(doing, done);
        }
    }
}
