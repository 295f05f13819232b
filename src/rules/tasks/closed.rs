//! The state of a task that none of its own recipients owes any more.
//!
//! The first of these decides: a retraction, a forward, an answer that reports failure, a copy that
//! expired or was refused. Otherwise the task is done. A forwarded task may still be open, since it
//! takes the state of its forwarded copy.

use crate::model::{Name, Status, Task, TaskState};
use crate::rules::status::{Mark, MarkKind, Marks};

/// One recipient of a task, with the marks that count for that recipient.
pub(super) struct RecipientCopy {
    pub name: Name,
    pub marks: Marks,
}

/// A recipient's answer to a task.
struct TaskAnswer<'a> {
    mark: &'a Mark,
    reports_failure: bool,
}

/// `forwards` are the forwarded copies that took over a recipient's duty.
pub(super) fn close(mut task: Task, copies: &[RecipientCopy], forwards: &[Task]) -> Task {
    let answers = find_answers(&task, copies);
    task.answers = answers
        .iter()
        .map(|answer| answer.mark.event.clone())
        .collect();
    task.answers.dedup();
    task.waits_for.clear();

    // One answer closes an offer, whatever became of the other copies.
    let mut unanswered: Vec<&RecipientCopy> = Vec::new();
    if !task.one || answers.is_empty() {
        unanswered.extend(
            copies
                .iter()
                .filter(|copy| !copy.marks.has(MarkKind::Answered)),
        );
    }

    if let Some(retraction) = find_mark(&unanswered, MarkKind::Retracted) {
        return end(task, TaskState::Cancelled, Some(retraction), forwards);
    }

    if let Some(forward) = find_mark(&unanswered, MarkKind::Forwarded) {
        task.is_passed_on = true;
        if let Some(copy) = find_deciding_forward(forwards) {
            return adopt_state(task, copy);
        }
        // The forwarded copy has yet to arrive, or was purged.
        task.state = TaskState::Waiting;
        task.since = forward.time;
        task.why = unanswered[0].marks.reason();
        return task;
    }

    if let Some(failure) = answers.iter().find(|answer| answer.reports_failure) {
        return end(task, TaskState::Failed, Some(failure.mark), forwards);
    }

    let lost = unanswered
        .iter()
        .find(|copy| matches!(copy.marks.status(), Status::Expired | Status::Failed));
    if let Some(RecipientCopy { name, marks }) = lost {
        let reason = marks
            .reason()
            .unwrap_or_else(|| format!("it expired before {name} saw it"));
        task.why = Some(reason);
        let cause = marks.get(MarkKind::Failed).or(marks.get(MarkKind::Expired));
        return end(task, TaskState::Failed, cause, forwards);
    }

    let last_answer = answers.last().map(|answer| answer.mark);
    end(task, TaskState::Done, last_answer, forwards)
}

/// The answers that count, oldest first. For an offer, only the first answer counts.
fn find_answers<'a>(task: &Task, copies: &'a [RecipientCopy]) -> Vec<TaskAnswer<'a>> {
    let mut answers = Vec::new();
    for copy in copies {
        if let Some(mark) = copy.marks.get(MarkKind::Answered) {
            answers.push(TaskAnswer {
                mark,
                reports_failure: copy.marks.has_failed(),
            });
        }
    }
    answers.sort_by_key(|answer| (answer.mark.time, &answer.mark.event));
    if task.one {
        answers.truncate(1);
    }
    answers
}

fn find_mark<'a>(copies: &[&'a RecipientCopy], kind: MarkKind) -> Option<&'a Mark> {
    copies.iter().find_map(|copy| copy.marks.get(kind))
}

/// The forwarded copy whose state the task takes: the last that is open, or else the last that
/// failed or was cancelled, or else the last of all.
fn find_deciding_forward(forwards: &[Task]) -> Option<&Task> {
    let open = forwards.iter().rfind(|copy| copy.state.is_open());
    let not_done = forwards.iter().rfind(|copy| copy.state != TaskState::Done);
    open.or(not_done).or(forwards.last())
}

fn adopt_state(task: Task, copy: &Task) -> Task {
    Task {
        state: copy.state,
        since: copy.since,
        holder: copy.holder.clone(),
        waits_for: copy.waits_for.clone(),
        holdup: copy.holdup.clone(),
        why: copy.why.clone(),
        ..task
    }
}

/// Ends the task in `state`. `cause` is the mark that ended it, and gives the time and the holder.
fn end(mut task: Task, state: TaskState, cause: Option<&Mark>, forwards: &[Task]) -> Task {
    task.state = state;
    let Some(cause) = cause else {
        return task;
    };

    task.since = cause.time;
    // An answer to a forwarded copy is marked under the relieved name, who did not do the work.
    if let Some(copy) = forwards
        .iter()
        .find(|copy| copy.answers.contains(&cause.event))
    {
        task.holder = copy.holder.clone();
    } else if state != TaskState::Cancelled {
        task.holder = Some(cause.name.clone());
    }
    task
}
