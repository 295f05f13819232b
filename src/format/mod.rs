//! Format 1 as bytes: signing an event, sealing it for a remote, and reading it back.
//! `docs/format.md` is the specification. Nothing here touches the disk or the network.
//!
//! - `key` makes signatures, and `signature` checks them.
//! - `signed` is an event's file, and `presence` is a machine's signed report of its sessions.
//! - The rest is for encrypted remotes. A `statement` is signed JSON, the `roster` says which
//!   machines hold the secrets, each as a `member`, and `seal` encrypts with those secrets.

mod key;
mod member;
mod presence;
mod roster;
mod seal;
mod signature;
mod signed;
mod statement;

pub use key::{KEY_PREFIX, Key};
pub use member::{Member, Purpose};
pub use presence::{read_presence, sign_presence};
pub use roster::{Admission, Roster};
pub use seal::{ChunkPosition, Label, Secrets};
pub use signed::{FORMAT, SignedEvent, Verifier};
pub use statement::Statement;
