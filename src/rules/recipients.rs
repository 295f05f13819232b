//! Who gets a message that is sent to a group, or to `all`.

use std::collections::BTreeSet;

use anyhow::{Error, Result};

use crate::error::FaultKind::{Invalid, NotFound};
use crate::error::nearest;
use crate::model::{Name, NameRecord, Naming};

/// The members of a group without the sender, or `None` if the address is no group. `live` are the names of live sessions.
pub fn group(
    address: &Name,
    sender: &Name,
    records: &[NameRecord],
    live: &[Name],
) -> Result<Option<BTreeSet<Name>>> {
    let is_all = address.as_str() == "all";
    let belongs = |record: &&NameRecord| {
        record.joined.as_ref().is_some_and(|it| {
            if is_all {
                it.naming == Naming::Chosen
            } else {
                it.groups.contains(address)
            }
        })
    };
    let mut names: BTreeSet<Name> = records
        .iter()
        .filter(belongs)
        .map(|record| record.name.clone())
        .collect();
    names.extend(live.iter().filter(|_| is_all).cloned());
    if names.is_empty() && !is_all {
        return Ok(None);
    }
    names.remove(sender);
    match names.is_empty() {
        true => Err(Invalid.error(
            format!("nobody else is in \"{address}\""),
            "`msg who` lists everyone",
        )),
        false => Ok(Some(names)),
    }
}

pub fn unknown(address: &Name, records: &[NameRecord], live: &[Name]) -> Error {
    let joined = records.iter().flat_map(|record| {
        record
            .joined
            .iter()
            .flat_map(|it| it.groups.iter().chain([&record.name]))
    });
    let guess = nearest(
        address.as_str(),
        joined.chain(live).map(Name::as_str).chain(["all", "human"]),
    );
    let guess = guess
        .map(|name| format!("did you mean \"{name}\"? "))
        .unwrap_or_default();
    let hint =
        format!("{guess}`msg who` lists everyone; --new sends to a name that has yet to join");
    NotFound.error(format!("no agent is named \"{address}\""), hint)
}
