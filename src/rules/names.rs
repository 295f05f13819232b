//! Who may hold a name.

use anyhow::Result;

use crate::error::FaultKind::Invalid;
use crate::model::{Name, NameRecord};

pub fn refuse_reserved(name: &Name) -> Result<()> {
    match name.is_reserved() {
        _ if name.is_linked() => Err(Invalid.error(
            format!("\"{name}\" is a name in another project"),
            "choose one with no @",
        )),
        true => Err(Invalid.error(format!("the name \"{name}\" is reserved"), "choose another")),
        false => Ok(()),
    }
}

/// The addresses whose mail a name reads. The person at this clone also reads `human`.
pub fn inboxes(name: &Name, is_person_here: bool) -> Vec<Name> {
    std::iter::once(name.clone())
        .chain(is_person_here.then(Name::human))
        .collect()
}

/// Why a session of `person`'s may not have a name, if it may not.
pub fn objection(
    name: &Name,
    is_held_by_another: bool,
    records: &[NameRecord],
    person: &Name,
) -> Option<String> {
    let record = records.iter().find(|record| record.name == *name);
    let owner_elsewhere = record
        .filter(|it| it.joined_remotely)
        .and_then(|it| it.joined.as_ref()?.owner.as_ref());
    match owner_elsewhere.filter(|owner| *owner != person) {
        _ if is_held_by_another => Some("is held by another live session".to_owned()),
        _ if record.is_some_and(NameRecord::is_person) => Some("is a person's address".to_owned()),
        _ if records
            .iter()
            .flat_map(|it| &it.joined)
            .any(|it| it.groups.contains(name)) =>
        {
            Some("is a group".to_owned())
        }
        owner => owner.map(|owner| format!("is used by {owner} on another machine")),
    }
}

/// Names and groups are both addresses, so one word cannot be both.
pub fn check_joining(name: &Name, groups: &[Name], records: &[NameRecord]) -> Result<()> {
    std::iter::once(name)
        .chain(groups)
        .try_for_each(refuse_reserved)?;
    let joined = || {
        records
            .iter()
            .filter_map(|record| Some((&record.name, record.joined.as_ref()?)))
    };
    let is_group = |word: &&Name| joined().any(|(_, it)| it.groups.contains(word));
    let is_name = |word: &&Name| *word == name || joined().any(|(known, _)| known == *word);
    match Some(name)
        .filter(is_group)
        .or_else(|| groups.iter().find(is_name))
    {
        Some(word) => Err(Invalid.error(
            format!("\"{word}\" cannot be both a name and a group"),
            "choose another word",
        )),
        None => Ok(()),
    }
}
