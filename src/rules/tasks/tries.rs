//! Who has held a task that is offered to several names, and from whom a task is withheld.
//!
//! A try begins with a claim and ends with a return. Tries are numbered from 1. Of several claims
//! for one number the oldest counts, and only once the try before it has ended.

use crate::model::{Id, MachineId, Name, Return, Task, TaskState, Time, Try};
use crate::rules::status::{Mark, MarkKind, Marks};
use crate::text;

/// A task is stuck once this many tries have ended without an answer.
pub(super) const MAX_TRIES: u8 = 3;

/// How many prerequisites are named as the reason for withholding a task.
const MAX_LISTED_PREREQUISITES: usize = 4;

#[derive(Default)]
pub(super) struct TryHistory {
    /// Oldest first. All but the last have ended.
    pub tries: Vec<Try>,
    /// When the task was last returned.
    pub last_return: Option<Time>,
}

/// Reads a task's tries from its marks, which are oldest first. Only an offer has tries.
pub(super) fn read_tries(task: &Task, marks: &[Mark]) -> TryHistory {
    let mut history = TryHistory::default();
    if !task.one {
        return history;
    }

    for number in 1..=MAX_TRIES {
        let Some(mut attempt) = find_claim(task, marks, number) else {
            break;
        };
        let Some((why, mark)) = find_return(marks, &attempt.name, number) else {
            history.tries.push(attempt);
            break;
        };
        attempt.end = Some(why);
        attempt.note = mark.detail.clone();
        history.tries.push(attempt);
        history.last_return = Some(mark.time);
    }
    history
}

/// The try with this number as its claim began it, if a recipient has claimed that try.
fn find_claim(task: &Task, marks: &[Mark], number: u8) -> Option<Try> {
    let claim = marks
        .iter()
        .find(|mark| mark.kind == MarkKind::Claimed(number) && task.to.contains(&mark.name))?;
    let machine = MachineId::try_from(claim.detail.clone()?).ok()?;
    Some(Try {
        name: claim.name.clone(),
        claim: claim.event.clone(),
        machine,
        at: claim.time,
        end: None,
        note: None,
    })
}

/// Why the holder's try with this number ended, and the mark that says so.
fn find_return<'a>(marks: &'a [Mark], holder: &Name, number: u8) -> Option<(Return, &'a Mark)> {
    for mark in marks {
        if let MarkKind::Returned(ended, why) = mark.kind
            && ended == number
            && mark.name == *holder
        {
            return Some((why, mark));
        }
    }
    None
}

/// Says what has become of a try, such as `w1's session ended`.
pub fn ending(attempt: &Try) -> String {
    let name = &attempt.name;
    match attempt.end {
        Some(Return::Released) => format!("{name} handed it back"),
        Some(Return::Gone) => format!("{name}'s session ended"),
        Some(Return::Unstarted) => format!("{name} could not be started"),
        None => format!("{name} has it"),
    }
}

pub(super) fn is_holder(task: &Task, name: &Name) -> bool {
    task.hold().is_some_and(|current| current.name == *name)
}

/// The marks on a name's copy, without the receipts and stalls of that name's earlier tries.
pub fn for_try(task: &Task, name: &Name, mut marks: Marks) -> Marks {
    let own_tries = task
        .tries
        .iter()
        .filter(|attempt| attempt.name == *name)
        .count();
    if let Some(current) = task.hold()
        && current.name == *name
        && own_tries > 1
    {
        marks.start_again(current.at);
    }
    marks
}

/// Whether the task is kept from this recipient, who then is not shown the task and owes no answer.
pub fn is_withheld(task: &Task, name: &Name, marks: &Marks) -> bool {
    if marks.has(MarkKind::Answered) || marks.has(MarkKind::Forwarded) {
        return false;
    }
    let is_not_theirs = task.one && !is_holder(task, name);
    is_not_theirs || !task.waits_for.is_empty()
}

/// The reason to show beside a copy that is withheld. A cancelled task needs no reason.
pub fn why_withheld(task: &Task, name: &Name) -> Option<String> {
    if task.state == TaskState::Cancelled {
        return None;
    }

    let reason = if !task.waits_for.is_empty() {
        let ids = task.waits_for.iter().map(Id::short);
        format!("waits for {}", text::join(ids, MAX_LISTED_PREREQUISITES))
    } else if let Some(own_try) = task.tries.iter().rfind(|attempt| attempt.name == *name) {
        ending(own_try)
    } else if let Some(holder) = &task.holder {
        format!("taken by {holder}")
    } else if task.is_on_offer() {
        "on offer".to_owned()
    } else {
        "no longer on offer".to_owned()
    };
    Some(reason)
}
