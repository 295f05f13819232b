//! Keeping mail from those who should not have it, and keeping bad events from doing harm.
//!
//! - Outgoing: `location`, `sealed`, `members` and `purge`.
//! - Incoming: `trust` and `untrusted`.

mod location;
mod members;
mod purge;
mod sealed;
mod trust;
mod untrusted;
