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

mod agents;
mod background;
mod child;
mod cli;
mod clients;
mod context;
mod delivery;
mod doctor;
mod env;
mod error;
mod files;
mod format;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod git;
mod glob;
mod hook;
mod http;
mod inbox;
mod json;
mod limits;
mod mail;
mod mailbox;
mod mcp;
mod model;
mod session;
mod share;
mod tasks;
mod team;

mod platform;
mod programs;
mod rules;
mod server;
mod settings;
mod setup;
mod store;
mod sync;
mod text;
mod worker;

pub use error::ErrorKind;
pub use mailbox::{Attachment, Draft, Mailbox, Message, Moved, Outcome, Recipient, Task};
pub use model::{Author, Id, MessageType, Name, Priority, Signal, Status, TaskState, Time};
pub use rules::answers::WaitEnd as End;

/// What this package's own binaries call. It is not part of the API, and changes without notice.
#[doc(hidden)]
pub mod internal {
    use std::ffi::{OsString, c_char, c_int};

    pub use crate::cli::server;
    use crate::context::worker;
    use crate::delivery::start_listener;
    use crate::session::witness;
    use crate::{background, cli, hook};

    pub fn hook_prompt(arguments: &[OsString]) -> i32 {
        if arguments.get(1).is_some_and(|word| word == witness::FLAG) {
            background::witness_main(arguments)
        } else {
            hook::main(arguments)
        }
    }

    /// `msg` is the command line, and also does the heavy work that our other binaries start it for.
    pub fn msg(arguments: &[OsString]) -> i32 {
        match arguments.get(1).and_then(|word| word.to_str()) {
            Some(worker::WORKER_FLAG | worker::CATCH_UP_FLAG | worker::LAND_FLAG) => {
                background::worker_main(arguments)
            }
            Some(start_listener::LISTEN_FLAG | start_listener::LISTEN_DETACHED_FLAG) => {
                background::listener_main(arguments)
            }
            Some(hook::DELEGATED_FLAG) => hook::run_delegated(arguments),
            Some(hook::git_push::PRE_PUSH_FLAG | hook::git_push::PUSHED_FLAG) => {
                hook::git_push::main(arguments)
            }
            _ => cli::main(arguments),
        }
    }

    /// Runs a binary's `main`.
    ///
    /// # Safety
    /// `argv` must point to `argc` C strings.
    #[inline]
    pub unsafe fn enter(
        argc: c_int,
        argv: *const *const c_char,
        main: fn(&[OsString]) -> i32,
    ) -> c_int {
        // SAFETY: the caller vouches for `argv`.
        let arguments = unsafe { crate::platform::start(argc, argv) };
        std::panic::catch_unwind(|| main(&arguments)).unwrap_or(1)
    }
}
