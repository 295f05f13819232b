//! Where a task stands, and who may be shown it. Every machine works out the same from the same
//! events.
//!
//! - `state` builds a task from its request, and works out its state while it is open.
//! - `closed` works out the state of a task that none of its own recipients owes any more.
//! - `prerequisite` judges the tasks that a task waits for.
//! - `tries` follows who has held a task on offer, and says from whom a task is withheld.

mod closed;
mod prerequisite;
mod state;
mod tries;

pub use prerequisite::Prerequisite;
pub use state::{judge, new};
pub use tries::{ending, for_try, is_withheld, why_withheld};
