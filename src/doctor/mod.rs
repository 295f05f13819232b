//! `msg doctor`: checks of the set-up and the store, with a remedy for each finding.
//!
//! A check is a function that reports its warnings and faults to a `Doctor`. It returns the line to
//! show if it has reported none. Each group below uses only the groups after it.
//!
//! - `checks` runs every check in order, and `repair` is `msg doctor --repair`.
//! - `hooks` checks the clients and their hooks, `binaries` our own programs, `store` the store,
//!   `sharing` the remote and the links, and `landing` the check and the landing branch.
//! - `findings` is what the checks are given, and what they report.

mod binaries;
mod checks;
mod findings;
mod hooks;
mod landing;
mod repair;
mod sharing;
mod store;

pub use checks::run_checks;
pub use findings::{Finding, Level};
pub use repair::repair;
