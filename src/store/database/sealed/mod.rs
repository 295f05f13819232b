//! The history as a remote holds it when mail is encrypted: each push is a sealed pack of the plain commits.
//!
//! Opening gives back those very commits, so nothing above the transport knows the difference. See `docs/format.md`.

mod chain;
mod open;
mod write;

pub use chain::{Batch, Chain};
pub use open::open;
pub use write::Writer;

/// The one file of a commit that changes the roster, and of one that asks to join. A batch's files are numbered from 0.
const CHANGE: &str = "change";
const ASK: &str = "ask";

/// Bytes of a pack in one file. Hosts refuse large files, and memory stays flat.
const CHUNK: u64 = 4 << 20;

/// Bytes before a pack's first object, and after its last.
const PACK_ENDS: (u64, u64) = (12, 20);
