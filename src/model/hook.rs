//! A hook's call and its answer, in the same terms for every client.
//!
//! Each file in `clients/` reads its client's input into a [`HookCall`], and writes a
//! [`HookAnswer`] in the form that the client expects. A call has a serde form so that
//! `hook-prompt` can delegate it to `msg`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{OutageCause, SessionId};

/// The whole text of the prompt that wakes a session. The prompt sets off a hook, and that hook
/// brings the mail.
pub const WAKE: &str = "agent-mail: new mail";

/// The moment in a session at which the hook is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    /// The client has opened a session, and no answer can reach its model yet.
    Open,
    Start,
    #[default]
    Prompt,
    BeforeTool,
    /// The client is about to ask the person whether a tool call may run.
    PermissionRequest,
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

/// Where a prompt came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PromptSource {
    #[default]
    User,
    /// The prompt is our own wake text and nothing else. Only such a prompt may be dropped.
    Wake,
    /// The client wrote the prompt, for example to report a background task's result.
    Client,
    /// The prompt is what the hook answered when the turn was about to finish.
    Continuation,
}

/// What a client's notification says that the session needs from the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WaitsFor {
    Permission,
    Prompt,
}

/// What a client's transcript says of whether the model answered after a hook's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Found,
    Missing,
    /// The model was sent the prompt without the hook's output, as when another hook's replaced it.
    Displaced,
    /// There is no transcript, or none that we can read.
    Unknown,
}

/// What a client told the hook in one call.
#[derive(Default, Serialize, Deserialize)]
pub struct HookCall {
    pub event: HookEvent,
    /// `None` when the hook is run by hand.
    pub session: Option<SessionId>,
    pub subagent: Option<SessionId>,
    pub title: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The path of the transcript, for a client that records its tokens there.
    pub token_log: Option<PathBuf>,
    /// The session starts or ends because of `/clear`.
    pub is_clear: bool,
    pub is_compaction: bool,
    pub prompt: PromptSource,
    /// The prompt is queued behind a turn that is still running.
    pub joins_turn: bool,
    /// The prompt may be another hook's answer at the finish of a turn, which this client does not
    /// tell apart from a typed prompt.
    pub may_continue_turn: bool,
    /// The prompt as the model is to get it, if the hook's answer has to replace that text.
    pub prompt_to_extend: Option<String>,
    /// A file in which the client records each prompt as the model gets it.
    pub prompt_log: Option<PathBuf>,
    /// An answer that continued the turn could replace that of another hook.
    pub must_not_continue: bool,
    /// How many bytes the model has said in the turn that is finishing. It is set only for a client
    /// that reports a failed turn as a finish too.
    pub turn_text_length: Option<usize>,
    pub waits_for: Option<WaitsFor>,
    /// The kind of an API error, if the client says that it is a limit or a bill.
    pub api_error: Option<OutageCause>,
    /// The client's name for the mode that the turn is in, if the call says.
    pub permission_mode: Option<String>,
    /// What the model said last, if the turn is about to finish.
    #[serde(rename = "last_words")]
    pub last_words: Option<String>,
    /// The tool runs a shell command.
    pub is_shell: bool,
    /// The whole shell command, or else the tool and its file. It may hold secrets.
    pub tool_call: Option<String>,
    /// The tool calls that the client reports as denied, in the same form.
    pub denied_calls: Vec<String>,
    /// The files that the tool changes.
    pub edits: Vec<PathBuf>,
    /// The caller is not a client that we know, whatever `--client` says.
    pub is_foreign: bool,
    /// The hook's answer is not known to reach the model.
    pub may_lose_answer: bool,
    /// The hook's answer goes into the system prompt. New mail must stay out of that prompt,
    /// because the client rebuilds it and the model gives it authority.
    pub is_system_prompt: bool,
    /// Whether this tool is the one that runs a subagent. It is set only for a client that does not
    /// mark its subagents' calls.
    #[serde(rename = "delegates")]
    pub delegates: Option<bool>,
    /// The client's process, if that is not the hook's parent.
    pub client_pid: Option<u32>,
    /// The client would not show the person the notes in the hook's answer.
    pub hides_notes: bool,
    /// The settings file in which the caller may have hooks of its own. If it has, only those hooks
    /// serve the caller.
    pub yields_to: Option<PathBuf>,
    /// Our listener makes this call, and not the client.
    #[serde(rename = "is_listeners")]
    pub is_listeners: bool,
    /// The client's own JSON, unless that is huge. It is parsed again only to see what a tool
    /// printed.
    pub payload: String,
}

/// What the hook gives back to the client.
#[derive(Default)]
pub struct HookAnswer {
    /// Text for the model.
    pub context: String,
    /// Notes for the person, one line each.
    pub notes: Vec<String>,
    /// The bell's folder, for the client to watch.
    pub watch: Option<PathBuf>,
    pub verdict: Verdict,
}

/// What the client is to do with the prompt or the tool call. There is no `Allow`, because that
/// would override the user's permission rules.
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
