//! Which of cancelling, retrying and reassigning an actor may do with a task.
//!
//! The answer comes from the table of transitions and from the checks that those commands make, so
//! a front end that offers them needs no rules of its own.

use anyhow::Result;
use serde::Serialize;

use super::forward::is_in_charge;
use super::retry::may_retry;
use crate::context::Context;
use crate::rules::tasks::{Change, allows};
use crate::session::Actor;
use crate::tasks::board::Row;
use crate::tasks::find;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskAction {
    Retry,
    Reassign,
    Cancel,
}

pub fn allowed_actions(cx: &Context, actor: &Actor, row: &Row) -> Result<Vec<TaskAction>> {
    let Some(task) = cx.db.tasks()?.get(&row.id)? else {
        return Ok(Vec::new());
    };
    let is_of_this_project = !task.from.is_linked();
    let is_in_charge = is_in_charge(actor, &task);

    let mut actions = Vec::new();
    if allows(row.state, Change::Retry) && is_of_this_project && may_retry(cx, actor, &task)? {
        actions.push(TaskAction::Retry);
    }
    if allows(row.state, Change::Move)
        && (is_in_charge || find::own_hold(cx, actor, &task)?.is_some())
    {
        actions.push(TaskAction::Reassign);
    }
    if allows(row.state, Change::Cancel) && is_of_this_project && is_in_charge {
        actions.push(TaskAction::Cancel);
    }
    Ok(actions)
}
