//! What a machine tells other machines about its sessions.
//!
//! Presence is not an event. Each report replaces the one before, and none enters the history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MachineId, Name, Time};

/// What each name's session is doing, such as `idle`. The states are text and not an enum, because
/// a later version may know more of them.
pub type States = BTreeMap<Name, String>;

/// One machine's report of its sessions at one time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    pub machine: MachineId,
    pub label: String,
    pub time: Time,
    pub states: States,
}

/// What was read from a machine's own ref on the remote.
#[derive(Clone, Serialize, Deserialize)]
pub struct MachineRef {
    pub commit: String,
    pub time: Time,
    /// `None` if the commit has no presence that is readable and rightly signed.
    pub presence: Option<Presence>,
}
