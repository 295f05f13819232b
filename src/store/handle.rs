//! [`Store`], the handle on all of a clone's plain files.
//!
//! Each field owns one kind of file. A field holds little more than paths, so opening a store
//! touches no file, and a hook pays only for the parts that it uses.

use std::path::PathBuf;

use anyhow::Result;

use super::alerts::Alerts;
use super::attachments::Attachments;
use super::bells::Bells;
use super::damage::Damage;
use super::denials::Denials;
use super::failures::Failures;
use super::inboxes::Inboxes;
use super::jobs::Jobs;
use super::keys::Keys;
use super::leases::Leases;
use super::links::Links;
use super::locks::Locks;
use super::mirror::Mirror;
use super::project::Project;
use super::reservations::Reservations;
use super::sessions::Sessions;
use super::spool::Spool;
use super::watchers::Watchers;
use crate::files::{self, Survive};
use crate::model::{Clock, ProjectMark, SessionId};

const PROJECT_MARK_FILE: &str = "project.json";

pub struct Store {
    pub project: Project,
    pub clock: Clock,
    pub spool: Spool,
    pub inboxes: Inboxes,
    pub attachments: Attachments,
    pub leases: Leases,
    pub sessions: Sessions,
    pub reservations: Reservations,
    pub keys: Keys,
    pub links: Links,
    pub locks: Locks,
    pub bells: Bells,
    pub alerts: Alerts,
    pub jobs: Jobs,
    /// Wakes the processes that wait for news: the worker, and commands such as `msg wait`.
    pub watchers: Watchers,
    pub mirror: Mirror,
    pub damage: Damage,
    pub denials: Denials,
    pub failures: Failures,
}

impl Store {
    pub fn open(project: Project, clock: Clock) -> Self {
        let root = &project.store;
        let local = root.join("local");

        Self {
            spool: Spool::at(root),
            inboxes: Inboxes::at(&local),
            attachments: Attachments::at(&local),
            leases: Leases::at(&local),
            sessions: Sessions::at(root, clock),
            reservations: Reservations::at(&local),
            keys: Keys::at(&local),
            links: Links::at(&local),
            locks: Locks::at(&local),
            bells: Bells::at(root, clock),
            alerts: Alerts::at(&local),
            jobs: Jobs::at(&local),
            watchers: Watchers::at(&local, "pulse"),
            mirror: Mirror::new(project.clone()),
            damage: Damage::at(&local),
            denials: Denials::at(&local, clock),
            failures: Failures::at(&local, clock),
            project,
            clock,
        }
    }

    /// Whether the project's store has a record of the session. This costs one system call, so it
    /// can be used to choose which store to open.
    pub fn has_session(project: &Project, id: &SessionId) -> bool {
        let record = format!("local/sessions/{}.json", id.as_str());
        project.store.join(record).exists()
    }

    /// The path of a file that belongs to this clone alone, and is never shared.
    pub fn local_file(&self, path: &str) -> PathBuf {
        self.project.store.join("local").join(path)
    }

    /// What this clone's events say of their project. `sync::project` works it out.
    pub fn project_mark(&self) -> Result<ProjectMark> {
        Ok(files::read_json(&self.local_file(PROJECT_MARK_FILE))?.unwrap_or_default())
    }

    pub fn save_project_mark(&self, mark: &ProjectMark) -> Result<()> {
        files::write_json(&self.local_file(PROJECT_MARK_FILE), mark, Survive::Kill)
    }

    /// The file that records what the user's `git fetch` had brought at the last import. Healing
    /// empties the file.
    pub fn pull_stamps(&self) -> PathBuf {
        self.local_file("pulled.json")
    }
}
