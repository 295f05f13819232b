//! `msg doctor`. Each test causes one problem, and then looks for its finding and follows its
//! remedy.
//!
//! - `checks`: problems with the set-up, such as settings, hooks, locks and the remote.
//! - `landing`: settings and branches with which no work can land.
//! - `repair`: damage to the stored mail, and what `--repair` mends.
//!
//! No worker runs in these tests, so damage stays until the test has looked at it.

mod checks;
mod harness;
mod landing;
mod repair;
