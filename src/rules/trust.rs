//! Which machines are heard. It is this clone's own choice, and never travels.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Id, MachineId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trust {
    /// The keys that this clone has signed with.
    pub own: BTreeSet<MachineId>,
    pub only_approved: bool,
    /// Fingerprints, so that a machine can be approved before it has written anything.
    pub approved: BTreeSet<String>,
    pub blocked: BTreeSet<String>,
}

impl Trust {
    /// Why a machine's events are held, if they are.
    pub fn objection(&self, machine: &MachineId) -> Option<&'static str> {
        if self.own.contains(machine) || (!self.only_approved && self.blocked.is_empty()) {
            return None;
        }
        let fingerprint = machine.fingerprint();
        if self.blocked.contains(&fingerprint) {
            return Some("its machine is blocked");
        }
        (self.only_approved && !self.approved.contains(&fingerprint))
            .then_some("its machine is not approved")
    }

    /// Whether a machine's mail may start an agent here. Being heard is not enough.
    pub fn may_start_agents(&self, machine: &MachineId) -> bool {
        self.own.contains(machine)
            || (self.approved.contains(&machine.fingerprint()) && self.objection(machine).is_none())
    }

    /// Changes whenever the same events would fold to another state.
    pub fn digest(&self) -> String {
        Id::of(&serde_json::to_vec(self).unwrap_or_default()).to_string()
    }
}
