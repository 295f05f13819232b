//! A caller that we do not know: another client that reads Claude Code's settings, or an unknown `--client`.
//!
//! Nothing says that our answer reaches its model. So it is told only that mail waits, and has no session.

use serde_json::{Value, json};

use super::client::{Client, Lookup};
use super::{Payload, claude};
use crate::model::{HookAnswer, HookEvent, Verdict};

/// Variables that such clients set for their hooks.
const MARKERS: [&str; 4] = ["COPILOT_CLI", "CURSOR_VERSION", "DEVIN_PROJECT_DIR", "GROK_HOOK_EVENT"];

pub static CLIENT: Client = Client {
    name: "unknown",
    title: "an unknown client",
    read: |_, _, call| (call.is_foreign, call.may_lose_answer, call.session) = (true, true, None),
    render,
    wake_code: None,
    transcript: None,
    ..claude::DEFINITION
};

/// Whether a call that came through Claude Code's settings is another client's.
pub fn is_the_caller(payload: &Payload, variable: Lookup) -> bool {
    // Claude Code may itself run inside one of them, and inherit its variables.
    let is_claudes = || {
        payload
            .session_id
            .get()
            .is_some_and(|id| claude::CLIENT.variables.session.and_then(variable).as_deref() == Some(id))
    };
    let has_other_members = payload.camel_case_session.or(payload.conversation_id).or(payload.timestamp).is_some();
    // With no event named, the hook is being run by hand.
    let has_marker = || payload.hook_event_name.get().is_some() && MARKERS.iter().any(|name| variable(name).is_some());
    (has_other_members || has_marker()) && !is_claudes()
}

/// Some read at the top level what Claude Code reads further down, so it stands in both places.
fn render(answer: &HookAnswer, event: (&str, HookEvent)) -> Value {
    let mut value = (claude::CLIENT.render)(answer, event);
    if !answer.context.is_empty() {
        value["additionalContext"] = json!(answer.context);
    }
    if let Verdict::Deny { reason, .. } = &answer.verdict {
        (value["permissionDecision"], value["permissionDecisionReason"]) = (json!("deny"), json!(reason));
    }
    value
}
