//! Which project each session belongs to.
//!
//! The records are in the user's data directory, outside every store, so that a session's project
//! can be found from whatever folder the session has moved to. Without a record, the project is
//! still found from any folder inside it, so failures here are ignored.

use std::path::{Path, PathBuf};

use super::project::Project;
use crate::files::{self, Survive};

pub struct SessionProjects {
    dir: PathBuf,
}

impl SessionProjects {
    pub fn at(data_dir: &Path) -> Self {
        Self {
            dir: data_dir.join("sessions"),
        }
    }

    pub fn record(&self, key: &str, project: &Project) {
        let _ = files::write_json(&self.dir.join(key), project, Survive::Kill);
    }

    /// The recorded project, if it still has a store.
    pub fn get(&self, key: &str) -> Option<Project> {
        let Ok(Some(mut project)) = files::read_json::<Project>(&self.dir.join(key)) else {
            return None;
        };
        if !project.has_store() {
            return None;
        }

        // If the session's worktree has been removed, the main checkout stands in.
        project = project.or_surviving_checkout();
        if !project.top.exists() {
            project.top = project.main.clone();
            if let Some(git) = &mut project.git {
                git.own = git.common.clone();
            }
        }
        Some(project)
    }

    pub fn forget(&self, key: &str) {
        let _ = files::remove(&self.dir.join(key));
    }
}
