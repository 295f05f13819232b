//! Tying a new task to the earlier tasks that it waits for or retries.
//!
//! A label is not unique, so `--after` is turned into ids as the task is sent, and the event holds
//! only those ids. A task that reuses the label of one that came to nothing is a retry, and what
//! waits for the earlier task accepts the retry too. Cycles are refused as far as this machine's
//! index shows them.

use std::collections::HashSet;

use anyhow::Result;

use super::live_state::LiveStates;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::model::{Author, Content, Draft, Id, MessageType, Task, TaskState, check_count};
use crate::session::Actor;
use crate::text;

/// How many of the latest tasks with one label are looked at.
const MAX_TASKS_PER_LABEL: usize = 100;

/// Fills in whether the task is an offer and what it waits for. With `may_retry`, it also fills in
/// the earlier task that this one is a new try of.
pub fn resolve_prerequisites(
    cx: &Context,
    actor: &Actor,
    draft: &Draft,
    may_retry: bool,
    content: &mut Content,
) -> Result<()> {
    content.one = draft.one;
    check_offer_can_be_decided(cx, content)?;

    let label = match draft.kind {
        Some(MessageType::Request) => draft.task.as_deref(),
        _ => None,
    };
    if label.is_none() && draft.after.is_empty() {
        return Ok(());
    }
    check_count("tasks to wait for", draft.after.len())?;
    cx.refresh()?;

    if let Some(label) = label
        && draft.after.iter().any(|word| word == label)
    {
        return Err(cycle_error(label, "itself"));
    }

    for word in &draft.after {
        for id in find_prerequisites(cx, actor, word)? {
            if !content.after.contains(&id) {
                content.after.push(id);
            }
        }
    }
    warn_of_lost_prerequisites(cx, &content.after)?;

    let Some(label) = label else {
        return Ok(());
    };
    let retried = find_task_to_retry(cx, actor, label)?;
    refuse_cycle(cx, actor, &content.after, label, retried.as_ref())?;

    if may_retry && let Some(earlier) = retried {
        cx.add_note(retry_note(&earlier));
        content.retries = Some(cx.db.tasks()?.first_try(&earlier.id)?);
    }
    Ok(())
}

/// Refuses an offer that other machines would get with no mail branch to decide who takes it.
pub fn check_offer_can_be_decided(cx: &Context, content: &Content) -> Result<()> {
    let settings = cx.settings();
    let reaches_other_machines = settings.sync_track || settings.is_shared();
    if content.one && reaches_other_machines && !settings.pushes_mail_branch() {
        return Err(Refused.error(
            "--one needs the remote to decide who gets the task, and no mail branch is pushed \
             from here",
            "assign it to one name, or share with `msg init --remote origin`",
        ));
    }
    Ok(())
}

/// The tasks that one word of `--after` stands for. The word is a label, or else an id.
fn find_prerequisites(cx: &Context, actor: &Actor, word: &str) -> Result<Vec<Id>> {
    let mut labelled = cx.db.tasks()?.labelled(word, MAX_TASKS_PER_LABEL)?;
    let Some(newest) = labelled.first() else {
        return Ok(vec![find_by_id(cx, word)?]);
    };

    // Only one sender's tasks count, and the actor's own go first.
    let sender = if labelled.iter().any(|task| task.from == actor.name) {
        actor.name.clone()
    } else {
        newest.from.clone()
    };
    labelled.retain(|task| task.from == sender);

    newest_and_under_way(cx, labelled)
}

