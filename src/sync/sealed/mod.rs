//! Encrypted mail, between `channel.rs` and the transport.
//!
//! What is sealed is a git pack, so opening it gives back the same plain commits. The keys and the
//! packs themselves are the work of `store::database::sealed`.
//!
//! - `mode` turns encryption on.
//! - `open` fetches and opens, and `join` is for a machine that is no member.
//! - `recovery` keeps a member's key outside the clone.
//! - `seal` seals and pushes.

mod join;
mod mode;
mod open;
pub mod recovery;
mod seal;

pub use mode::{KeySource, is_remote_sealed, turn_on};
pub(super) use open::{fetch, fetched_head};
pub(super) use seal::{push, push_with_roster};
