//! Everyone who can be written to, and what is known of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::State;
use crate::event::{Message, Name, Naming, Progress, Time};
use crate::office::Office;
use crate::store::index::Member;
use crate::store::{Claim, Session};
use crate::text;

#[derive(Clone, Debug, Serialize)]
pub struct Agent {
    pub name: Name,
    pub state: State,
    /// `None` for another machine's.
    pub live: Option<bool>,
    pub last_seen: Option<Time>,
    pub machine: String,
    pub worktree: Option<String>,
    pub client: Option<String>,
    pub pending: usize,
    pub role: Option<Name>,
    pub groups: Vec<Name>,
    pub status: Option<Progress>,
    pub reservations: Vec<String>,
    /// A generated name that no session holds is of no interest, unless mail waits for it.
    #[serde(skip)]
    is_spent: bool,
}

impl Office {
    /// Live sessions first. Names that have left or are spent come only with `everyone`.
    pub fn roster(&self, everyone: bool) -> Result<Vec<Agent>> {
        self.store.refresh()?;
        let members = self.store.index()?.members()?;
        let mut holders: BTreeMap<Name, Session> =
            self.store.holders()?.into_iter().map(|it| (it.name.clone(), it)).collect();
        let awaited: BTreeSet<Name> = self.store.awaited()?.into_iter().collect();
        let is_member = |name: &&Name| members.binary_search_by(|member| member.name.cmp(name)).is_ok();
        let others: BTreeSet<Name> = holders.keys().chain(&awaited).filter(|name| !is_member(name)).cloned().collect();
        let (claims, mut labels) = (self.store.claims(Time::now())?, BTreeMap::new());
        let mut agents = Vec::with_capacity(members.len() + others.len());
        let members = members.into_iter().map(|member| (member.name.clone(), Some(member)));
        for (name, member) in members.chain(others.into_iter().map(|name| (name, None))) {
            let holder = holders.remove(&name);
            let machine = member.as_ref().filter(|member| member.remote).map(|member| member.machine.clone());
            if !labels.contains_key(&machine) {
                let label = machine.as_ref().map(|id| self.store.index()?.machine_label(id)).transpose()?;
                labels.insert(machine.clone(), label.map_or_else(|| self.label(), |(label, _)| label));
            }
            let pending = if awaited.contains(&name) { self.pending(&name)? } else { 0 };
            agents.push(self.describe(name, member, holder, &labels[&machine], pending, &claims)?);
        }
        agents.retain(|agent| everyone || agent.pending > 0 || !(agent.is_spent || agent.state == State::Left));
        agents.sort_by_cached_key(|agent| (agent.live != Some(true), agent.name.clone()));
        Ok(agents)
    }

    pub fn agent(&self, name: &Name) -> Result<Agent> {
        let member = self.store.index()?.member(name)?;
        let label = match member.as_ref().filter(|member| member.remote) {
            Some(member) => self.store.index()?.machine_label(&member.machine)?.0,
            None => self.label(),
        };
        let claims = self.store.claims(Time::now())?;
        self.describe(name.clone(), member, self.store.holder(name)?, &label, self.pending(name)?, &claims)
    }

    /// Each recipient, and where its copy stands right after it is sent.
    pub fn destinations(&self, message: &Message) -> String {
        let describe = |name| format!("{name} ({})", self.whereabouts(name).unwrap_or_else(|_| "queued".to_owned()));
        text::join(message.to.iter().map(describe), 50)
    }

    fn whereabouts(&self, name: &Name) -> Result<String> {
        if let Some(session) = self.store.live_holder(name)? {
            return Ok(match self.state_of(&session)? {
                State::Blocked => "live, but waiting for a permission",
                State::Failed => "live, but stopped on an API error",
                State::Paused => "live, but paused",
                _ => "live",
            }
            .to_owned());
        }
        let index = self.store.index()?;
        Ok(match index.member(name)? {
            _ if index.is_person_here(name)? => "queued for the person here".to_owned(),
            None => "queued until that name joins".to_owned(),
            Some(member) if member.joined.is_none() => "queued, though that name has left".to_owned(),
            Some(member) if member.remote => format!("queued for {}", index.machine_label(&member.machine)?.0),
            Some(_) => "queued: no live session".to_owned(),
        })
    }

    fn describe(
        &self,
        name: Name,
        member: Option<Member>,
        holder: Option<Session>,
        label: &str,
        pending: usize,
        claims: &[Claim],
    ) -> Result<Agent> {
        let live = holder.as_ref().filter(|session| self.store.is_live(session));
        let here = holder.as_ref().and_then(|session| self.store.activity(&session.id)).map(|(_, seen)| seen);
        let joined = member.as_ref().and_then(|member| member.joined.clone());
        let is_remote =
            live.is_none() && member.as_ref().is_some_and(|member| member.remote && Some(member.seen) > here);
        let naming = joined.as_ref().map(|joined| joined.naming);
        let state = match live {
            Some(session) => self.state_of(session)?,
            None if member.is_some() && joined.is_none() => State::Left,
            None if naming == Some(Naming::Person) || name.is_human() => State::Person,
            None if is_remote => State::Remote,
            None if holder.is_some() => State::Gone,
            None => State::Offline,
        };
        let last_seen = here.max(member.as_ref().map(|member| member.seen));
        let is_generated = naming.map_or(holder.as_ref().is_some_and(|it| it.generated), |it| it == Naming::Generated);
        let is_recent = member.is_some() && last_seen.is_some_and(|seen| Time::now().since(seen).as_secs() < 86_400);
        let (joined, session) = (joined.unwrap_or_default(), holder.as_ref().filter(|_| !is_remote));
        Ok(Agent {
            state,
            live: (!is_remote).then_some(live.is_some()),
            last_seen,
            machine: if is_remote || holder.is_none() { label.to_owned() } else { self.label() },
            worktree: session.map(|session| session.worktree.to_string_lossy().into_owned()),
            client: session.map(|session| session.client.clone()),
            pending,
            role: joined.role,
            groups: joined.groups,
            status: member.and_then(|member| member.progress),
            reservations: claims
                .iter()
                .filter(|claim| claim.holder == name)
                .map(|claim| claim.pattern.clone())
                .collect(),
            is_spent: is_generated && live.is_none() && !is_recent,
            name,
        })
    }
}
