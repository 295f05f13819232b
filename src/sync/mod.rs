//! Carrying events between machines with the user's own git. It knows no rule of mail. See `docs/sharing.md`.
//!
//! Whatever arrives, by any route, passes `store::database::ingest`.

mod address;
pub mod branch;
pub mod code;
pub mod contest;
pub mod drop_off;
mod files_in_git;
mod first_import;
pub mod machines;
pub mod moving;
mod offer;
pub mod pace;
pub mod place;
pub mod pulled;
pub mod push_hook;
mod remote;
pub mod rewrite;
pub mod sealed;
mod transport;
pub mod trouble;
mod users_git;

pub use remote::Remote;
pub use transport::has_mail_branch;

use crate::settings::Settings;
use crate::store::Database;

/// What every route is given.
#[derive(Clone, Copy)]
pub struct Sharing<'a> {
    pub db: &'a Database,
    pub settings: &'a Settings,
    pub asks: Asks,
}

/// Whom git may ask for a password that no credential helper has. Unless that is a person, it is stopped if it falls silent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asks {
    /// At the terminal, where it also shows its progress.
    Person,
    /// The program that the caller has named for that, as a CI job does.
    Askpass,
    Nobody,
}
