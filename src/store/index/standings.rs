//! Keeping the `tasks` table in step with the marks.
//!
//! `rules::tasks` judges where a task stands, from its marks, prerequisites and forwards. This
//! module runs that rule at the end of each batch and stores the result. It also keeps a task out
//! of the inboxes of those who may not see it yet.

use anyhow::Result;
use rusqlite::params;

use super::marks::DeliveryState;
use super::{Changes, Index, Tasks, marks};
use crate::model::{Content, Event, Id, Name, Status, Task, TaskState};
use crate::rules::status::Awaited;
use crate::rules::tasks;

/// Adds the row for a new request. The task is judged at the end of the batch.
pub(super) fn add_task(
    index: &Index,
    seq: i64,
    event: &Event,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    let is_remote = !changes.trust.own.contains(&event.head.machine);
    let task = tasks::new(event, content, is_remote);
    let rank = -(task.priority as i64);
    let parent = match &content.forwards {
        Some(forward) if !forward.relieves.is_empty() => Some(&forward.id),
        _ => None,
    };
    // A question within a thread has the thread's label, but is not the task that the label names.
    let label = if content.thread.is_none() {
        content.task.as_ref()
    } else {
        None
    };
    let json = serde_json::to_string(&task)?;

    let sql = "
        INSERT INTO tasks (seq, id, clock, rank, label, parent, line, task)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
    index.execute(
        sql,
        (
            seq,
            &task.id,
            event.head.clock,
            rank,
            label,
            parent,
            &content.retries,
            json,
        ),
    )?;

    for prerequisite in &content.after {
        index.execute(
            "INSERT OR IGNORE INTO waits VALUES (?, ?)",
            (prerequisite, &task.id),
        )?;
    }
    Ok(())
}

/// Judges each task that a batch has touched, and then the tasks that depend on those that changed.
pub fn update_touched_tasks(index: &Index, changes: &mut Changes) -> Result<()> {
    while let Some(id) = changes.tasks.pop_first() {
        if let Some(stored) = find_stored_task(index, &id)? {
            update_task(index, stored, changes)?;
        }
    }
    Ok(())
}

/// A task as it was last stored.
struct StoredTask {
    task: Task,
    /// The request whose duty this task took over, if this task is a forward.
    parent: Option<Id>,
    /// The first try, if this task is a retry.
    first_try: Option<Id>,
    /// Whether the task has never been judged.
    is_new: bool,
    /// The name that first wrote the text, if this task is a forward.
    origin: Option<Name>,
}

fn find_stored_task(index: &Index, id: &Id) -> Result<Option<StoredTask>> {
    let sql = "
        SELECT task, parent, line, open IS NULL, origin
        FROM tasks JOIN messages USING (seq)
        WHERE id = ?";
    index.row(sql, [id], |row| {
        Ok(StoredTask {
            task: row.get(0)?,
            parent: row.get(1)?,
            first_try: row.get(2)?,
            is_new: row.get(3)?,
            origin: row.get(4)?,
        })
    })
}

/// Judges one task. If it has changed, the tasks that depend on it are queued in `changes`.
fn update_task(index: &Index, stored: StoredTask, changes: &mut Changes) -> Result<()> {
    let before = &stored.task;
    let origin = stored.origin.as_ref();
    let prerequisites = Tasks(index).prerequisites(&before.after)?;
    let forwards = Tasks(index).forwards(&before.id)?;
    let marks = marks::on_message(index, &before.id)?;
    let task = tasks::judge(before, origin, &marks, &prerequisites, &forwards);

    if task.is_gated() {
        update_gated_deliveries(index, &task, origin, changes)?;
    }
    if !stored.is_new && task == *before {
        return Ok(());
    }
    save_task(index, &task, stored.parent.as_ref())?;

    let has_ended = before.state.is_open() && !task.state.is_open();
    if task.is_on_offer() || task.state == TaskState::Stuck || has_ended {
        changes.has_task_news = true;
    }

    if let Some(parent) = stored.parent {
        changes.tasks.insert(parent);
    }
    let stays_open = before.state.is_open() && task.state.is_open();
    if stored.is_new || !stays_open {
        let waiting = find_waiting_tasks(index, &before.id, stored.first_try.as_ref())?;
        changes.tasks.extend(waiting);
    }
    Ok(())
}

/// The tasks that wait for this task, or for any other try of it.
fn find_waiting_tasks(index: &Index, id: &Id, first_try: Option<&Id>) -> Result<Vec<Id>> {
    let sql = "
        SELECT task FROM waits
        WHERE prerequisite IN (SELECT id FROM tasks WHERE line = ?2 UNION VALUES (?1), (?2))";
    index.column(sql, (id, first_try))
}

/// Makes a task pending and open only for those recipients who may see it now.
fn update_gated_deliveries(
    index: &Index,
    task: &Task,
    origin: Option<&Name>,
    changes: &mut Changes,
) -> Result<()> {
    // Two machines can each have a session of one name. Only the machine that claimed the task may
    // show it.
    let may_show_here = task
        .hold()
        .is_none_or(|hold| changes.trust.own.contains(&hold.machine));

    for name in &task.to {
        let all_marks = marks::on_copy(index, &task.id, name, [Some(&task.from), origin])?;
        let marks = tasks::for_try(task, name, all_marks);
        let is_visible = may_show_here && !tasks::is_withheld(task, name, &marks);
        let state = DeliveryState {
            is_pending: is_visible && marks.status() == Status::Pending,
            is_open: is_visible && marks.is_open(Awaited::Reply),
        };
        if marks::set_delivery_state(index, &task.id, name, state)? {
            changes.touch_delivery(&task.id, name);
        }
    }
    Ok(())
}

/// Stores the task, with the columns by which queries find it.
fn save_task(index: &Index, task: &Task, parent: Option<&Id>) -> Result<()> {
    let is_open = task.state.is_open();
    let is_offered = task.is_on_offer();
    let holder = match task.hold() {
        Some(hold) if is_open && !task.is_passed_on => Some(&hold.name),
        _ => None,
    };

    // Only the sender's machine follows up on a task that is stuck or overdue.
    let is_stuck = task.state == TaskState::Stuck && !task.is_remote && !task.is_passed_on;
    let watches_due_time = is_open && !task.is_remote && parent.is_none();
    let due = if watches_due_time { task.due } else { None };

    let sql = "
        UPDATE tasks
        SET open = ?, offered = ?, holder = ?, troubled = ?, due = ?, since = ?, released = ?,
            task = ?
        WHERE id = ?";
    let json = serde_json::to_string(task)?;
    index.execute(
        sql,
        params![
            is_open,
            is_offered,
            holder,
            is_stuck,
            due,
            task.since,
            task.released,
            json,
            task.id
        ],
    )?;
    Ok(())
}
