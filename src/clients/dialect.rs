//! The JSON form of a hook's answer that several clients share.
//!
//! The clients differ in how a finishing turn is continued and how a tool call is denied. A
//! [`Dialect`] holds those two choices.

use serde_json::{Value, json};

use crate::model::{HookAnswer, HookEvent, Verdict};

pub struct Dialect {
    /// Whether a finishing turn goes on only for `decision: block`, and not for added context.
    pub continues_by_blocking: bool,
    /// Whether a tool call is denied by a top-level `decision`, and not by `permissionDecision`.
    pub denies_by_decision: bool,
}

impl Dialect {
    /// Returns the answer as JSON, which is null when there is nothing to say.
    pub fn render(self, answer: &HookAnswer, event_name: &str, event: HookEvent) -> Value {
        let mut output = Value::Null;
        let mut specific = Value::Null;

        let context = answer.context.trim_end();
        if !context.is_empty() {
            if event == HookEvent::Stop && self.continues_by_blocking {
                set_decision(&mut output, "block", context);
            } else {
                specific["additionalContext"] = json!(context);
            }
        }

        if let Some(path) = answer.watch.as_ref().and_then(|path| path.to_str()) {
            specific["watchPaths"] = json!([path]);
        }

        match &answer.verdict {
            Verdict::None => {}
            // The client shows the reason to the user, so a blank reason takes the least room.
            Verdict::DropPrompt => set_decision(&mut output, "block", " "),
            Verdict::Deny { reason, .. } if event == HookEvent::PermissionRequest => {
                specific["decision"] = json!({ "behavior": "deny", "message": reason });
            }
            Verdict::Deny { reason, .. } if self.denies_by_decision => {
                set_decision(&mut output, "deny", reason);
            }
            Verdict::Deny { reason, .. } => {
                specific["permissionDecision"] = json!("deny");
                specific["permissionDecisionReason"] = json!(reason);
            }
        }

        let notes = labelled_notes(answer).join("\n");
        if matches!(answer.verdict, Verdict::Deny { end_turn: true, .. }) {
            output["continue"] = json!(false);
            output["stopReason"] = json!(notes);
        } else if !notes.is_empty() {
            output["systemMessage"] = json!(notes);
        }

        if !specific.is_null() {
            specific["hookEventName"] = json!(event_name);
            output["hookSpecificOutput"] = specific;
        }
        output
    }
}

fn set_decision(output: &mut Value, decision: &str, reason: &str) {
    output["decision"] = json!(decision);
    output["reason"] = json!(reason);
}

/// Returns the answer's notes for the user, each with our name in front.
pub fn labelled_notes(answer: &HookAnswer) -> Vec<String> {
    answer
        .notes
        .iter()
        .map(|note| format!("agent-mail: {note}"))
        .collect()
}

/// Copies members of `hookSpecificOutput` to the top level, for the clients that read them there.
pub fn copy_to_top_level(output: &mut Value) {
    for key in [
        "additionalContext",
        "permissionDecision",
        "permissionDecisionReason",
    ] {
        if let Some(nested) = output["hookSpecificOutput"].get(key).cloned() {
            output[key] = nested;
        }
    }
}
