//! Format 1 as bytes: signing an event, and reading one back. See `docs/format.md`.

mod key;
mod presence;
mod signed;

pub use key::Key;
pub use presence::{read_presence, sign_presence};
pub use signed::{SignedEvent, Verifier};

/// The event format that this version writes and reads.
pub const FORMAT: u32 = 1;
