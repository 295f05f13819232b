//! Which sessions run here, and which names they hold. Presence stays out of git.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::files::{self, Survive};
use crate::model::{Id, Name, Time};
use crate::platform::Process;

/// With no process to look at, a session that has been silent this long counts as gone.
const SILENCE: Duration = Duration::from_secs(12 * 3600);

/// A client's id for a session, made safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionId(String);

impl SessionId {
    pub fn new(id: &str) -> Option<Self> {
        let is_plain = id.len() <= 64 && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
        (!id.is_empty()).then(|| Self(if is_plain { id.to_owned() } else { Id::of(id.as_bytes()).to_string() }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How the client was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// A person is at its terminal.
    Attended,
    /// A program feeds it prompts.
    Streaming,
    /// It prints one result and exits.
    OneShot,
}

/// What the session's last hook showed it to be doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Activity {
    Idle = b'i',
    /// Waiting for the model.
    Thinking = b't',
    InTool = b'r',
    /// Waiting for a permission.
    Blocked = b'b',
    /// Stopped by an API error.
    Failed = b'f',
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub client: String,
    pub name: Name,
    pub generated: bool,
    /// The `AGENT_MAIL_NAME` that it started with.
    pub started_with: Option<Name>,
    /// It started with one that could not be a name. Its shell has that too, and must not fail on it.
    #[serde(default)]
    pub started_with_bad_name: bool,
    pub process: Option<Process>,
    pub mode: Mode,
    pub worktree: PathBuf,
    /// If it is one that we can read.
    #[serde(default)]
    pub transcript: Option<PathBuf>,
    /// The folder that its client watches. It outlives `/clear` and a change of name.
    pub bell: SessionId,
    /// Of several installed copies of the hook, the one that serves it. The others stay silent.
    pub via: Option<String>,
    pub ended: bool,
    /// It ended by `/clear`, so a successor is about to start in the same process.
    pub cleared: bool,
    /// It ran `msg leave`, and takes no mail until it joins again.
    pub left: bool,
    /// Something that it has yet to be told about its name.
    pub news: Option<String>,
    /// The store's inode. A copy of the project has another, and none of the original's sessions.
    pub home: u64,
}

impl Store {
    fn session_file(&self, id: &SessionId, extension: &str) -> PathBuf {
        self.local("sessions").join(format!("{}.{extension}", id.0))
    }

    pub fn session(&self, id: &SessionId) -> Result<Option<Session>> {
        files::read_json(&self.session_file(id, "json"))
    }

    /// Saves the record, and makes it the holder of its name unless it is over.
    /// The caller holds the sessions lock.
    pub fn save_session(&self, session: &Session) -> Result<()> {
        if let Some(before) = self.session(&session.id)?.filter(|before| before.name != session.name) {
            self.release_name(&before)?;
        }
        files::write_json(&self.session_file(&session.id, "json"), session, Survive::PowerCut)?;
        if session.left {
            return self.release_name(session);
        }
        if session.ended {
            return Ok(());
        }
        files::write(&self.local("held").join(session.name.as_str()), session.id.0.as_bytes(), Survive::Kill)
    }

    pub fn release_name(&self, session: &Session) -> Result<()> {
        if self.holder(&session.name)?.is_some_and(|holder| holder.id == session.id) {
            files::remove(&self.local("held").join(session.name.as_str()))?;
        }
        Ok(())
    }

    /// The last session here to hold the name, live or not.
    pub fn holder(&self, name: &Name) -> Result<Option<Session>> {
        let id = files::read(&self.local("held").join(name.as_str()))?.unwrap_or_default();
        let Some(id) = SessionId::new(&String::from_utf8_lossy(&id)) else { return Ok(None) };
        self.session(&id)
    }

    pub fn live_holder(&self, name: &Name) -> Result<Option<Session>> {
        Ok(self.holder(name)?.filter(|session| session.name == *name && self.is_live(session)))
    }

    pub fn holders(&self) -> Result<Vec<Session>> {
        let names = files::list(&self.local("held"))?.into_iter().filter_map(|name| Name::try_from(name).ok());
        names.filter_map(|name| self.holder(&name).transpose()).collect()
    }

    /// Every session on record, also those that hold no name. There may be many.
    pub fn all_sessions(&self) -> Result<Vec<Session>> {
        let files = files::list(&self.local("sessions"))?;
        let ids = files.iter().filter_map(|file| SessionId::new(file.strip_suffix(".json")?));
        ids.filter_map(|id| self.session(&id).transpose()).collect()
    }

    pub fn live_sessions(&self) -> Result<Vec<Session>> {
        Ok(self.holders()?.into_iter().filter(|session| self.is_live(session)).collect())
    }

    pub fn is_live(&self, session: &Session) -> bool {
        let recent = || self.activity(&session.id).is_some_and(|(_, seen)| Time::now().since(seen) < SILENCE);
        !session.ended
            && !session.left
            && session.home == self.home()
            && session.process.as_ref().and_then(Process::is_alive).unwrap_or_else(recent)
    }

    pub fn home(&self) -> u64 {
        fs::metadata(&self.project.store).map_or(0, |store| store.ino())
    }

    /// Where the layer above counts the session's sends.
    pub fn rate_file(&self, id: &SessionId) -> PathBuf {
        self.session_file(id, "rate")
    }

    pub fn set_activity(&self, id: &SessionId, activity: Activity) -> Result<()> {
        files::mark(&self.session_file(id, "state"), &[activity as u8])
    }

    /// What it is doing, and when it last showed a sign of life.
    pub fn activity(&self, id: &SessionId) -> Option<(Activity, Time)> {
        use Activity::*;
        let path = self.session_file(id, "state");
        let (byte, seen) = (fs::read(&path).ok()?.first().copied(), fs::metadata(&path).ok()?.modified().ok()?);
        let activity = [Thinking, InTool, Blocked, Failed].into_iter().find(|known| Some(*known as u8) == byte);
        Some((activity.unwrap_or(Idle), Time::at(seen)))
    }

    /// Notes that a subagent's shell command runs. Its environment is the same as its parent's.
    pub fn set_subagent_in_shell(&self, id: &SessionId, agent: &SessionId, running: bool) -> Result<()> {
        let path = self.session_file(id, "subagents").join(&agent.0);
        if running { files::mark(&path, b".") } else { files::remove(&path).map(drop) }
    }

    pub fn has_subagent_in_shell(&self, id: &SessionId) -> bool {
        // Esc leaves the mark behind, and no command runs longer than this in the foreground.
        const LONGEST_COMMAND: Duration = Duration::from_secs(600);
        files::walk(&self.session_file(id, "subagents"))
            .iter()
            .any(|mark| files::age(mark).is_some_and(|age| age < LONGEST_COMMAND))
    }

    /// Drops the records of sessions that ended long ago. Returns the generated names that go with them.
    pub fn forget_sessions(&self, after: Duration) -> Result<Vec<Name>> {
        let mut names = Vec::new();
        for session in self.all_sessions()?.into_iter().filter(|session| !self.is_live(session)) {
            let id = session.id.clone();
            if self.activity(&id).is_none_or(|(_, seen)| Time::now().since(seen) > after) {
                if self.holder(&session.name)?.is_none_or(|holder| holder.id == id) {
                    let _ = fs::remove_dir_all(self.bell_dir(&session));
                    names.extend(session.generated.then(|| session.name.clone()));
                }
                self.release_name(&session)?;
                let _ = fs::remove_dir_all(self.session_file(&id, "subagents"));
                files::remove(&self.rate_file(&id))?;
                files::remove(&self.session_file(&id, "state"))?;
                files::remove(&self.session_file(&id, "json"))?;
            }
        }
        Ok(names)
    }
}
