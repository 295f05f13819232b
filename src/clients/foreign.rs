//! The clients that we cannot run: Cursor, VS Code, others that read Claude Code's settings, and an unknown `--client`.
//!
//! Nothing says that our answer reaches their model. So they are told only that mail waits, and have no session.

use serde_json::{Value, json};

use super::client::{Client, Install, Lookup, Settings, Variables};
use super::dialect::also_at_top;
use super::{Payload, claude, copilot};
use crate::model::{HookAnswer, HookCall, HookEvent, Verdict};

/// Variables that the readers of Claude Code's settings set for their hooks.
const MARKERS: [&str; 4] = [
    "COPILOT_CLI",
    "CURSOR_VERSION",
    "DEVIN_PROJECT_DIR",
    "GROK_HOOK_EVENT",
];

const CURSOR_SETTINGS: &str = ".cursor/hooks.json";

pub static CLIENT: Client = DEFINITION;

const DEFINITION: Client = Client {
    name: "unknown",
    title: "an unknown client",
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
    read,
    render,
    wake_code: None,
    waker: None,
    transcript: None,
    ..claude::DEFINITION
};

pub static CURSOR: Client = Client {
    name: "cursor",
    title: "Cursor",
    install: Install {
        program: "cursor-agent",
        oldest: [0, 0, 0],
        oldest_to_accept: [0, 0, 0],
        settings: Some(Settings::plain(
            CURSOR_SETTINGS,
            include_str!("../../hooks/cursor.json"),
        )),
        files: &[],
        is_per_worktree: true,
        steps_left: |_| {
            vec!["Cursor's hooks are from its docs, not run. They only say that mail waits, and need AGENT_MAIL_NAME; `msg mcp` gives it tools".into()]
        },
    },
    events: &[
        ("sessionStart", HookEvent::Start),
        ("preToolUse", HookEvent::BeforeTool),
        ("postToolUse", HookEvent::AfterTools),
    ],
    ..DEFINITION
};

fn read(_: &Payload, _: Lookup, call: &mut HookCall) {
    (
        call.is_foreign,
        call.may_lose_answer,
        call.session,
        call.hides_notes,
    ) = (true, true, None, true);
}

/// Whether a call that came through this client's settings is another's.
pub fn is_the_caller(client: &Client, payload: &Payload, variable: Lookup) -> bool {
    // VS Code reads Copilot CLI's hooks. Our own script says who its client is.
    if client.name == copilot::CLIENT.name {
        return variable(client.variables.marker).is_none() && payload.client_pid.is_none();
    }
    // Claude Code may itself run inside one of them, and inherit its variables.
    let is_claudes = || {
        payload
            .session_id
            .get()
            .is_some_and(|id| client.variables.session.and_then(variable).as_deref() == Some(id))
    };
    let has_other_members = payload.camel_case_session.get().is_some()
        || payload.conversation_id.or(payload.timestamp).is_some();
    // With no event named, the hook is being run by hand.
    let has_marker = || {
        payload.hook_event_name.get().is_some()
            && MARKERS.iter().any(|name| variable(name).is_some())
    };
    client.name == claude::CLIENT.name && (has_other_members || has_marker()) && !is_claudes()
}

/// For a caller that came through Claude Code's settings: the file that may have hooks of its own.
pub fn own_settings(payload: &Payload) -> Option<&'static str> {
    payload
        .conversation_id
        .map(|_| CURSOR_SETTINGS)
        .or(payload.timestamp.map(|_| copilot::SETTINGS))
}

/// Each reads its own members, and passes over the rest.
fn render(answer: &HookAnswer, event: (&str, HookEvent)) -> Value {
    let mut value = also_at_top((claude::CLIENT.render)(answer, event));
    if !answer.context.is_empty() {
        value["additional_context"] = json!(answer.context);
    }
    if let Verdict::Deny { reason, .. } = &answer.verdict {
        (value["permission"], value["agent_message"]) = (json!("deny"), json!(reason));
    }
    value
}
