//! Keeping the tasks in step with their events.
//!
//! At the end of each batch, every task that the batch has touched is replayed with `rules::tasks`.
//! This module stores the result, and all that follows from it: whose inbox has the task, which
//! queues it is in, and its notices. The work for one task depends only on its own events and on
//! the tasks right before and after it.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::params;

use super::marks::DeliveryState;
use super::steps::{self, TaskSteps};
use super::{Changes, Index, Names, Tasks, marks, task_notices};
use crate::model::{Hold, Id, Name, Status, Submitted, Task, TaskState, Time};
use crate::rules::status::{Mark, Marks};
use crate::rules::tasks::{self, Action, Life, Receipts};

/// Replays each task that a batch has touched, and then the tasks that wait for those that changed.
pub fn update_touched_tasks(index: &Index, changes: &mut Changes) -> Result<()> {
    task_notices::touch_tasks_of_seen_holders(index, changes)?;
    while let Some(id) = changes.tasks.pop_first() {
        if let Some(steps) = steps::gather(index, &id)? {
            update_task(index, &steps, changes)?;
        }
    }
    task_notices::update_deliveries(index, changes)
}

fn update_task(index: &Index, steps: &TaskSteps, changes: &mut Changes) -> Result<()> {
    let Some(mut life) = tasks::replay(&steps.first, &steps.later) else {
        return Ok(());
    };
    for assignment in &steps.assignments {
        changes.tasks.remove(assignment);
    }
    let has_new_assignment = adopt_assignments(index, steps, changes)?;

    let receipts = load_receipts(index, &steps.assignments)?;
    let prerequisites = Tasks(index).prerequisites(&life.task.after)?;
    tasks::observe(&mut life, &receipts, &prerequisites);
    life.task.is_remote = !changes.trust.own.contains(life.machine) || life.task.from.is_linked();

    let notices = tasks::notices_of(&life, &receipts, &prerequisites);
    task_notices::replace(index, &life.task.id, &steps.later, &notices, changes)?;

    let before = Tasks(index).get(&life.task.id)?;
    let task = &life.task;
    update_deliveries(index, &life, &steps.assignments, &receipts, changes)?;
    withhold_unlanded_answers(index, steps, task, changes)?;
    save_task(index, &life, steps.first.clock, &receipts)?;
    if before.as_ref() != Some(task) {
        update_queues(index, before.as_ref(), task, steps.first.clock)?;
        note_news(before.as_ref(), task, changes);
        touch_pending_answers(index, steps, changes)?;
    }

    if has_new_assignment || matters_to_waiting_tasks(before.as_ref(), task) {
        for assignment in &steps.assignments {
            let sql = "SELECT task FROM waits WHERE prerequisite = ?";
            changes.tasks.extend(index.column::<Id>(sql, [assignment])?);
        }
        // Two machines can make a task wait for itself, which must not keep this loop going.
        for assignment in &steps.assignments {
            changes.tasks.remove(assignment);
        }
    }
    Ok(())
}

/// Files the task's later assignments under it. One that came before its parent has been a task of
/// its own until then. Returns whether any assignment is new to the task.
fn adopt_assignments(index: &Index, steps: &TaskSteps, changes: &mut Changes) -> Result<bool> {
    let task_id = &steps.first.event;
    let mut has_adopted = false;

    for assignment in &steps.assignments[1..] {
        let sql = "UPDATE assignments SET task = ?1 WHERE id = ?2 AND task != ?1";
        if index.execute(sql, (task_id, assignment))? == 0 {
            continue;
        }
        has_adopted = true;

        let sql = "DELETE FROM tasks WHERE id = ?";
        if index.execute(sql, [assignment])? > 0 {
            index.execute("DELETE FROM offers WHERE task = ?", [assignment])?;
            task_notices::replace(index, assignment, &[], &[], changes)?;
        }
    }
    Ok(has_adopted)
}

fn load_receipts(index: &Index, assignments: &[Id]) -> Result<Receipts> {
    let mut receipts = Receipts::default();
    for assignment in assignments {
        let mut by_name: BTreeMap<Name, Vec<Mark>> = BTreeMap::new();
        for mark in marks::on_message(index, assignment)? {
            by_name.entry(mark.name.clone()).or_default().push(mark);
        }

        for (name, marks) in by_name {
            let mut marks = Marks::on_copy(&name, [None, None], marks);
            Names(index).drop_ended_stalls(&name, &mut marks)?;
            receipts.insert(assignment, name, marks);
        }
    }
    Ok(receipts)
}

