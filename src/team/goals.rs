//! A team's goals: the person's tasks for the lead, whose end is the team's end.
//!
//! A goal is a task that a person has assigned with the label `goal`, or `goal-2` and so on while
//! an open task has that label. So every machine can find the open goals from the mail alone, and a
//! command that is killed after assigning one loses nothing.
//!
//! A goal's data has the team's terms. When those change, the person replies to the goal with the
//! new ones. The check is not among them, since mail stays for good.

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::names::WORKERS;
use crate::context::Context;
use crate::mail::reply::reply;
use crate::mail::send::send_new_task;
use crate::model::{Author, Draft, Id, MachineId, MessageType, Name, Task, Time};
use crate::session::Actor;
use crate::tasks::find;
use crate::text;

const LABEL: &str = "goal";

/// What stands between the person's words and ours.
const HEADING: &str = "\n\n## How to lead this team\n\n";

/// What the lead is told besides the goal.
pub struct Brief<'a> {
    pub workers: usize,
    /// The landing branch, as `git merge` takes it.
    pub branch: &'a str,
    pub until: Time,
}

impl Brief<'_> {
    fn to_data(&self) -> Value {
        json!({ "branch": self.branch, "until": self.until, "workers": self.workers })
    }
}

/// What a machine that joins learns from a goal. It is mail, so it never becomes a setting.
pub struct Origin {
    pub machine: MachineId,
    pub machine_label: String,
    pub branch: Option<String>,
    pub until: Option<Time>,
    /// When the person gave these terms, by the clock of their machine.
    pub terms_given_at: Time,
}

pub fn origin_of(cx: &Context, goal: &Task) -> Result<Origin> {
    let message = cx.db.messages()?.expect(&goal.id)?;
    let Terms { data, given_at } = latest_terms(cx, goal)?;
    Ok(Origin {
        machine: machine_of(cx, &goal.id)?,
        machine_label: message.machine,
        branch: data["branch"].as_str().map(str::to_owned),
        until: data["until"].as_str().and_then(|time| time.parse().ok()),
        terms_given_at: given_at,
    })
}

fn machine_of(cx: &Context, message: &Id) -> Result<MachineId> {
    let event = cx.db.index()?.event(message)?;
    Ok(event.context("the message has no event")?.head.machine)
}

struct Terms {
    data: Value,
    given_at: Time,
}

/// The terms that the person at the goal's machine has last given in its thread.
fn latest_terms(cx: &Context, goal: &Task) -> Result<Terms> {
    let machine = machine_of(cx, &goal.id)?;
    let thread = cx.db.messages()?.thread(&goal.id)?;
    for message in thread.into_iter().rev() {
        if let Some(data) = message.data
            && data["until"].is_string()
            && message.by == Author::Person
            && machine_of(cx, &message.id)? == machine
        {
            let given_at = message.sent_at;
            return Ok(Terms { data, given_at });
        }
    }
    Ok(Terms {
        data: Value::Null,
        given_at: goal.sent_at,
    })
}

/// Gives each of these goals the brief's terms, if it is open and has others. The lead reads them,
/// and so does a machine that joins later.
pub fn renew(cx: &Context, person: &Actor, ids: &[Id], brief: &Brief) -> Result<()> {
    for goal in open_here(cx)? {
        if !ids.contains(&goal.id) || latest_terms(cx, &goal)?.data == brief.to_data() {
            continue;
        }

        let draft = Draft {
            body: format!(
                "The goal stays open, on new terms. You lead {} on this machine, work lands on \
                 the branch {}, and the team stops at {} at the latest. This needs no answer.",
                text::count(brief.workers, "worker"),
                brief.branch,
                text::clock_time(brief.until)
            ),
            data: Some(brief.to_data()),
            open: true,
            ..Draft::default()
        };
        reply(cx, person, &goal.id.to_string(), draft)?;
    }
    Ok(())
}

/// The open goals of all machines, oldest first.
pub fn open(cx: &Context) -> Result<Vec<Task>> {
    let mut goals = Vec::new();
    for task in cx.db.tasks()?.open()? {
        if task.label.as_deref().is_some_and(is_goal_label) && is_from_team_command(cx, &task)? {
            goals.push(task);
        }
    }
    Ok(goals)
}

/// The open goals that were assigned on this machine.
pub fn open_here(cx: &Context) -> Result<Vec<Task>> {
    let mut goals = open(cx)?;
    goals.retain(|goal| !goal.is_remote);
    Ok(goals)
}

fn is_goal_label(label: &str) -> bool {
    match label.split_once('-') {
        Some((word, number)) => word == LABEL && number.parse::<u32>().is_ok(),
        None => label == LABEL,
    }
}

