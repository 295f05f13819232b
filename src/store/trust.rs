//! Which machines are heard. It is this clone's own choice, and never travels.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::error::FaultKind::Failed;
use crate::files::{self, Survive};
use crate::format::Key;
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
        (self.only_approved && !self.approved.contains(&fingerprint)).then_some("its machine is not approved")
    }

    /// Changes whenever the same events would fold to another state.
    pub(super) fn digest(&self) -> String {
        Id::of(&serde_json::to_vec(self).unwrap_or_default()).to_string()
    }
}

impl Store {
    /// A damaged file is an error, since guessing could let a blocked machine in.
    pub fn trust(&self) -> Result<Trust> {
        let path = self.settings_dir().join("trust.json");
        let Some(bytes) = files::read(&path)? else {
            return Ok(Trust { own: [self.key()?.machine()].into(), ..Trust::default() });
        };
        serde_json::from_slice(&bytes).map_err(|error| {
            Failed.error(
                format!("{} is damaged: {error}", path.display()),
                "mend it, or move it away and set trust again with `msg trust`",
            )
        })
    }

    /// Applies the change to all mail, past and future.
    pub fn change_trust(&self, change: impl FnOnce(&mut Trust)) -> Result<()> {
        self.locked(|| {
            let mut trust = self.trust()?;
            change(&mut trust);
            files::write_json(&self.settings_dir().join("trust.json"), &trust, Survive::PowerCut)?;
            self.settle_locked()
        })
    }

    /// The caller holds the store's lock.
    pub(super) fn claim_key(&self, key: &Key) -> Result<()> {
        let (mut trust, path) = (self.trust()?, self.settings_dir().join("trust.json"));
        if trust.own.insert(key.machine()) || !path.exists() {
            files::write_json(&path, &trust, Survive::PowerCut)?;
        }
        Ok(())
    }
}
