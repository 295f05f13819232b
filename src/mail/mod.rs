//! The rules of mail: who is acting, who gets what, and when. It never prints.

mod binding;
mod budget;
mod desk;
mod escalate;
mod guest;
mod history;
mod identity;
mod member;
mod policy;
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
pub use desk::{Desk, Halt, Offer, Rung};
pub use history::{Listing, Page};
pub use identity::Actor;
pub use member::Joining;
pub use receive::Taking;
pub use roster::{Agent, State};
pub use send::{Draft, Sent};
pub use tray::{Receipt, Tray};
pub use trust::{Standing, Verdict};
pub use wait::{End, Outcome, Waiting};
