//! Keeping mail from those who should not have it, and keeping bad events from doing harm.
//!
//! - Outgoing: `location`, `sealed`, `members`, `newcomer`, `recovery` and `purge`.
//! - Incoming: `trust`, `untrusted` and `projects`.

mod location;
mod members;
mod newcomer;
mod projects;
mod purge;
mod recovery;
mod sealed;
mod trust;
mod untrusted;
