//! Everyone who can be written to, and what is known of them.
//!
//! - `listing` finds the names, in this project and in the linked projects.
//! - `description` gathers what is known of one name into an [`Agent`].
//! - `condition` says how an agent is doing, in words.
//! - `recipients` tells a sender where the recipients of a new message are.
//!
//! What is said of another machine's agent is only as fresh as the last sync.

mod condition;
mod description;
mod listing;
mod recipients;

pub use condition::{Tone, qualifiers, tone};
pub use description::Agent;
pub use listing::{agent, list};
pub use recipients::{describe_recipients, recipients_are_live};
