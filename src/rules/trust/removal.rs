//! Which keys end when a member of encrypted mail is removed.
//!
//! Whoever has the removed machine may have a copy of each key that it made, and of the recovery
//! key if it used that. So those end too. A machine that it only approved has a key of its own, and
//! stays. The person is told of such machines, since they may belong to whoever is leaving.

use crate::format::{Admission, Purpose};
use crate::model::MachineId;

#[derive(Debug, Default, PartialEq)]
pub struct Removal {
    /// The removed member first, and then the keys that end with it. Empty if it was no member.
    pub ended: Vec<MachineId>,
    /// The machines that one of `ended` has let in.
    pub staying: Vec<MachineId>,
}

pub fn plan(admissions: &[Admission], fingerprint: &str) -> Removal {
    let Some(removed) = admissions
        .iter()
        .find(|admission| admission.member.machine.fingerprint() == fingerprint)
    else {
        return Removal::default();
    };

    let mut removal = Removal {
        ended: vec![removed.member.machine.clone()],
        staying: Vec::new(),
    };
    if let Some(recovery_key) = recovery_key_used_by(removed, admissions) {
        removal.ended.push(recovery_key.clone());
    }

    // A key can make further keys, so the list grows while it is read.
    let mut next = 0;
    while let Some(ended) = removal.ended.get(next).cloned() {
        next += 1;
        for Admission { member, added_by } in admissions {
            if added_by.as_ref() != Some(&ended) || removal.ended.contains(&member.machine) {
                continue;
            }
            match member.purpose {
                Some(_) => removal.ended.push(member.machine.clone()),
                None => removal.staying.push(member.machine.clone()),
            }
        }
    }
    removal
}

fn recovery_key_used_by<'a>(
    removed: &Admission,
    admissions: &'a [Admission],
) -> Option<&'a MachineId> {
    let added_by = removed.added_by.as_ref()?;
    let mut members = admissions.iter().map(|admission| &admission.member);
    let adder = members.find(|member| member.machine == *added_by)?;
    if adder.purpose != Some(Purpose::Recovery) {
        return None;
    }
    Some(&adder.machine)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{Key, Member};
    use crate::rules::fixtures::machine;

    const FOUNDER: u8 = 0;
    const RECOVERY_KEY: u8 = 1;
    const SECOND_CLONE: u8 = 2;
    const TEAMMATE: u8 = 3;
    const JOB_KEY: u8 = 4;
    const KEY_MADE_BY_JOB: u8 = 5;

    fn admission(number: u8, purpose: Option<Purpose>, added_by: Option<u8>) -> Admission {
        let mut member = Member::of(&Key::generate().unwrap());
        member.machine = machine(number);
        member.purpose = purpose;
        Admission {
            member,
            added_by: added_by.map(machine),
        }
    }

    fn remove(number: u8) -> Removal {
        let team = [
            admission(FOUNDER, None, None),
            admission(RECOVERY_KEY, Some(Purpose::Recovery), Some(FOUNDER)),
            admission(SECOND_CLONE, None, Some(RECOVERY_KEY)),
            admission(TEAMMATE, None, Some(FOUNDER)),
            admission(JOB_KEY, Some(Purpose::Spare), Some(TEAMMATE)),
            admission(KEY_MADE_BY_JOB, Some(Purpose::Spare), Some(JOB_KEY)),
        ];
        plan(&team, &machine(number).fingerprint())
    }

    #[test]
    fn the_keys_that_a_machine_made_end_with_it_and_so_do_theirs() {
        let removal = remove(TEAMMATE);
        assert_eq!(
            removal.ended,
            [TEAMMATE, JOB_KEY, KEY_MADE_BY_JOB].map(machine)
        );
        assert_eq!(removal.staying, []);
    }

    #[test]
    fn the_machines_that_it_let_in_stay_and_are_named() {
        let removal = remove(FOUNDER);
        assert_eq!(removal.ended, [FOUNDER, RECOVERY_KEY].map(machine));
        assert_eq!(removal.staying, [TEAMMATE, SECOND_CLONE].map(machine));
    }

    #[test]
    fn the_recovery_key_ends_with_a_machine_that_has_used_it() {
        assert_eq!(
            remove(SECOND_CLONE).ended,
            [SECOND_CLONE, RECOVERY_KEY].map(machine)
        );
    }

    #[test]
    fn removing_a_stranger_ends_nothing() {
        assert_eq!(remove(9), Removal::default());
    }
}
