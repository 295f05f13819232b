//! A session: one conversation in an agent client on this machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Id, Name};
use crate::platform::Process;

/// A client's id for a session, made safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionId(String);

impl SessionId {
    pub fn new(id: &str) -> Option<Self> {
        let is_plain = id.len() <= 64
            && id
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
        (!id.is_empty()).then(|| {
            Self(if is_plain {
                id.to_owned()
            } else {
                Id::of(id.as_bytes()).to_string()
            })
        })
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
    /// Its `AGENT_MAIL_NAME` was not a valid name. Its shell has the same variable, and must not fail on it.
    #[serde(default)]
    pub started_with_bad_name: bool,
    pub process: Option<Process>,
    pub mode: Mode,
    /// Other processes that were running this same session when `process` took it up, as after a second `--resume`.
    #[serde(default)]
    pub other_processes: Vec<Process>,
    pub worktree: PathBuf,
    /// Set only for a client whose transcripts we can read.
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

impl Session {
    /// The `client` of a session that stands for an MCP connection.
    pub const CONNECTION: &str = "mcp";

    /// It gives way to any session that has hooks, since that may be the same agent.
    pub fn is_connection(&self) -> bool {
        self.client == Self::CONNECTION
    }
}
