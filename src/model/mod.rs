//! The vocabulary. Where a type here has a serde form, that is how it is stored: `json.rs` has the output.

mod content;
mod event;
mod id;
mod message;
mod name;
mod time;

pub use content::{Answer, Content, Forward, MessageType, Priority, Signal, check_line};
pub use event::{
    Author, Event, EventKind, Header, Joined, LAST_CLOCK, Naming, Progress, Stall, highest_followed_clock,
};
pub use id::{Id, MachineId};
pub use message::{Message, Recipient, Status};
pub use name::Name;
pub use time::{Time, parse_duration};
