//! The code's side of a task: taking a holder's work, checking it, and moving the landing branch.
//! See `docs/landing.md`.
//!
//! All of it goes through the user's own `git`. These are the steps, and `worker::landing` puts
//! them in order. `rules::tasks` says what each outcome does to a task.
//!
//! - `submission` finds the work that an answer stands for, in its holder's worktree.
//! - `terms` is what a request says of landing, and `traces` shows where a holder has worked.
//! - `queue` lists the answers that this machine has yet to check.
//! - `branch` finds, starts and moves the landing branch.
//! - `worktree` is our own checkout, in which work is merged and checked.
//! - `check` runs the person's command there.
//! - `changes` compares commits, and `summary` describes the branch as a whole.
//! - `proofs` keeps a passed check until its landing is on record.

mod branch;
pub mod changes;
pub mod check;
pub mod proofs;
pub mod queue;
pub mod submission;
mod summary;
pub mod terms;
mod traces;
pub mod worktree;

pub use branch::{Branch, is_on};
pub use check::{CheckRun, try_check};
pub use queue::is_owed;
pub use summary::{Summary, summary};
