//! Everyone who can be written to, and what is known of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::context::links;
use crate::error::one_line;
use crate::json::Json;
use crate::model::{
    MachineId, Message, Name, NameRecord, Naming, Presence, Progress, Recipient, Session, Time,
};
use crate::rules::presence::{heard_of, is_elsewhere, live, of_absent_name};
use crate::session::{pause, presence};
use crate::sync::machines;
use crate::{inbox, text};

pub use crate::rules::presence::State;

/// Everyone in the linked projects, as far as those can be read.
pub fn linked_agents(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let mut all = Vec::new();
    for (name, link) in links::list(cx)? {
        let agents = links::open(cx, &name, &link)
            .and_then(|far| far.refresh().and_then(|()| of_this_project(&far, everyone)));
        let agents = agents
            .inspect_err(|error| cx.remark(format!("{name} is left out: {}", one_line(error))));
        all.extend(
            agents
                .into_iter()
                .flatten()
                .filter(|it| !it.name.is_linked() && !it.name.is_reserved())
                .map(|it| it.in_project(&name)),
        );
    }
    Ok(all)
}

pub struct Agent {
    pub name: Name,
    pub state: State,
    /// `None` for another machine's, unless that has said.
    pub live: Option<bool>,
    pub is_remote: bool,
    /// When another machine said what its state is.
    pub as_of: Option<Time>,
    pub is_paused: bool,
    /// Whether mail starts a turn when it is idle. `None` unless it is live here.
    pub is_wakeable: Option<bool>,
    /// How long it has seemed to work with no sign of life, if that is suspiciously long.
    pub silent_for: Option<Duration>,
    pub last_seen: Option<Time>,
    pub machine: String,
    pub worktree: Option<String>,
    pub client: Option<String>,
    pub pending: usize,
    /// The requests that it has yet to answer.
    pub owes: usize,
    pub role: Option<Name>,
    pub groups: Vec<Name>,
    pub status: Option<Progress>,
    pub reservations: Vec<String>,
    /// A generated name that no session holds is of no interest, unless mail waits for it.
    is_spent: bool,
}

impl Agent {
    /// As another project shows it. Its files and groups mean nothing there.
    pub fn in_project(self, project: &Name) -> Self {
        Self {
            name: self.name.at(project),
            is_remote: true,
            groups: Vec::new(),
            reservations: Vec::new(),
            ..self
        }
    }
}

impl Json for Agent {
    fn json(&self) -> Value {
        json!({
            "name": self.name, "state": self.state.to_string(), "live": self.live, "last_seen": self.last_seen,
            "machine": self.machine, "worktree": self.worktree, "client": self.client, "pending": self.pending,
            "role": self.role, "groups": self.groups, "status": self.status.json(), "reservations": self.reservations,
            "paused": self.is_paused, "wakeable": self.is_wakeable, "silent": self.silent_for.is_some(),
            "remote": self.is_remote, "as_of": self.as_of, "owes": self.owes,
        })
    }
}

/// Live sessions first. Names that have left or are spent come only with `everyone`.
pub fn list(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let (mut agents, linked) = (of_this_project(cx, everyone)?, linked_agents(cx, everyone)?);
    agents.retain(|agent| !agent.name.is_linked() || linked.iter().all(|it| it.name != agent.name));
    agents.extend(linked);
    Ok(agents)
}

