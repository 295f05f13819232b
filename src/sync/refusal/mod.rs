//! Getting the rest of the mail out when a host refuses a push for what is in it.
//!
//! A secret scan refuses one message, and a size limit refuses a large message or too many at once.
//! Hosts word these refusals as they like, and cannot name the message in a sealed push. So we find
//! it by pushing less. The reason only tells a refusal from a failure of the host or the network.
//!
//! - `search` pushes the waiting mail in pieces, and records each event that is refused by itself.
//! - `stride` chooses the size of the next piece.
//! - `report` says what was refused, and what to do.

mod report;
mod search;
mod stride;

pub use report::{RefusedMessage, all_refused_messages, refused_messages};
pub(super) use search::push_in_pieces;
pub use search::{retriable, try_again};
