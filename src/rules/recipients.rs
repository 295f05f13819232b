//! Who gets a message that is sent to a group or to `all`, and the error for an unknown address.
//!
//! A group is expanded when the message is sent, so whoever joins it later does not get the
//! message. `all` is every agent that chose its name, and every live session.

use std::collections::BTreeSet;

use anyhow::{Error, Result};

use crate::error::ErrorKind::{Invalid, NotFound};
use crate::error::nearest;
use crate::model::{Name, NameRecord, Naming};

/// The members of a group without the sender, or `None` if the address is no group. It is an error
/// if that leaves nobody. `live` are the names of the live sessions.
pub fn group_members(
    address: &Name,
    sender: &Name,
    records: &[NameRecord],
    live: &[Name],
) -> Result<Option<BTreeSet<Name>>> {
    let is_all = address.as_str() == "all";
    let mut members = BTreeSet::new();
    for record in records {
        let Some(joined) = &record.joined else {
            continue;
        };
        let is_member = if is_all {
            joined.naming == Naming::Chosen
        } else {
            joined.groups.contains(address)
        };
        if is_member {
            members.insert(record.name.clone());
        }
    }

    if is_all {
        members.extend(live.iter().cloned());
    } else if members.is_empty() {
        return Ok(None);
    }

    members.remove(sender);
    if members.is_empty() {
        return Err(Invalid.error(
            format!("nobody else is in \"{address}\""),
            "`msg who` lists everyone",
        ));
    }
    Ok(Some(members))
}

/// The error for an address that nobody has. Its hint suggests a known address that is spelt alike.
pub fn unknown_name_error(address: &Name, records: &[NameRecord], live: &[Name]) -> Error {
    let mut known = Vec::new();
    for record in records {
        if let Some(joined) = &record.joined {
            known.extend(joined.groups.iter().map(Name::as_str));
            known.push(record.name.as_str());
        }
    }
    known.extend(live.iter().map(Name::as_str));
    known.extend(["all", "human"]);

    let suggestion = match nearest(address.as_str(), known) {
        Some(name) => format!("did you mean \"{name}\"? "),
        None => String::new(),
    };
    NotFound.error(
        format!("no agent is named \"{address}\""),
        format!("{suggestion}`msg who` lists everyone; --new sends to a name that has yet to join"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{name, team};

    /// Who gets alice's message to this address, while kavo has a live session.
    fn members(address: &str) -> Option<Vec<Name>> {
        let members =
            group_members(&name(address), &name("alice"), &team(), &[name("kavo")]).unwrap();
        members.map(Vec::from_iter)
    }

    #[test]
    fn all_is_the_chosen_names_and_the_live_ones_without_the_sender() {
        assert_eq!(members("all"), Some(vec![name("bob"), name("kavo")]));
    }

    #[test]
    fn a_group_is_those_who_joined_it_without_the_sender() {
        assert_eq!(members("api"), Some(vec![name("bob")]));
        assert_eq!(members("web"), None);
    }
}