pub fn of_this_project(cx: &Context, everyone: bool) -> Result<Vec<Agent>> {
    let records = cx.db.names()?.records()?;
    let mut holders: BTreeMap<Name, Session> = cx
        .store
        .sessions
        .holders()?
        .into_iter()
        .map(|it| (it.name.clone(), it))
        .collect();
    let with_mail: BTreeSet<Name> = cx.store.inboxes.names()?.into_iter().collect();
    let with_state: BTreeSet<Name> = cx.store.inboxes.names_with_state()?.into_iter().collect();
    let has_record = |name: &&Name| {
        records
            .binary_search_by(|record| record.name.cmp(name))
            .is_ok()
    };
    let heard = machines::heard(&cx.db)?;
    let live_elsewhere = heard
        .iter()
        .flat_map(|it| live(&it.states))
        .map(|(name, _)| name);
    let others: BTreeSet<Name> = holders
        .keys()
        .chain(&with_mail)
        .chain(live_elsewhere)
        .filter(|name| !has_record(name))
        .cloned()
        .collect();
    let mut known = Known::of(cx, heard)?;
    let mut agents = Vec::with_capacity(records.len() + others.len());
    let records = records
        .into_iter()
        .map(|record| (record.name.clone(), Some(record)));
    for (name, record) in records.chain(others.into_iter().map(|name| (name, None))) {
        let holder = holders.remove(&name);

        let pending = if with_mail.contains(&name) {
            inbox::pending(&cx.files, &name)?
        } else {
            0
        };
        let may_be_paused = pending > 0 || with_state.contains(&name);
        agents.push(describe(
            cx,
            name,
            record,
            holder,
            (pending, may_be_paused),
            &mut known,
        )?);
    }
    agents.retain(|agent| {
        everyone || agent.pending > 0 || !(agent.is_spent || agent.state == State::Left)
    });
    agents.sort_by_cached_key(|agent| {
        (
            agent.live != Some(true),
            agent.live == Some(true) && agent.is_remote,
            agent.name.clone(),
        )
    });
    Ok(agents)
}

pub fn agent(cx: &Context, name: &Name) -> Result<Agent> {
    let (record, holder) = (
        cx.db.names()?.record(name)?,
        cx.store.sessions.holder(name)?,
    );
    let mut known = Known::of(cx, machines::heard(&cx.db)?)?;
    describe(
        cx,
        name.clone(),
        record,
        holder,
        (inbox::pending(&cx.files, name)?, true),
        &mut known,
    )
}

/// Each recipient, and where its copy stands right after it is sent.
pub fn destinations(cx: &Context, message: &Message) -> String {
    let describe = |copy: &Recipient| {
        let place = copy
            .reason
            .clone()
            .filter(|_| copy.withheld)
            .or_else(|| whereabouts(cx, &copy.name).ok());
        format!("{} ({})", copy.name, place.as_deref().unwrap_or("queued"))
    };
    if !message.one {
        return text::join(message.recipients.iter().map(describe), 50);
    }
    let fate = match message.recipients.iter().find(|it| !it.withheld) {
        Some(holder) => format!("{} has it", holder.name),
        None => message
            .recipients
            .iter()
            .find_map(|it| it.reason.clone())
            .unwrap_or_else(|| "on offer".to_owned()),
    };
    format!("one of {} ({fate})", text::join(&message.to, 50))
}

/// What is looked up once for all names.
struct Known {
    heard: Vec<Presence>,
    reservations: BTreeMap<Name, Vec<String>>,
    owed: BTreeMap<Name, i64>,
    /// `None` stands for this machine.
    labels: BTreeMap<Option<MachineId>, String>,
}

impl Known {
    fn of(cx: &Context, heard: Vec<Presence>) -> Result<Self> {
        let mut reservations = BTreeMap::<Name, Vec<String>>::new();
        for reservation in cx.store.reservations.in_force(cx.now())? {
            reservations
                .entry(reservation.holder)
                .or_default()
                .push(reservation.pattern);
        }
        Ok(Self {
            heard,
            reservations,
            owed: cx.db.tasks()?.owed()?.into_iter().collect(),
            labels: [(None, cx.files.label())].into(),
        })
    }

    fn label(&mut self, cx: &Context, machine: Option<MachineId>) -> Result<String> {
        if let (Some(id), false) = (&machine, self.labels.contains_key(&machine)) {
            let said = self
                .heard
                .iter()
                .find(|it| it.machine == *id)
                .map(|it| it.label.as_str());
            self.labels.insert(machine.clone(), label_of(cx, id, said)?);
        }
        Ok(self.labels[&machine].clone())
    }
}

/// A machine that has written no event has only the label in its presence, which may be another's too.
fn label_of(cx: &Context, id: &MachineId, said: Option<&str>) -> Result<String> {
    let label = cx.db.names()?.machine_label(id)?.label;
    Ok(said
        .filter(|_| label == id.fingerprint())
        .map_or(label.clone(), |said| format!("{said}~{}", &label[..8])))
}

