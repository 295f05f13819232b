//! Adding what is known of the agents, and of the time, to a task's state.
//!
//! The index knows only events. That a holder is blocked, paused or gone is presence, which changes
//! with no event, and so does a TTL run out. So a task that the index calls ready or working may be
//! stuck or have failed. This module changes a task in memory, and stores nothing.

use std::collections::HashMap;

use anyhow::Result;

use crate::agents::autostart::{is_recovering, will_come_back};
use crate::agents::stop;
use crate::context::Context;
use crate::model::{Hold, Holdup, Id, Name, NameRecord, Presence, Stall, Task, TaskState, Time};
use crate::rules::outage::Outage;
use crate::rules::presence::{State, state_elsewhere};
use crate::rules::status::is_transient_stall;
use crate::rules::taking::offered_names;
use crate::rules::tasks::ending;
use crate::session::{outage, presence};
use crate::sync::machines;
use crate::text;

/// Looks up the state of each name once, however many tasks the name has.
pub struct LiveStates<'a> {
    cx: &'a Context,
    records: Vec<NameRecord>,
    /// What other machines have reported of their sessions.
    reports: Vec<Presence>,
    /// The title of each task that has expired, though no event says so yet.
    expired: HashMap<Id, String>,
    cache: HashMap<Name, AgentState>,
}

#[derive(Clone, Copy)]
struct AgentState {
    /// `None` if the name has no live session on any machine.
    live_state: Option<State>,
    is_live_here: bool,
    /// The time of the last hook call, if the name's last session was here and has ended.
    died_at: Option<Time>,
    /// When the name's machine was last heard from, if that was too long ago.
    silent_since: Option<Time>,
    is_person: bool,
    has_left: bool,
    /// When the name last gave out a task that others are still getting on with.
    delegated_at: Option<Time>,
    /// Whether the agent is down, and will go on with nobody's help.
    will_go_on: bool,
    is_stopped: bool,
    outage: Option<Outage>,
    hung_since: Option<Time>,
}

impl<'a> LiveStates<'a> {
    pub fn new(cx: &'a Context) -> Result<Self> {
        let expired = expired_tasks(cx)?;
        Ok(Self {
            cx,
            records: cx.db.names()?.records()?,
            reports: machines::reported_presence(&cx.db)?,
            expired: expired
                .iter()
                .map(|task| (task.id.clone(), task.title()))
                .collect(),
            cache: HashMap::new(),
        })
    }

    /// Brings the task's `state`, `why`, `holdup` and `to` up to the present.
    pub fn apply_to(&mut self, task: &mut Task) -> Result<()> {
        if !task.state.is_open() {
            return Ok(());
        }
        if task.offer.is_some() {
            task.to = offered_names(task, &self.records);
        }

        if self.expired.contains_key(&task.id) {
            task.state = TaskState::Failed;
            task.since = task.expires.unwrap_or(task.since);
            task.why = Some("it expired before it was seen".to_owned());
            task.waits_for.clear();
        } else if let Some(title) = task.waits_for.iter().find_map(|id| self.expired.get(id)) {
            task.state = TaskState::Stuck;
            task.why = Some(format!("{title} failed"));
        } else if task.is_on_offer() {
            task.why = Some(self.why_not_taken(task)?);
        } else if !matches!(task.state, TaskState::Stuck | TaskState::Checking) {
            self.follow_holders(task)?;
        }
        Ok(())
    }

    /// Why a holder will not get on with the task unless someone acts.
    pub fn stall_of(&mut self, task: &Task, hold: &Hold) -> Result<Option<Stall>> {
        if hold.awaiting_check().is_some() {
            return Ok(None);
        }
        let holder = self.state_of(&hold.name)?;
        Ok(find_stall(task, hold, holder))
    }

    fn follow_holders(&mut self, task: &mut Task) -> Result<()> {
        let mut holdup = None;
        for hold in task.open_holds() {
            if let Some(why) = self.stall_of(task, hold)? {
                let name = hold.name.clone();
                holdup = Some(Holdup { name, why });
                break;
            }
        }
        task.holdup = holdup;

        let Some(name) = task.holder() else {
            return Ok(());
        };
        let holder = self.state_of(name)?;
        match &task.holdup {
            Some(holdup) => {
                task.why = Some(describe_stall(holdup, holder, self.cx.now()));
                task.state = TaskState::Stuck;
            }
            None => task.why = why_delayed(task, name, holder, self.cx.now()),
        }
        Ok(())
    }

    fn why_not_taken(&mut self, offer: &Task) -> Result<String> {
        let reason = if offer.to.is_empty() {
            "nobody is in its group"
        } else if self.is_any_live(&offer.to)? {
            "nobody is free yet"
        } else {
            "none of them has a live session"
        };

        match offer.takers().last() {
            Some(last_hold) => Ok(format!("{}; {reason}", ending(last_hold))),
            None => Ok(reason.to_owned()),
        }
    }

