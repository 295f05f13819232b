//! A task's state, worked out from its request and all the marks on it.
//!
//! The state is never changed step by step. It is computed from the start whenever an event touches
//! the task, so the order in which events arrive does not matter.

use super::closed::{RecipientCopy, close};
use super::prerequisite::Prerequisite;
use super::tries::{MAX_TRIES, ending, for_try, is_holder, read_tries};
use crate::model::{Content, Event, Holdup, Name, Stall, Task, TaskState};
use crate::rules::status::{Awaited, Mark, MarkKind, Marks};
use crate::text;

/// How many characters of a task's text the board has.
const GIST_LENGTH: usize = 100;

/// The task that a request is before anything has become of it.
pub fn new(event: &Event, content: &Content, is_remote: bool) -> Task {
    let sent_at = event.head.time;
    // A question in a task's thread carries that task's label, and must not pass for that task.
    let label = if content.reply_to.is_none() {
        content.task.clone()
    } else {
        None
    };
    let owner = if is_remote {
        content.owner.clone()
    } else {
        None
    };

    Task {
        id: event.id.clone(),
        label,
        gist: content.gist().chars().take(GIST_LENGTH).collect(),
        from: event.head.actor.clone(),
        to: content.to.clone(),
        priority: content.priority,
        one: content.one,
        after: content.after.clone(),
        due: content.due,
        sent_at,
        owner,
        is_remote: is_remote || event.head.actor.is_linked(),
        state: TaskState::Ready,
        since: sent_at,
        released: sent_at,
        is_passed_on: false,
        holder: None,
        tries: Vec::new(),
        waits_for: Vec::new(),
        holdup: None,
        why: None,
        answers: Vec::new(),
    }
}

/// Works out a task's state from the start.
///
/// `origin` is whoever first wrote the text, if the task was forwarded. `marks` are all the marks
/// on the task, oldest first. `forwards` are the copies that took over a recipient's duty.
pub fn judge(
    task: &Task,
    origin: Option<&Name>,
    marks: &[Mark],
    prerequisites: &[Prerequisite],
    forwards: &[Task],
) -> Task {
    let mut task = reset_to_ready(task, marks, prerequisites);
    let copies: Vec<RecipientCopy> = task
        .to
        .iter()
        .map(|name| recipient_copy(&task, name, origin, marks))
        .collect();

    let was_shown = copies.iter().any(|copy| copy.marks.shown_at().is_some());
    if was_shown || !task.tries.is_empty() {
        // A recipient has seen or claimed the task, so its prerequisites were done, even if those
        // events have yet to reach this machine.
        task.waits_for.clear();
    }

    let mut open: Vec<&RecipientCopy> = copies
        .iter()
        .filter(|copy| copy.marks.is_open(Awaited::Reply))
        .collect();
    // An offer closes as soon as any of its copies does.
    if open.is_empty() || (task.one && open.len() < copies.len()) {
        return close(task, &copies, forwards);
    }

    if task.one {
        open.retain(|copy| is_holder(&task, &copy.name));
    }
    set_holder(&mut task, &open);
    set_open_state(&mut task, &open, prerequisites);
    task
}

/// The task as ready, with its tries and the prerequisites that are not done. It has been ready
/// since the latest of its sending, the end of a prerequisite, a claim and a return.
fn reset_to_ready(task: &Task, marks: &[Mark], prerequisites: &[Prerequisite]) -> Task {
    let mut since = task.sent_at;
    let mut waits_for = Vec::new();
    for prerequisite in prerequisites {
        match prerequisite.done() {
            Some(done) => since = since.max(done.since),
            None => waits_for.push(prerequisite.id.clone()),
        }
    }

    let history = read_tries(task, marks);
    for attempt in &history.tries {
        since = since.max(attempt.at);
    }
    if let Some(returned_at) = history.last_return {
        since = since.max(returned_at);
    }

    Task {
        state: TaskState::Ready,
        since,
        released: since,
        holder: None,
        tries: history.tries,
        waits_for,
        holdup: None,
        why: None,
        answers: Vec::new(),
        is_passed_on: false,
        ..task.clone()
    }
}

fn recipient_copy(
    task: &Task,
    name: &Name,
    origin: Option<&Name>,
    marks: &[Mark],
) -> RecipientCopy {
    let relevant = marks
        .iter()
        .filter(|mark| mark.name == *name || mark.kind == MarkKind::Retracted)
        .cloned()
        .collect();
    let marks = Marks::on_copy(name, [Some(&task.from), origin], relevant);
    RecipientCopy {
        name: name.clone(),
        marks: for_try(task, name, marks),
    }
}

