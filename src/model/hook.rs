//! A hook's call and its answer, in the same words for every client.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::SessionId;

/// All that a wake says. The hook that it sets off brings the mail.
pub const WAKE: &str = "agent-mail: new mail";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    /// The client has opened a session, and no answer can reach its model yet.
    Open,
    Start,
    #[default]
    Prompt,
    BeforeTool,
    AfterTools,
    /// The turn is about to finish.
    Stop,
    ApiError,
    /// The user has stopped the turn.
    Interrupted,
    Notification,
    /// The session's bell has rung.
    Bell,
    ChangedFolder,
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PromptSource {
    #[default]
    User,
    /// Our own wake, and nothing else. Only such a prompt may be dropped.
    Wake,
    /// The client's own news, such as a background task's result.
    Client,
    /// What we answered at the finish of the turn.
    Continuation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitsFor {
    Permission,
    Prompt,
}

#[derive(Default, Serialize, Deserialize)]
pub struct HookCall {
    pub event: HookEvent,
    /// `None` when the hook is run by hand.
    pub session: Option<SessionId>,
    pub subagent: Option<SessionId>,
    pub title: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The session starts or ends because of `/clear`.
    pub is_clear: bool,
    pub is_compaction: bool,
    pub prompt: PromptSource,
    pub waits_for: Option<WaitsFor>,
    /// At the finish: what the model said last.
    pub last_words: Option<String>,
    /// The tool runs a shell command.
    pub is_shell: bool,
    /// The files that the tool changes.
    pub edits: Vec<PathBuf>,
    /// The caller is not a client that we know, whatever `--client` says.
    pub is_foreign: bool,
    /// What we answer is not known to reach the model.
    pub may_lose_answer: bool,
    /// What we answer goes into the system prompt, which is no place for new mail: it is rebuilt, and it has authority.
    pub is_system_prompt: bool,
    /// For a client that does not mark its subagents' calls: whether this tool is the one that runs a subagent.
    pub delegates: Option<bool>,
    /// The client's process, where the hook's parent is another.
    pub client_pid: Option<u32>,
    /// The client would not show what we answer for the person.
    pub hides_notes: bool,
    /// The settings file in which the caller may have hooks of its own, which then serve it alone.
    pub yields_to: Option<PathBuf>,
    /// Our listener makes this call, and not the client.
    pub is_listeners: bool,
    /// The client's own JSON, unless it is huge. It is parsed again only to see what a tool printed.
    pub payload: String,
}

#[derive(Default)]
pub struct HookAnswer {
    /// For the model.
    pub context: String,
    /// For the person, a line each.
    pub notes: Vec<String>,
    /// The bell's folder, for the client to watch.
    pub watch: Option<PathBuf>,
    pub verdict: Verdict,
}

/// There is no `Allow`: that would override the user's permission rules.
#[derive(Default)]
pub enum Verdict {
    #[default]
    None,
    /// Drop a wake that has nothing left to deliver.
    DropPrompt,
    Deny {
        reason: String,
        end_turn: bool,
    },
}