/// Makes each assignment pending and open for its present holders, and for nobody else.
fn update_deliveries(
    index: &Index,
    life: &Life,
    assignments: &[Id],
    receipts: &Receipts,
    changes: &mut Changes,
) -> Result<()> {
    let task = &life.task;

    // Whoever joins a group after an offer was made is not among its recipients.
    let holds = task.all_holds().chain(&life.void_holds);
    for hold in holds.filter(|hold| hold.claim.is_some()) {
        let sql = "
            INSERT OR IGNORE INTO deliveries (id, name, seq, clock, pending, open)
            SELECT id, ?, seq, clock, 0, 0 FROM events WHERE id = ?";
        if index.execute(sql, (&hold.name, &hold.assignment))? > 0 {
            // The name's receipts may have come first, and touched nothing.
            changes.touch_delivery(&hold.assignment, &hold.name);
        }
    }

    let holds_here: BTreeMap<&Name, &Hold> = task
        .open_holds()
        .filter(|hold| !task.is_waiting() && hold.is_holders_turn() && may_show_here(hold, changes))
        .map(|hold| (&hold.name, hold))
        .collect();

    for assignment in assignments {
        let sql = "SELECT name FROM deliveries WHERE id = ?";
        for name in index.column::<Name>(sql, [assignment])? {
            let hold = holds_here
                .get(&name)
                .filter(|hold| hold.assignment == *assignment);
            let state = DeliveryState {
                is_pending: hold.is_some_and(|hold| receipts.of(hold).status() == Status::Pending),
                is_open: hold.is_some(),
            };
            if marks::set_delivery_state(index, assignment, &name, state)? {
                changes.touch_delivery(assignment, &name);
            }
        }
    }
    Ok(())
}

/// Keeps a "done" out of its recipients' inboxes until its work has landed.
fn withhold_unlanded_answers(
    index: &Index,
    steps: &TaskSteps,
    task: &Task,
    changes: &mut Changes,
) -> Result<()> {
    for step in &steps.later {
        if !matches!(&step.action, Action::Answer(answer) if answer.submission.is_some()) {
            continue;
        }

        let answer = &step.event;
        for name in index.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [answer])? {
            if task.unlanded_answers.contains(answer) {
                let withheld = DeliveryState {
                    is_pending: false,
                    is_open: false,
                };
                if marks::set_delivery_state(index, answer, &name, withheld)? {
                    changes.touch_delivery(answer, &name);
                }
            } else {
                marks::update_delivery(index, answer, &name, changes)?;
            }
        }
    }
    Ok(())
}

/// Only the machine that claimed an offer shows it, even if another has a session of that name.
fn may_show_here(hold: &Hold, changes: &Changes) -> bool {
    hold.claim
        .as_ref()
        .is_none_or(|claim| changes.trust.own.contains(&claim.machine))
}

/// Stores the task, with the columns by which queries find it.
fn save_task(index: &Index, life: &Life, clock: i64, receipts: &Receipts) -> Result<()> {
    let task = &life.task;
    let is_open = task.state.is_open();

    // A label names a task of this project.
    let label = if task.from.is_linked() {
        None
    } else {
        task.label.as_ref()
    };

    // A holder whose task waits is free, since it may be the only one to redo the prerequisite.
    let holder = match task.claimed_hold() {
        Some(hold) if !task.is_waiting() && !hold.is_out_of_returns() => Some(&hold.name),
        _ => None,
    };

    // Only one machine follows up on a task, so that its owner is told once.
    let watches_due_time = is_open && !task.is_remote && !life.is_reported_overdue();
    let due = if watches_due_time { task.due } else { None };

    let shown_times: Vec<Option<Time>> = task
        .open_holds()
        .map(|hold| receipts.of(hold).shown_at())
        .collect();
    let can_expire = is_open && (shown_times.is_empty() || shown_times.contains(&None));
    let expires = if can_expire { task.expires } else { None };
    let is_resumed = shown_times.iter().flatten().any(|at| *at < task.released)
        || task.open_holds().any(|hold| hold.returns > 0);

    let is_getting_on = matches!(
        task.state,
        TaskState::Ready | TaskState::Working | TaskState::Checking
    ) && task.holdup.is_none()
        && task.open_hold_of(&task.owner).is_none();
    let under_way = is_getting_on.then_some(life.owned_since);

    let has_submitted_work = task.open_holds().any(|hold| hold.submission.is_some());
    let has_withdrawn_work = task.all_holds().any(Hold::is_withdrawn);

    let sql = "
        INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
        ON CONFLICT DO UPDATE SET
            owner = ?4, open = ?5, holder = ?6, due = ?7, expires = ?8, since = ?9, released = ?10,
            resumed = ?11, under_way = ?12, submitted = ?13, withdrawn = ?14, task = ?15";
    let json = serde_json::to_string(task)?;
    index.execute(
        sql,
        params![
            task.id,
            clock,
            label,
            task.owner,
            is_open,
            holder,
            due,
            expires,
            task.since,
            task.released,
            is_resumed,
            under_way,
            has_submitted_work,
            has_withdrawn_work,
            json
        ],
    )?;
    Ok(())
}

