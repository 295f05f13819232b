//! The Gemini API, which Gemini CLI speaks.

use serde_json::{Value, json};

use super::Request;
use super::server::{Body, Protocol};
use super::step::Block;

pub const PROTOCOL: Protocol = Protocol {
    endpoint: ":streamGenerateContent",
    conversation: "contents",
    session_header: None,
    subagent_header: None,
    reply,
};

fn reply(_: &Request, blocks: Vec<Block>) -> Body {
    let parts: Vec<_> = blocks.into_iter().map(part).collect();
    let candidate = json!({"content": {"role": "model", "parts": parts}, "finishReason": "STOP"});
    Body::Events(vec![json!({"candidates": [candidate]})])
}

fn part(block: Block) -> Value {
    let (name, args) = match block {
        Block::Text(text) => return json!({"text": text}),
        Block::Shell(command) => ("run_shell_command".to_owned(), json!({"command": command})),
        Block::Tool(name, input) => (name, input),
    };
    json!({"functionCall": {"name": name, "args": args}})
}
