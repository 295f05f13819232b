//! What the MCP and HTTP servers share.
//!
//! Operations block, so a server runs each call on a thread of its own, with a context of its own.
//!
//! - `runtime` supplies those threads and contexts.
//! - `outgoing` is a message to be sent, as both servers take it in JSON.
//! - `task_change` is a retry, a reassignment or a cancellation, in the same way.
//! - `input` parses a caller's JSON object.

mod input;
mod outgoing;
mod runtime;
mod task_change;

pub use input::parse_object;
pub use outgoing::{AttachmentSource, Intent, Outgoing};
pub use runtime::{ContextFactory, build_runtime};
pub use task_change::TaskChange;
