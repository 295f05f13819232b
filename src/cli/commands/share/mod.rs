//! Sharing mail, and looking after its history.
//!
//! `sync` and `commit` carry mail to other machines, and `link` to other projects. `trust` chooses
//! which machines are heard. `purge` removes mail from the history, and `gc` packs the history.

mod commit;
mod gc;
mod link;
mod purge;
mod sync;
mod trust;

pub use commit::Commit;
pub use gc::Gc;
pub use link::Link;
pub use purge::Purge;
pub use sync::Sync;
pub use trust::Trust;
