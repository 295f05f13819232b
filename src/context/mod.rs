//! What an operation is given: one project's store, settings and environment.
//!
//! There are two contexts. A [`FileContext`] reaches only plain files, which is all that a usual
//! hook call needs. A [`Context`] adds the history and the index.
//!
//! - The contexts: `files` and `full`, and `maybe_database` for code that runs with either.
//! - Finding a project: `session_project` for the session's own, and `links` for a linked one.
//! - What any layer may ask: `person` names the person at this clone, and `worker` requests the
//!   background process.

mod files;
mod full;
pub mod links;
mod maybe_database;
mod person;
pub mod session_project;
pub mod worker;

pub use files::{FileContext, current_site, session_id_in_env};
pub use full::{Context, refuse_if_off, store_gone_error};
pub use maybe_database::{MaybeDatabase, NeedsDatabase};
pub use person::person;

pub use crate::store::database::OnProgress;
