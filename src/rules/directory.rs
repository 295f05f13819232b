//! The team's directory: all that a sender without the history needs to address mail.
//!
//! It is worked out from the names' records, and its size depends only on how many names there
//! are. It knows nothing of sessions, so a generated name is in it only once that name is in the
//! history.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::error::ErrorKind::{Invalid, NotFound};
use crate::error::nearest;
use crate::model::{Name, NameRecord, Naming};

/// `docs/format.md` describes the members.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Directory {
    names: BTreeSet<Name>,
    groups: BTreeMap<Name, BTreeSet<Name>>,
    all: BTreeSet<Name>,
    pub roots: BTreeSet<String>,
}

impl Directory {
    pub fn of(records: &[NameRecord]) -> Self {
        let mut directory = Self::default();
        for record in records {
            directory.add(record);
        }

        // A name that has joined hides a group of the same spelling.
        for record in records {
            if record.joined.is_some() {
                directory.groups.remove(&record.name);
            }
        }
        directory
    }

    fn add(&mut self, record: &NameRecord) {
        let name = &record.name;
        self.names.insert(name.clone());

        let Some(joined) = &record.joined else {
            return;
        };
        if joined.naming == Naming::Chosen {
            self.all.insert(name.clone());
        }
        for group in &joined.groups {
            let members = self.groups.entry(group.clone()).or_default();
            members.insert(name.clone());
        }
    }

    pub fn has(&self, name: &Name) -> bool {
        self.names.contains(name)
    }

    /// The names that get the sender's mail to this address.
    pub fn expand(&self, address: &Name, sender: &Name, allow_new: bool) -> Result<Vec<Name>> {
        if let Some(members) = self.members_of(address) {
            let mut members = members.clone();
            members.remove(sender);
            if members.is_empty() {
                return Err(Invalid.error(
                    format!("nobody else is in \"{address}\""),
                    "`msg who` in a teammate's clone lists everyone",
                ));
            }
            return Ok(Vec::from_iter(members));
        }

        if address.is_reserved() || !(allow_new || self.has(address)) {
            return Err(self.unknown_name_error(address));
        }
        Ok(vec![address.clone()])
    }

    fn members_of(&self, address: &Name) -> Option<&BTreeSet<Name>> {
        if address.as_str() == "all" {
            return Some(&self.all);
        }
        self.groups.get(address)
    }

    fn unknown_name_error(&self, address: &Name) -> Error {
        let known = self.names.iter().chain(self.groups.keys());
        let suggestion = match nearest(address.as_str(), known.map(Name::as_str)) {
            Some(name) => format!("did you mean \"{name}\"? "),
            None => String::new(),
        };
        NotFound.error(
            format!("no agent is named \"{address}\""),
            format!(
                "{suggestion}a name is known here once its clone has run `msg sync`; --new sends \
                 to a name that has yet to join"
            ),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{name, team};
    use crate::rules::recipients::group_members;

    #[test]
    fn a_group_has_the_members_that_it_has_for_a_sender_with_the_history() {
        let directory = Directory::of(&team());
        let sender = name("alice");
        for address in [name("all"), name("api")] {
            let expected = group_members(&address, &sender, &team(), &[]).unwrap();
            let members = directory.expand(&address, &sender, false).unwrap();
            assert_eq!(members, Vec::from_iter(expected.unwrap()));
        }
    }

    #[test]
    fn an_unknown_name_needs_new_and_a_group_stays_a_group_with_it() {
        let directory = Directory::of(&team());
        let sender = name("alice");
        assert!(directory.expand(&name("bbo"), &sender, false).is_err());

        let newcomer = directory.expand(&name("bbo"), &sender, true).unwrap();
        assert_eq!(newcomer, [name("bbo")]);
        let group = directory.expand(&name("api"), &sender, true).unwrap();
        assert_eq!(group, [name("bob")]);
    }
}
