//! What a sender asks for, before any check is run or any default is filled in.
//!
//! Every front end builds a [`Draft`], and sending turns the draft into the content of an event.

use std::time::Duration;

use serde_json::Value;

use super::{MessageType, Priority, Signal, Staged};

/// A message to be sent. The public `Draft` in `mailbox/types.rs` describes the fields.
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
    pub open: bool,
    pub key: Option<String>,
    pub attach: Vec<Staged>,
    /// Whether to push before returning, even when the sender is in a session.
    pub push_now: bool,
}
