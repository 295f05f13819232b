//! A throw-away home, scratch repositories, and commands that inherit nothing but `PATH`.
//!
//! A test starts with a [`Shell`], most often [`Shell::project`], which makes a new sandbox: a
//! temporary folder with its own home and its own clock. Every shell that is derived from the first
//! lives in the same sandbox, which is removed when the last of them is dropped. A failed helper
//! panics, and the panic names the test's line.
//!
//! - `shell` makes sandboxes, and runs scripts in them.
//! - `process` is a running command, and `output` has the assertions on a finished one.
//! - `msg`, `store`, `session`, `terminal` and `clock` each add methods to [`Shell`]: common
//!   commands, the store's files, stand-in sessions, a person's terminal, and moving time.
//! - `wait` polls for a condition, and `rerun` runs a test of the library inside a sandbox.
//! - `text`, `attachments` and `docs` are plain functions that make or inspect test data.

// Some helpers serve only the tests that need Linux.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod attachments;
mod clock;
mod docs;
mod msg;
mod output;
mod process;
mod rerun;
mod session;
mod shell;
mod store;
mod terminal;
mod text;
mod wait;

pub use attachments::{attachment_contents, count_parts, random_bytes};
pub use clock::{DAY, HOUR, MINUTE, REMINDER_INTERVAL};
pub use docs::shell_blocks;
pub use output::Output;
pub use process::Running;
pub use rerun::is_in_sandbox;
pub use session::{HookAnswer, Session};
pub use shell::{Shell, bin_dir};
pub use store::NO_WORKER_VARIABLE;
pub use terminal::TerminalClient;
pub use text::{assert_contains, has_word, pluck};
pub use wait::{TIMEOUT, wait_for, wait_until};
