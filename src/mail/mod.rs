//! The rules of mail: who is acting, who gets what, and when. It never prints.

mod binding;
mod budget;
mod desk;
mod escalate;
mod forward;
mod guest;
mod history;
mod identity;
mod member;
mod oversee;
mod policy;
mod presence;
mod receive;
mod recipients;
mod reply;
mod reserve;
mod roster;
mod secrets;
mod send;
mod tray;
mod trust;
mod wait;

pub use binding::Arrival;
pub use desk::{Halt, InboxState, Offer, PendingWake};
pub use history::{Listing, Page};
pub use identity::Actor;
pub use member::Joining;
pub use oversee::Overseer;
pub use presence::State;
pub use receive::Taking;
pub use roster::Agent;
pub use send::{Draft, Sent};
pub use tray::{OpenInbox, Receipt};
pub use trust::{KnownMachine, Ruling};
pub use wait::{End, Outcome, Waiting};
