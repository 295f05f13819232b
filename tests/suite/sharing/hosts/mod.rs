//! Being a good guest on a git host.
//!
//! - `refusals`: a host that will not take a message, or so many at once.
//! - `pushes`: how often we push.
//! - `rules`: the user's login, the committer, and hints that mend.
//! - `gitea`: the same on a real host.

mod gitea;
mod pushes;
mod refusals;
mod rules;
