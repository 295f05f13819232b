//! Who may hold a name.
//!
//! Agents, people and groups share one set of addresses. The rules here keep one address from
//! meaning two of them, as far as this machine has heard: two machines can still give out one name
//! before they sync.

use anyhow::{Error, Result};

use crate::error::ErrorKind::Invalid;
use crate::model::{Name, NameRecord};

/// Fails for a name that nobody here may take: a built-in address, or a name in another project.
pub fn refuse_reserved(name: &Name) -> Result<()> {
    if name.is_linked() {
        return Err(Invalid.error(
            format!("\"{name}\" is a name in another project"),
            "choose one with no @",
        ));
    }
    if name.is_reserved() {
        return Err(Invalid.error(format!("the name \"{name}\" is reserved"), "choose another"));
    }
    Ok(())
}

/// The addresses whose mail a name reads. The person at this clone also reads `human`.
pub fn inboxes(name: &Name, is_person_here: bool) -> Vec<Name> {
    let mut addresses = vec![name.clone()];
    if is_person_here {
        addresses.push(Name::human());
    }
    addresses
}

/// Why a session of `person`'s may not take a name, or `None` if it may. The reason is worded to
/// follow the name in a sentence.
pub fn objection(
    name: &Name,
    is_held_by_another: bool,
    records: &[NameRecord],
    person: &Name,
) -> Option<String> {
    if is_held_by_another {
        return Some("is held by another live session".to_owned());
    }
    let record = records.iter().find(|record| record.name == *name);
    if record.is_some_and(NameRecord::is_person) {
        return Some("is a person's address".to_owned());
    }
    if is_group(name, records) {
        return Some("is a group".to_owned());
    }

    if let Some(record) = record
        && record.joined_remotely
        && let Some(joined) = &record.joined
        && let Some(owner) = &joined.owner
        && owner != person
    {
        return Some(format!("is used by {owner} on another machine"));
    }
    None
}

/// Checks that `name` may join with these `groups`. Names and groups are both addresses, so one
/// address cannot be both.
pub fn check_joining(name: &Name, groups: &[Name], records: &[NameRecord]) -> Result<()> {
    refuse_reserved(name)?;
    for group in groups {
        refuse_reserved(group)?;
    }

    if is_group(name, records) {
        return Err(name_and_group_error(name));
    }
    for group in groups {
        if group == name || has_joined(group, records) {
            return Err(name_and_group_error(group));
        }
    }
    Ok(())
}

fn is_group(address: &Name, records: &[NameRecord]) -> bool {
    records
        .iter()
        .filter_map(|record| record.joined.as_ref())
        .any(|joined| joined.groups.contains(address))
}

fn has_joined(name: &Name, records: &[NameRecord]) -> bool {
    records
        .iter()
        .any(|record| record.name == *name && record.joined.is_some())
}

fn name_and_group_error(address: &Name) -> Error {
    Invalid.error(
        format!("\"{address}\" cannot be both a name and a group"),
        "choose another word",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{name, team};

    #[test]
    fn no_address_is_both_a_name_and_a_group() {
        assert!(check_joining(&name("api"), &[], &team()).is_err());
        assert!(check_joining(&name("x"), &[name("bob")], &team()).is_err());
        assert!(objection(&name("api"), false, &team(), &name("pat")).is_some());
    }

    #[test]
    fn no_session_takes_a_persons_address() {
        let reason = objection(&name("pat"), false, &team(), &name("pat"));
        assert_eq!(reason.unwrap(), "is a person's address");
    }
}
