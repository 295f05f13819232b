//! Everything that one clone keeps on disk.
//!
//! [`Store`] is the plain files, which are all that `hook-prompt` opens. [`Database`] adds the
//! history in git and the index in SQLite. An event is written to the spool, then committed to the
//! history, and then applied to the index, which fills the inboxes.
//!
//! - Finding and opening the store: `project`, `session_projects`, `access`, and `handle`, which
//!   defines [`Store`].
//! - Events: `spool`, `history`, `index`, and `database`, which keeps those three in step.
//! - Files derived from events: `inboxes`, `attachments`, `reservations` and `mirror`.
//! - Purged mail that the user's own commits keep: `code_remains`.
//! - Who runs here: `sessions` and `witnesses`. `copies` keeps a copied store from posing as them.
//! - Coordinating processes: `locks`, `leases`, `bells`, `watchers` and `jobs`.
//! - Whom this clone trusts and writes to: `keys` and `links`.
//! - What the person should know: `alerts`, `damage`, `denials` and `failures`.

pub mod access;
mod alerts;
mod attachments;
mod bells;
pub mod code_remains;
pub mod copies;
mod damage;
pub mod database;
mod denials;
mod failures;
mod handle;
pub mod history;
mod inboxes;
pub mod index;
mod jobs;
mod keys;
mod leases;
pub mod links;
mod locks;
mod mirror;
mod project;
mod reservations;
pub mod session_projects;
mod sessions;
mod spool;
mod watchers;
mod witnesses;

pub use alerts::Alert;
pub use database::Database;
pub use denials::Denial;
pub use handle::Store;
pub use jobs::Job;
pub use keys::SealingState;
pub use leases::Lease;
pub use locks::{Lock, LockTimeout};
pub use mirror::{NPM_IGNORE_FILE, NPM_IGNORE_TEXT, keep_private, write_inside};
pub use project::{FOLDER, GitDirs, LANDING_WORKTREE, Project};
pub use spool::Backlog;
pub use watchers::Watch;
