//! Gathering what is known of one name.
//!
//! There are three sources. A live session here goes first. Next is the presence that another
//! machine has reported. Last come the name's record in the index, and its last session here.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::agents::stop;
use crate::context::Context;
use crate::json::Json;
use crate::model::{
    MachineId, Name, NameRecord, Naming, Presence, Progress, Session, StopReason, Time,
};
use crate::rules::presence::{LastHook, State, is_elsewhere, of_absent_name, state_elsewhere};
use crate::session::{outage, pause, presence};

/// A generated name with no live session is still listed for this long after it was last seen.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// How much of a fingerprint is added to a label that may not be unique.
const SHORT_FINGERPRINT_CHARS: usize = 8;

/// One line of `msg who`.
pub struct Agent {
    pub name: Name,
    pub state: State,
    /// `None` for an agent on another machine, unless that machine has reported its state.
    pub live: Option<bool>,
    pub is_remote: bool,
    /// When another machine reported the state.
    pub as_of: Option<Time>,
    pub is_paused: bool,
    /// Why work does not start the agent here, if it has been stopped.
    pub stopped: Option<StopReason>,
    /// When the usage limit resets that the agent has stopped at.
    pub limited_until: Option<Time>,
    /// When an agent in an outage is tried again, if it has work by then.
    pub next_try: Option<Time>,
    /// Whether mail starts a turn when the agent is idle. `None` unless the agent is live here.
    pub is_wakeable: Option<bool>,
    /// How long the agent has seemed to work with no sign of life, if that is suspiciously long.
    pub silent_for: Option<Duration>,
    pub last_seen: Option<Time>,
    /// The label of the agent's machine.
    pub machine: String,
    pub worktree: Option<String>,
    pub client: Option<String>,
    /// How many messages wait in the agent's inbox.
    pub pending: usize,
    /// How many requests the agent has yet to answer.
    pub owes: usize,
    pub role: Option<Name>,
    pub groups: Vec<Name>,
    pub status: Option<Progress>,
    /// The patterns that the agent has reserved.
    pub reservations: Vec<String>,
    /// Whether this is a generated name that no session has used lately.
    pub(super) is_abandoned: bool,
}

impl Agent {
    /// This agent of `project`, as a project that links to it shows the agent. Its reservations and
    /// groups mean nothing there.
    pub(super) fn seen_through_link(self, project: &Name) -> Self {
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
            "name": self.name,
            "state": self.state.to_string(),
            "live": self.live,
            "last_seen": self.last_seen,
            "machine": self.machine,
            "worktree": self.worktree,
            "client": self.client,
            "pending": self.pending,
            "role": self.role,
            "groups": self.groups,
            "status": self.status.json(),
            "reservations": self.reservations,
            "paused": self.is_paused,
        "stopped": self.stopped,
        "limited_until": self.limited_until,
        "next_try": self.next_try,
            "wakeable": self.is_wakeable,
            "silent": self.silent_for.is_some() || self.state == State::Silent,
            "remote": self.is_remote,
            "as_of": self.as_of,
            "owes": self.owes,
        })
    }
}

/// What the caller has already looked up for a name.
pub(super) struct NameFacts {
    pub name: Name,
    pub record: Option<NameRecord>,
    /// The last session here to hold the name.
    pub holder: Option<Session>,
    pub pending: usize,
    /// False if the name has no files that could hold a pause, so that none need be read.
    pub may_be_paused: bool,
}

/// Which machine a name is on, and what that machine has reported of it.
struct Whereabouts {
    is_remote: bool,
    /// `None` stands for this machine.
    machine: Option<MachineId>,
    reported_state: Option<State>,
    reported_at: Option<Time>,
}

/// Describes names, with what is looked up once for all of them.
pub(super) struct Describer<'a> {
    cx: &'a Context,
    /// The presence that each other machine has reported.
    reports: Vec<Presence>,
    reserved_patterns: BTreeMap<Name, Vec<String>>,
    owed_answers: BTreeMap<Name, i64>,
    start_commands: Vec<Name>,
    own_label: String,
    other_labels: BTreeMap<MachineId, String>,
}

impl<'a> Describer<'a> {
    pub fn new(cx: &'a Context, reports: Vec<Presence>) -> Result<Self> {
        let mut reserved_patterns: BTreeMap<Name, Vec<String>> = BTreeMap::new();
        for reservation in cx.store.reservations.in_force(cx.now())? {
            let patterns = reserved_patterns.entry(reservation.holder).or_default();
            patterns.push(reservation.pattern);
        }

        Ok(Self {
            cx,
            reports,
            reserved_patterns,
            owed_answers: cx.db.tasks()?.count_owed_answers()?.into_iter().collect(),
            start_commands: cx.settings().start_commands().into_keys().collect(),
            own_label: cx.files.machine_label(),
            other_labels: BTreeMap::new(),
        })
    }

