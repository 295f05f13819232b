//! The recipients' copies of a task's assignments.
//!
//! Receipts say only whether a name has seen an assignment, and whether it has stalled. Who owes an
//! answer is the task's business, so a copy is described by its receipts and its hold together.

use std::collections::HashMap;

use super::wording::ending;
use crate::model::{Ending, Hold, Id, Message, Name, Recipient, Status, Task, TaskState, Time};
use crate::rules::status::{Mark, MarkKind, Marks};
use crate::text;

/// How many prerequisites are named as the reason for withholding a task.
const MAX_LISTED_PREREQUISITES: usize = 4;

/// The marks on all assignments of one task.
#[derive(Default)]
pub struct Receipts {
    by_assignment: HashMap<Id, HashMap<Name, Marks>>,
}

impl Receipts {
    /// Adds the marks on one name's copy.
    pub fn insert(&mut self, assignment: &Id, name: Name, marks: Marks) {
        let copies = self.by_assignment.entry(assignment.clone()).or_default();
        copies.insert(name, marks);
    }

    /// The receipts and the stalls that belong to a hold.
    pub fn of(&self, hold: &Hold) -> Marks {
        let copies = self.by_assignment.get(&hold.assignment);
        match copies.and_then(|copies| copies.get(&hold.name)) {
            Some(marks) => marks_of_hold(hold, marks),
            None => marks_of_hold(hold, &Marks::default()),
        }
    }

    pub fn may_have_seen(&self, hold: &Hold) -> bool {
        self.of(hold).maybe_seen_at().is_some()
    }

    /// The first mark which says that an assignment has expired, for whichever name.
    pub(super) fn expiry_of(&self, assignment: &Id) -> Option<&Mark> {
        let copies = self.by_assignment.get(assignment)?.values();
        copies
            .filter_map(|marks| marks.get(MarkKind::Expired))
            .min_by_key(|mark| (mark.time, &mark.event))
    }
}

fn marks_of_hold(hold: &Hold, marks: &Marks) -> Marks {
    let mut marks = marks.receipts_and_stalls();
    if let Some(claim) = &hold.claim
        && claim.is_repeat
    {
        marks.start_again(claim.at);
    }

    // A holder that has submitted work has seen the task, even if it left no receipt.
    if let Some(record) = &hold.last_check {
        marks.count_as_read(&hold.name, &record.event, record.at);
    } else if let Some(submitted) = &hold.submission {
        marks.count_as_read(&hold.name, &submitted.answer, submitted.at);
    }
    marks
}

/// One recipient's copy of `message`, which is an assignment of `task`.
pub fn describe_copy(task: &Task, message: &Message, name: &Name, marks: &Marks) -> Recipient {
    let mut copy = marks.recipient(name.clone(), message);
    let Some(hold) = task.hold_under(&message.id, name) else {
        return describe_copy_without_hold(task, message, copy);
    };
    let Some(end) = &hold.end else {
        return describe_open_copy(task, message, hold, marks);
    };

    copy.open = false;
    if end.how == Ending::Forwarded {
        // The copy shows the answer that was given in its name further on.
        return copy;
    }

    copy.answer = hold.answer().map(|answer| answer.event.clone());
    copy.failed = end.how == Ending::Failed;
    copy.forwarded = false;
    match end.how {
        Ending::Returned(_) => {
            copy.open = may_yet_be_taken(task, message);
            copy.withheld = true;
            copy.reason = Some(ending(hold));
        }
        Ending::Replaced => {
            withdraw(&mut copy, end.at);
            copy.reason = Some("replaced by a new try".to_owned());
        }
        Ending::Cancelled => {
            withdraw(&mut copy, end.at);
            copy.reason = None;
        }
        Ending::Done | Ending::Failed | Ending::Forwarded | Ending::Lost => {}
    }
    copy
}

fn describe_open_copy(task: &Task, message: &Message, hold: &Hold, marks: &Marks) -> Recipient {
    let mut copy = marks_of_hold(hold, marks).recipient(hold.name.clone(), message);
    if task.is_waiting() {
        copy.withheld = true;
        copy.reason = Some(describe_wait(task));
    }
    copy
}

/// The copy of a name that has not taken the offer, or whose forward came too late.
fn describe_copy_without_hold(task: &Task, message: &Message, mut copy: Recipient) -> Recipient {
    copy.open = may_yet_be_taken(task, message);
    copy.withheld = true;
    copy.answer = None;
    copy.failed = false;

    if task.state == TaskState::Cancelled {
        withdraw(&mut copy, task.since);
        copy.reason = None;
    } else if copy.open && task.is_waiting() {
        copy.reason = Some(describe_wait(task));
    } else if copy.open {
        copy.reason = Some("on offer".to_owned());
    } else if let Some(holder) = task.holder() {
        copy.reason = Some(format!("taken by {holder}"));
    } else {
        copy.reason = Some("no longer on offer".to_owned());
    }
    copy
}

fn may_yet_be_taken(task: &Task, message: &Message) -> bool {
    let waits_for_taker = task.is_waiting() && task.open_holds().next().is_none();
    task.assignment == message.id && (task.is_on_offer() || waits_for_taker)
}

/// Shows a copy that was never delivered as taken back.
fn withdraw(copy: &mut Recipient, at: Time) {
    if copy.status == Status::Pending {
        copy.status = Status::Retracted;
        copy.at = Some(at);
    }
}

fn describe_wait(task: &Task) -> String {
    let ids = task.waits_for.iter().map(Id::short);
    format!("waits for {}", text::join(ids, MAX_LISTED_PREREQUISITES))
}
