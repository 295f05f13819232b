//! Every task, as it stands now.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use crate::context::{Context, person};
use crate::model::{Holdup, Id, Name, Priority, Stall, Task, TaskState, Time};
use crate::rules::presence::State;
use crate::rules::status::is_passing;
use crate::rules::tasks::ending;
use crate::session::presence;
use crate::text;

/// How far back the board shows ended tasks, unless it is asked for more.
pub const LATELY: Duration = Duration::from_secs(86_400);

/// One line of the board. Its serde form is what `--json` and the HTTP API give, so members are only ever added.
#[derive(Serialize)]
pub struct Row {
    pub id: Id,
    pub task: Option<String>,
    pub from: Name,
    pub to: Vec<Name>,
    pub holder: Option<Name>,
    pub state: TaskState,
    /// The sender's text, not yet escaped. So is `why`.
    pub summary: String,
    pub why: Option<String>,
    pub priority: Priority,
    pub one: bool,
    pub after: Vec<Id>,
    pub waits_for: Vec<Id>,
    pub tries: usize,
    pub answers: Vec<Id>,
    pub sent_at: Time,
    pub since: Time,
    pub due: Option<Time>,
    pub overdue: bool,
    /// It is a question that the person at this clone has yet to answer.
    pub needs_you: bool,
}

/// All open tasks, and those that have ended since then, oldest first.
pub fn list(cx: &Context, since: Time) -> Result<Vec<Row>> {
    let (tasks, mut names, now, person) = (
        cx.db.tasks()?.board(since)?,
        Names::of(cx)?,
        cx.now(),
        person(&cx.files)?,
    );
    let mut rows = Vec::with_capacity(tasks.len());
    for task in tasks {
        let task = names.update(task)?;
        let is_ours = |name: &Name| {
            *name == person
                || (name.is_human() && (!task.is_remote || task.owner.as_ref() == Some(&person)))
        };
        let is_asked = task.holder.iter().chain(&task.to).any(is_ours)
            && task.state.is_open()
            && task.waits_for.is_empty();
        let needs_you = is_asked
            && (task.holder.as_ref().is_some_and(is_ours) || is_still_asked(cx, &task, is_ours)?);
        let why = if task.state.is_open() || task.why.is_some() {
            task.why
        } else {
            result(cx, &task)?
        };
        rows.push(Row {
            overdue: task.state.is_open() && task.due.is_some_and(|due| due <= now),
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
            needs_you,
        });
    }
    rows.sort_by_key(|row| row.sent_at);
    Ok(rows)
}

/// For a request to several, of whom the person is not the first that owes it.
fn is_still_asked(cx: &Context, task: &Task, is_ours: impl Fn(&Name) -> bool) -> Result<bool> {
    let messages = cx.db.messages()?;
    task.to
        .iter()
        .filter(|name| is_ours(name))
        .try_fold(
            false,
            |is, name| Ok(is || messages.is_open(&task.id, name)?),
        )
}

/// The start of the answer that decided it.
fn result(cx: &Context, task: &Task) -> Result<Option<String>> {
    let messages = cx.db.messages()?;
    let answers = task
        .answers
        .iter()
        .filter_map(|id| messages.as_sent(id, None).transpose())
        .collect::<Result<Vec<_>>>()?;
    Ok(answers
        .iter()
        .find(|it| it.failed)
        .or(answers.last())
        .map(|it| it.gist().chars().take(200).collect()))
}

/// The task, with what is known now of its holder.
pub fn as_it_stands(cx: &Context, task: Task) -> Result<Task> {
    Names::of(cx)?.update(task)
}

/// What is looked up once for each name.
struct Names<'a> {
    cx: &'a Context,
    heard: HashMap<Name, State>,
    known: HashMap<Name, Whereabouts>,
}

#[derive(Clone, Copy)]
struct Whereabouts {
    /// `None` if it has no live session anywhere.
    state: Option<State>,
    is_here: bool,
    /// The time of the last hook of a session here that has ended.
    died_at: Option<Time>,
    is_person: bool,
    seen: Time,
}

impl<'a> Names<'a> {
    fn of(cx: &'a Context) -> Result<Self> {
        Ok(Self {
            cx,
            heard: presence::elsewhere(cx)?.into_iter().collect(),
            known: HashMap::new(),
        })
    }

    fn whereabouts(&mut self, name: &Name) -> Result<Whereabouts> {
        if let Some(known) = self.known.get(name) {
            return Ok(*known);
        }
        let (cx, record) = (self.cx, self.cx.db.names()?.record(name)?);
        let here = cx
            .store
            .sessions
            .live_holder(name)?
            .map(|session| presence::state(&cx.files, &session))
            .transpose()?;
        let last_hook = cx
            .store
            .sessions
            .holder(name)?
            .and_then(|it| cx.store.sessions.activity(&it.id));
        let has_died = presence::has_died(cx, name)?;
        let found = Whereabouts {
            state: here.or(self.heard.get(name).copied()),
            is_here: here.is_some(),
            died_at: last_hook.filter(|_| has_died).map(|(_, seen)| seen),
            is_person: name.is_human() || record.as_ref().is_some_and(|it| it.is_person()),
            seen: record.map(|it| it.seen).unwrap_or_default(),
        };
        Ok(*self.known.entry(name.clone()).or_insert(found))
    }

    fn update(&mut self, mut task: Task) -> Result<Task> {
        if task.is_on_offer() {
            let is_manned = task.to.iter().try_fold(false, |is, name| {
                anyhow::Ok(is || self.whereabouts(name)?.state.is_some())
            })?;
            let earlier = task
                .tries
                .last()
                .map(|it| format!("{}; ", ending(it)))
                .unwrap_or_default();
            task.why = Some(format!(
                "{earlier}{}",
                if is_manned {
                    "nobody is free yet"
                } else {
                    "none of them has a live session"
                }
            ));
        }
        let Some(holder) = task
            .holder
            .clone()
            .filter(|_| matches!(task.state, TaskState::Ready | TaskState::Working))
        else {
            return Ok(task);
        };
        let at = self.whereabouts(&holder)?;
        // A session that can be seen from here speaks for itself.
        let is_over = |it: &Holdup| is_passing(it.why) && (at.is_here || at.seen > it.at);
        let stall = match (task.holdup.as_ref().filter(|it| !is_over(it)), at.state) {
            (_, Some(State::Blocked)) => Some(Stall::Blocked),
            (_, Some(State::Failed)) => Some(Stall::Failed),
            (Some(holdup), _) => Some(holdup.why),
            (None, None)
                if task.state == TaskState::Working && at.died_at >= Some(task.released) =>
            {
                Some(Stall::Gone)
            }
            _ => None,
        };
        task.why = match stall {
            Some(stall) => Some(text::stall(stall, &holder)),
            None if at.state == Some(State::Paused) => Some(format!("{holder} is paused")),
            None if at.state.is_none()
                && !at.is_person
                && !holder.is_linked()
                && task.state == TaskState::Ready =>
            {
                Some(format!("{holder} has no live session"))
            }
            None => None,
        };
        task.state = if stall.is_some() {
            TaskState::Stuck
        } else {
            task.state
        };
        Ok(task)
    }
}
