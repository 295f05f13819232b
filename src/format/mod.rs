//! Format 1 as bytes: signing an event, sealing it for a remote, and reading it back. See `docs/format.md`.

mod key;
mod presence;
mod roster;
mod seal;
mod signed;
mod statement;

pub use key::Key;
pub use presence::{read_presence, sign_presence};
pub use roster::{Member, Roster};
pub use seal::{Label, Secrets, Spot};
pub use signed::{SignedEvent, Verifier};
pub use statement::Statement;

/// The event format that this version writes and reads.
pub const FORMAT: u32 = 1;
