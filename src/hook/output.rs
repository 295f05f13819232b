//! What a hook answers, in the shape that its client reads.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::client::{Client, Continuation, Denial, HookEvent};

/// Whatever happens, we never answer `allow`: that would override the user's permission rules.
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

#[derive(Default)]
pub struct Output {
    /// For the model.
    pub context: String,
    /// For the human, a line each.
    pub notes: Vec<String>,
    pub watch: Option<PathBuf>,
    pub verdict: Verdict,
}

impl Output {
    /// `None` when there is nothing to say.
    pub fn render(&self, client: &Client, moment: HookEvent) -> Option<String> {
        if self.context.is_empty()
            && self.notes.is_empty()
            && self.watch.is_none()
            && matches!(self.verdict, Verdict::None)
        {
            return None;
        }
        let (mut top, mut specific) = (Map::new(), Map::new());
        let set = |map: &mut Map<String, Value>, key: &str, value: Value| drop(map.insert(key.to_owned(), value));
        let context = self.context.trim_end();
        if moment == HookEvent::Stop && client.continuation == Continuation::Block && !context.is_empty() {
            set(&mut top, "decision", json!("block"));
            set(&mut top, "reason", json!(context));
        } else if !context.is_empty() {
            set(&mut specific, "additionalContext", json!(context));
        }
        if let Some(path) = self.watch.as_ref().and_then(|path| path.to_str()) {
            set(&mut specific, "watchPaths", json!([path]));
        }
        let mut notes = self.notes.iter().map(|note| format!("agent-mail: {note}")).collect::<Vec<_>>().join("\n");
        match &self.verdict {
            Verdict::None => {}
            Verdict::DropPrompt => {
                // The client shows the reason. A blank one makes the shortest notice.
                set(&mut top, "decision", json!("block"));
                set(&mut top, "reason", json!(" "));
            }
            Verdict::Deny { reason, end_turn } => {
                if client.denial == Denial::Permission {
                    set(&mut specific, "permissionDecision", json!("deny"));
                    set(&mut specific, "permissionDecisionReason", json!(reason));
                } else {
                    set(&mut top, "decision", json!("deny"));
                    set(&mut top, "reason", json!(reason));
                }
                if *end_turn && client.can_end_turn {
                    set(&mut top, "continue", json!(false));
                    set(&mut top, "stopReason", json!(std::mem::take(&mut notes)));
                }
            }
        }
        if !notes.is_empty() {
            set(&mut top, "systemMessage", json!(notes));
        }
        if !specific.is_empty() {
            let named = [("hookEventName".to_owned(), json!(client.event(moment)))].into_iter().chain(specific);
            set(&mut top, "hookSpecificOutput", Value::Object(named.collect()));
        }
        (!top.is_empty()).then(|| format!("{}\n", Value::Object(top)))
    }
}
