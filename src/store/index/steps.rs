//! Storing the steps of tasks, and gathering those of one task.
//!
//! A step names only the message that it follows from, which may have yet to arrive. So the steps
//! of a task are found by following those names, from its first request on. A forward or a retry
//! whose request is missing counts as a task of its own, until that request comes.

use anyhow::Result;

use super::{Changes, Index};
use crate::model::{EventKind, Id};
use crate::rules::tasks::{Action, Step};

/// The steps of one task.
pub(super) struct TaskSteps {
    pub first: Step,
    /// The other steps, in the order of their clocks.
    pub later: Vec<Step>,
    /// The ids of all the task's assignments, of which the first is the task's own.
    pub assignments: Vec<Id>,
}

/// Stores a step. Its task is replayed at the end of the batch.
pub(super) fn add_step(index: &Index, step: &Step, changes: &mut Changes) -> Result<()> {
    let json = serde_json::to_string(step)?;
    let Action::Assign(assignment) = &step.action else {
        let sql = "INSERT OR IGNORE INTO steps VALUES (?, ?, ?)";
        index.execute(sql, (&step.about, &step.event, json))?;

        changes.tasks.insert(step.about.clone());
        if matches!(step.action, Action::Retract) {
            changes.tasks.extend(answered_by(index, &step.about)?);
            record_if_retracted_again(index, &step.about)?;
        }
        return Ok(());
    };

    let parent = (step.about != step.event).then_some(&step.about);
    let sql = "INSERT INTO assignments VALUES (?1, ?2, ?1, ?3)";
    index.execute(sql, (&step.event, parent, json))?;

    for prerequisite in &assignment.after {
        let sql = "INSERT OR IGNORE INTO waits VALUES (?, ?)";
        index.execute(sql, (prerequisite, &step.event))?;
    }
    changes.tasks.insert(step.event.clone());
    Ok(())
}

/// Two machines may retract one message, each unaware of the other.
fn record_if_retracted_again(index: &Index, message: &Id) -> Result<()> {
    if retractions_of(index, message)?.len() > 1 {
        index.execute(
            "INSERT OR IGNORE INTO retracted_again VALUES (?)",
            [message],
        )?;
    }
    Ok(())
}

/// The message that a message answers, if it is an answer.
fn answered_by(index: &Index, id: &Id) -> Result<Option<Id>> {
    if let Some(event) = index.event(id)?
        && let EventKind::Sent(content) = event.kind
    {
        return Ok(content.answers.into_iter().next().map(|answer| answer.id));
    }
    if index.is_purged(id)? {
        // This reads every step, but only a purged answer has no event to ask.
        return index.value("SELECT about FROM steps WHERE event = ?", [id]);
    }
    Ok(None)
}

/// The steps of the task that a message belongs to, or `None` if the message is no request.
pub(super) fn gather(index: &Index, id: &Id) -> Result<Option<TaskSteps>> {
    let Some(first) = find_first_assignment(index, id)? else {
        return Ok(None);
    };

    let mut later = Vec::new();
    let mut assignments = vec![first.event.clone()];
    let mut to_visit = vec![first.event.clone()];
    while let Some(id) = to_visit.pop() {
        let sql = "
            SELECT step FROM assignments WHERE parent = ?1
            UNION ALL
            SELECT step FROM steps WHERE about = ?1";
        for step in index.column::<Step>(sql, [&id])? {
            match step.action {
                Action::Assign(_) => {
                    assignments.push(step.event.clone());
                    to_visit.push(step.event.clone());
                }
                Action::Answer(_) => later.extend(retractions_of(index, &step.event)?),
                _ => {}
            }
            later.push(step);
        }
    }

    later.sort_by(|a, b| (a.clock, &a.event).cmp(&(b.clock, &b.event)));
    Ok(Some(TaskSteps {
        first,
        later,
        assignments,
    }))
}

fn find_first_assignment(index: &Index, id: &Id) -> Result<Option<Step>> {
    let sql = "SELECT step FROM assignments WHERE id = ?";
    let Some(mut first) = index.value::<Step>(sql, [id])? else {
        return Ok(None);
    };

    // An id is a hash of what names the parent, so the parents cannot form a circle.
    while first.about != first.event
        && let Some(parent) = index.value(sql, [&first.about])?
    {
        first = parent;
    }
    Ok(Some(first))
}

pub(super) fn retractions_of(index: &Index, message: &Id) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = index.column("SELECT step FROM steps WHERE about = ?", [message])?;
    steps.retain(|step| matches!(step.action, Action::Retract));
    Ok(steps)
}