    /// Call this once for a name: the name's reservations are moved into the result.
    pub fn describe(&mut self, facts: NameFacts) -> Result<Agent> {
        let cx = self.cx;
        let name = &facts.name;
        let record = facts.record.as_ref();
        let holder = facts.holder.as_ref();

        let live_session = holder.filter(|session| cx.store.sessions.is_live(session));
        let last_hook = holder.and_then(|session| cx.store.sessions.activity(&session.id));
        let whereabouts = self.locate(&facts, live_session, last_hook);
        let is_remote = whereabouts.is_remote;

        let state = match (live_session, whereabouts.reported_state) {
            (Some(session), _) => presence::live_state(&cx.files, session)?,
            (None, Some(reported_state)) => reported_state,
            (None, None) => of_absent_name(name, record, holder, last_hook),
        };
        let live = match whereabouts.reported_state {
            Some(reported_state) => Some(reported_state.is_live()),
            None if is_remote => None,
            None => Some(live_session.is_some()),
        };
        let can_be_paused =
            live_session.is_none_or(|session| presence::can_be_paused(&cx.files, session));
        let is_paused = state == State::Paused
            || (!is_remote
                && can_be_paused
                && facts.may_be_paused
                && pause::is_paused(&cx.files, name)?);

        let last_hook_at = last_hook.map(|(_, seen)| seen);
        let last_event_at = record.map(|record| record.seen);
        let last_seen = last_hook_at.max(last_event_at);
        let is_recent = record.is_some()
            && last_seen.is_some_and(|seen| cx.now().since(seen) < ABANDONED_AFTER);

        let session_here = if is_remote { None } else { holder };
        let joined = record
            .and_then(|record| record.joined.clone())
            .unwrap_or_default();
        let owes = self.owed_answers.get(name).copied().unwrap_or(0);

        let is_down_here = !is_remote && (state == State::Failed || !state.is_live());
        let stopped = if is_down_here {
            stop::stopped(&cx.files, name)?
        } else {
            None
        };
        // Only a name that has a state file can be in an outage.
        let outage = if is_down_here && stopped.is_none() && facts.may_be_paused {
            outage::current(&cx.files, name)?
        } else {
            None
        };
        let can_be_tried = state.is_live() || self.start_commands.contains(name);
        let next_try = outage.map(|outage| outage.next_try(cx.now()));

        Ok(Agent {
            stopped: stopped.map(|stopped| stopped.reason),
            limited_until: outage.and_then(|outage| outage.limited_until(cx.now())),
            next_try: next_try.filter(|at| can_be_tried && *at > cx.now()),
            name: name.clone(),
            state,
            live,
            is_remote,
            as_of: whereabouts.reported_at,
            is_paused,
            is_wakeable: live_session.map(|session| presence::is_wakeable(&cx.files, session)),
            silent_for: live_session.and_then(|session| presence::silent_for(&cx.files, session)),
            last_seen,
            machine: self.label(whereabouts.machine)?,
            worktree: session_here.map(|session| session.worktree.to_string_lossy().into_owned()),
            client: session_here.map(|session| session.client.clone()),
            pending: facts.pending,
            owes: owes as usize,
            role: joined.role,
            groups: joined.groups,
            status: record.and_then(|record| record.progress.clone()),
            reservations: self.reserved_patterns.remove(name).unwrap_or_default(),
            is_abandoned: is_generated(&facts) && !state.is_live() && !is_recent,
        })
    }

    fn locate(
        &self,
        facts: &NameFacts,
        live_session: Option<&Session>,
        last_hook: LastHook,
    ) -> Whereabouts {
        let record = facts.record.as_ref();
        if live_session.is_none()
            && let Some((state, report)) =
                state_elsewhere(&facts.name, &self.reports, record, last_hook)
        {
            return Whereabouts {
                is_remote: true,
                machine: Some(report.machine.clone()),
                reported_state: Some(state),
                reported_at: Some(report.time),
            };
        }

        let is_remote = live_session.is_none() && is_elsewhere(record, last_hook);
        let machine = match record {
            Some(record) if is_remote => Some(record.machine.clone()),
            _ => None,
        };
        Whereabouts {
            is_remote,
            machine,
            reported_state: None,
            reported_at: None,
        }
    }

    /// The label of another machine, or with `None` that of this machine.
    fn label(&mut self, machine: Option<MachineId>) -> Result<String> {
        let Some(machine) = machine else {
            return Ok(self.own_label.clone());
        };
        if let Some(label) = self.other_labels.get(&machine) {
            return Ok(label.clone());
        }

        let report = self.reports.iter().find(|report| report.machine == machine);
        let reported_label = report.map(|report| report.label.as_str());
        let label = machine_label(self.cx, &machine, reported_label)?;
        self.other_labels.insert(machine, label.clone());
        Ok(label)
    }
}

fn is_generated(facts: &NameFacts) -> bool {
    if let Some(record) = &facts.record
        && let Some(joined) = &record.joined
    {
        return joined.naming == Naming::Generated;
    }
    facts.holder.as_ref().is_some_and(|holder| holder.generated)
}

/// The label to show for another machine.
///
/// The index knows a machine that has written no event only by its fingerprint. The label in that
/// machine's presence report may be another machine's too, so part of the fingerprint is added.
pub(super) fn machine_label(
    cx: &Context,
    machine: &MachineId,
    reported_label: Option<&str>,
) -> Result<String> {
    let indexed_label = cx.db.names()?.machine_label(machine)?.label;
    if let Some(reported_label) = reported_label
        && indexed_label == machine.fingerprint()
    {
        let short_fingerprint = &indexed_label[..SHORT_FINGERPRINT_CHARS];
        return Ok(format!("{reported_label}~{short_fingerprint}"));
    }
    Ok(indexed_label)
}
