//! What the events add up to for a name.

use serde::{Deserialize, Serialize};

use super::{Id, Joined, MachineId, Name, Naming, Progress, Time};

/// A name that has joined at some time.
#[derive(Clone, Debug)]
pub struct NameRecord {
    pub name: Name,
    /// `None` once it has left.
    pub joined: Option<Joined>,
    /// Whether it last joined on another machine.
    pub joined_remotely: bool,
    pub seen: Time,
    /// Where it last acted, and whether that is another machine.
    pub machine: MachineId,
    pub remote: bool,
    pub progress: Option<Progress>,
}

impl NameRecord {
    pub fn is_person(&self) -> bool {
        self.joined
            .as_ref()
            .is_some_and(|joined| joined.naming == Naming::Person)
    }
}

/// A name's hold on the files that fit a pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reservation {
    pub id: Id,
    pub holder: Name,
    pub pattern: String,
    pub until: Time,
    /// The clock of the first reservation, which a renewal keeps. Only the index has it.
    #[serde(skip)]
    pub since: i64,
    /// It met an earlier reservation by someone else, and counts only once that has ended.
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    pub lost: bool,
}

/// One recipient's copy of a message whose sender still waits for an answer.
pub struct OpenCopy {
    pub id: Id,
    pub name: Name,
    /// When it was sent, or for a task that was kept from the name, when that ended.
    pub sent_at: Time,
    /// It has yet to be shown.
    pub is_pending: bool,
    /// It was sent from another machine.
    pub is_remote: bool,
}
