//! What an operation is given: one project's store, settings and environment.
//!
//! There are two contexts. A [`FileContext`] (`files.rs`) reaches only plain files, which is all that
//! a usual hook call needs. A [`Context`] (`full.rs`) adds the history and the index. The other files
//! answer what any layer may ask: who the person is, which project a session belongs to, how to open
//! a linked project, and how to ask for the worker.

mod files;
mod full;
pub mod links;
mod maybe_database;
mod person;
pub mod session_project;
pub mod worker;

pub use files::{FileContext, site};
pub use full::{Context, refuse_if_off, store_has_gone};
pub use maybe_database::{MaybeDatabase, NeedsDatabase};
pub use person::person;

pub use crate::store::database::OnProgress;
