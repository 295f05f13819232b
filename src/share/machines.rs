//! The list of the machines that this clone knows of, as `msg trust` shows it.
//!
//! A machine is known if it has written an event, if the person has approved or blocked its
//! fingerprint, or if it is a member of encrypted mail or asks to be one.

use anyhow::Result;
use serde::Serialize;

use crate::context::Context;
use crate::format::{Admission, Purpose};
use crate::model::{MachineId, Time};
use crate::rules::trust::Trust;
use crate::sync::membership;

/// The `trust` of a key that this clone signs with, or has signed with.
const OWN: &str = "own";

#[derive(Serialize)]
pub struct KnownMachine {
    pub fingerprint: String,
    /// `None` for a machine that has not written anything yet.
    pub label: Option<String>,
    /// `own`, `approved`, `blocked`, `heard`, `held` for lack of approval, `asking` to join
    /// encrypted mail, or `forgotten` for a machine that has just left the list.
    pub trust: &'static str,
    pub last_seen: Option<Time>,
    pub held_events: i64,
    /// Whether the machine has the key. `None` unless the mail is encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<bool>,
    /// The fingerprint of the member that gave it the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_by: Option<String>,
    /// What the key is for, if it is not a machine's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    /// Whether the person has let its mail start agents here.
    pub starts_agents: bool,
}

impl KnownMachine {
    /// A machine of which nothing is known but its fingerprint.
    pub(super) fn unseen(fingerprint: String, trust: &'static str) -> Self {
        Self {
            fingerprint,
            label: None,
            trust,
            last_seen: None,
            held_events: 0,
            member: None,
            added_by: None,
            purpose: None,
            starts_agents: false,
        }
    }

    pub(super) fn is_own(&self) -> bool {
        self.trust == OWN
    }
}

/// Lists every known machine, with this clone's own keys first.
pub fn known_machines(cx: &Context) -> Result<Vec<KnownMachine>> {
    let lists = FingerprintLists::load(cx)?;

    let mut known = Vec::new();
    for machine in cx.db.names()?.machines()? {
        let mut row = lists.describe(machine.id.fingerprint());
        row.label = Some(cx.db.names()?.machine_label(&machine.id)?.label);
        row.last_seen = Some(machine.seen);
        row.held_events = machine.held_events;
        if machine.own {
            row.trust = OWN;
        }
        known.push(row);
    }

    // This machine may have written nothing yet.
    let mut own = lists.describe(cx.store.keys.key()?.machine().fingerprint());
    own.label = Some(cx.files.machine_label());
    own.trust = OWN;
    add_if_missing(&mut known, own);

    for fingerprint in lists.all() {
        add_if_missing(&mut known, lists.describe(fingerprint));
    }

    for machine in &mut known {
        machine.starts_agents |= machine.is_own();
    }
    known.sort_by_key(|machine| !machine.is_own());
    Ok(known)
}

fn add_if_missing(known: &mut Vec<KnownMachine>, machine: KnownMachine) {
    let is_listed = known
        .iter()
        .any(|listed| listed.fingerprint == machine.fingerprint);
    if !is_listed {
        known.push(machine);
    }
}

/// The lists that name machines by their fingerprints.
struct FingerprintLists {
    trust: Trust,
    /// `None` unless the mail is encrypted.
    members: Option<Vec<Admission>>,
    asking_to_join: Vec<String>,
}

impl FingerprintLists {
    fn load(cx: &Context) -> Result<Self> {
        let keys = &cx.store.keys;
        let mut lists = Self {
            trust: keys.trust()?,
            members: None,
            asking_to_join: Vec::new(),
        };

        if keys.is_sealed() {
            lists.members = Some(keys.sealing_state()?.roster.admissions()?);
            lists.asking_to_join = membership::join_requests(&cx.db)?;
        }
        Ok(lists)
    }

    /// Every fingerprint on any of the lists. Some may come twice.
    fn all(&self) -> Vec<String> {
        let mut fingerprints = Vec::new();
        for list in [
            &self.trust.approved,
            &self.trust.admitted,
            &self.trust.blocked,
        ] {
            fingerprints.extend(list.iter().cloned());
        }
        for admission in self.members.iter().flatten() {
            fingerprints.push(admission.member.machine.fingerprint());
        }
        fingerprints.extend(self.asking_to_join.iter().cloned());
        fingerprints
    }

    /// Describes a machine as far as the lists tell.
    fn describe(&self, fingerprint: String) -> KnownMachine {
        let trust = self.trust_in(&fingerprint);
        let mut machine = KnownMachine::unseen(fingerprint, trust);
        machine.starts_agents = self.trust.approved.contains(&machine.fingerprint);

        let Some(members) = &self.members else {
            return machine;
        };
        let admission = members
            .iter()
            .find(|admission| admission.member.machine.fingerprint() == machine.fingerprint);
        machine.member = Some(admission.is_some());
        if let Some(admission) = admission {
            machine.added_by = admission.added_by.as_ref().map(MachineId::fingerprint);
            machine.purpose = admission.member.purpose;
        }
        machine
    }

    fn trust_in(&self, fingerprint: &String) -> &'static str {
        if self.trust.blocked.contains(fingerprint) {
            "blocked"
        } else if self.asking_to_join.contains(fingerprint) {
            "asking"
        } else if self.trust.is_approved(fingerprint) {
            "approved"
        } else if self.trust.only_approved {
            "held"
        } else {
            "heard"
        }
    }
}