/// Puts the task in the queues of those to whom it is on offer, and takes it out of the others.
fn update_queues(index: &Index, before: Option<&Task>, task: &Task, clock: i64) -> Result<()> {
    if let Some(before) = before {
        for address in offered_addresses(before) {
            let sql = "DELETE FROM offers WHERE (address, rank, clock, task) = (?, ?, ?, ?)";
            index.execute(sql, (address, rank(before), clock, &before.id))?;
        }
    }
    for address in offered_addresses(task) {
        let sql = "INSERT OR IGNORE INTO offers VALUES (?, ?, ?, ?)";
        index.execute(sql, (address, rank(task), clock, &task.id))?;
    }
    Ok(())
}

fn offered_addresses(task: &Task) -> Vec<&Name> {
    match &task.offer {
        Some(offer) if task.is_on_offer() => offer.names.iter().chain(&offer.groups).collect(),
        _ => Vec::new(),
    }
}

/// A lower rank is taken first.
fn rank(task: &Task) -> i64 {
    -(task.priority as i64)
}

/// Notes what the worker and the inboxes must learn of a task that has changed.
fn note_news(before: Option<&Task>, task: &Task, changes: &mut Changes) {
    let is_held_back = !task.state.is_open() || task.is_waiting();
    if task.is_on_offer() || is_held_back {
        changes.has_task_news = true;
    }
    let Some(before) = before else {
        return;
    };

    let was_held_back = !before.state.is_open() || before.is_waiting();
    if was_held_back && !is_held_back {
        changes.has_released_task = true;
    }

    // Submitted work needs a lander, and work that has come back needs its holder watched again.
    if check_progress(before) != check_progress(task) {
        changes.has_released_task = true;
        changes.has_task_news = true;
    }

    // An inbox's copy has the due time and the prerequisites' results, which change with this.
    if before.released != task.released {
        for hold in task.open_holds() {
            changes.touch_delivery(&hold.assignment, &hold.name);
        }
    }
}

/// Changes with every submission and every return, and is empty for a task that is not checked.
fn check_progress(task: &Task) -> Vec<(Option<&Submitted>, u8)> {
    task.open_holds()
        .filter(|hold| hold.last_submitted_commit().is_some())
        .map(|hold| (hold.awaiting_check(), hold.returns))
        .collect()
}

/// An inbox's copy of an answer says whether the answer counts, which a late event can change.
fn touch_pending_answers(index: &Index, steps: &TaskSteps, changes: &mut Changes) -> Result<()> {
    for step in &steps.later {
        if !matches!(step.action, Action::Answer(_)) {
            continue;
        }
        let sql = "SELECT name FROM deliveries WHERE id = ? AND pending";
        for name in index.column::<Name>(sql, [&step.event])? {
            changes.touch_delivery(&step.event, &name);
        }
    }
    Ok(())
}

/// The tasks that wait for a task care only whether it has ended, and how.
fn matters_to_waiting_tasks(before: Option<&Task>, task: &Task) -> bool {
    let Some(before) = before else {
        return true;
    };
    before.ended_by != task.ended_by
        || before.reopened_by != task.reopened_by
        || before.owner != task.owner
}
