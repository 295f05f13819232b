//! The board: every task, as it stands now.
//!
//! The index has each task's state as the events give it, and `live_state` adds what is known of
//! the agents. Listing the board changes nothing.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::live_state::LiveStates;
use crate::context::{Context, person};
use crate::model::{Id, Name, Priority, Task, TaskState, Time};

/// How far back the board shows ended tasks, unless it is asked for more.
pub const DEFAULT_LOOKBACK: Duration = Duration::from_secs(24 * 3600);

/// How much of an answer the board shows.
const ANSWER_CHARS: usize = 200;

/// One line of the board. Its serde form is what `--json` and the HTTP API give, so members are
/// only ever added.
#[derive(Serialize)]
pub struct Row {
    pub id: Id,
    /// The task's label.
    pub task: Option<String>,
    pub from: Name,
    pub to: Vec<Name>,
    pub holder: Option<Name>,
    pub state: TaskState,
    /// The start of the sender's text, not yet escaped.
    pub summary: String,
    /// The reason for the state, or the start of the answer. It is not yet escaped either.
    pub why: Option<String>,
    pub priority: Priority,
    /// Whether the task is an offer.
    pub one: bool,
    pub after: Vec<Id>,
    /// The tasks in `after` that are not done.
    pub waits_for: Vec<Id>,
    pub tries: usize,
    pub answers: Vec<Id>,
    pub sent_at: Time,
    /// When the task came to its present state.
    pub since: Time,
    pub due: Option<Time>,
    pub overdue: bool,
    /// Whether the task is a question that the person at this clone has yet to answer.
    pub needs_you: bool,
}

/// All open tasks, and those that ended at `since` or later, oldest first.
pub fn list(cx: &Context, since: Time) -> Result<Vec<Row>> {
    let tasks = cx.db.tasks()?.board(since)?;
    let mut live_states = LiveStates::new(cx)?;
    let now = cx.now();
    let person = person(&cx.files)?;

    let mut rows = Vec::with_capacity(tasks.len());
    for mut task in tasks {
        live_states.apply_to(&mut task)?;
        rows.push(make_row(cx, task, &person, now)?);
    }

    rows.sort_by_key(|row| row.sent_at);
    Ok(rows)
}

fn make_row(cx: &Context, task: Task, person: &Name, now: Time) -> Result<Row> {
    let needs_you = needs_person(cx, &task, person)?;
    let overdue = task.state.is_open() && task.due.is_some_and(|due| due <= now);
    let why = if task.state.is_open() || task.why.is_some() {
        task.why
    } else {
        deciding_answer(cx, &task)?
    };

    Ok(Row {
        id: task.id,
        task: task.label,
        from: task.from,
        to: task.to,
        holder: task.holder,
        state: task.state,
        summary: task.gist,
        why,
        priority: task.priority,
        one: task.one,
        after: task.after,
        waits_for: task.waits_for,
        tries: task.tries.len(),
        answers: task.answers,
        sent_at: task.sent_at,
        since: task.since,
        due: task.due,
        overdue,
        needs_you,
    })
}

/// Whether the task waits for an answer from `person`.
fn needs_person(cx: &Context, task: &Task, person: &Name) -> Result<bool> {
    if !task.state.is_open() || !task.waits_for.is_empty() {
        return Ok(false);
    }
    if let Some(holder) = &task.holder
        && means_person(task, holder, person)
    {
        return Ok(true);
    }

    // The holder of a request to several names is only the first of those that owe an answer.
    for name in &task.to {
        if means_person(task, name, person) && cx.db.messages()?.is_open(&task.id, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a name in this task stands for `person`. In a task from another machine, `human` is the
/// person whose agent sent it.
fn means_person(task: &Task, name: &Name, person: &Name) -> bool {
    let human_is_person = !task.is_remote || task.owner.as_ref() == Some(person);
    name == person || (name.is_human() && human_is_person)
}

/// The start of the answer that decided an ended task: the first failure, or else the last answer.
fn deciding_answer(cx: &Context, task: &Task) -> Result<Option<String>> {
    let messages = cx.db.messages()?;
    let mut answers = Vec::new();
    for id in &task.answers {
        answers.extend(messages.as_sent(id, None)?);
    }

    let first_failure = answers.iter().find(|answer| answer.failed);
    let deciding = first_failure.or(answers.last());
    Ok(deciding.map(|answer| answer.gist().chars().take(ANSWER_CHARS).collect()))
}
