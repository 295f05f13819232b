//! A session: one conversation in a client on this machine.
//!
//! These types are the facts that the store keeps about a session. They never leave the machine.
//! Whether a session is alive is decided elsewhere, from these facts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Id, Name};
use crate::platform::Process;

/// The longest id of a client's that is used unchanged as a file name.
const MAX_PLAIN_ID_LENGTH: usize = 64;

/// A client's id for a session, made safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionId(String);

impl SessionId {
    /// Keeps an id that is safe as a file name, and hashes any other. An empty id gives `None`.
    pub fn new(id: &str) -> Option<Self> {
        if id.is_empty() {
            return None;
        }

        let is_plain = id.len() <= MAX_PLAIN_ID_LENGTH
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if is_plain {
            Some(Self(id.to_owned()))
        } else {
            Some(Self(Id::of(id.as_bytes()).to_string()))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// How the client was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// A person is at the client's terminal.
    Attended,
    /// A program feeds the client prompts.
    Streaming,
    /// The client prints one result and exits.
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

/// The stored record of a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub client: String,
    pub name: Name,
    /// Whether `name` was generated, and not chosen.
    pub generated: bool,
    /// The `AGENT_MAIL_NAME` that the session started with.
    pub started_with: Option<Name>,
    /// Whether the session's `AGENT_MAIL_NAME` was not a valid name. The session's shell has the
    /// same variable, and commands run there must not fail on it.
    #[serde(default)]
    pub started_with_bad_name: bool,
    pub process: Option<Process>,
    pub mode: Mode,
    /// Other processes that were running this same session when `process` took it up, as after a
    /// second `--resume`.
    #[serde(default)]
    pub other_processes: Vec<Process>,
    /// The worktree in which the session last ran a hook.
    pub worktree: PathBuf,
    /// A mode that restricts the client, such as `plan`, if the session's last turn was in one.
    #[serde(default)]
    pub restricted_mode: Option<String>,
    /// The token of the start that the session came of. A person's own session has none.
    #[serde(default)]
    pub start_token: Option<String>,
    /// The path of the transcript. It is set only for a client whose transcripts we can read.
    #[serde(default)]
    pub transcript: Option<PathBuf>,
    /// The path of the transcript, for a client that records its tokens there.
    #[serde(default)]
    pub token_log: Option<PathBuf>,
    /// The name of the bell's folder, which the client watches. The bell outlives `/clear` and a
    /// change of name.
    pub bell: SessionId,
    /// Which installed copy of the hook serves the session. Any other copies stay silent.
    pub via: Option<String>,
    pub ended: bool,
    /// Whether the session was headless, and ended before its turn had finished.
    #[serde(default)]
    pub ended_mid_turn: bool,
    /// Whether the session ended by `/clear`, so that a successor is about to start in the same
    /// process.
    pub cleared: bool,
    /// Whether the session ran `msg leave`. If so, it takes no mail until it joins again.
    pub left: bool,
    /// Something about the session's name that the session has yet to be told.
    pub news: Option<String>,
    /// The store's inode. A copy of the project has another inode, and so it has none of the
    /// original's sessions.
    pub home: u64,
}

impl Session {
    /// The `client` of a session that stands for an MCP connection.
    pub const CONNECTION: &str = "mcp";

    /// Whether the session stands for an MCP connection. Such a session gives way to any session
    /// that has hooks, since the two may be the same agent.
    pub fn is_connection(&self) -> bool {
        self.client == Self::CONNECTION
    }
}
