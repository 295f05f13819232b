//! Tying a new task to the earlier ones that its labels name.

use std::collections::HashSet;

use anyhow::Result;

use super::board;
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::model::{Author, Content, Draft, Id, MessageType, Task, TaskState, check_count};
use crate::rules::tasks::Prerequisite;
use crate::session::Actor;
use crate::text;

/// How many tasks of one label are looked at.
const MOST_NAMESAKES: usize = 100;

/// Fills in what the task waits for, and with `may_retry` the task that it is a new try of.
pub fn link(
    cx: &Context,
    actor: &Actor,
    draft: &Draft,
    may_retry: bool,
    content: &mut Content,
) -> Result<()> {
    content.one = draft.one;
    check_one(cx, content)?;
    let label = draft
        .task
        .as_deref()
        .filter(|_| draft.kind == Some(MessageType::Request));
    if label.is_none() && draft.after.is_empty() {
        return Ok(());
    }
    check_count("tasks to wait for", draft.after.len())?;
    cx.refresh()?;
    if let Some(label) = label.filter(|label| draft.after.iter().any(|it| it == label)) {
        return Err(cycle(label, "itself"));
    }
    for word in &draft.after {
        content.after.extend(
            named(cx, actor, word)?
                .into_iter()
                .filter(|id| !content.after.contains(id))
                .collect::<Vec<_>>(),
        );
    }
    for loss in cx
        .db
        .tasks()?
        .prerequisites(&content.after)?
        .iter()
        .filter_map(Prerequisite::loss)
    {
        cx.remark(format!(
            "{}, so this task is stuck until that is assigned again",
            text::line(&loss.reason, 120)
        ));
    }
    let Some(label) = label else { return Ok(()) };
    let retried = to_retry(cx, actor, label)?;
    if let Some(through) = leads_back(cx, actor, &content.after, label, retried.as_ref())? {
        return Err(cycle(
            label,
            &format!("{}, which waits for it", text::line(&through.title(), 80)),
        ));
    }
    if may_retry && let Some(earlier) = retried {
        let (title, id) = (text::line(&earlier.title(), 80), earlier.id.short());
        let rest = if earlier.state.is_open() {
            format!("; that is still open, and `msg retract {id}` ends it")
        } else {
            String::new()
        };
        cx.remark(format!("what waits for {title} accepts this one too{rest}"));
        content.retries = Some(cx.db.tasks()?.first_try(&earlier.id)?);
    }
    Ok(())
}

/// Only a push can settle who takes a task, once other machines have it too.
pub fn check_one(cx: &Context, content: &Content) -> Result<()> {
    let settings = cx.settings();
    match content.one && (settings.sync_track || settings.is_shared()) && !settings.pushes_mail_branch() {
        true => Err(Refused.error(
            "--one needs the remote to decide who gets the task, and no mail branch is pushed from here",
            "assign it to one name, or share with `msg init --remote origin`",
        )),
        false => Ok(()),
    }
}

fn cycle(label: &str, other: &str) -> anyhow::Error {
    let why = format!(
        "that makes a cycle: {} would wait for {other}",
        text::line(label, 40)
    );
    Invalid.error(why, "leave that out of --after; nothing was sent")
}

/// For a label, the latest task that has it and any others that are under way. The actor's own come first.
fn named(cx: &Context, actor: &Actor, word: &str) -> Result<Vec<Id>> {
    let mut found = cx.db.tasks()?.labelled(word, MOST_NAMESAKES)?;
    if let Some(sender) = found
        .iter()
        .find(|it| it.from == actor.name)
        .or(found.first())
        .map(|it| it.from.clone())
    {
        found.retain(|it| it.from == sender);
        let mut lines = HashSet::new();
        let mut ids = Vec::new();
        for (at, task) in found.into_iter().enumerate() {
            let is_new_line = lines.insert(cx.db.tasks()?.first_try(&task.id)?);
            ids.extend(
                (is_new_line && (at == 0 || task.state < TaskState::Stuck)).then_some(task.id),
            );
        }
        return Ok(ids);
    }
    let unknown = || {
        let hint = "`msg board` lists the tasks; assign a task before those that wait for it. Nothing was sent";
        NotFound.error(
            format!("no task has the label or id \"{}\"", text::line(word, 40)),
            hint,
        )
    };
    let message = cx.db.messages()?.named_by(word).ok_or_else(unknown)?;
    match cx.db.tasks()?.get(&message.id)? {
        Some(task) => Ok(vec![cx.db.tasks()?.original(&task.id)?]),
        None => Err(Invalid.error(
            format!("{} is not a request", message.id.short()),
            "only a request is ever done",
        )),
    }
}

/// The one of `after` that waits, however far down, for the task that has this label now.
fn leads_back(
    cx: &Context,
    actor: &Actor,
    after: &[Id],
    label: &str,
    retried: Option<&Task>,
) -> Result<Option<Task>> {
    let (tasks, mut seen) = (cx.db.tasks()?, HashSet::new());
    let is_it = |it: &Task| {
        retried.is_some_and(|retried| retried.id == it.id)
            || (it.from == actor.name && it.label.as_deref() == Some(label))
    };
    for first in after {
        let mut open = vec![first.clone()];
        while let Some(id) = open.pop() {
            let found = tasks.prerequisites(&[id])?.remove(0);
            if found.done().is_some() || !seen.insert(found.id.clone()) {
                continue;
            }
            if found.line.iter().any(is_it) {
                return tasks.get(first);
            }
            open.extend(found.line.into_iter().flat_map(|it| it.waits_for));
        }
    }
    Ok(None)
}

/// The latest task of this label that is the actor's business, if it has come to nothing.
fn to_retry(cx: &Context, actor: &Actor, label: &str) -> Result<Option<Task>> {
    for task in cx.db.tasks()?.labelled(label, MOST_NAMESAKES)? {
        if task.from == actor.name
            || actor.by == Author::Person
            || cx
                .db
                .tasks()?
                .waiting_senders(&task.id)?
                .contains(&actor.name)
        {
            let task = board::as_it_stands(cx, task)?;
            return Ok(matches!(
                task.state,
                TaskState::Stuck | TaskState::Failed | TaskState::Cancelled
            )
            .then_some(task));
        }
    }
    Ok(None)
}
