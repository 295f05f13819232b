//! What the events add up to for a name: its membership, its reservations, and the answers that it
//! owes. The index works these records out, and no event stores them.

use serde::{Deserialize, Serialize};

use super::{Id, Joined, MachineId, Name, Naming, Progress, Time};

/// A name that has joined at some time.
#[derive(Clone, Debug)]
pub struct NameRecord {
    pub name: Name,
    /// What the name said when it last joined, or `None` once it has left.
    pub joined: Option<Joined>,
    /// Whether the name last joined on another machine.
    pub joined_remotely: bool,
    pub seen: Time,
    /// The machine on which the name last acted.
    pub machine: MachineId,
    /// Whether `machine` is another machine than this one.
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
    /// The clock of the first reservation, which a renewal keeps. Only the index has this value.
    #[serde(skip)]
    pub since: i64,
    /// Whether this overlaps an earlier reservation by someone else. If so, it counts only once the
    /// earlier reservation has ended.
    #[serde(skip_serializing_if = "std::ops::Not::not", default)]
    pub lost: bool,
}

/// One recipient's copy of a message whose sender still waits for an answer.
pub struct OpenCopy {
    pub id: Id,
    pub name: Name,
    /// When the message was sent. For a task that was withheld from the name, this is when the
    /// withholding ended.
    pub sent_at: Time,
    /// Whether the recipient has yet to be shown the message.
    pub is_pending: bool,
    /// Whether the message was sent from another machine.
    pub is_remote: bool,
    /// Whether this is a task that had ended or had to wait, after the recipient was shown it.
    pub is_resumed: bool,
}
