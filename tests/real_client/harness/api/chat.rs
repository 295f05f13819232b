//! The Chat Completions API, which Copilot CLI, OpenCode, Pi and Qwen Code speak.

use serde_json::json;

use super::Request;
use super::server::{Body, Protocol, fresh_id};
use super::step::Block;

pub const PROTOCOL: Protocol = Protocol {
    endpoint: "/v1/chat/completions",
    conversation: "messages",
    session_header: None,
    subagent_header: None,
    reply,
};

fn shell_tool(request: &Request) -> &'static str {
    let tools = request.body["tools"].as_array().unwrap();
    for name in ["shell", "run_shell_command"] {
        if tools.iter().any(|tool| tool["function"]["name"] == name) {
            return name;
        }
    }
    "bash"
}

/// The whole message goes in one chunk.
fn reply(request: &Request, blocks: Vec<Block>) -> Body {
    let mut content = String::new();
    let mut calls = Vec::new();
    for block in blocks {
        let (name, arguments) = match block {
            Block::Text(text) => {
                content += &text;
                continue;
            }
            Block::Shell(command) => (
                shell_tool(request).to_owned(),
                json!({"command": command, "description": "Run it"}),
            ),
            Block::Tool(name, input) => (name, input),
        };
        let function = json!({"name": name, "arguments": arguments.to_string()});
        calls.push(json!({"index": calls.len(), "id": fresh_id("call"), "type": "function", "function": function}));
    }
    let finish_reason = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    let delta = json!({"role": "assistant", "content": content, "tool_calls": calls});
    Body::Events(vec![json!({
        "id": fresh_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": 1,
        "model": request.body["model"],
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
    })])
}
