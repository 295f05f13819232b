//! What a sender asks for. The public `Draft` in `mailbox/types.rs` describes the fields.

use std::time::Duration;

use serde_json::Value;

use super::{MessageType, Priority, Signal, Staged};

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub body: String,
    pub subject: Option<String>,
    pub kind: Option<MessageType>,
    pub priority: Option<Priority>,
    pub ttl: Option<Duration>,
    pub task: Option<String>,
    pub data: Option<Value>,
    pub ack: bool,
    pub signal: Option<Signal>,
    pub allow_new: bool,
    pub require_active: bool,
    pub allow_secret: bool,
    pub one: bool,
    pub after: Vec<String>,
    pub due: Option<Duration>,
    pub failed: bool,
    pub key: Option<String>,
    pub attach: Vec<Staged>,
    /// Push before returning, even in a session.
    pub push_now: bool,
}
