//! Mail between coding agents, kept in git.
//!
//! Most people want the `msg` and `hook-prompt` binaries. This library lets a Rust program take
//! part as one more agent, through a [`Mailbox`].
//!
//! ```no_run
//! use std::time::Duration;
//! use agent_mail::{Draft, Mailbox};
//!
//! let mailbox = Mailbox::open(".", "lead")?;
//! let outcome = mailbox.ask(&["reviewer"], Draft::new("Is src/auth.rs ready?"), Duration::from_secs(60))?;
//! for answer in outcome.answers {
//!     println!("{}: {}", answer.from, answer.body);
//! }
//! # anyhow::Ok(())
//! ```

#![warn(missing_docs)]

mod background;
mod cli;
mod client;
mod config;
mod context;
mod doctor;
mod env;
mod error;
mod files;
mod format;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod git;
mod glob;
mod hook;
mod http;
mod limits;
mod mail;
mod mailbox;
mod mcp;
mod model;
mod platform;
mod rules;
mod server;
mod setup;
mod store;
mod sync;
mod text;
mod upkeep;

pub use mail::{Draft, End, Outcome};
pub use mailbox::Mailbox;
pub use model::{Author, Id, Message, MessageType, Name, Priority, Recipient, Signal, Status, Time};

/// What this package's own binaries call. It is not part of the API, and changes without notice.
#[doc(hidden)]
pub mod internal {
    use std::ffi::{OsString, c_char, c_int};

    pub use crate::cli::{main as msg, server};
    pub use crate::hook::main as hook;

    /// Runs a binary's `main`, or the background process, which any of them can be.
    ///
    /// # Safety
    /// `argv` must point to `argc` C strings.
    #[inline]
    pub unsafe fn enter(argc: c_int, argv: *const *const c_char, main: fn(&[OsString]) -> i32) -> c_int {
        // SAFETY: the caller vouches for `argv`.
        let arguments = unsafe { crate::platform::start(argc, argv) };
        let is_background = arguments.get(1).is_some_and(|word| word == crate::upkeep::BACKGROUND);
        std::panic::catch_unwind(|| if is_background { crate::background::main(&arguments) } else { main(&arguments) })
            .unwrap_or(1)
    }
}
