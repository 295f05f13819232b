//! What a hook call does, for every event of every client.
//!
//! The same code runs in `hook-prompt`, which has only plain files, and in `msg`. A step that needs
//! the database asks for it with `with_database`. In `hook-prompt` that fails, and the whole call
//! is delegated to `msg`, which starts it again. So a step must ask before it prints or records
//! anything that may not happen twice.
//!
//! | Files | Job |
//! |---|---|
//! | `project`, `identify`, `client_process` | Find the call's project, session and process |
//! | `call` | The call, and what every event may do with it |
//! | `handle`, `catch_up` | Bring the store up to date, and pick the code for the event |
//! | `deliver` | Print mail, and only then mark it as delivered |
//! | `compose`, `batch`, `briefing` | Decide what that output holds |
//! | `repeats` | Look for proof that the model got it, and else show it again |
//! | `before_tool`, `reserved_files` | Enforce a pause, an abort or a reservation |
//! | `permissions` | Keep a started agent from waiting at a prompt, and record what it is denied |
//! | `session_events` | The events that only change what is known of the session |
//! | `bell`, `listener`, `start_listener` | Wake an idle session |

mod batch;
mod before_tool;
mod bell;
mod briefing;
mod call;
mod catch_up;
mod client_process;
mod compose;
mod deliver;
mod handle;
mod identify;
pub mod listener;
mod permissions;
mod project;
mod repeats;
mod reserved_files;
mod session_events;
pub mod start_listener;

pub use call::Request;
pub use handle::{guard_after_failure, handle};
pub use project::find_project;
