//! What a started agent may do, in each client's own terms.
//!
//! The client enforces it: we start the client with allow rules, and the user's own rules and
//! arguments stay in force beside them. Nothing is written to the user's settings, so their own
//! sessions get none of it.
//!
//! - `granted` says what is allowed, in terms that no client owns, and `check` how the check is.
//! - `scheme` is what must be known of a client to tell it that.
//! - `claude`, `codex`, `copilot`, `gemini`, `opencode` and `qwen` each have one client's scheme.

mod check;
pub(super) mod claude;
pub(super) mod codex;
pub(super) mod copilot;
pub(super) mod gemini;
mod granted;
pub(super) mod opencode;
pub(super) mod qwen;
mod scheme;

pub use check::CheckGrant;
pub use granted::{MAIL_COMMANDS, Permissions, Work, runs_guarded_command};
pub use scheme::{Granting, Scheme, TeamSupport};