/// People and agents may call any task of theirs `goal`.
fn is_from_team_command(cx: &Context, task: &Task) -> Result<bool> {
    Ok(words_of(cx, task)?.is_some())
}

/// The goal in the person's own words.
fn words_of(cx: &Context, task: &Task) -> Result<Option<String>> {
    let Some(message) = cx.db.messages()?.as_sent(&task.id, None)? else {
        return Ok(None);
    };
    match message.body.rsplit_once(HEADING) {
        Some((words, _)) if message.by == Author::Person => Ok(Some(words.to_owned())),
        _ => Ok(None),
    }
}

/// Gives the lead a goal, unless a goal in the same words is open. Returns the task's id.
pub fn assign(cx: &Context, person: &Actor, lead: &Name, words: &str, brief: &Brief) -> Result<Id> {
    for goal in open_here(cx)? {
        if words_of(cx, &goal)?.as_deref() == Some(words) {
            return Ok(goal.id);
        }
    }

    let draft = Draft {
        body: format!("{words}{HEADING}{}", instructions(brief)),
        kind: Some(MessageType::Request),
        task: Some(free_label(cx)?),
        data: Some(brief.to_data()),
        ..Draft::default()
    };
    let sent = send_new_task(cx, person, std::slice::from_ref(lead), draft)?;
    for note in sent.notes {
        cx.add_note(note);
    }
    Ok(sent.message.id)
}

/// The first label that no open task has. A label means its latest task, so `goal` then means the
/// goal of the present team, and not that of the project's first.
fn free_label(cx: &Context) -> Result<String> {
    let mut label = LABEL.to_owned();
    let mut number = 1;
    while is_label_in_use(cx, &label)? {
        number += 1;
        label = format!("{LABEL}-{number}");
    }
    Ok(label)
}

fn is_label_in_use(cx: &Context, label: &str) -> Result<bool> {
    let tasks = find::labelled(cx, label)?;
    Ok(tasks.iter().any(|task| task.state.is_open()))
}

/// Whoever retracts a goal by its label may expect the team to end. If `word` is such a label, this
/// notes the open goals that have other labels.
pub fn note_other_goals(cx: &Context, word: &str) -> Result<()> {
    if !is_goal_label(word) {
        return Ok(());
    }

    for goal in open(cx)? {
        if let Some(label) = &goal.label
            && label != word
        {
            let gist = text::line(&goal.gist, 60);
            cx.add_note(format!(
                "the goal \"{gist}\" is still open; `msg retract {label}` cancels it"
            ));
        }
    }
    Ok(())
}

fn instructions(brief: &Brief) -> String {
    let branch = brief.branch;
    let workers = text::count(brief.workers, "worker");
    let until = text::clock_time(brief.until);
    format!(
        "You lead {workers}, the group \"{WORKERS}\". Each has a worktree of its own. I am away, \
         and the team stops at {until} at the latest.\n\
         \n\
         1. Read enough of the code to split the goal into tasks. Make each small enough for one \
         sitting, and let tasks that run side by side touch different files.\n\
         2. Assign all of them now, in the order of their work, each with a new label:\n   \
         msg assign {WORKERS} --one --task LABEL --after EARLIER,LABELS 'TEXT'\n   \
         Leave out --after for a task that needs no other. A worker sees only its task, so say \
         what to build, where, and how to tell that it works.\n\
         3. End your turn. Answers and notices wake you, so do not poll or wait, and leave the \
         tasks to the workers.\n\
         4. A task is done only when its commit, merged with the branch {branch}, has passed \
         the check and landed on that branch. So each task must leave that check passing. A red \
         check or a conflict goes back to the worker by itself. You merge no worker's branch.\n\
         5. If a task fails or is stuck, read why with `msg board LABEL`. Then `msg retry LABEL` \
         with better instructions, or `msg retract LABEL` and assign it differently.\n\
         6. When all are done, run `git merge {branch}` in your worktree and review the result \
         against the goal. Assign more tasks for whatever is missing.\n\
         7. Only then answer this task with `msg reply`, and say what was built and what I should \
         look at. That ends the team. If the goal cannot be reached, reply with --failed.\n\
         \n\
         Decide what you can yourself, and name your assumptions in the answer. For a decision \
         that only I can make, use `msg assign human 'QUESTION'`, and go on with the rest. A \
         command that is denied stays denied, so find another way or tell me."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_labels_that_we_give_are_those_of_goals() {
        assert!(is_goal_label("goal"));
        assert!(is_goal_label("goal-12"));
        assert!(!is_goal_label("goal-page"));
        assert!(!is_goal_label("goals"));
    }
}
