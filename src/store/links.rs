//! The other projects that this clone can write to. They are beside the settings, where a sandboxed agent cannot write.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Project;
use super::history::repo::BRANCH;
use crate::files::{self, Survive};
use crate::model::Name;

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    /// A checkout's folder, or a remote's URL.
    pub target: String,
    /// Whether it is a remote, whose mail we keep in a store of our own.
    pub is_remote: bool,
    /// What this project is called there.
    pub known_as: Name,
}

/// How far a link has been carried. Losing it costs one reading of both histories.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The cursors in this project's events, and in the other's.
    pub cursors: [String; 2],
    /// Both histories as they were when they were last looked at.
    pub stamp: String,
    /// What stood for the other project, and our name there. Both outlast the link.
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

    fn file(&self) -> PathBuf {
        self.local.join("settings/links.json")
    }

    pub fn has_any(&self) -> bool {
        self.file().exists()
    }

    pub fn all(&self) -> Result<BTreeMap<Name, Link>> {
        Ok(files::read_json(&self.file())?.unwrap_or_default())
    }

    /// `None` removes it.
    pub fn set(&self, name: &Name, link: Option<Link>) -> Result<()> {
        let mut all = self.all()?;
        all.remove(name);
        all.extend(link.map(|link| (name.clone(), link)));
        match all.is_empty() {
            true => files::remove(&self.file()).map(drop),
            // A URL may hold a token.
            false => files::write_with_mode(
                &self.file(),
                &serde_json::to_vec(&all)?,
                Survive::PowerCut,
                0o600,
            ),
        }
    }

    /// The project that stands for a remote. It has settings of its own, which can name programs.
    pub fn folder(&self, name: &Name) -> PathBuf {
        self.local.join("settings/links").join(name.as_str())
    }

    pub fn progress(&self, name: &Name) -> Result<Progress> {
        Ok(files::read_json(&self.local.join(format!("links/{name}.json")))?.unwrap_or_default())
    }

    pub fn save_progress(&self, name: &Name, progress: &Progress) -> Result<()> {
        files::write_json(
            &self.local.join(format!("links/{name}.json")),
            progress,
            Survive::Kill,
        )
    }

    /// Changes whenever that project's history or trust does.
    pub fn stamp(project: &Project) -> String {
        let head = std::fs::read_to_string(project.repo_dir().join(BRANCH)).unwrap_or_default();
        head + &files::stamp(&project.settings_dir().join("trust.json"))
    }
}
