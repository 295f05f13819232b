//! Tying a task to the earlier tasks that it waits for.
//!
//! A label is not unique, so `--after` is turned into ids as the task is sent, and the event holds
//! only those ids. Nothing waits for a new task yet, so only a label that is used again can make a
//! cycle. That is refused as far as this machine's index shows it.

use std::collections::HashSet;

use anyhow::Result;

use super::find;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::model::{Id, Name, Task, TaskState, check_count};
use crate::rules::tasks::title;
use crate::text;

/// The tasks that the words of `--after` stand for, for a task of `owner`'s with this label.
pub fn resolve(
    cx: &Context,
    owner: &Name,
    label: Option<&str>,
    words: &[String],
) -> Result<Vec<Id>> {
    check_count("tasks to wait for", words.len())?;
    if let Some(label) = label
        && words.iter().any(|word| word == label)
    {
        return Err(cycle_error(label, "itself"));
    }

    let mut after = Vec::new();
    for word in words {
        for id in find_prerequisites(cx, owner, word)? {
            if !after.contains(&id) {
                after.push(id);
            }
        }
    }

    if let Some(label) = label {
        let mut namesakes = find::labelled(cx, label)?;
        namesakes.retain(|task| task.owner == *owner);
        refuse_cycle(cx, label, &after, &namesakes)?;
    }
    Ok(after)
}

/// The tasks that one word of `--after` stands for. The word is a label, or else an id.
fn find_prerequisites(cx: &Context, owner: &Name, word: &str) -> Result<Vec<Id>> {
    let mut labelled = find::labelled(cx, word)?;
    let Some(newest) = labelled.first() else {
        let Some(message) = cx.db.messages()?.named_by(word) else {
            return Err(find::no_such_task(word));
        };
        return Ok(vec![find::task_of(cx, &message)?.id]);
    };

    // Only one owner's tasks count, and those of the new task's owner go first.
    let chosen_owner = if labelled.iter().any(|task| task.owner == *owner) {
        owner.clone()
    } else {
        newest.owner.clone()
    };
    labelled.retain(|task| task.owner == chosen_owner);

    // The newest counts, and so do any others that are under way.
    let mut ids = Vec::new();
    for task in labelled {
        if ids.is_empty() || task.state < TaskState::Stuck {
            ids.push(task.id);
        }
    }
    Ok(ids)
}

/// Notes each of these prerequisites that will not be done as things stand.
pub fn warn_of_lost(cx: &Context, after: &[Id]) -> Result<()> {
    for prerequisite in cx.db.tasks()?.prerequisites(after)? {
        if let Some(loss) = prerequisite.loss() {
            let reason = text::line(&loss.reason, 120);
            cx.add_note(format!(
                "{reason}, so this task is stuck until that is assigned again"
            ));
        }
    }
    Ok(())
}

/// Refuses prerequisites that come after one of the `targets`, through any number of other tasks.
fn refuse_cycle(cx: &Context, label: &str, after: &[Id], targets: &[Task]) -> Result<()> {
    if targets.is_empty() {
        return Ok(());
    }

    let tasks = cx.db.tasks()?;
    let mut visited = HashSet::new();
    for direct in after {
        let mut to_visit = vec![direct.clone()];
        while let Some(id) = to_visit.pop() {
            if !visited.insert(id.clone()) {
                continue;
            }
            let Some(task) = tasks.get(&id)? else {
                continue;
            };

            if targets.iter().any(|target| target.id == task.id) {
                let culprit = title(&tasks.get(direct)?.unwrap_or(task));
                return Err(cycle_error(
                    label,
                    &format!("{culprit}, which waits for it"),
                ));
            }
            to_visit.extend(task.after);
        }
    }
    Ok(())
}

fn cycle_error(label: &str, waits_for: &str) -> anyhow::Error {
    let label = text::line(label, 40);
    Invalid.error(
        format!("that makes a cycle: {label} would wait for {waits_for}"),
        "leave that out of --after, or use another label; nothing was sent",
    )
}
