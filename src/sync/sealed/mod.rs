//! Encrypted mail, between `channel.rs` and the transport.
//!
//! What is sealed is a git pack, so opening it gives back the same plain commits. The keys and the
//! packs themselves are the work of `store::database::sealed`.
//!
//! - `mode` turns encryption on.
//! - `open` fetches and opens, and asks to join if this machine is no member.
//! - `seal` seals and pushes.

mod mode;
mod open;
mod seal;

pub use mode::{KeySource, is_remote_sealed, turn_on};
pub(super) use open::{fetch, fetched_head};
pub(super) use seal::{push, push_with_roster};
