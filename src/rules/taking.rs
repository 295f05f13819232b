//! Who takes a task that is offered to several names.
//!
//! Each machine picks the most available of its own agents. That is only a choice of who claims the
//! task: when two machines claim it, the remote decides.

use std::time::Duration;

use super::presence::State;
use crate::model::{Ending, Name, NameRecord, Naming, Return, Task, Time};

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
    /// The agent is in an outage, and its next try is due.
    Recovering,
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

/// The names that a task is offered to today: those that it names, and the present members of its
/// groups. `records` are those of all names, and are read only for an offer to a group.
pub fn offered_names(task: &Task, records: &[NameRecord]) -> Vec<Name> {
    let Some(offer) = &task.offer else {
        return task.to.clone();
    };
    let mut names = offer.names.clone();
    if offer.groups.is_empty() {
        return names;
    }

    let is_to_all = offer.groups.iter().any(|group| group.as_str() == "all");
    for record in records {
        let Some(joined) = &record.joined else {
            continue;
        };
        let name = &record.name;
        // A generated name is in `all` only if its session was live when the task was assigned.
        let is_in_all = joined.naming == Naming::Chosen || task.to.contains(name);
        let is_member = (is_to_all && is_in_all)
            || joined
                .groups
                .iter()
                .any(|group| offer.groups.contains(group));
        let is_left_out = *name == task.owner || offer.except.contains(name);
        if is_member && !is_left_out && !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

/// Whether `name` may take the task now, where the task's `to` has the [`offered_names`]. A name
/// that has released the task gets it again only after all the others have tried, and not twice in
/// a row unless there are no others.
pub fn may_take(task: &Task, name: &Name) -> bool {
    if !task.is_on_offer() || !task.to.contains(name) {
        return false;
    }

    if !has_released(task, name) {
        return true;
    }

    let all_have_tried = task.to.iter().all(|recipient| has_tried(task, recipient));
    let tried_last = task.takers().last().is_some_and(|hold| hold.name == *name);
    all_have_tried && (task.to.len() == 1 || !tried_last)
}

pub fn has_released(task: &Task, name: &Name) -> bool {
    let released = Some(Ending::Returned(Return::Released));
    task.takers()
        .any(|hold| hold.name == *name && hold.ending() == released)
}

fn has_tried(task: &Task, name: &Name) -> bool {
    task.takers().any(|hold| hold.name == *name)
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
    use crate::model::{Content, Event, EventKind, Id, MessageType, Offer};
    use crate::rules::fixtures::{YEAR, at, header, name, team};
    use crate::rules::tasks::{replay, steps_of};

    fn assigned(mut content: Content, time: Time) -> Task {
        content.kind = MessageType::Request;
        let mut event = Event {
            id: Id::of(b"task"),
            head: header(1),
            kind: EventKind::Sent(Box::new(content)),
        };
        event.head.time = time;
        replay(&steps_of(&event)[0], &[]).unwrap().task
    }

    #[test]
    fn an_offer_to_a_group_is_for_its_members_of_today_without_the_owner() {
        let mut content = Content::new(vec![name("gone")], "work".to_owned());
        content.one = true;
        content.offer = Some(Offer {
            groups: vec![name("api")],
            ..Offer::default()
        });
        let task = assigned(content, at(0));
        assert_eq!(offered_names(&task, &team()), [name("bob")]);
    }

    /// Whether bob, who is working, takes a task while carol is idle on another machine.
    fn busy_bob_takes(offered_at: Time, now: Time) -> bool {
        let mut content = Content::new(vec![name("bob"), name("carol")], "work".to_owned());
        content.one = true;
        let task = assigned(content, offered_at);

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
