//! Showing mail and its history.
//!
//! `inbox` and `show` mark what they print as read. `thread`, `sent`, `search` and `log` only look.

mod inbox;
mod log;
mod search;
mod sent;
mod show;
mod thread;

pub use inbox::Inbox;
pub use log::Log;
pub use search::Search;
pub use sent::Sent;
pub use show::Show;
pub use thread::Thread;
