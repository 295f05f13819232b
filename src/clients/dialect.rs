//! The form of answer that several clients share, each with small changes.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::model::{HookAnswer, HookEvent, Verdict};

pub struct Dialect {
    /// Whether a finishing turn goes on only for `decision: block`, and not for context.
    pub continues_by_blocking: bool,
    /// Whether a tool call is denied by a top-level `decision`, and not by `permissionDecision`.
    pub denies_by_decision: bool,
}

impl Dialect {
    /// Null when there is nothing to say.
    pub fn render(self, answer: &HookAnswer, (name, event): (&str, HookEvent)) -> Value {
        let (mut top, mut specific) = (Value::Null, Value::Null);
        let mut decide = |decision: &str, reason: &str| {
            (top["decision"], top["reason"]) = (json!(decision), json!(reason))
        };
        match answer.context.trim_end() {
            "" => {}
            context if event == HookEvent::Stop && self.continues_by_blocking => {
                decide("block", context)
            }
            context => specific["additionalContext"] = json!(context),
        }
        if let Some(path) = answer.watch.as_ref().and_then(|path| path.to_str()) {
            specific["watchPaths"] = json!([path]);
        }
        match &answer.verdict {
            Verdict::None => {}
            // The client shows the reason. A blank one makes the shortest notice.
            Verdict::DropPrompt => decide("block", " "),
            Verdict::Deny { reason, .. } if self.denies_by_decision => decide("deny", reason),
            Verdict::Deny { reason, .. } => {
                (
                    specific["permissionDecision"],
                    specific["permissionDecisionReason"],
                ) = (json!("deny"), json!(reason));
            }
        }
        let notes = answer
            .notes
            .iter()
            .map(|note| format!("agent-mail: {note}"))
            .collect::<Vec<_>>()
            .join("\n");
        if matches!(answer.verdict, Verdict::Deny { end_turn: true, .. }) {
            (top["continue"], top["stopReason"]) = (json!(false), json!(notes));
        } else if !notes.is_empty() {
            top["systemMessage"] = json!(notes);
        }
        if !specific.is_null() {
            specific["hookEventName"] = json!(name);
            top["hookSpecificOutput"] = specific;
        }
        top
    }
}

/// Whether a command line has one of the flags, with or without `=VALUE`.
pub fn has_flag(arguments: &[String], flags: &[&str]) -> bool {
    arguments
        .iter()
        .any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
}

/// Every string in a value, a line each.
pub fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(members) => members.values().map(strings).collect(),
        _ => String::new(),
    }
}

/// The files that a patch in OpenAI's form changes.
pub fn patched_files(patch: &str) -> impl Iterator<Item = PathBuf> {
    const NAMES_A_FILE: [&str; 4] = [
        "*** Update File: ",
        "*** Add File: ",
        "*** Delete File: ",
        "*** Move to: ",
    ];
    patch
        .lines()
        .filter_map(|line| NAMES_A_FILE.iter().find_map(|it| line.strip_prefix(it)))
        .map(Into::into)
}

/// For the clients that read at the top level what others read further down: it then stands in both places.
pub fn also_at_top(mut value: Value) -> Value {
    for key in [
        "additionalContext",
        "permissionDecision",
        "permissionDecisionReason",
    ] {
        if let Some(nested) = value["hookSpecificOutput"].get(key).cloned() {
            value[key] = nested;
        }
    }
    value
}