fn whereabouts(cx: &Context, name: &Name) -> Result<String> {
    if let Some((_, project)) = name.split() {
        return Ok(format!("queued for the project {project}"));
    }
    if let Some(session) = cx.store.sessions.live_holder(name)? {
        return Ok(match presence::state(&cx.files, &session)? {
            State::Blocked => "live, but waiting for a permission",
            State::Failed => "live, but stopped on an API error",
            State::Paused => "live, but paused",
            _ => "live",
        }
        .to_owned());
    }
    let (record, heard) = (cx.db.names()?.record(name)?, machines::heard(&cx.db)?);
    if let Some((_, by)) =
        heard_of(name, &heard, record.as_ref(), None).filter(|(state, _)| state.is_live())
    {
        return Ok(format!(
            "queued for {}",
            label_of(cx, &by.machine, Some(&by.label))?
        ));
    }
    Ok(match record {
        _ if cx.db.names()?.is_person_here(name)? => "queued for the person here".to_owned(),
        _ if cx.settings().start_commands().contains_key(name) => {
            "queued: work starts it".to_owned()
        }
        None => "queued until that name joins".to_owned(),
        Some(record) if record.joined.is_none() => "queued, though that name has left".to_owned(),
        Some(record) if record.remote => {
            format!(
                "queued for {}",
                cx.db.names()?.machine_label(&record.machine)?.label
            )
        }
        Some(_) => "queued: no live session".to_owned(),
    })
}

fn describe(
    cx: &Context,
    name: Name,
    record: Option<NameRecord>,
    holder: Option<Session>,
    (pending, may_be_paused): (usize, bool),
    known: &mut Known,
) -> Result<Agent> {
    let live = holder
        .as_ref()
        .filter(|session| cx.store.sessions.is_live(session));
    let last_hook = holder
        .as_ref()
        .and_then(|session| cx.store.sessions.activity(&session.id));
    let joined = record.as_ref().and_then(|record| record.joined.clone());
    let heard =
        heard_of(&name, &known.heard, record.as_ref(), last_hook).filter(|_| live.is_none());
    let is_remote = heard.is_some() || (live.is_none() && is_elsewhere(record.as_ref(), last_hook));
    let of_record = record
        .as_ref()
        .filter(|record| record.remote && (is_remote || holder.is_none()));
    let machine = heard
        .map(|(_, by)| &by.machine)
        .or(of_record.map(|record| &record.machine))
        .cloned();
    let (heard, as_of) = heard.map(|(state, by)| (state, by.time)).unzip();
    let naming = joined.as_ref().map(|joined| joined.naming);
    let absent = || {
        Ok(heard
            .unwrap_or_else(|| of_absent_name(&name, record.as_ref(), holder.as_ref(), last_hook)))
    };
    let state = live.map_or_else(absent, |session| presence::state(&cx.files, session))?;
    let last_seen = last_hook
        .map(|(_, seen)| seen)
        .max(record.as_ref().map(|record| record.seen));
    let is_generated = naming.map_or(holder.as_ref().is_some_and(|it| it.generated), |it| {
        it == Naming::Generated
    });
    let is_recent =
        record.is_some() && last_seen.is_some_and(|seen| cx.now().since(seen).as_secs() < 86_400);
    let (joined, session) = (
        joined.unwrap_or_default(),
        holder.as_ref().filter(|_| !is_remote),
    );
    Ok(Agent {
        state,
        live: heard
            .map(State::is_live)
            .or((!is_remote).then_some(live.is_some())),
        is_remote,
        as_of,
        is_paused: state == State::Paused
            || (!is_remote && may_be_paused && pause::is_paused(&cx.files, &name)?),
        is_wakeable: live.map(|session| presence::is_wakeable(&cx.files, session)),
        silent_for: live.and_then(|session| presence::silent_for(&cx.files, session)),
        last_seen,
        machine: known.label(cx, machine)?,
        worktree: session.map(|session| session.worktree.to_string_lossy().into_owned()),
        client: session.map(|session| session.client.clone()),
        pending,
        owes: known.owed.get(&name).map_or(0, |count| *count as usize),
        role: joined.role,
        groups: joined.groups,
        status: record.and_then(|record| record.progress),
        reservations: known.reservations.remove(&name).unwrap_or_default(),
        is_spent: is_generated && !state.is_live() && !is_recent,
        name,
    })
}

/// For each recipient, whether a live session on this machine holds its name.
pub fn live_recipients(cx: &Context, message: &Message) -> Result<Vec<bool>> {
    message
        .to
        .iter()
        .map(|name| Ok(cx.store.sessions.live_holder(name)?.is_some()))
        .collect()
}
