//! Everyone who can be written to, and what is known of them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::State;
use crate::context::Context;
use crate::model::NameRecord;
use crate::model::{Message, Name, Naming, Progress, Time};
use crate::model::{Reservation, Session};
use crate::store::database::settle;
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

impl Context {
    /// Live sessions first. Names that have left or are spent come only with `everyone`.
    pub fn roster(&self, everyone: bool) -> Result<Vec<Agent>> {
        settle::refresh(&self.store)?;
        let name_records = self.store.names()?.records()?;
        let mut holders: BTreeMap<Name, Session> =
            self.store.sessions.holders()?.into_iter().map(|it| (it.name.clone(), it)).collect();
        let awaited: BTreeSet<Name> = self.store.inboxes.names()?.into_iter().collect();
        let is_member = |name: &&Name| name_records.binary_search_by(|name_record| name_record.name.cmp(name)).is_ok();
        let others: BTreeSet<Name> = holders.keys().chain(&awaited).filter(|name| !is_member(name)).cloned().collect();
        let (reservations, mut labels) = (self.store.reservations.in_force(Time::now())?, BTreeMap::new());
        let mut agents = Vec::with_capacity(name_records.len() + others.len());
        let name_records = name_records.into_iter().map(|name_record| (name_record.name.clone(), Some(name_record)));
        for (name, name_record) in name_records.chain(others.into_iter().map(|name| (name, None))) {
            let holder = holders.remove(&name);
            let machine = name_record
                .as_ref()
                .filter(|name_record| name_record.remote)
                .map(|name_record| name_record.machine.clone());
            if !labels.contains_key(&machine) {
                let label = machine.as_ref().map(|id| self.store.names()?.machine_label(id)).transpose()?;
                labels.insert(machine.clone(), label.map_or_else(|| self.label(), |(label, _)| label));
            }
            let pending = if awaited.contains(&name) { self.pending(&name)? } else { 0 };
            agents.push(self.describe(name, name_record, holder, &labels[&machine], pending, &reservations)?);
        }
        agents.retain(|agent| everyone || agent.pending > 0 || !(agent.is_spent || agent.state == State::Left));
        agents.sort_by_cached_key(|agent| (agent.live != Some(true), agent.name.clone()));
        Ok(agents)
    }

    pub fn agent(&self, name: &Name) -> Result<Agent> {
        let name_record = self.store.names()?.record(name)?;
        let label = match name_record.as_ref().filter(|name_record| name_record.remote) {
            Some(name_record) => self.store.names()?.machine_label(&name_record.machine)?.0,
            None => self.label(),
        };
        let reservations = self.store.reservations.in_force(Time::now())?;
        self.describe(
            name.clone(),
            name_record,
            self.store.sessions.holder(name)?,
            &label,
            self.pending(name)?,
            &reservations,
        )
    }

    /// Each recipient, and where its copy stands right after it is sent.
    pub fn destinations(&self, message: &Message) -> String {
        let describe = |name| format!("{name} ({})", self.whereabouts(name).unwrap_or_else(|_| "queued".to_owned()));
        text::join(message.to.iter().map(describe), 50)
    }

    fn whereabouts(&self, name: &Name) -> Result<String> {
        if let Some(session) = self.store.sessions.live_holder(name)? {
            return Ok(match self.state_of(&session)? {
                State::Blocked => "live, but waiting for a permission",
                State::Failed => "live, but stopped on an API error",
                State::Paused => "live, but paused",
                _ => "live",
            }
            .to_owned());
        }
        let index = self.store.index()?;
        Ok(match crate::store::index::Names(&*index).record(name)? {
            _ if crate::store::index::Names(&*index).is_person_here(name)? => "queued for the person here".to_owned(),
            None => "queued until that name joins".to_owned(),
            Some(name_record) if name_record.joined.is_none() => "queued, though that name has left".to_owned(),
            Some(name_record) if name_record.remote => {
                format!("queued for {}", crate::store::index::Names(&*index).machine_label(&name_record.machine)?.0)
            }
            Some(_) => "queued: no live session".to_owned(),
        })
    }

    fn describe(
        &self,
        name: Name,
        name_record: Option<NameRecord>,
        holder: Option<Session>,
        label: &str,
        pending: usize,
        reservations: &[Reservation],
    ) -> Result<Agent> {
        let live = holder.as_ref().filter(|session| self.store.sessions.is_live(session));
        let here = holder.as_ref().and_then(|session| self.store.sessions.activity(&session.id)).map(|(_, seen)| seen);
        let joined = name_record.as_ref().and_then(|name_record| name_record.joined.clone());
        let is_remote = live.is_none()
            && name_record.as_ref().is_some_and(|name_record| name_record.remote && Some(name_record.seen) > here);
        let naming = joined.as_ref().map(|joined| joined.naming);
        let state = match live {
            Some(session) => self.state_of(session)?,
            None if name_record.is_some() && joined.is_none() => State::Left,
            None if naming == Some(Naming::Person) || name.is_human() => State::Person,
            None if is_remote => State::Remote,
            None if holder.is_some() => State::Gone,
            None => State::Offline,
        };
        let last_seen = here.max(name_record.as_ref().map(|name_record| name_record.seen));
        let is_generated = naming.map_or(holder.as_ref().is_some_and(|it| it.generated), |it| it == Naming::Generated);
        let is_recent =
            name_record.is_some() && last_seen.is_some_and(|seen| Time::now().since(seen).as_secs() < 86_400);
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
            status: name_record.and_then(|name_record| name_record.progress),
            reservations: reservations
                .iter()
                .filter(|reservation| reservation.holder == name)
                .map(|reservation| reservation.pattern.clone())
                .collect(),
            is_spent: is_generated && live.is_none() && !is_recent,
            name,
        })
    }
}
