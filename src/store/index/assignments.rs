//! Completing a request with what is known of its task.
//!
//! The event has the text and the terms as they were sent. Readers also need the task's id for
//! life, its due time as it stands, the results of the tasks before it, and the try before this.

use anyhow::Result;

use super::{Index, Names, Tasks};
use crate::model::{Ending, Event, EventKind, Message, Task};
use crate::rules::tasks::{self, Prerequisite};

/// A task comes with at most this many of its prerequisites' answers.
const MAX_RESULTS: usize = 8;

/// Each of those answers is cut to this many characters.
const MAX_RESULT_CHARS: usize = 600;

/// `request` is one of the assignments of `task`.
pub(super) fn complete(index: &Index, request: &mut Message, task: &Task) -> Result<()> {
    if request.id != task.id {
        request.task_id = Some(task.id.clone());
    }

    // Whoever joins a group after an offer was made can take it too.
    for hold in task.all_holds().filter(|hold| hold.claim.is_some()) {
        if hold.assignment == request.id && !request.to.contains(&hold.name) {
            request.to.push(hold.name.clone());
        }
    }

    if !is_of_earlier_try(request, task) {
        request.due = task.due;
        request.earlier = describe_earlier_try(index, request, task)?;
    }
    add_results(index, request)
}

pub(super) fn is_of_earlier_try(request: &Message, task: &Task) -> bool {
    let mut earlier_holds = task.earlier_holds.iter();
    request.id != task.assignment && earlier_holds.any(|hold| hold.assignment == request.id)
}

/// What became of the try before the present one, if there was one.
fn describe_earlier_try(index: &Index, request: &Message, task: &Task) -> Result<Option<String>> {
    if request.one {
        // The claim's machine has put this into words, with what it knew of the work.
        if let Some(hold) = task.takers().last()
            && let Some(claim) = &hold.claim
            && let Some(claim) = index.event(&claim.event)?
            && let EventKind::Claimed { earlier, .. } = claim.kind
        {
            return Ok(earlier);
        }
        return Ok(None);
    }

    let holds = &task.earlier_holds;
    let last_try = holds.last().map(|hold| hold.try_number);
    let failure = holds
        .iter()
        .rfind(|hold| Some(hold.try_number) == last_try && hold.ending() == Some(Ending::Failed));
    Ok(failure.or(holds.last()).map(tasks::ending))
}

/// Gives a task the answers to those of its prerequisites that are done.
fn add_results(index: &Index, request: &mut Message) -> Result<()> {
    let prerequisites = Tasks(index).prerequisites(&request.after)?;
    let answers = prerequisites
        .iter()
        .filter_map(Prerequisite::done)
        .flat_map(Task::answers);

    for id in answers {
        if request.results.len() == MAX_RESULTS {
            request.has_more_results = true;
            break;
        }
        if let Some(answer) = index.event(&id)? {
            request.results.extend(as_result(index, answer)?);
        }
    }
    Ok(())
}

/// An answer, cut short to go with a later task. An answer that was retracted goes to nobody.
pub(super) fn as_result(index: &Index, event: Event) -> Result<Option<Message>> {
    let EventKind::Sent(content) = event.kind else {
        return Ok(None);
    };
    let sql = "SELECT 1 FROM marks WHERE id = ? AND name = ? AND kind = 'retracted'";
    if index.exists(sql, (&event.id, &event.head.actor))? {
        return Ok(None);
    }

    let machine = Names(index).machine_label(&event.head.machine)?;
    let mut answer = Message::new(event.id, &event.head, *content);
    if let Some(request) = &answer.reply_to
        && let Some(task) = Tasks(index).get(request)?
    {
        answer.landed = task.landed_by(&answer.id);
    }
    index.attachments().fill_in_paths(&mut answer);
    Ok(Some(Message {
        machine: machine.label,
        remote: machine.is_remote,
        to: answer.to.clone(),
        ..answer.truncated(MAX_RESULT_CHARS, MAX_RESULT_CHARS)
    }))
}
