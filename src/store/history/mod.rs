//! The history: a bare git repository with one commit for each event. See `docs/format.md`.
//!
//! - `repo` opens the repository with libgit2, moves the branch, and compares trees.
//! - `commit` makes the commits. For speed it builds git's `objects` by hand, and writes them as a
//!   `raw_pack`. `identity` keeps their committer.
//! - `packs` later compresses the raw packs, and joins small packs.
//! - `source` names the refs into which other histories are fetched, and `shortcuts` keeps such a
//!   fetch from reading old mail.

pub(super) mod commit;
pub mod identity;
pub(super) mod objects;
pub(super) mod packs;
pub(super) mod raw_pack;
pub(super) mod repo;
pub mod shortcuts;
mod source;

pub use repo::is_malformed;
pub use source::{DIRECTORY, FORMER, SEALED_BRANCH, SEALED_MACHINES, SEALED_TWIN, Source};
