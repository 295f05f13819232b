//! The clients that we cannot run in our tests: Cursor, VS Code, other programs that read Claude
//! Code's settings, and an unknown `--client`.
//!
//! Nothing shows that our answer reaches their model. So they are told only that mail waits, and
//! have no session. This file also detects when such a program calls a hook that was installed for
//! another client.

use serde_json::{Value, json};

use super::client::{Client, Lookup, Variables};
use super::command_line::Launch;
use super::dialect::copy_to_top_level;
use super::install::{ANY_VERSION, Install, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions::{Scheme, TeamSupport};
use super::{claude, copilot};
use crate::model::{HookAnswer, HookCall, HookEvent, Verdict};

/// The variables that other readers of Claude Code's settings set for their hooks.
const MARKER_VARIABLES: [&str; 4] = [
    "COPILOT_CLI",
    "CURSOR_VERSION",
    "DEVIN_PROJECT_DIR",
    "GROK_HOOK_EVENT",
];

const CURSOR_SETTINGS_FILE: &str = ".cursor/hooks.json";

pub static CLIENT: Client = DEFINITION;

const DEFINITION: Client = Client {
    name: "unknown",
    title: "an unknown client",
    launch: Launch {
        permissions: Scheme {
            team: TeamSupport::Impossible("it cannot be started from here"),
            ..Scheme::NONE
        },
        ..Launch::PLAIN
    },
    variables: Variables::NONE,
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("PostToolBatch", HookEvent::AfterTools),
        ("sessionStart", HookEvent::Start),
        ("preToolUse", HookEvent::BeforeTool),
        ("postToolUse", HookEvent::AfterTools),
    ],
    refine_call,
    render,
    wake_code: None,
    waker: None,
    transcript: None,
    tokens: None,
    ..claude::DEFINITION
};

pub static CURSOR: Client = Client {
    name: "cursor",
    title: "Cursor",
    install: Install {
        program: "cursor-agent",
        oldest: ANY_VERSION,
        oldest_to_accept: ANY_VERSION,
        settings: Some(Settings::hooks_only(
            CURSOR_SETTINGS_FILE,
            include_str!("../../hooks/cursor.json"),
        )),
        files: &[],
        is_per_worktree: true,
        steps_left: cursor_steps_left,
    },
    events: &[
        ("sessionStart", HookEvent::Start),
        ("preToolUse", HookEvent::BeforeTool),
        ("postToolUse", HookEvent::AfterTools),
    ],
    ..DEFINITION
};

fn cursor_steps_left(_: &SandboxPaths) -> Vec<String> {
    let step = "Cursor's hooks are from its docs, not run. They only say that mail waits, and need \
                AGENT_MAIL_NAME; `msg mcp` gives it tools";
    vec![step.to_owned()]
}

fn refine_call(_: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_foreign = true;
    call.may_lose_answer = true;
    call.session = None;
    call.hides_notes = true;
}

/// Answers in every known form at once. Each client reads its own members and ignores the rest.
fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    let mut output = (claude::CLIENT.render)(answer, event_name, call);
    copy_to_top_level(&mut output);

    if !answer.context.is_empty() {
        output["additional_context"] = json!(answer.context);
    }
    if let Verdict::Deny { reason, .. } = &answer.verdict {
        output["permission"] = json!("deny");
        output["agent_message"] = json!(reason);
    }
    output
}

/// Whether a call that came through the settings of `client` was made by another program.
pub fn is_foreign_caller(client: &Client, payload: &Payload, variable: Lookup) -> bool {
    if client.name == copilot::CLIENT.name {
        // VS Code reads Copilot CLI's hooks. Our own script identifies its client by process id.
        return variable(client.variables.marker).is_none() && payload.client_pid.is_none();
    }
    if client.name != claude::CLIENT.name {
        return false;
    }

    // Claude Code may itself run inside a foreign client, and inherit that client's variables.
    looks_foreign(payload, variable) && !is_own_session(client, payload, variable)
}

fn looks_foreign(payload: &Payload, variable: Lookup) -> bool {
    let has_foreign_members = payload.camel_case_session.get().is_some()
        || payload.conversation_id.is_some()
        || payload.timestamp.is_some();
    if has_foreign_members {
        return true;
    }

    let is_run_by_hand = payload.hook_event_name.get().is_none();
    !is_run_by_hand && MARKER_VARIABLES.iter().any(|name| variable(name).is_some())
}

/// Whether the payload names the same session as the environment variable of `client`.
fn is_own_session(client: &Client, payload: &Payload, variable: Lookup) -> bool {
    let Some(payload_id) = payload.session_id.get() else {
        return false;
    };
    let environment_id = client.variables.session.and_then(variable);
    environment_id.as_deref() == Some(payload_id)
}

/// For a foreign caller that came through Claude Code's settings, returns the settings file in
/// which that caller may have hooks of its own.
pub fn callers_settings_file(payload: &Payload) -> Option<&'static str> {
    if payload.conversation_id.is_some() {
        Some(CURSOR_SETTINGS_FILE)
    } else if payload.timestamp.is_some() {
        Some(copilot::SETTINGS_FILE)
    } else {
        None
    }
}
