//! The vocabulary of mail, and the signed files that hold it. See `docs/format.md`.

mod id;
mod key;
mod kinds;
mod letter;
mod message;
mod name;
mod seal;
mod time;

use serde::{Deserialize, Serialize};

pub use id::{Id, MachineId};
pub use key::Key;
pub use kinds::{Joined, Naming, Progress, Stall, What};
pub use letter::{Answer, Forward, Letter, MessageType, Priority, Signal, check_line};
pub use message::{Message, Recipient, Status};
pub use name::Name;
pub use seal::{LAST_CLOCK, Sealed, Verifier, highest_followed_clock};
pub use time::{Time, parse_duration};

/// The event format that this version writes and reads.
pub const FORMAT: u32 = 1;

/// Who wrote something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Author {
    /// Someone at a terminal, with no agent client around it.
    Person,
    /// An agent or a script.
    Agent,
    /// agent-mail itself, in a notice that it worked out locally. No event may claim this.
    System,
}

impl Author {
    /// The word that JSON and the envelope use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Person => "person",
            Self::Agent => "agent",
            Self::System => "system",
        }
    }
}

/// The members that every event has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub format: u32,
    pub requires: Vec<String>,
    pub time: Time,
    /// A hybrid logical clock: microseconds since 1970, or one more than the highest seen.
    pub clock: i64,
    pub actor: Name,
    pub by: Author,
    pub machine: MachineId,
    pub label: String,
    pub nonce: String,
}

/// An event that this version understands.
#[derive(Clone, Debug)]
pub struct Event {
    pub id: Id,
    pub head: Head,
    pub what: What,
}
