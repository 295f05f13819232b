//! Telling whether a task has changed since someone looked at it.
//!
//! A version stands for the task's state, its holders, its latest assignment and its answers.
//! Whoever shows a task keeps its version, and passes it with a change. So a retry that was meant
//! for a stuck task does not reopen one that was finished a moment before.

use anyhow::Result;
use serde_json::json;

use super::board::{self, Row};
use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::model::{Id, Task};
use crate::rules::tasks::title;

pub fn of(row: &Row) -> String {
    let facts = json!([row.state, row.holders, row.assignment, row.answers]);
    Id::of(facts.to_string().as_bytes()).short().to_owned()
}

/// Fails if a version is given, and the task has another by now.
pub fn refuse_changed(cx: &Context, task: &Task, seen: Option<&str>) -> Result<()> {
    let Some(seen) = seen else {
        return Ok(());
    };
    let Some(row) = board::of_request(cx, &task.id)? else {
        return Ok(());
    };
    if of(&row) == seen {
        return Ok(());
    }

    let title = title(task);
    let assignees = row.describe_assignees();
    Err(Refused.error(
        format!(
            "{title} has just changed: it is {}, for {assignees}",
            row.state
        ),
        "nothing was done; look at it again first",
    ))
}
