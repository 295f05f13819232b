//! Making a live Claude Code session read its settings again.
//!
//! The client watches its settings folders. When a project's `.claude/` is deleted, it drops the
//! hooks and loses that watch, so it never notices the folder's return. But a change to any settings
//! file that it still watches makes it read them all, and a new time stamp is change enough. This
//! was observed in version 2.1.358.

use std::path::PathBuf;

use super::claude;
use crate::model::Session;

/// The user's own settings file, which this session watches whether or not the file exists. `None`
/// for a session of another client.
pub fn watched_file(session: &Session) -> Option<PathBuf> {
    if session.client != claude::CLIENT.name {
        return None;
    }

    // The transcript is `projects/PROJECT/SESSION.jsonl` in the session's own configuration folder.
    let projects = session.transcript.as_ref()?.parent()?.parent()?;
    if !projects.ends_with("projects") {
        return None;
    }
    Some(projects.with_file_name("settings.json"))
}
