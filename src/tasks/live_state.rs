//! Adding what is known of the agents to a task's state.
//!
//! The index knows only events. That a holder is blocked, paused or gone is presence, which changes
//! with no event. So a task that the index calls ready or working may be stuck. This module changes
//! a task's `state` and `why` in memory, and stores nothing.

use std::collections::HashMap;

use anyhow::Result;

use crate::context::Context;
use crate::model::{Holdup, Name, Stall, Task, TaskState, Time};
use crate::rules::presence::State;
use crate::rules::status::is_transient_stall;
use crate::rules::tasks::ending;
use crate::session::presence;
use crate::text;

/// Looks up the state of each name once, however many tasks the name has.
pub struct LiveStates<'a> {
    cx: &'a Context,
    /// The live sessions that other machines have reported.
    elsewhere: HashMap<Name, State>,
    cache: HashMap<Name, AgentState>,
}

#[derive(Clone, Copy)]
struct AgentState {
    /// `None` if the name has no live session on any machine.
    live_state: Option<State>,
    is_live_here: bool,
    /// The time of the last hook call, if the name's last session was here and has ended.
    died_at: Option<Time>,
    is_person: bool,
    last_event_at: Time,
}

impl<'a> LiveStates<'a> {
    pub fn new(cx: &'a Context) -> Result<Self> {
        Ok(Self {
            cx,
            elsewhere: presence::live_on_other_machines(cx)?.into_iter().collect(),
            cache: HashMap::new(),
        })
    }

    /// Says why an offer has not been taken, or why a task's holder is not getting on with it.
    pub fn apply_to(&mut self, task: &mut Task) -> Result<()> {
        if task.is_on_offer() {
            task.why = Some(self.why_not_taken(task)?);
        }

        if let Some(holder) = &task.holder
            && matches!(task.state, TaskState::Ready | TaskState::Working)
        {
            let agent = self.state_of(holder)?;
            match find_stall(task, agent) {
                Some(stall) => {
                    task.why = Some(text::stall(stall, holder));
                    task.state = TaskState::Stuck;
                }
                None => task.why = why_delayed(task, holder, agent),
            }
        }
        Ok(())
    }

    fn why_not_taken(&mut self, offer: &Task) -> Result<String> {
        let reason = if self.is_any_live(&offer.to)? {
            "nobody is free yet"
        } else {
            "none of them has a live session"
        };

        match offer.tries.last() {
            Some(last_try) => Ok(format!("{}; {reason}", ending(last_try))),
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
        let record = cx.db.names()?.record(name)?;

        let state_here = match sessions.live_holder(name)? {
            Some(session) => Some(presence::live_state(&cx.files, &session)?),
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

        Ok(AgentState {
            live_state: state_here.or(self.elsewhere.get(name).copied()),
            is_live_here: state_here.is_some(),
            died_at,
            is_person: name.is_human() || record.as_ref().is_some_and(|record| record.is_person()),
            last_event_at: record.map(|record| record.seen).unwrap_or_default(),
        })
    }
}

/// Why the task's holder will not get on with it unless someone acts.
fn find_stall(task: &Task, holder: AgentState) -> Option<Stall> {
    match holder.live_state {
        Some(State::Blocked) => return Some(Stall::Blocked),
        Some(State::Failed) => return Some(Stall::Failed),
        _ => {}
    }

    if let Some(holdup) = &task.holdup
        && !is_over(holdup, holder)
    {
        return Some(holdup.why);
    }

    let died_with_task = task.state == TaskState::Working
        && holder.live_state.is_none()
        && holder.died_at.is_some_and(|died| died >= task.released);
    if died_with_task {
        return Some(Stall::Gone);
    }
    None
}

/// A reported stall of a passing kind is over once the holder has acted again. If the holder's
/// session is here, what that session shows now counts, and not the report.
fn is_over(holdup: &Holdup, holder: AgentState) -> bool {
    is_transient_stall(holdup.why) && (holder.is_live_here || holder.last_event_at > holdup.at)
}

/// Why a task that is not stuck may have to wait for its holder.
fn why_delayed(task: &Task, name: &Name, holder: AgentState) -> Option<String> {
    if holder.live_state == Some(State::Paused) {
        return Some(format!("{name} is paused"));
    }

    // A person has no session, and the sessions of a linked project are not known here.
    let should_have_session = !holder.is_person && !name.is_linked();
    if task.state == TaskState::Ready && should_have_session && holder.live_state.is_none() {
        return Some(format!("{name} has no live session"));
    }
    None
}
