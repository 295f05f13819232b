//! The Responses API, which Codex speaks.

use serde_json::{Value, json};

use super::Request;
use super::server::{Body, Protocol, fresh_id};
use super::step::Block;

pub const PROTOCOL: Protocol = Protocol {
    endpoint: "/v1/responses",
    conversation: "input",
    session_header: Some("session-id"),
    subagent_header: None,
    reply,
};

/// Codex acts on finished items, so no deltas are sent.
fn reply(_: &Request, blocks: Vec<Block>) -> Body {
    let response = json!({"id": fresh_id("resp")});
    let mut events = vec![json!({"type": "response.created", "response": response})];
    for block in blocks {
        events.push(json!({"type": "response.output_item.done", "item": item(block)}));
    }
    events.push(json!({"type": "response.completed", "response": response}));
    Body::Events(events)
}

fn item(block: Block) -> Value {
    let (name, arguments) = match block {
        Block::Text(text) => {
            let content = json!([{"type": "output_text", "text": text}]);
            return json!({"type": "message", "role": "assistant", "content": content});
        }
        // A login shell would replace the lab's PATH with the one in /etc/profile.
        Block::Shell(command) => (
            "exec_command".to_owned(),
            json!({"cmd": command, "login": false}),
        ),
        Block::Tool(name, input) => (name, input),
    };
    let mut call = json!({ "type": "function_call", "call_id": fresh_id("call"), "name": name, "arguments": arguments.to_string() });
    // The tools of an MCP server have a namespace.
    if let Some((namespace, name)) = name.split_once('.') {
        call["namespace"] = json!(namespace);
        call["name"] = json!(name);
    }
    call
}
