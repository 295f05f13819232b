//! A recorded request, in the same terms for every protocol.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

#[derive(Clone)]
pub struct Request {
    pub received: Instant,
    /// Gemini CLI does not send one, and Copilot CLI's is not read.
    pub session: Option<String>,
    /// The id of the Claude Code subagent that is asking.
    pub subagent: Option<String>,
    /// Whether the request lists tools. Side calls have none, and must not use up a step.
    pub is_turn: bool,
    pub messages: Vec<Message>,
    /// Shared, since it is large and a waiting test clones every request at each look.
    pub body: Arc<Value>,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub from_model: bool,
    /// Tool results count as text.
    pub text: String,
}

impl Request {
    /// The whole conversation.
    pub fn text(&self) -> String {
        joined(&self.messages)
    }

    /// What the model has not seen before: everything after its last message.
    pub fn new_text(&self) -> String {
        let mut runs = self.messages.rsplit(|message| message.from_model);
        joined(runs.next().unwrap_or_default())
    }
}

/// Leaves out the body, most of which is tool descriptions.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("session", &self.session)
            .field("subagent", &self.subagent)
            .field("is_turn", &self.is_turn)
            .field("new_text", &self.new_text())
            .finish_non_exhaustive()
    }
}

impl Message {
    /// The protocols nest differently, but keep readable text under the same few keys.
    pub(super) fn read(item: &Value) -> Self {
        let role = item["role"].as_str().or(item["type"].as_str());
        Self {
            from_model: matches!(role, Some("assistant" | "model" | "function_call")),
            text: readable(item).join("\n"),
        }
    }
}

fn readable(value: &Value) -> Vec<&str> {
    const KEYS: [&str; 7] = [
        "content",
        "text",
        "parts",
        "functionResponse",
        "response",
        "output",
        "error",
    ];
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(readable).collect(),
        Value::Object(_) => KEYS.iter().flat_map(|key| readable(&value[key])).collect(),
        _ => Vec::new(),
    }
}

fn joined(messages: &[Message]) -> String {
    let texts: Vec<_> = messages
        .iter()
        .map(|message| message.text.as_str())
        .collect();
    texts.join("\n")
}
