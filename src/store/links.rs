//! Links: the other projects that this clone can write to.
//!
//! The list of links is beside the settings, where a sandboxed agent cannot write. How far each
//! link's mail has been carried is in `local/links/`. This module only stores both; the carrying
//! itself is an operation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::history::repo::BRANCH;
use super::project::Project;
use crate::files::{self, Survive};
use crate::model::Name;

/// The folder of the projects that stand for linked remotes.
const FAR_PROJECTS: &str = "settings/links";

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    /// A checkout's folder, or a remote's URL.
    pub target: String,
    /// Whether the target is a remote. We keep a remote's mail in a store of our own.
    pub is_remote: bool,
    /// What this project is called in the other project.
    pub known_as: Name,
}

/// How far a link's mail has been carried. Losing this record costs one reading of both histories.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The cursor in this project's events, and then the cursor in the other project's.
    pub cursors: [String; 2],
    /// The [`Links::stamp`] of both projects, from when their histories were last looked at.
    pub stamp: String,
    /// What identified the other project, and this project's name there. Both are kept after the
    /// link is removed.
    pub ends: Option<(String, Name)>,
}

pub struct Links {
    local: PathBuf,
}

impl Links {
    pub(super) fn at(local: &Path) -> Self {
        Self {
            local: local.to_owned(),
        }
    }

    /// The list of links. The file exists only while there are links.
    fn list_file(&self) -> PathBuf {
        self.local.join("settings/links.json")
    }

    pub fn has_any(&self) -> bool {
        self.list_file().exists()
    }

    pub fn all(&self) -> Result<BTreeMap<Name, Link>> {
        let links = files::read_json(&self.list_file())?;
        Ok(links.unwrap_or_default())
    }

    /// Adds or replaces the link of that name, or removes the link if `link` is `None`.
    pub fn set(&self, name: &Name, link: Option<Link>) -> Result<()> {
        let mut links = self.all()?;
        match link {
            Some(link) => links.insert(name.clone(), link),
            None => links.remove(name),
        };

        if links.is_empty() {
            files::remove(&self.list_file())?;
            return Ok(());
        }

        // The file is private, since a URL may hold a token.
        let bytes = serde_json::to_vec(&links)?;
        files::write_with_mode(&self.list_file(), &bytes, Survive::PowerCut, 0o600)
    }

    /// The folder of the project that stands for a linked remote. The folder is among the settings
    /// because that project has settings of its own, which can name programs.
    pub fn folder(&self, name: &Name) -> PathBuf {
        self.local.join(FAR_PROJECTS).join(name.as_str())
    }

    /// Whether this store is itself in such a folder, and so stands for a linked remote.
    pub fn is_far_end(&self) -> bool {
        let mut folders = self.local.ancestors();
        folders.any(|folder| folder.ends_with(Path::new("local").join(FAR_PROJECTS)))
    }

    fn progress_file(&self, name: &Name) -> PathBuf {
        self.local.join(format!("links/{name}.json"))
    }

    pub fn progress(&self, name: &Name) -> Result<Progress> {
        let progress = files::read_json(&self.progress_file(name))?;
        Ok(progress.unwrap_or_default())
    }

    pub fn save_progress(&self, name: &Name, progress: &Progress) -> Result<()> {
        files::write_json(&self.progress_file(name), progress, Survive::Kill)
    }

    /// Text that changes whenever the project's history or trust changes.
    pub fn stamp(project: &Project) -> String {
        let head = std::fs::read_to_string(project.repo_dir().join(BRANCH)).unwrap_or_default();
        let trust_stamp = files::stamp(&project.settings_dir().join("trust.json"));
        head + &trust_stamp
    }
}
