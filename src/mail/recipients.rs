//! From the addresses that a sender gives to the names that get the mail.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Actor;
use super::identity::seed_of;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::error::{kind_of, nearest};
use crate::event::{Author, Name, Naming};
use crate::office::Office;
use crate::store::Patience;

impl Office {
    /// As [`Self::expand`], with the store up to date. An unknown name is looked for on the remote.
    pub(super) fn resolve(&self, sender: &Name, to: &[Name], allow_new: bool) -> Result<Vec<Name>> {
        // If another sender is committing, the index is at most that sender's event behind.
        self.store.refresh_within(Patience::NONE)?;
        let expand = || self.expand(sender, to, allow_new);
        let is_unknown = |found: &Result<_>| found.as_ref().is_err_and(|error| kind_of(error) == NotFound);
        let mut names = expand();
        if names.as_ref().map_or(true, |names: &Vec<Name>| names != to) {
            self.store.refresh()?;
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
            let member = index.member(address)?;
            let is_present = member.as_ref().is_some_and(|member| member.joined.is_some());
            if is_present || address.is_human() || self.store.holder(address)?.is_some() {
                names.push(address.clone());
                continue;
            }
            let is_all = address.as_str() == "all";
            let members = index.members()?;
            let joined = members.iter().filter_map(|member| Some((&member.name, member.joined.as_ref()?)));
            let mut group: BTreeSet<Name> = joined
                .filter(|(_, it)| if is_all { it.naming == Naming::Chosen } else { it.groups.contains(address) })
                .map(|(name, _)| name.clone())
                .collect();
            if is_all {
                group.extend(self.store.live_sessions()?.into_iter().map(|session| session.name));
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
            } else if member.is_some() || allow_new || address == sender || *address == self.person()? {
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
        let mut known: Vec<Name> = self.store.live_sessions()?.into_iter().map(|session| session.name).collect();
        for member in self.store.index()?.members()? {
            known.extend(member.joined.into_iter().flat_map(|it| it.groups.into_iter().chain([member.name.clone()])));
        }
        let guess = nearest(address.as_str(), known.iter().map(Name::as_str).chain(["all", "human"]));
        let guess = guess.map(|name| format!("did you mean \"{name}\"? ")).unwrap_or_default();
        let hint = format!("{guess}`msg who` lists everyone; --new sends to a name that has yet to join");
        Ok(NotFound.error(format!("no agent is named \"{address}\""), hint))
    }

    /// A generated name enters history with the first mail that it gets.
    pub(super) fn register_generated(&self, names: &[Name]) -> Result<()> {
        for name in names {
            if let Some(session) = self.store.holder(name)?.filter(|session| session.generated) {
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
