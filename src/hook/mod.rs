//! The front end for hooks: `hook-prompt`, which serves every hook event of every client.
//!
//! It never fails a turn: whatever goes wrong, it exits with 0. The binary links neither libgit2
//! nor SQLite. When a call turns out to need them, `hook-prompt` delegates that call to `msg`.
//!
//! | File | Job |
//! |---|---|
//! | `entry` | The entry points of `hook-prompt`, and of `msg` for a delegated call |
//! | `options`, `input` | The command line, and the call on stdin |
//! | `runner` | Running one call, and turning any failure into silence |
//! | `delegate` | Starting `msg` for a call, and checking its exit code |
//! | `git_push` | Our git hook, which is `hook-prompt` too |

mod delegate;
mod entry;
pub mod git_push;
mod input;
mod options;
mod runner;

pub use delegate::DELEGATED_FLAG;
pub use entry::{main, run_delegated};
