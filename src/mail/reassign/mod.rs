//! Giving a task another holder, or a new try.
//!
//! Either is a new assignment of the same task: a message that carries the task's text to whoever
//! is to hold it. `rules::tasks` works out what that does, and who must be told.
//!
//! - `forward` moves an open task, and `retry` starts a new try of one that is stuck or has ended.
//! - `claim_check` records the events of both, and those of a handover.
//! - `actions` says which changes of a task are open to an actor.

mod actions;
pub(super) mod claim_check;
pub(super) mod forward;
pub(super) mod retry;

pub use actions::allowed_actions;
pub use forward::reassign;
pub use retry::{Retry, retry};
