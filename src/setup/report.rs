//! What an operation of this folder did, for a front end to show.

use std::path::PathBuf;

use crate::store::Project;

/// Each string is one line of output.
#[derive(Default)]
pub struct Report {
    pub store: PathBuf,
    pub changes: Vec<String>,
    /// What the user should know, or has to do by hand.
    pub notes: Vec<String>,
    /// What else could be installed.
    pub suggestions: Vec<String>,
    /// What an uninstall has not removed.
    pub leftovers: Vec<String>,
}

impl Report {
    pub(super) fn for_project(project: &Project) -> Self {
        Self {
            store: project.store.clone(),
            ..Self::default()
        }
    }

    pub(super) fn add_change(&mut self, change: impl Into<String>) {
        self.changes.push(change.into());
    }

    pub(super) fn add_note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }
}
