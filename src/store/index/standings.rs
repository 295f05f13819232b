//! Keeping the table of tasks in step with the marks, and keeping a task from those who may not see it yet.

use anyhow::Result;
use rusqlite::params;

use super::{Changes, Index, Tasks, marks};
use crate::model::{Content, Event, Id, Name, Status, Task, TaskState};
use crate::rules::status::Awaited;
use crate::rules::tasks;

pub(super) fn add(
    index: &Index,
    seq: i64,
    event: &Event,
    content: &Content,
    changes: &mut Changes,
) -> Result<()> {
    let task = tasks::new(
        event,
        content,
        !changes.trust.own.contains(&event.head.machine),
    );
    let parent = content
        .forwards
        .as_ref()
        .filter(|it| !it.relieves.is_empty())
        .map(|it| &it.id);
    // A question within a thread has the thread's label, but is not the task that the label names.
    let label = content.task.as_ref().filter(|_| content.thread.is_none());
    index.run(
        "INSERT INTO tasks (seq, id, clock, rank, label, parent, line, task) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (seq, &task.id, event.head.clock, -(task.priority as i64), label, parent, &content.retries, json(&task)?),
    )?;
    content.after.iter().try_for_each(|id| {
        index
            .run("INSERT OR IGNORE INTO waits VALUES (?, ?)", (id, &task.id))
            .map(drop)
    })
}

/// For the end of a batch: judges each task that it touched, and then those that depend on a change in one.
pub fn settle(index: &Index, changes: &mut Changes) -> Result<()> {
    while let Some(id) = changes.tasks.pop_first() {
        let sql = "SELECT task, parent, line, open IS NULL, origin FROM tasks JOIN messages USING (seq) WHERE id = ?";
        type Found = (Task, Option<Id>, Option<Id>, bool, Option<Name>);
        let Some((before, parent, line, is_new, origin)): Option<Found> =
            index.row(sql, [&id], |row| row.try_into())?
        else {
            continue;
        };
        let (after, forwards) = (
            Tasks(index).prerequisites(&before.after)?,
            Tasks(index).forwards(&id)?,
        );
        let task = tasks::judge(
            &before,
            origin.as_ref(),
            &marks::on_message(index, &id)?,
            &after,
            &forwards,
        );
        if task.is_gated() {
            gate(index, &task, origin.as_ref(), changes)?;
        }
        if !is_new && task == before {
            continue;
        }
        save(index, &task, parent.is_some())?;
        changes.has_task_news |= task.is_on_offer()
            || task.state == TaskState::Stuck
            || (before.state.is_open() && !task.state.is_open());
        changes.tasks.extend(parent);
        if is_new || !(before.state.is_open() && task.state.is_open()) {
            let sql = "SELECT task FROM waits WHERE prerequisite IN (SELECT id FROM tasks WHERE line = ?2 UNION VALUES (?1), (?2))";
            changes.tasks.extend(index.column::<Id>(sql, (&id, line))?);
        }
    }
    Ok(())
}

fn gate(index: &Index, task: &Task, origin: Option<&Name>, changes: &mut Changes) -> Result<()> {
    for name in &task.to {
        let marks = tasks::for_try(
            task,
            name,
            marks::on_copy(index, &task.id, name, [Some(&task.from), origin])?,
        );
        let is_let_out = !tasks::is_withheld(task, name, &marks);
        // Two machines can have a session of one name, and only the one that claimed the task may show it.
        let is_here = task
            .hold()
            .is_none_or(|it| changes.trust.own.contains(&it.machine));
        let is_pending = is_let_out && is_here && marks.status() == Status::Pending;
        if marks::set_columns(
            index,
            (&task.id, name),
            is_pending,
            is_let_out && is_here && marks.is_open(Awaited::Reply),
        )? {
            changes.touch(&task.id, name);
        }
    }
    Ok(())
}

fn save(index: &Index, task: &Task, is_forward: bool) -> Result<()> {
    let is_open = task.state.is_open();
    let holder = task
        .hold()
        .filter(|_| is_open && !task.is_passed_on)
        .map(|it| &it.name);
    // These two are for the sender's machine to follow up.
    let is_troubled = task.state == TaskState::Stuck && !task.is_remote && !task.is_passed_on;
    let due = task
        .due
        .filter(|_| is_open && !task.is_remote && !is_forward);
    let sql =
        "UPDATE tasks SET open = ?, offered = ?, holder = ?, troubled = ?, due = ?, since = ?, released = ?, task = ?
               WHERE id = ?";
    let (is_offered, json) = (task.is_on_offer(), json(task)?);
    index
        .run(
            sql,
            params![
                is_open,
                is_offered,
                holder,
                is_troubled,
                due,
                task.since,
                task.released,
                json,
                task.id
            ],
        )
        .map(drop)
}

fn json(task: &Task) -> Result<String> {
    Ok(serde_json::to_string(task)?)
}
