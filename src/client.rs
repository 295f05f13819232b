//! The agent clients. Each is a row of this table, and a file in `hooks/`.

pub mod transcript;

use anyhow::Result;

use crate::error::FaultKind::Invalid;
use crate::{limits, text};

/// What a hook event means to us, whatever the client calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    Start,
    Prompt,
    BeforeTool,
    AfterTools,
    Stop,
    ApiError,
    Notification,
    /// A file that the client watches for us has changed.
    Bell,
    ChangedFolder,
    End,
}

/// How a hook makes a finishing turn go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Continuation {
    Context,
    Block,
}

/// How a hook refuses a tool call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    /// `permissionDecision`, inside `hookSpecificOutput`.
    Permission,
    /// A top-level `decision`.
    Decision,
}

pub struct Client {
    pub name: &'static str,
    pub title: &'static str,
    /// The handlers to install, in the client's own format.
    pub hooks: &'static str,
    /// The settings file that is this clone's own, and the one that is committed.
    pub settings: &'static str,
    pub shared_settings: &'static str,
    pub settings_allow_comments: bool,
    /// What its user must do before it runs a project's hooks, if we have to say so.
    pub trust_step: Option<&'static str>,
    /// Whether its sandbox is opened by a permission profile, which only its user may choose.
    pub needs_profile: bool,
    pub events: &'static [(&'static str, HookEvent)],
    /// The most context that one hook output carries, as `measure` counts it.
    pub cap: usize,
    pub measure: fn(&str) -> usize,
    pub continuation: Continuation,
    pub denial: Denial,
    /// Whether `continue: false` beside a denial ends the turn.
    pub can_end_turn: bool,
    /// When a warning about a tool call can reach the model.
    pub warns_at: HookEvent,
    /// Whether it watches files for us, and so can be woken.
    pub can_wake: bool,
    /// Whether we can read in its transcript what the model got.
    pub has_proof: bool,
    /// Variables that it sets for shell commands: any that shows it is there, its session's id, its own pid.
    pub marker_variable: &'static str,
    pub session_variable: Option<&'static str>,
    pub pid_variable: Option<&'static str>,
    /// Arguments that make it print one result and exit, unless one of `streaming_flags` is there too.
    pub one_shot_flags: &'static [&'static str],
    pub streaming_flags: &'static [&'static str],
    pub edit_tools: &'static [&'static str],
    pub shell_tool: &'static str,
}

pub static CLAUDE: Client = Client {
    name: "claude",
    title: "Claude Code",
    hooks: include_str!("../hooks/hooks.json"),
    settings: ".claude/settings.local.json",
    shared_settings: ".claude/settings.json",
    settings_allow_comments: false,
    trust_step: None,
    needs_profile: false,
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolBatch", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("StopFailure", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
        ("FileChanged", HookEvent::Bell),
        ("CwdChanged", HookEvent::ChangedFolder),
        ("SessionEnd", HookEvent::End),
    ],
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    continuation: Continuation::Context,
    denial: Denial::Permission,
    can_end_turn: true,
    warns_at: HookEvent::BeforeTool,
    can_wake: true,
    has_proof: true,
    marker_variable: "CLAUDECODE",
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    pid_variable: Some("CLAUDE_PID"),
    one_shot_flags: &["-p", "--print"],
    streaming_flags: &["--input-format"],
    edit_tools: &["Edit", "Write", "MultiEdit", "NotebookEdit"],
    shell_tool: "Bash",
};

static CODEX: Client = Client {
    name: "codex",
    title: "Codex",
    hooks: include_str!("../hooks/codex.json"),
    settings: ".codex/hooks.json",
    shared_settings: ".codex/hooks.json",
    settings_allow_comments: false,
    trust_step: Some("start it here, trust the folder, and trust the hooks when it asks, or in /hooks"),
    needs_profile: true,
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("SessionEnd", HookEvent::End),
    ],
    cap: 9_000,
    measure: str::len,
    continuation: Continuation::Block,
    denial: Denial::Permission,
    can_end_turn: false,
    warns_at: HookEvent::BeforeTool,
    can_wake: false,
    has_proof: false,
    marker_variable: "CODEX_THREAD_ID",
    session_variable: Some("CODEX_THREAD_ID"),
    pid_variable: None,
    one_shot_flags: &["exec", "e"],
    streaming_flags: &[],
    edit_tools: &["apply_patch"],
    shell_tool: "Bash",
};

static GEMINI: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    hooks: include_str!("../hooks/gemini.json"),
    settings: ".gemini/settings.json",
    shared_settings: ".gemini/settings.json",
    settings_allow_comments: true,
    trust_step: Some("start it in the project's top folder, and trust that folder"),
    needs_profile: false,
    events: &[
        ("SessionStart", HookEvent::Start),
        ("BeforeAgent", HookEvent::Prompt),
        ("BeforeTool", HookEvent::BeforeTool),
        ("AfterTool", HookEvent::AfterTools),
        ("AfterAgent", HookEvent::Stop),
        ("SessionEnd", HookEvent::End),
    ],
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    continuation: Continuation::Block,
    denial: Denial::Decision,
    can_end_turn: true,
    warns_at: HookEvent::AfterTools,
    can_wake: false,
    has_proof: false,
    marker_variable: "GEMINI_CLI",
    session_variable: None,
    pid_variable: None,
    one_shot_flags: &["-p", "--prompt"],
    streaming_flags: &[],
    edit_tools: &["write_file", "replace"],
    shell_tool: "run_shell_command",
};

pub static CLIENTS: [&Client; 3] = [&CLAUDE, &CODEX, &GEMINI];

impl Client {
    pub fn named(name: &str) -> Result<&'static Self> {
        CLIENTS.into_iter().find(|client| client.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names = text::join(CLIENTS.map(|client| client.name), CLIENTS.len());
            Invalid.error(format!("{name:?} is not a client that agent-mail knows"), format!("use one of: {names}"))
        })
    }

    pub fn moment(&self, event: &str) -> Option<HookEvent> {
        self.events.iter().find(|(name, _)| *name == event).map(|(_, moment)| *moment)
    }

    pub fn event(&self, moment: HookEvent) -> &'static str {
        self.events.iter().find(|(_, known)| *known == moment).map_or("", |(name, _)| name)
    }
}
