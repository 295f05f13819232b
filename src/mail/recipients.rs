//! From the addresses that a sender gives to the names that get the mail.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Actor;
use super::identity::seed_of;
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::error::{kind_of, nearest};
use crate::model::{Author, Name, Naming};
use crate::store::Wait;
use crate::store::database::settle;

impl Context {
    /// As [`Self::expand`], with the store up to date. An unknown name is looked for on the remote.
    pub(super) fn resolve(&self, sender: &Name, to: &[Name], allow_new: bool) -> Result<Vec<Name>> {
        // If another sender is committing, the index is at most that sender's event behind.
        settle::refresh_within(&self.store, Wait::NONE)?;
        let expand = || self.expand(sender, to, allow_new);
        let is_unknown = |found: &Result<_>| found.as_ref().is_err_and(|error| kind_of(error) == NotFound);
        let mut names = expand();
        if names.as_ref().map_or(true, |names: &Vec<Name>| names != to) {
            settle::refresh(&self.store)?;
            names = expand();
        }
        if is_unknown(&names) && self.syncs_by_itself() && self.fetch_quietly() {
            names = expand();
        }
        names
    }

    /// Expands groups and `all`. With `allow_new`, an unknown address is taken for a name to come.
    fn expand(&self, sender: &Name, addresses: &[Name], allow_new: bool) -> Result<Vec<Name>> {
        let (index, mut names) = (self.store.index()?, Vec::new());
        for address in addresses {
            let name_record = crate::store::index::Names(&*index).record(address)?;
            let is_present = name_record.as_ref().is_some_and(|name_record| name_record.joined.is_some());
            if is_present || address.is_human() || self.store.sessions.holder(address)?.is_some() {
                names.push(address.clone());
                continue;
            }
            let is_all = address.as_str() == "all";
            let name_records = crate::store::index::Names(&*index).records()?;
            let joined =
                name_records.iter().filter_map(|name_record| Some((&name_record.name, name_record.joined.as_ref()?)));
            let mut group: BTreeSet<Name> = joined
                .filter(|(_, it)| if is_all { it.naming == Naming::Chosen } else { it.groups.contains(address) })
                .map(|(name, _)| name.clone())
                .collect();
            if is_all {
                group.extend(self.store.sessions.live()?.into_iter().map(|session| session.name));
            }
            let is_group = is_all || !group.is_empty();
            group.remove(sender);
            if is_group && group.is_empty() {
                return Err(Invalid.error(format!("nobody else is in \"{address}\""), "`msg who` lists everyone"));
            } else if is_group {
                names.extend(group);
            } else if address.is_reserved() {
                return Err(
                    Invalid.error("notices from agent-mail take no answer", "write to the agent that it is about")
                );
            } else if name_record.is_some() || allow_new || address == sender || *address == self.person()? {
                names.push(address.clone());
            } else {
                return Err(self.unknown(address)?);
            }
        }
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(names)
    }

    fn unknown(&self, address: &Name) -> Result<anyhow::Error> {
        let mut known: Vec<Name> = self.store.sessions.live()?.into_iter().map(|session| session.name).collect();
        for name_record in self.store.names()?.records()? {
            known.extend(
                name_record.joined.into_iter().flat_map(|it| it.groups.into_iter().chain([name_record.name.clone()])),
            );
        }
        let guess = nearest(address.as_str(), known.iter().map(Name::as_str).chain(["all", "human"]));
        let guess = guess.map(|name| format!("did you mean \"{name}\"? ")).unwrap_or_default();
        let hint = format!("{guess}`msg who` lists everyone; --new sends to a name that has yet to join");
        Ok(NotFound.error(format!("no agent is named \"{address}\""), hint))
    }

    /// A generated name enters history with the first mail that it gets.
    pub(super) fn register_generated(&self, names: &[Name]) -> Result<()> {
        for name in names {
            if let Some(session) = self.store.sessions.holder(name)?.filter(|session| session.generated) {
                let seed = Some(seed_of(&session.id));
                self.register(&Actor {
                    name: name.clone(),
                    by: Author::Agent,
                    naming: Naming::Generated,
                    session: None,
                    seed,
                })?;
            }
        }
        Ok(())
    }
}
