//! What the scripted model does when it is asked for a reply.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::Request;

/// One reply.
pub struct Step(Box<dyn FnOnce(&Request) -> Reply + Send>);

pub(super) type Reply = Result<Vec<Block>, ApiError>;

pub(super) struct ApiError {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

impl From<u16> for ApiError {
    fn from(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
        }
    }
}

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
        Self(Box::new(move |_| Err(status.into())))
    }

    /// Refuses one request as Anthropic's API does at a subscription's limit. Both times are in
    /// seconds, and `resets_at` counts from 1970.
    pub fn usage_limit(resets_at: u64, retry_after: u64) -> Self {
        let reset = resets_at.to_string();
        let mut headers = vec![("retry-after".to_owned(), retry_after.to_string())];
        for (name, value) in [
            ("status", "rejected"),
            ("reset", &reset),
            ("representative-claim", "five_hour"),
            ("5h-status", "rejected"),
            ("5h-reset", &reset),
            ("5h-utilization", "1.0"),
            ("overage-status", "rejected"),
        ] {
            headers.push((
                format!("anthropic-ratelimit-unified-{name}"),
                value.to_owned(),
            ));
        }
        Self(Box::new(|_| {
            Err(ApiError {
                status: 429,
                headers,
            })
        }))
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
