//! Finding a task, or a message, by the word that a user gives for it.
//!
//! The word is a label, or an id or its start. Any of a task's assignments stands for the task. A
//! label is not unique, so the user's own task goes before that of whoever used the label last.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::{self, Invalid, NotFound};
use crate::model::{Author, Hold, Message, Name, Task};
use crate::session::{Actor, addresses_of};
use crate::text;

/// How many of the latest tasks with one label are looked at.
const MAX_TASKS_PER_LABEL: usize = 100;

/// A word this long is an id if a message has it, so that no label can stand in for a shown id.
const SHOWN_ID_LENGTH: usize = 8;

/// The latest tasks of this project with a label, newest first.
pub fn labelled(cx: &Context, label: &str) -> Result<Vec<Task>> {
    cx.db.tasks()?.labelled(label, MAX_TASKS_PER_LABEL)
}

/// The message that a word names. A label names the latest assignment of its task.
pub fn message(cx: &Context, user: Option<&Name>, word: &str) -> Result<Message> {
    let by_id = find_by_id(cx, user, word);
    if by_id.is_ok() && word.len() >= SHOWN_ID_LENGTH {
        return by_id;
    }

    match choose(labelled(cx, word)?, user) {
        Some(task) => cx.db.messages()?.expect(&task.assignment),
        None => by_id,
    }
}

/// Several names may have a notice with one id, each with its own text. The user gets its own.
fn find_by_id(cx: &Context, user: Option<&Name>, prefix: &str) -> Result<Message> {
    let message = cx.db.messages()?.find(prefix)?;
    if message.by == Author::System
        && let Some(user) = user
    {
        for address in addresses_of(cx, user)? {
            if let Some(own) = cx.db.messages()?.message_for(&message.id, Some(&address))? {
                return Ok(own);
            }
        }
    }
    Ok(message)
}

/// Of tasks that come newest first: one that the user holds, or else owns, or else the newest.
fn choose(mut tasks: Vec<Task>, user: Option<&Name>) -> Option<Task> {
    if let Some(user) = user {
        tasks.sort_by_key(|task| (task.open_hold_of(user).is_none(), task.owner != *user));
    }
    tasks.into_iter().next()
}

/// The task that a word names.
pub fn task(cx: &Context, user: Option<&Name>, word: &str) -> Result<Task> {
    let message = match message(cx, user, word) {
        Ok(message) => message,
        Err(error) if ErrorKind::of(&error) == NotFound => return Err(no_such_task(word)),
        Err(error) => return Err(error),
    };
    task_of(cx, &message)
}

pub(super) fn task_of(cx: &Context, message: &Message) -> Result<Task> {
    cx.db.tasks()?.get(&message.id)?.ok_or_else(|| {
        Invalid.error(
            format!("{} is not a request", message.id.short()),
            "only a request is a task; `msg board` lists them",
        )
    })
}

pub(super) fn no_such_task(word: &str) -> anyhow::Error {
    NotFound.error(
        format!("no task has the label or id \"{}\"", text::line(word, 40)),
        "`msg board` lists the tasks, and `msg sync` fetches those of other machines",
    )
}

/// The hold whose answer the actor owes, if there is one.
pub fn own_hold<'a>(cx: &Context, actor: &Actor, task: &'a Task) -> Result<Option<&'a Hold>> {
    for address in actor.inboxes() {
        if let Some(hold) = task.open_hold_of(&address)
            && is_for_this_clone(cx, hold)?
        {
            return Ok(Some(hold));
        }
    }
    Ok(None)
}

/// Whether the holder's name means here what it meant where the task was assigned. Only `human` may
/// not, since that is the person whose agent wrote to it.
pub(super) fn is_for_this_clone(cx: &Context, hold: &Hold) -> Result<bool> {
    if !hold.name.is_human() {
        return Ok(true);
    }
    let assignment = cx.db.messages()?.as_sent(&hold.assignment, None)?;
    Ok(assignment.is_some_and(|message| message.belongs_here(&hold.name)))
}
