//! What the sharing tests are built from.
//!
//! - `machines` sets up clones of one remote, and looks at that remote.
//! - `sealed` does the same for encrypted mail.
//! - `simulation` has what the two random tests share.
//! - `host` serves a remote over HTTP, with logins, and `gitea` runs a real host.
//! - `forge` makes events without the product, and pushes them with plain git.

mod forge;
mod gitea;
mod host;
mod machines;
mod sealed;
mod simulation;

pub use forge::{EventFile, event, path_of, plant, plant_events};
pub use gitea::Gitea;
pub use host::{Host, READER, WRITER};
pub use machines::{
    Pair, PushCounter, automatic_pair, close_branch_while, fingerprint, machine, pair, refs,
};
pub use sealed::{SEALED_BRANCH, key_id, member, newcomer, sealed_pair};
pub use simulation::{CONNECT, connect_or_disconnect, partitionable_machine, race_syncs, seeds};
