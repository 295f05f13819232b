//! Which project each session belongs to. It is noted in the user's data directory, so that it can be found from
//! whatever folder the session has gone to.

use std::path::{Path, PathBuf};

use super::{GitDirs, Project};
use crate::files::{self, Survive};

pub struct SessionProjects(PathBuf);

impl SessionProjects {
    pub fn at(data_dir: &Path) -> Self {
        Self(data_dir.join("sessions"))
    }

    /// Without the note, the session's project is still found from any folder inside it. So a failure is ignored.
    pub fn note(&self, key: &str, project: &Project) {
        let _ = files::write_json(&self.0.join(key), project, Survive::Kill);
    }

    pub fn get(&self, key: &str) -> Option<Project> {
        let project: Project = files::read_json(&self.0.join(key))
            .ok()?
            .filter(Project::has_store)?;
        if project.top.exists() {
            return Some(project);
        }
        // Its worktree has been removed.
        let git = project.git.map(|git| GitDirs {
            own: git.common.clone(),
            ..git
        });
        Some(Project {
            top: project.main.clone(),
            git,
            ..project
        })
    }

    pub fn forget(&self, key: &str) {
        let _ = files::remove(&self.0.join(key));
    }
}
