//! What the MCP and HTTP servers share.
//!
//! Operations block, so a server runs each call on a thread of its own, with a context of its own.
//!
//! - `runtime` supplies those threads and contexts.
//! - `outgoing` is a message to be sent, as both servers take it in JSON.
//! - `input` parses a caller's JSON object.

mod input;
mod outgoing;
mod runtime;

pub use input::parse_object;
pub use outgoing::{AttachmentSource, Intent, Outgoing};
pub use runtime::{ContextFactory, build_runtime};
