//! Who takes a task that is offered to several names.
//!
//! Each machine picks the most available of its own agents. That is only a choice of who claims the
//! task: when two machines claim it, the remote decides.

use std::time::Duration;

use super::presence::State;
use crate::model::{Name, Return, Task, Time};

/// How long a busier agent leaves a task to an idle agent on another machine. It is short because
/// that machine may be switched off.
const HEAD_START: Duration = Duration::from_secs(10);

/// How available an agent is for a task, the most available first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    /// The agent is looking for mail itself.
    Asking,
    Idle,
    /// The agent is in a turn, and owes no answer.
    Working,
    /// The agent has no session, and mail may start one.
    Startable,
}

/// What is known of a live session that might take a task.
pub struct Candidate {
    pub state: State,
    pub is_wakeable: bool,
    pub owes_answer: bool,
    pub has_unseen_request: bool,
}

/// How available a live session is, or `None` if the session should be given no task now.
pub fn availability(session: Candidate) -> Option<Availability> {
    match session.state {
        State::Idle if session.is_wakeable && !session.has_unseen_request => {
            Some(Availability::Idle)
        }
        State::Working if !session.owes_answer => Some(Availability::Working),
        _ => None,
    }
}

/// Whether `name` may take the task now. A recipient who has handed the task back gets it again
/// only after all the others have tried, and not twice in a row unless there are no others.
pub fn may_take(task: &Task, name: &Name) -> bool {
    if !task.is_on_offer() || !task.to.contains(name) {
        return false;
    }

    let has_handed_back = task
        .tries
        .iter()
        .any(|attempt| attempt.name == *name && attempt.end == Some(Return::Released));
    if !has_handed_back {
        return true;
    }

    let all_have_tried = task.to.iter().all(|recipient| has_tried(task, recipient));
    let tried_last = task
        .tries
        .last()
        .is_some_and(|attempt| attempt.name == *name);
    all_have_tried && (task.to.len() == 1 || !tried_last)
}

fn has_tried(task: &Task, name: &Name) -> bool {
    task.tries.iter().any(|attempt| attempt.name == *name)
}

/// The agent on this machine who takes the task now, if any does. Of equally available agents, one
/// who has not tried the task goes first.
pub fn choose<'a>(
    task: &Task,
    available: &'a [(Name, Availability)],
    idle_elsewhere: &[Name],
    now: Time,
) -> Option<&'a Name> {
    let (name, availability) = available
        .iter()
        .filter(|(name, _)| may_take(task, name))
        .min_by_key(|(name, availability)| (*availability, has_tried(task, name)))?;

    let is_busier_than_idle = *availability > Availability::Idle;
    let is_newly_offered = now.distance(task.since) < HEAD_START;
    if is_busier_than_idle
        && is_newly_offered
        && idle_elsewhere.iter().any(|other| may_take(task, other))
    {
        return None;
    }
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Content, Event, EventKind, Id};
    use crate::rules::fixtures::{YEAR, at, header, name};
    use crate::rules::tasks;

    /// Whether bob, who is working, takes a task while carol is idle on another machine.
    fn busy_bob_takes(offered_at: Time, now: Time) -> bool {
        let mut content = Content::new(vec![name("bob"), name("carol")], "work".to_owned());
        content.one = true;
        let mut event = Event {
            id: Id::of(b"task"),
            head: header(1),
            kind: EventKind::Unknown,
        };
        event.head.time = offered_at;
        let task = tasks::new(&event, &content, false);

        let available = [(name("bob"), Availability::Working)];
        choose(&task, &available, &[name("carol")], now).is_some()
    }

    #[test]
    fn an_idle_agent_elsewhere_gets_only_a_head_start() {
        assert!(!busy_bob_takes(at(0), at(0)));
        assert!(busy_bob_takes(at(0), at(1)));
    }

    #[test]
    fn a_task_stamped_far_in_the_future_is_taken_at_once() {
        assert!(busy_bob_takes(at(YEAR), at(0)));
    }
}
