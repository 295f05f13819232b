//! The Messages API, which Claude Code speaks.

use serde_json::{Value, json};

use super::Request;
use super::server::{Body, Protocol, fresh_id};
use super::step::Block;

pub const PROTOCOL: Protocol = Protocol {
    endpoint: "/v1/messages",
    conversation: "messages",
    session_header: Some("x-claude-code-session-id"),
    subagent_header: Some("x-claude-code-agent-id"),
    reply,
};

fn reply(request: &Request, blocks: Vec<Block>) -> Body {
    let only_text = blocks.iter().all(|block| matches!(block, Block::Text(_)));
    let stop_reason = if only_text { "end_turn" } else { "tool_use" };
    let content: Vec<_> = blocks.into_iter().map(content_block).collect();
    let usage = json!({"input_tokens": 10, "output_tokens": 10});
    let mut message = json!({
        "type": "message",
        "id": fresh_id("msg"),
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "usage": usage,
    });
    // The client retries without streaming after some errors.
    if request.body["stream"] != true {
        message["content"] = content.into();
        message["stop_reason"] = stop_reason.into();
        return Body::Json(message);
    }
    let mut events = vec![json!({"type": "message_start", "message": message})];
    events.extend(content.into_iter().enumerate().flat_map(block_events));
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    Body::Events(events)
}

fn content_block(block: Block) -> Value {
    let (name, input) = match block {
        Block::Text(text) => return json!({"type": "text", "text": text}),
        Block::Shell(command) => ("Bash".to_owned(), json!({"command": command})),
        Block::Tool(name, input) => (name, input),
    };
    json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": input})
}

/// A block opens empty, and its payload follows as a delta.
fn block_events((index, mut block): (usize, Value)) -> [Value; 3] {
    let delta = if block["type"] == "text" {
        let text = std::mem::replace(&mut block["text"], json!(""));
        json!({"type": "text_delta", "text": text})
    } else {
        let input = std::mem::replace(&mut block["input"], json!({}));
        json!({"type": "input_json_delta", "partial_json": input.to_string()})
    };
    [
        json!({"type": "content_block_start", "index": index, "content_block": block}),
        json!({"type": "content_block_delta", "index": index, "delta": delta}),
        json!({"type": "content_block_stop", "index": index}),
    ]
}
