//! What the scripted model does when it is asked for a reply.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Request;

/// One reply.
pub struct Step(Box<dyn FnOnce(&Request) -> Reply + Send>);

/// A message, or the HTTP status of an API error.
pub(super) type Reply = Result<Vec<Block>, u16>;

pub(super) enum Block {
    Text(String),
    /// Kept apart from `Tool` because each client names its shell differently.
    Shell(String),
    Tool(String, Value),
}

impl Step {
    /// Says `text`, which ends the turn.
    pub fn say(text: &str) -> Self {
        Self::of(Block::Text(text.to_owned()))
    }

    /// Calls the client's shell tool.
    pub fn bash(command: &str) -> Self {
        Self::of(Block::Shell(command.to_owned()))
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self::of(Block::Tool(name.to_owned(), input))
    }

    /// Makes several calls in one message.
    pub fn parallel(steps: impl IntoIterator<Item = Self>) -> Self {
        let steps: Vec<_> = steps.into_iter().collect();
        Self(Box::new(|request| {
            let mut blocks = Vec::new();
            for step in steps {
                blocks.extend(step.play(request)?);
            }
            Ok(blocks)
        }))
    }

    /// Fails one request. Claude Code retries even a 400 more than ten times, so script plenty.
    pub fn error(status: u16) -> Self {
        Self(Box::new(move |_| Err(status)))
    }

    /// Decides when the request arrives. `decide` may block: other requests are still served.
    pub fn with(decide: impl FnOnce(&Request) -> Self + Send + 'static) -> Self {
        Self(Box::new(|request| decide(request).play(request)))
    }

    /// The same reply from a slow model.
    pub fn after(self, delay: Duration) -> Self {
        Self::with(move |_| {
            thread::sleep(delay);
            self
        })
    }

    fn of(block: Block) -> Self {
        Self(Box::new(|_| Ok(vec![block])))
    }

    pub(super) fn play(self, request: &Request) -> Reply {
        self.0(request)
    }
}
