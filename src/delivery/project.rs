//! Finding the project that a hook call belongs to.
//!
//! A session belongs to the project that its client was started in, wherever its shell has gone
//! since. If there is no store there, the session may have joined a project from outside.

use std::path::Path;

use crate::context::{FileContext, session_project};
use crate::env::Env;
use crate::model::SessionId;
use crate::store::Project;

/// Returns `None` if the session belongs to no project that has a store.
pub fn find_project(cwd: &Path, env: Env, session: Option<&SessionId>) -> Option<FileContext> {
    let project = match find_by_folder(cwd, &env) {
        Some(project) => project,
        None => session_project::find(Some(cwd), &env, session)?,
    };
    Some(FileContext::new(project, env))
}

fn find_by_folder(cwd: &Path, env: &Env) -> Option<Project> {
    let data_dir = env.data_dir.as_deref();
    let start_dir = match env.client_dir.as_deref() {
        Some(dir) if dir != cwd => dir,
        _ => return Project::find(cwd, data_dir),
    };

    let resolved_dir = start_dir.canonicalize();
    let started_in = Project::find(resolved_dir.as_deref().unwrap_or(start_dir), data_dir)?;

    // The session's current folder may be another worktree of the same project.
    match Project::find(cwd, data_dir) {
        Some(current) if current.store == started_in.store => Some(current),
        _ => Some(started_in),
    }
}
