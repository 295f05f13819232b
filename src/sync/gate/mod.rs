//! The one answer to "may these bytes leave, and in the clear?".
//!
//! Sealed mail may always leave. Plain mail needs the gate's leave, on every route:
//!
//! | Route | Asks in |
//! |---|---|
//! | The mail branch, the machines' refs, claims, purges, CI sends, our git hook | `channel::push` |
//! | The code branch | `code::commit_on_code_branch` |
//! | A link | `share::links`, before it carries anything |
//!
//! - `remotes` decides for the routes that lead to a remote, by the rule in `rules::exposure`.
//! - `code_remotes` says which remotes the code branch leads to.
//! - `links` decides for a link.
//! - `ledger` remembers what is known of each remote, and what the user has chosen.
//! - `look` finds out whether a stranger can read a remote.
//!
//! A purge that sends no new mail needs no leave.
//!
//! The gate knows what the last fetch and the last look showed. It cannot take back what has left.

mod code_remotes;
mod ledger;
mod links;
mod look;
mod remotes;

pub use code_remotes::code_remotes;
pub(super) use ledger::{locations_with_mail, record_branches};
pub use links::{check_link, record_crossing};
pub use remotes::{
    Route, Survey, check, check_code_branch, check_store, choose_plain, may_be_public,
    reason_to_seal,
};