    fn is_any_live(&mut self, names: &[Name]) -> Result<bool> {
        for name in names {
            if self.state_of(name)?.live_state.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn state_of(&mut self, name: &Name) -> Result<AgentState> {
        if let Some(cached) = self.cache.get(name) {
            return Ok(*cached);
        }

        let agent = self.look_up(name)?;
        self.cache.insert(name.clone(), agent);
        Ok(agent)
    }

    fn look_up(&self, name: &Name) -> Result<AgentState> {
        let cx = self.cx;
        let sessions = &cx.store.sessions;
        let record = self.records.iter().find(|record| record.name == *name);

        let live_session = sessions.live_holder(name)?;
        let state_here = match &live_session {
            Some(session) => Some(presence::live_state(&cx.files, session)?),
            None => None,
        };
        let last_hook = sessions
            .holder(name)?
            .and_then(|session| sessions.activity(&session.id));
        let died_at = if presence::has_died(cx, name)? {
            last_hook.map(|(_, seen)| seen)
        } else {
            None
        };

        let mut live_state = state_here;
        let mut silent_since = None;
        if state_here.is_none() {
            match state_elsewhere(name, &self.reports, record, last_hook) {
                Some((State::Silent, report)) => silent_since = Some(report.time),
                Some((state, _)) if state.is_live() => live_state = Some(state),
                _ => {}
            }
        }

        let will_go_on = match state_here {
            Some(State::Failed) => is_recovering(cx, name)?,
            None => died_at.is_some() && will_come_back(cx, name)?,
            Some(_) => false,
        };
        let is_down = matches!(live_state, None | Some(State::Failed));

        Ok(AgentState {
            will_go_on,
            is_stopped: live_state.is_none() && stop::stopped(&cx.files, name)?.is_some(),
            outage: if is_down {
                outage::current(&cx.files, name)?
            } else {
                None
            },
            live_state,
            is_live_here: state_here.is_some(),
            hung_since: live_session.and_then(|session| presence::hung_since(&cx.files, &session)),
            died_at,
            silent_since,
            is_person: name.is_human() || record.is_some_and(NameRecord::is_person),
            has_left: live_state.is_none() && record.is_some_and(|record| record.joined.is_none()),
            delegated_at: cx.db.tasks()?.last_delegation(name)?,
        })
    }
}

/// The open tasks whose TTL has run out before anyone was shown them, as far as is certain here. A
/// holder on another machine may have got its task in time, and that receipt be on its way.
pub(super) fn expired_tasks(cx: &Context) -> Result<Vec<Task>> {
    let mut expired = Vec::new();
    for task in cx.db.tasks()?.past_expiry(cx.now())? {
        let was_shown = task.state == TaskState::Working;
        if !was_shown && (task.is_waiting() || !has_holder_elsewhere(cx, &task)?) {
            expired.push(task);
        }
    }
    Ok(expired)
}

fn has_holder_elsewhere(cx: &Context, task: &Task) -> Result<bool> {
    for hold in task.open_holds() {
        let record = cx.db.names()?.record(&hold.name)?;
        if hold.name.is_linked() || record.is_some_and(|record| record.remote) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn find_stall(task: &Task, hold: &Hold, holder: AgentState) -> Option<Stall> {
    if holder.has_left {
        return Some(Stall::Gone);
    }
    if task.is_waiting() {
        return None;
    }
    if holder.silent_since.is_some() {
        return Some(Stall::Silent);
    }
    match holder.live_state {
        Some(State::Blocked) => return Some(Stall::Blocked),
        Some(State::Failed) if !holder.will_go_on => return Some(Stall::Failed),
        _ => {}
    }

    if let Some(holdup) = &task.holdup
        && holdup.name == hold.name
        && !is_over(task, holdup.why, holder)
    {
        return Some(holdup.why);
    }

    let died_with_task = task.state == TaskState::Working
        && holder.live_state.is_none()
        && holder.died_at.is_some_and(|died| died >= task.released);
    if (died_with_task && !holder.will_go_on) || holder.is_stopped {
        return Some(Stall::Gone);
    }
    None
}

/// Whether what is known of the holder now outweighs a report of a stall.
fn is_over(task: &Task, reported: Stall, holder: AgentState) -> bool {
    match reported {
        Stall::Unanswered => waits_for_own_tasks(task, holder),
        Stall::Silent => holder.live_state.is_some(),
        _ => is_transient_stall(reported) && holder.is_live_here,
    }
}

fn waits_for_own_tasks(task: &Task, holder: AgentState) -> bool {
    task.state == TaskState::Working && holder.delegated_at >= Some(task.released)
}

fn describe_stall(holdup: &Holdup, holder: AgentState, now: Time) -> String {
    let name = &holdup.name;
    if holder.has_left {
        return format!("{name} has left");
    }
    if holder.is_stopped {
        return format!("{name} is stopped");
    }
    if let Some(limit) = describe_limit(name, holder, now) {
        return limit;
    }
    match holder.silent_since {
        Some(since) => {
            let silence = text::span(now.since(since));
            format!("{name}'s machine has been silent for {silence}")
        }
        None => text::stall(holdup.why, name),
    }
}

fn describe_limit(name: &Name, holder: AgentState, now: Time) -> Option<String> {
    let reset = holder.outage?.limited_until(now)?;
    Some(format!(
        "{name} is limited until {}",
        text::time_of_day(reset, now)
    ))
}

/// Why a task that is not stuck may have to wait for its holder.
fn why_delayed(task: &Task, name: &Name, holder: AgentState, now: Time) -> Option<String> {
    if task.is_waiting() {
        return None;
    }
    if let Some(since) = holder.hung_since {
        return Some(text::hang(name, now.since(since)));
    }
    if holder.live_state == Some(State::Paused) {
        return Some(format!("{name} is paused"));
    }
    if let Some(limit) = describe_limit(name, holder, now) {
        return Some(limit);
    }
    if let Some(outage) = holder.outage
        && holder.will_go_on
    {
        return Some(format!(
            "{}, and is tried again",
            text::outage(outage.cause, name)
        ));
    }
    if waits_for_own_tasks(task, holder) {
        return Some(format!("{name} waits for tasks of its own"));
    }

    // A person has no session, and the sessions of a linked project are not known here.
    let should_have_session = !holder.is_person && !name.is_linked();
    if task.state == TaskState::Ready && should_have_session && holder.live_state.is_none() {
        return Some(format!("{name} has no live session"));
    }
    None
}
