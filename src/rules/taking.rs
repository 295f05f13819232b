//! Who takes a task that is for one of its recipients.

use std::time::Duration;

use super::presence::State;
use crate::model::{Name, Return, Task, Time};

/// How long an agent that is less free leaves a task to an idle one on another machine, which may be switched off.
const HEAD_START: Duration = Duration::from_secs(10);

/// How free an agent is, the freest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freedom {
    /// It is looking for mail itself.
    Asking,
    Idle,
    /// It is in a turn, and owes nothing.
    Working,
    /// It has no session, and mail may start one.
    Startable,
}

/// `None` if a live session should be given no task now.
pub fn freedom(
    state: State,
    is_wakeable: bool,
    owes: bool,
    has_unseen_request: bool,
) -> Option<Freedom> {
    match state {
        State::Idle if is_wakeable && !has_unseen_request => Some(Freedom::Idle),
        State::Working if !owes => Some(Freedom::Working),
        _ => None,
    }
}

/// Whoever has handed a task back gets it again only after all the others, and not twice in a row.
pub fn may_take(task: &Task, name: &Name) -> bool {
    let has_declined = task
        .tries
        .iter()
        .any(|it| it.name == *name && it.end == Some(Return::Released));
    let is_last = task.tries.last().is_some_and(|it| it.name == *name);
    let is_round_over =
        task.to.iter().all(|name| has_tried(task, name)) && (task.to.len() == 1 || !is_last);
    task.is_on_offer() && task.to.contains(name) && (!has_declined || is_round_over)
}

fn has_tried(task: &Task, name: &Name) -> bool {
    task.tries.iter().any(|it| it.name == *name)
}

/// The one of the `free` who takes the task now, if any does.
pub fn choose<'a>(
    task: &Task,
    free: &'a [(Name, Freedom)],
    idle_elsewhere: &[Name],
    now: Time,
) -> Option<&'a Name> {
    let able = free.iter().filter(|(name, _)| may_take(task, name));
    let (name, freedom) = able.min_by_key(|(name, freedom)| (*freedom, has_tried(task, name)))?;
    let is_fresh = now.distance(task.since) < HEAD_START;
    let yields = *freedom > Freedom::Idle
        && is_fresh
        && idle_elsewhere.iter().any(|other| may_take(task, other));
    (!yields).then_some(name)
}
