//! Events on disk and in git, and the state that is derived from them.
//!
//! An event is first written to the spool. Whoever holds the store's lock then commits it,
//! folds it into the index, and files it in inboxes. See `docs/architecture.md`.

mod alerts;
mod audit;
mod bell;
mod catch_up;
mod commit;
mod damage;
mod first_merge;
mod heal;
mod inbox;
pub mod index;
mod lock;
mod log;
mod maintain;
mod merge;
mod mirror;
mod objects;
mod packs;
mod project;
mod raw_pack;
mod repo;
mod reservations;
mod sessions;
mod settle;
mod shortcuts;
mod spool;
mod trust;
mod union;
mod watch;

use std::cell::{OnceCell, Ref, RefCell};
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use alerts::Alert;
pub use inbox::Entry;
pub use lock::{Lock, Wait};
pub use merge::{Merged, Source, is_malformed_history};
pub use mirror::write_inside;
pub use project::{FOLDER, GitDirs, Project};
pub use reservations::Reservation;
pub use sessions::{Activity, Mode, Session, SessionId};
pub use spool::Backlog;
pub use trust::Trust;
pub use watch::Watch;

use crate::error::FaultKind::Failed;
use crate::files::{self, Survive};
use crate::format::Key;
use crate::model::Id;
use index::Index;

/// Told how far a long job has come: what it does, and how many events it has done.
pub type OnProgress = fn(&str, usize);

/// Work that is left for whichever process can next do it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// `.agent-mail/` lacks files, as after a send from a sandbox.
    Mirror,
    Repack,
    /// A purged message may still be in unreachable objects.
    Scrub,
    /// Alerts wait for the notify command.
    Notify,
    /// Look at the remote now.
    Sync,
    /// A live session has a request, and may get stuck with it.
    Oversee,
}

impl Job {
    fn file(self) -> &'static str {
        match self {
            Self::Mirror => "chores/mirror",
            Self::Repack => "chores/repack",
            Self::Scrub => "chores/scrub",
            Self::Notify => "chores/notify",
            Self::Sync => "chores/sync",
            Self::Oversee => "chores/oversee",
        }
    }
}

pub struct Store {
    pub project: Project,
    pub on_progress: Option<OnProgress>,
    key: OnceCell<Key>,
    index: RefCell<Option<Index>>,
    /// The event that this process spooled last. Its signature needs no check.
    spooled: RefCell<Option<Id>>,
}

impl Store {
    /// Touches no file: hooks pay only for what they use.
    pub fn open(project: Project) -> Self {
        Self {
            project,
            on_progress: None,
            key: OnceCell::new(),
            index: RefCell::new(None),
            spooled: RefCell::new(None),
        }
    }

    /// Makes whatever is missing of a store.
    pub fn create(project: Project) -> Result<Self> {
        let store = Self::open(project);
        store.locked(|| {
            // Made before any send, so that no sender rests on a folder that another has yet to sync.
            for folder in [store.spool("new"), store.spool("kept"), store.settings_dir()] {
                files::make_folder(&folder, Survive::PowerCut)?;
            }
            if files::read(&store.local("key"))?.is_none() {
                let key = Key::generate()?.encode();
                files::write_with_mode(&store.local("key"), key.as_bytes(), Survive::PowerCut, 0o600)?;
            }
            store.claim_key(store.key()?)?;
            store.settle_locked()?;
            store.restore_mirror()
        })?;
        Ok(store)
    }

    pub fn local(&self, path: &str) -> PathBuf {
        self.project.store.join("local").join(path)
    }

    /// Settings and trust. The client's sandbox is told to keep this folder read-only.
    pub fn settings_dir(&self) -> PathBuf {
        self.local("settings")
    }

    pub fn repo_dir(&self) -> PathBuf {
        self.project.store.join("repo")
    }

    /// Signs with a key from outside the store, as CI does.
    pub fn use_key(&self, key: Key) -> Result<()> {
        if !self.trust()?.own.contains(&key.machine()) {
            self.locked(|| self.claim_key(&key))?;
        }
        let _ = self.key.set(key);
        Ok(())
    }

    pub fn key(&self) -> Result<&Key> {
        if let Some(key) = self.key.get() {
            return Ok(key);
        }
        let path = self.local("key");
        let text = files::read(&path)?.unwrap_or_default();
        let key = Key::decode(&String::from_utf8_lossy(&text)).ok_or_else(|| {
            Failed.error(
                format!("this machine's key, {}, is missing or damaged", path.display()),
                "restore it from a backup, or move it away and run `msg init` to make a new one",
            )
        })?;
        Ok(self.key.get_or_init(|| key))
    }

    /// The index as it stands. [`Self::refresh`] brings it up to date.
    pub fn index(&self) -> Result<Ref<'_, Index>> {
        // Another process may have replaced a damaged index while we held it open.
        if let Ok(mut slot) = self.index.try_borrow_mut()
            && !slot.as_ref().is_some_and(Index::is_current)
        {
            *slot = None;
            *slot = Some(Index::open(&self.local("index.sqlite"))?);
        }
        Ref::filter_map(self.index.borrow(), Option::as_ref).ok().context("the index is closed")
    }

    pub fn ask_for(&self, chore: Job) -> Result<()> {
        files::open_or_create(&self.local(chore.file())).map(drop)
    }

    /// Whether the chore was asked for. It is now the caller's.
    pub fn take_chore(&self, chore: Job) -> Result<bool> {
        files::remove(&self.local(chore.file()))
    }

    pub fn is_asked_for(&self, chore: Job) -> bool {
        self.local(chore.file()).exists()
    }

    pub fn has_chores(&self) -> bool {
        files::list(&self.local("chores")).is_ok_and(|chores| !chores.is_empty())
    }

    /// A folder in which a file changes whenever there is something new.
    fn pulse_dir(&self) -> PathBuf {
        self.local("pulse")
    }

    /// Wakes every [`Watch`]. They also poll, so a failure only delays them.
    pub fn pulse(&self) {
        let _ = files::mark(&self.local("pulse/beat"), b".");
    }

    pub fn progress(&self, doing: &str, done: usize) {
        self.on_progress.inspect(|tell| tell(doing, done));
    }
}