/// Of the recipients who owe an answer, names the first who has stalled, or else the first of all.
fn set_holder(task: &mut Task, owing: &[&RecipientCopy]) {
    for copy in owing {
        if let Some((why, at)) = copy.marks.stall() {
            task.holder = Some(copy.name.clone());
            task.holdup = Some(Holdup {
                name: copy.name.clone(),
                why,
                at,
            });
            return;
        }
    }
    task.holder = owing.first().map(|copy| copy.name.clone());
}

/// Moves a ready task on to stuck, waiting or working, where one of those applies.
fn set_open_state(task: &mut Task, owing: &[&RecipientCopy], prerequisites: &[Prerequisite]) {
    let loss = prerequisites
        .iter()
        .filter(|prerequisite| task.waits_for.contains(&prerequisite.id))
        .find_map(Prerequisite::loss);
    let first_shown = owing.iter().filter_map(|copy| copy.marks.shown_at()).min();
    let max_tries = usize::from(MAX_TRIES);

    if let Some(loss) = loss {
        task.since = loss.since.max(task.sent_at);
        set_stuck(task, Stall::Orphaned, loss.reason);
    } else if !task.waits_for.is_empty() {
        task.state = TaskState::Waiting;
    } else if owing.is_empty() && task.tries.len() >= max_tries {
        let endings = text::join(task.tries.iter().map(ending), max_tries);
        let reason = format!("{max_tries} tries came to nothing: {endings}");
        set_stuck(task, Stall::Exhausted, reason);
    } else if let Some(shown_at) = first_shown {
        task.state = TaskState::Working;
        task.since = task.since.max(shown_at);
    }
}

/// Only the sender can get a stuck task moving, so the holdup names the sender.
fn set_stuck(task: &mut Task, why: Stall, reason: String) {
    task.state = TaskState::Stuck;
    task.why = Some(reason);
    task.holdup = Some(Holdup {
        name: task.from.clone(),
        why,
        at: task.since,
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{EventKind, Id, Return};
    use crate::rules::fixtures::{YEAR, at, for_seeds, header, machine, mark, name};
    use crate::rules::tasks::tries::is_withheld;

    /// The state of a task that alice has offered to bob and carol.
    fn offer_after(marks: &[Mark]) -> Task {
        let mut content = Content::new(vec![name("bob"), name("carol")], "work".to_owned());
        content.one = true;
        let event = Event {
            id: Id::of(b"task"),
            head: header(1),
            kind: EventKind::Unknown,
        };
        judge(&new(&event, &content, false), None, marks, &[], &[])
    }

    fn claim(claimant: &str, number: u8) -> Mark {
        Mark {
            detail: Some(machine(0).as_str().to_owned()),
            ..mark(claimant, MarkKind::Claimed(number))
        }
    }

    fn hand_back(holder: &str, number: u8) -> Mark {
        mark(holder, MarkKind::Returned(number, Return::Released))
    }

    #[test]
    fn an_offer_is_shown_to_its_holder_alone_whatever_is_claimed_and_returned() {
        for_seeds(|rng| {
            let mut marks = Vec::new();
            for _ in 0..rng.usize(..10) {
                let actor = rng.choice(["bob", "carol", "stranger"]).unwrap();
                let number = rng.u8(..=MAX_TRIES + 1);
                marks.push(if rng.bool() {
                    claim(actor, number)
                } else {
                    hand_back(actor, number)
                });
            }

            let task = offer_after(&marks);
            let shown_to: Vec<&Name> = task
                .to
                .iter()
                .filter(|recipient| !is_withheld(&task, recipient, &Marks::default()))
                .collect();
            assert_eq!(shown_to, Vec::from_iter(&task.holder));
        });
    }

    #[test]
    fn an_offer_is_stuck_once_all_its_tries_have_ended() {
        let mut marks = Vec::new();
        for number in 1..=MAX_TRIES {
            assert!(offer_after(&marks).is_on_offer());
            marks.push(claim("bob", number));
            marks.push(hand_back("bob", number));
        }
        assert_eq!(offer_after(&marks).state, TaskState::Stuck);
    }

    #[test]
    fn the_first_claim_holds_and_its_answer_counts_though_it_is_stamped_far_in_the_future() {
        let future_claim = Mark {
            time: at(YEAR),
            ..claim("bob", 1)
        };
        let mut marks = vec![future_claim, claim("carol", 1)];
        assert_eq!(offer_after(&marks).holder, Some(name("bob")));

        marks.push(mark("bob", MarkKind::Answered));
        assert_eq!(offer_after(&marks).state, TaskState::Done);
    }
}
