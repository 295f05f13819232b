//! Everything that is kept on disk for one clone.
//!
//! [`Store`] is the plain files, which is all that `hook-prompt` opens. [`Database`] adds the history in git and the
//! index in SQLite. An event goes to the spool first; `database::settle` takes it from there.

pub mod access;
mod alerts;
mod attachments;
mod bells;
mod damage;
pub mod database;
mod failures;
pub mod history;
mod inboxes;
pub mod index;
mod jobs;
mod keys;
pub mod links;
mod locks;
mod mirror;
mod project;
mod reservations;
pub mod session_projects;
mod sessions;
mod showings;
mod spool;
mod watchers;
mod witnesses;

use std::path::PathBuf;

pub use alerts::Alert;
pub use database::Database;
pub use jobs::Job;
pub use keys::Sealed;
pub use locks::{Lock, Stuck};
pub use mirror::write_inside;
pub use project::{FOLDER, GitDirs, Project};
pub use showings::Showing;
pub use spool::Backlog;
pub use watchers::Watch;

use crate::model::{Clock, SessionId};

pub struct Store {
    pub project: Project,
    pub clock: Clock,
    pub spool: spool::Spool,
    pub inboxes: inboxes::Inboxes,
    pub attachments: attachments::Attachments,
    pub showings: showings::Showings,
    pub sessions: sessions::Sessions,
    pub reservations: reservations::Reservations,
    pub keys: keys::Keys,
    pub links: links::Links,
    pub locks: locks::Locks,
    pub bells: bells::Bells,
    pub alerts: alerts::Alerts,
    pub jobs: jobs::Jobs,
    pub watchers: watchers::Watchers,
    pub mirror: mirror::Mirror,
    pub damage: damage::Damage,
    pub failures: failures::Failures,
}

impl Store {
    /// Touches no file: hooks pay only for what they use.
    pub fn open(project: Project, clock: Clock) -> Self {
        let (root, local) = (&project.store, project.store.join("local"));
        Self {
            spool: spool::Spool::at(root),
            inboxes: inboxes::Inboxes::at(&local),
            attachments: attachments::Attachments::at(&local),
            showings: showings::Showings::at(&local),
            sessions: sessions::Sessions::at(root, clock),
            reservations: reservations::Reservations::at(&local),
            keys: keys::Keys::at(&local),
            links: links::Links::at(&local),
            locks: locks::Locks::at(&local),
            bells: bells::Bells::at(root, clock),
            alerts: alerts::Alerts::at(&local),
            jobs: jobs::Jobs::at(&local),
            watchers: watchers::Watchers::at(&local, "pulse"),
            mirror: mirror::Mirror::of(project.clone()),
            damage: damage::Damage::at(&local),
            failures: failures::Failures::at(&local, clock),
            project,
            clock,
        }
    }

    /// One system call, for choosing which store to open.
    pub fn has_session(project: &Project, id: &SessionId) -> bool {
        project
            .store
            .join(format!("local/sessions/{}.json", id.as_str()))
            .exists()
    }

    /// A file of this clone's own, which never travels.
    pub fn local(&self, path: &str) -> PathBuf {
        self.project.store.join("local").join(path)
    }

    /// What the user's `git fetch` had brought at the last import. Healing empties it.
    pub fn pull_stamps(&self) -> PathBuf {
        self.local("pulled.json")
    }
}
