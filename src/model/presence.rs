//! What a machine tells the others of its sessions. It is no event: it is replaced, and never enters the history.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MachineId, Name, Time};

/// The word for what each name's session is doing. A later version may know more words.
pub type States = BTreeMap<Name, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    pub machine: MachineId,
    pub label: String,
    pub time: Time,
    pub states: States,
}

/// A machine's own ref on the remote.
#[derive(Clone, Serialize, Deserialize)]
pub struct MachineRef {
    pub commit: String,
    pub time: Time,
    /// `None` if it has none that we can read and that is signed.
    pub presence: Option<Presence>,
}
