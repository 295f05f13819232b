//! Which machines are heard, and whose mail may start an agent.
//!
//! By default every machine is heard. A clone can block machines, or hear only those that it has
//! approved, and a block goes before an approval. The choice is this clone's own, and never travels
//! to another.
//!
//! When a machine stops being heard, the events that had taken effect are *kept*, so that the work
//! which it finished stays finished. They are kept by their ids, because a machine can give a new
//! event any time and any clock.
//!
//! `removal` says which keys to encrypted mail end with a machine.

pub mod removal;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Event, Id, MachineId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trust {
    /// The keys that this clone has signed with. They are always heard.
    pub own: BTreeSet<MachineId>,
    pub only_approved: bool,
    /// The approved machines whose mail may start agents. This and the next two lists hold
    /// fingerprints, so that a machine can be named before it has written anything.
    pub approved: BTreeSet<String>,
    /// The approved machines whose mail starts no agent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub admitted: BTreeSet<String>,
    pub blocked: BTreeSet<String>,
    /// The hash of the list of kept events, if any event is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_hash: Option<Id>,
    /// That list can be long, so it is loaded only for indexing.
    #[serde(skip)]
    pub kept: KeptEvents,
}

/// The ids of the kept events, sorted and one to a line. They are searched without being parsed.
#[derive(Clone, Debug, Default)]
pub struct KeptEvents(pub Vec<u8>);

impl KeptEvents {
    /// An id and its newline.
    const LINE_BYTES: usize = 33;

    pub fn new(ids: &BTreeSet<Id>) -> Self {
        let lines: String = ids.iter().map(|id| format!("{id}\n")).collect();
        Self(lines.into_bytes())
    }

    fn contains(&self, id: &Id) -> bool {
        let wanted = format!("{id}\n");
        let (lines, _) = self.0.as_chunks::<{ Self::LINE_BYTES }>();
        lines
            .binary_search_by(|line| line.as_slice().cmp(wanted.as_bytes()))
            .is_ok()
    }
}

impl Trust {
    /// Why an event is held back, or `None` if it takes effect.
    pub fn objection_to_event(&self, event: &Event) -> Option<&'static str> {
        let objection = self.objection(&event.head.machine)?;
        if self.kept.contains(&event.id) {
            return None;
        }
        Some(objection)
    }

    /// Whether the person has approved the machine, with or without the right to start agents.
    pub fn is_approved(&self, fingerprint: &str) -> bool {
        self.approved.contains(fingerprint) || self.admitted.contains(fingerprint)
    }

    /// Why a machine's new events are held back, or `None` if the machine is heard.
    pub fn objection(&self, machine: &MachineId) -> Option<&'static str> {
        let hears_everyone = !self.only_approved && self.blocked.is_empty();
        if hears_everyone || self.own.contains(machine) {
            return None;
        }

        let fingerprint = machine.fingerprint();
        if self.blocked.contains(&fingerprint) {
            Some("its machine is blocked")
        } else if self.only_approved && !self.is_approved(&fingerprint) {
            Some("its machine is not approved")
        } else {
            None
        }
    }

    /// Whether a machine's mail may start an agent here. Being heard is not enough: another machine
    /// must be approved for that.
    pub fn may_start_agents(&self, machine: &MachineId) -> bool {
        if self.own.contains(machine) {
            return true;
        }
        self.approved.contains(&machine.fingerprint()) && self.objection(machine).is_none()
    }

    /// A hash that changes whenever the same events would give another index.
    pub fn digest(&self) -> String {
        let json = serde_json::to_vec(self).unwrap_or_default();
        Id::of(&json).to_string()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::rules::fixtures::{for_seeds, machine};

    const MACHINE_COUNT: u8 = 4;

    fn random_trust(rng: &mut Rng) -> Trust {
        let mut trust = Trust {
            only_approved: rng.bool(),
            ..Trust::default()
        };
        trust.own.insert(machine(0));
        for number in 0..MACHINE_COUNT {
            if rng.bool() {
                trust.approved.insert(machine(number).fingerprint());
            }
            if rng.bool() {
                trust.blocked.insert(machine(number).fingerprint());
            }
        }
        trust
    }

    #[test]
    fn a_stranger_is_heard_by_default_and_starts_no_agent() {
        let trust = Trust::default();
        assert_eq!(trust.objection(&machine(1)), None);
        assert!(!trust.may_start_agents(&machine(1)));
    }

    #[test]
    fn where_approval_is_needed_only_an_approved_machine_is_heard() {
        let mut trust = Trust {
            only_approved: true,
            ..Trust::default()
        };
        trust.approved.insert(machine(1).fingerprint());

        assert_eq!(trust.objection(&machine(1)), None);
        assert!(trust.may_start_agents(&machine(1)));
        assert_eq!(
            trust.objection(&machine(2)),
            Some("its machine is not approved")
        );
    }

    #[test]
    fn an_admitted_machine_is_heard_and_starts_no_agent() {
        let mut trust = Trust {
            only_approved: true,
            ..Trust::default()
        };
        trust.admitted.insert(machine(1).fingerprint());

        assert_eq!(trust.objection(&machine(1)), None);
        assert!(!trust.may_start_agents(&machine(1)));
    }

    #[test]
    fn exactly_the_events_that_were_kept_are_found() {
        for_seeds(|rng| {
            let all: Vec<Id> = (0..20).map(|number| Id::of(&[number])).collect();
            let chosen: BTreeSet<Id> = all.iter().filter(|_| rng.bool()).cloned().collect();
            let kept = KeptEvents::new(&chosen);
            for id in &all {
                assert_eq!(kept.contains(id), chosen.contains(id));
            }
        });
    }

    #[test]
    fn a_clone_always_trusts_its_own_key() {
        for_seeds(|rng| {
            let trust = random_trust(rng);
            assert_eq!(trust.objection(&machine(0)), None);
            assert!(trust.may_start_agents(&machine(0)));
        });
    }

    #[test]
    fn a_block_silences_its_machine_despite_any_approval_and_silences_no_other() {
        for_seeds(|rng| {
            let before = random_trust(rng);
            let mut after = before.clone();
            after.blocked.insert(machine(1).fingerprint());

            assert_eq!(after.objection(&machine(1)), Some("its machine is blocked"));
            assert!(!after.may_start_agents(&machine(1)));
            for other in (2..MACHINE_COUNT).map(machine) {
                assert_eq!(after.objection(&other), before.objection(&other));
            }
        });
    }

    #[test]
    fn the_digest_changes_whenever_another_set_of_machines_is_heard() {
        for_seeds(|rng| {
            let first = random_trust(rng);
            let second = random_trust(rng);
            assert_eq!(first.digest(), first.clone().digest());
            for machine in (0..MACHINE_COUNT).map(machine) {
                if first.objection(&machine) != second.objection(&machine) {
                    assert_ne!(first.digest(), second.digest());
                }
            }
        });
    }
}
