//! The store together with its history and its index, and the procedures that keep them in step.
//!
//! An event is written to the spool, committed to the history, applied to the index, and then
//! copied to the plain files that hooks read. Every step can be done twice, so the next process
//! finishes what a killed process began. All writers hold the store's lock.
//!
//! - `handle` is the [`Database`] itself.
//! - An event's path: `commit` takes it from the spool, `catch_up` writes it to the history, `batch`
//!   runs the index's transaction, and `plain_files` writes inboxes and reservations.
//!   `standing_signal` writes the pauses and resumes that bind all agents.
//! - `parts` reads attachments from the history.
//! - Mail from other machines: `merge` and `first_merge` take in the mail branch, and
//!   `machine_refs` the machines' refs. `union` joins two trees, and `ingest` checks each event.
//!   `unrelated` looks at a branch before it is joined, and `trust` changes who is heard.
//! - Mail to other machines: `replay` builds the commits to push, and `sealed` encrypts them.
//!   `directory` writes and reads the commit of the team's directory.
//! - Upkeep: `maintain` repacks and scrubs, `audit` checks, and `heal` recovers from damage, going
//!   back to the `checkpoint` if it must.

pub mod audit;
mod batch;
mod catch_up;
mod checkpoint;
pub mod commit;
pub mod directory;
mod first_merge;
mod handle;
mod heal;
pub mod ingest;
pub mod machine_refs;
pub mod maintain;
pub mod merge;
pub mod parts;
mod plain_files;
pub mod replay;
pub mod sealed;
mod standing_signal;
pub mod trust;
mod union;
pub mod unrelated;

pub use handle::{Database, OnProgress};
