//! What a hook call does.

pub mod batch;
pub mod before_tool;
pub mod bell;
pub mod briefing;
mod call;
pub mod deliver;
mod handle;
pub mod listener;
pub mod process;
pub mod repeats;
pub mod session_events;
pub mod start_listener;

pub use call::Request;
pub use handle::{find_project, guard_after_failure, handle};
