//! The worker and its jobs, and the upkeep around each operation.
//!
//! The worker is a store's one background process. It commits what hooks spool, syncs, starts
//! agents, and keeps the timers that an idle session cannot keep for itself. Any process requests
//! it through `context::worker`, and it exits as soon as it has nothing to wait for.
//!
//! The process:
//! - `serve` holds the worker's lock, and runs rounds until there is no reason to stay.
//! - `round` is one pass over all that may be due.
//! - `job_thread` runs a long job beside the rounds.
//! - `monitor` watches the sessions, the open requests and the tasks.
//! - `reconciler` starts agents, tries them again after an outage, and tells the person of the rest.
//!
//! The jobs, which other processes do too:
//! - `jobs` says what each job does.
//! - `landing` checks and lands submitted work, in a process of its own.
//! - `notify` gets alerts to the person.
//! - `tidy` removes old sessions and files, once a day.
//!
//! What runs in the caller's own process:
//! - `upkeep` comes before and after every operation.
//! - `sync_now` is a sync that the user has asked for.
//! - `stand_in` does the jobs for a program that links the library, and so has no worker.

mod job_thread;
pub mod jobs;
pub mod landing;
mod monitor;
mod notify;
mod reconciler;
mod round;
pub mod serve;
pub mod stand_in;

pub mod sync_now;
mod tidy;
pub mod upkeep;