/// Of tasks that come newest first: the newest, and any others that are under way. Of several tries
/// of one task, only the newest counts.
fn newest_and_under_way(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Id>> {
    let mut first_tries = HashSet::new();
    let mut ids = Vec::new();
    for (position, task) in tasks.into_iter().enumerate() {
        let is_newest_try = first_tries.insert(cx.db.tasks()?.first_try(&task.id)?);
        let is_under_way = task.state < TaskState::Stuck;
        if is_newest_try && (position == 0 || is_under_way) {
            ids.push(task.id);
        }
    }
    Ok(ids)
}

/// The id of a forward stands for the request that was forwarded.
fn find_by_id(cx: &Context, word: &str) -> Result<Id> {
    let Some(message) = cx.db.messages()?.named_by(word) else {
        return Err(NotFound.error(
            format!("no task has the label or id \"{}\"", text::line(word, 40)),
            "`msg board` lists the tasks; assign a task before those that wait for it. \
             Nothing was sent",
        ));
    };
    let Some(task) = cx.db.tasks()?.get(&message.id)? else {
        return Err(Invalid.error(
            format!("{} is not a request", message.id.short()),
            "only a request is ever done",
        ));
    };
    cx.db.tasks()?.original(&task.id)
}

fn warn_of_lost_prerequisites(cx: &Context, ids: &[Id]) -> Result<()> {
    for prerequisite in cx.db.tasks()?.prerequisites(ids)? {
        if let Some(loss) = prerequisite.loss() {
            let reason = text::line(&loss.reason, 120);
            cx.add_note(format!(
                "{reason}, so this task is stuck until that is assigned again"
            ));
        }
    }
    Ok(())
}

/// The latest task with this label that the actor may retry, if that task has come to nothing.
fn find_task_to_retry(cx: &Context, actor: &Actor, label: &str) -> Result<Option<Task>> {
    for mut task in cx.db.tasks()?.labelled(label, MAX_TASKS_PER_LABEL)? {
        if !is_allowed_to_retry(cx, actor, &task)? {
            continue;
        }

        LiveStates::new(cx)?.apply_to(&mut task)?;
        return match task.state {
            TaskState::Stuck | TaskState::Failed | TaskState::Cancelled => Ok(Some(task)),
            _ => Ok(None),
        };
    }
    Ok(None)
}

/// A task may be retried by its sender, by a person, and by the sender of a task that waits for it.
fn is_allowed_to_retry(cx: &Context, actor: &Actor, task: &Task) -> Result<bool> {
    if task.from == actor.name || actor.by == Author::Person {
        return Ok(true);
    }
    let waiting_senders = cx.db.tasks()?.waiting_senders(&task.id)?;
    Ok(waiting_senders.contains(&actor.name))
}

fn retry_note(earlier: &Task) -> String {
    let title = text::line(&earlier.title(), 80);
    let note = format!("what waits for {title} accepts this one too");
    if !earlier.state.is_open() {
        return note;
    }

    let id = earlier.id.short();
    format!("{note}; that is still open, and `msg retract {id}` ends it")
}

/// Refuses a new task if one of its prerequisites waits, however indirectly, for the task that it
/// retries, or for another of the actor's tasks with the same label.
fn refuse_cycle(
    cx: &Context,
    actor: &Actor,
    after: &[Id],
    label: &str,
    retried: Option<&Task>,
) -> Result<()> {
    let culprit = find_prerequisite_leading_to(cx, after, |task| {
        let is_retried = retried.is_some_and(|retried| retried.id == task.id);
        let has_same_label = task.from == actor.name && task.label.as_deref() == Some(label);
        is_retried || has_same_label
    })?;
    let Some(culprit) = culprit else {
        return Ok(());
    };

    let title = text::line(&culprit.title(), 80);
    Err(cycle_error(label, &format!("{title}, which waits for it")))
}

/// The first task of `after` that is a target, or waits for one through any number of other tasks.
/// The search does not go on through a prerequisite that is done.
fn find_prerequisite_leading_to(
    cx: &Context,
    after: &[Id],
    is_target: impl Fn(&Task) -> bool,
) -> Result<Option<Task>> {
    let tasks = cx.db.tasks()?;
    let mut visited = HashSet::new();

    for direct in after {
        let mut to_visit = vec![direct.clone()];
        while let Some(id) = to_visit.pop() {
            let prerequisite = tasks.prerequisites(&[id])?.remove(0);
            if prerequisite.done().is_some() || !visited.insert(prerequisite.id.clone()) {
                continue;
            }

            for task in prerequisite.line {
                if is_target(&task) {
                    return tasks.get(direct);
                }
                to_visit.extend(task.waits_for);
            }
        }
    }
    Ok(None)
}

fn cycle_error(label: &str, waits_for: &str) -> anyhow::Error {
    let label = text::line(label, 40);
    Invalid.error(
        format!("that makes a cycle: {label} would wait for {waits_for}"),
        "leave that out of --after; nothing was sent",
    )
}
