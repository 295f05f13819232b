//! Carrying events between machines with the user's own git. It knows no rule of mail. See `docs/sharing.md`.
//!
//! Whatever arrives, by any route, passes `store::database::ingest`.

pub mod branch;
pub mod code;
mod files_in_git;
mod first_import;
pub mod pulled;
mod remote;
pub mod rewrite;
pub mod trouble;

pub use remote::Remote;

use crate::settings::Settings;
use crate::store::Database;

/// What every route is given.
#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub db: &'a Database,
    pub settings: &'a Settings,
    /// A person is at the terminal, so git may prompt and shows its progress. Otherwise it is stopped if it falls silent.
    pub may_prompt: bool,
}
