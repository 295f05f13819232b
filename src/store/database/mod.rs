//! The store with its history and its index, and the procedures that keep all three in step.

pub mod audit;
mod catch_up;
mod checkpoint;
mod filing;
mod first_merge;
mod fold;
pub mod heal;
pub mod ingest;
pub mod machine_refs;
pub mod maintain;
pub mod merge;
pub mod replay;
pub mod sealed;
pub mod settle;
mod union;

use std::cell::{Ref, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::history::packs::Packs;
use super::history::repo::Repo;
use super::index::{self, Index, Listings, Messages, Names, Parts, Pushed, Search, Stream, Tasks};
use super::{Lock, Store};
use crate::files;

/// Told how far a long job has come: what it does, and how many events it has done.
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

    /// The index as it stands. [`settle::refresh`] brings it up to date.
    pub fn index(&self) -> Result<Ref<'_, Index>> {
        // Another process may have replaced a damaged index while we held it open.
        if let Ok(mut slot) = self.index.try_borrow_mut()
            && !slot.as_ref().is_some_and(Index::is_current)
        {
            *slot = None;
            *slot = Some(Index::open(&self.local(index::FILE), self.clock)?);
        }
        Ref::filter_map(self.index.borrow(), Option::as_ref)
            .ok()
            .context("the index is closed")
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

    pub fn search(&self) -> Result<Search<Ref<'_, Index>>> {
        self.index().map(Search)
    }

    fn discard_index(&self) -> Result<()> {
        *self.index.try_borrow_mut()? = None;
        self.remove_index(index::FILE)
    }

    fn remove_index(&self, file: &str) -> Result<()> {
        // The log goes first: beside a new database, an old one would be damage of our own making.
        ["-wal", "-shm", ""]
            .iter()
            .try_for_each(|end| files::remove(&self.local(&format!("{file}{end}"))).map(drop))
    }

    fn repo(&self) -> Result<Repo> {
        Repo::open(&self.project.repo_dir())
    }

    fn packs(&self) -> Packs {
        Packs {
            repo_dir: self.project.repo_dir(),
        }
    }

    /// Runs `work` as the only writer of the history and the index.
    fn locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.locks.holding(Lock::Store, work)
    }

    pub fn progress(&self, doing: &str, done: usize) {
        self.on_progress.inspect(|tell| tell(doing, done));
    }
}
