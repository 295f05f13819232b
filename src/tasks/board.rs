//! The board: every task, as it stands now.
//!
//! The index has each task's state as the events give it, and `live_state` adds what is known of
//! the agents. Listing the board changes nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::live_state::LiveStates;
use super::{cost, find, unheard};
use crate::context::{Context, person};
use crate::model::{
    CheckOutcome, Diffstat, Hold, Id, Message, Name, Priority, Task, TaskState, Time, Tokens,
};
use crate::rules::tasks::ending;
use crate::text;

/// How far back the board shows ended tasks, unless it is asked for more.
pub const DEFAULT_LOOKBACK: Duration = Duration::from_secs(24 * 3600);

/// How much of an answer the board shows.
const ANSWER_CHARS: usize = 200;

/// How many of a task's holders or recipients are named.
const MAX_LISTED_NAMES: usize = 3;

/// One line of the board. Its serde form is what `--json` and the HTTP API give, so members are
/// only ever added.
#[derive(Serialize)]
pub struct Row {
    pub id: Id,
    /// The task's label.
    pub task: Option<String>,
    /// Who first assigned the task.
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
    /// The number of the present try. It is 0 for a task that was never taken or retried.
    pub tries: u32,
    pub answers: Vec<Id>,
    pub sent_at: Time,
    /// When the task came to its present state.
    pub since: Time,
    pub due: Option<Time>,
    pub overdue: bool,
    /// Whether the task is a question that the person at this clone has yet to answer, is stuck
    /// while its owner cannot hear, or has a holder that seems to hang.
    pub needs_you: bool,
    /// Who gets the task's answers and notices.
    pub owner: Name,
    /// All who owe an answer. `holder` is one of them.
    pub holders: Vec<Name>,
    /// The latest message that gave the task to someone.
    pub assignment: Id,
    /// The branch that the deciding answer was given on.
    pub branch: Option<String>,
    /// The holder's commit: the one that was last submitted, or else that of the deciding answer.
    pub commit: Option<String>,
    /// What became of each earlier holder's turn, oldest first.
    pub history: Vec<EndedHold>,
    /// The latest check of the present try, or else the one that landed the task's work.
    pub check: Option<CheckReport>,
    /// The commit of the landing branch that has the task's work.
    pub landed: Option<String>,
    /// The size of the change that was checked.
    pub diffstat: Option<Diffstat>,
    /// The test files that the work has changed or deleted. They are not yet escaped.
    pub touched_tests: Vec<String>,
    /// What its holders on this machine used while they held it, where their clients record that.
    /// Only the listings of the board fill this in.
    pub tokens: Option<Tokens>,
}

impl Row {
    /// Who has the task or had it last, and otherwise whom it is for.
    pub fn describe_assignees(&self) -> String {
        if !self.holders.is_empty() {
            return text::join(&self.holders, MAX_LISTED_NAMES);
        }
        if let Some(holder) = &self.holder
            && (self.one || self.to.len() == 1 || !self.to.contains(holder))
        {
            return holder.to_string();
        }

        let names = text::join(&self.to, MAX_LISTED_NAMES);
        if self.to.is_empty() {
            "nobody".to_owned()
        } else if self.one {
            format!("one of {names}")
        } else {
            names
        }
    }

    /// The branch and the commit of the deciding answer, in words.
    pub fn describe_code(&self) -> Option<String> {
        text::code(self.branch.as_deref(), self.commit.as_deref())
    }

    /// What the latest check came to, in words, unless `why` says so already.
    pub fn describe_check(&self) -> Option<String> {
        let check = self.check.as_ref()?;
        if self
            .why
            .as_ref()
            .is_some_and(|why| why.contains(&check.summary))
        {
            return None;
        }
        if check.outcome.is_return() {
            return Some(format!(
                "came back {}: {}",
                text::count(check.returns.into(), "time"),
                check.summary
            ));
        }
        Some(check.summary.clone())
    }
}

/// A check, as the board gives it. Only `summary` is escaped.
#[derive(Serialize)]
pub struct CheckReport {
    /// The event that records the check.
    pub id: Id,
    pub outcome: CheckOutcome,
    pub summary: String,
    pub command: Option<String>,
    pub status: Option<i32>,
    pub duration_ms: Option<u64>,
    pub at: Time,
    pub commit: String,
    pub tested: Option<String>,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub files: Vec<String>,
    /// How often this holder's work has been sent back.
    pub returns: u8,
    /// The summary, with the command and every commit.
    #[serde(skip)]
    pub record: String,
}

#[derive(Serialize)]
pub struct EndedHold {
    #[serde(rename = "try")]
    pub try_number: u32,
    pub holder: Name,
    /// How the turn ended, in words.
    pub outcome: String,
    pub answer: Option<Id>,
}

/// All open tasks, and those that ended at `since` or later, oldest first.
pub fn list(cx: &Context, since: Time) -> Result<Vec<Row>> {
    let tasks = cx.db.tasks()?.board(since)?;
    let mut rows = rows_of(cx, tasks)?;
    // A task may turn out to have expired long ago.
    rows.retain(|row| row.state.is_open() || row.since >= since);
    add_tokens(cx, &mut rows)?;
    Ok(rows)
}

/// The tasks with a label, or else the task with an id, however long ago they ended.
pub fn named(cx: &Context, word: &str) -> Result<Vec<Row>> {
    let mut tasks = find::labelled(cx, word)?;
    if tasks.is_empty() {
        tasks.push(find::task(cx, None, word)?);
    }
    let mut rows = rows_of(cx, tasks)?;
    add_tokens(cx, &mut rows)?;
    Ok(rows)
}

fn add_tokens(cx: &Context, rows: &mut [Row]) -> Result<()> {
    let Some(earliest) = rows.iter().map(|row| row.sent_at).min() else {
        return Ok(());
    };
    let costs = cost::by_task(cx, earliest)?;
    for row in rows {
        row.tokens = costs.get(&row.id).copied();
    }
    Ok(())
}

/// The row of the task that a message assigns, if the message is a request.
pub fn of_request(cx: &Context, id: &Id) -> Result<Option<Row>> {
    let Some(task) = cx.db.tasks()?.get(id)? else {
        return Ok(None);
    };
    Ok(rows_of(cx, vec![task])?.pop())
}

/// The rows of these tasks, oldest first.
pub fn rows_of(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Row>> {
    let mut live_states = LiveStates::new(cx)?;
    let now = cx.now();
    let person = person(&cx.files)?;

    let mut rows = Vec::with_capacity(tasks.len());
    for mut task in tasks {
        live_states.apply_to(&mut task)?;
        rows.push(make_row(cx, task, &person, now)?);
    }

    rows.sort_by(|a, b| (a.sent_at, &a.id).cmp(&(b.sent_at, &b.id)));
    Ok(rows)
}

fn make_row(cx: &Context, task: Task, person: &Name, now: Time) -> Result<Row> {
    let is_open = task.state.is_open();
    let answer = deciding_answer(cx, &task)?;
    let answer_gist = answer
        .as_ref()
        .map(|answer| answer.gist().chars().take(ANSWER_CHARS).collect());

    let mut holders = Vec::new();
    let mut answers = Vec::new();
    if is_open {
        holders.extend(task.open_holds().map(|hold| hold.name.clone()));
    } else {
        answers = task.answers();
    }

    let checked = last_checked_hold(&task);
    let check = checked
        .and_then(|hold| hold.last_check.as_ref())
        .map(|record| &record.check);
    let submitted_commit = task.open_holds().find_map(Hold::last_submitted_commit);

    Ok(Row {
        check: checked.and_then(report_check),
        landed: task
            .landing()
            .and_then(|record| record.check.tested.clone()),
        diffstat: check.and_then(|check| check.diffstat),
        touched_tests: touched_tests(&task, checked),
        holder: task.holder().cloned(),
        holders,
        one: task.offer.is_some(),
        tries: count_tries(&task),
        answers,
        overdue: is_open && task.due.is_some_and(|due| due <= now),
        needs_you: needs_person(cx, &task, person)?
            || unheard::needs_person(cx, &task)?
            || unheard::has_hung_holder(cx, &task)?,
        history: history_of(&task),
        tokens: None,
        branch: answer.as_ref().and_then(|answer| answer.branch.clone()),
        commit: submitted_commit
            .map(str::to_owned)
            .or(answer.and_then(|answer| answer.commit)),
        why: task.why.or(answer_gist),
        id: task.id,
        task: task.label,
        from: task.from,
        owner: task.owner,
        to: task.to,
        assignment: task.assignment,
        state: task.state,
        summary: task.gist,
        priority: task.priority,
        after: task.after,
        waits_for: task.waits_for,
        sent_at: task.sent_at,
        since: task.since,
        due: task.due,
    })
}

fn last_checked_hold(task: &Task) -> Option<&Hold> {
    let landing = task.landing();
    task.all_holds()
        .filter(|hold| hold.last_check.is_some())
        .filter(|hold| task.holds.contains(hold) || hold.last_check.as_ref() == landing)
        .max_by_key(|hold| hold.last_check.as_ref().map(|record| record.at))
}

fn report_check(hold: &Hold) -> Option<CheckReport> {
    let record = hold.last_check.as_ref()?;
    let check = record.check.clone();
    Some(CheckReport {
        id: record.event.clone(),
        outcome: check.outcome,
        summary: text::check_summary(&check),
        record: text::check_record(&check),
        command: check.command,
        status: check.status,
        duration_ms: check.duration_ms,
        at: record.at,
        commit: check.commit,
        tested: check.tested,
        base: check.base,
        branch: check.branch,
        files: check.files,
        returns: hold.returns,
    })
}

/// Those of the check that is shown, and of all the task's work that has landed.
fn touched_tests(task: &Task, shown: Option<&Hold>) -> Vec<String> {
    let mut files = BTreeSet::new();
    for hold in task.all_holds() {
        if let Some(record) = &hold.last_check
            && (shown == Some(hold) || record.check.outcome == CheckOutcome::Landed)
        {
            files.extend(record.check.touched_tests.iter().cloned());
        }
    }
    Vec::from_iter(files)
}

fn count_tries(task: &Task) -> u32 {
    let was_taken = task.all_holds().any(|hold| hold.claim.is_some());
    if task.try_number == 1 && !was_taken && task.earlier_holds.is_empty() {
        return 0;
    }
    task.try_number
}

/// The holds that have ended, apart from the answers that count.
fn history_of(task: &Task) -> Vec<EndedHold> {
    let mut holds = Vec::from_iter(&task.holds);
    holds.retain(|hold| !hold.is_open() && hold.answer().is_none());

    task.earlier_holds
        .iter()
        .chain(holds)
        .map(|hold| EndedHold {
            try_number: hold.try_number,
            holder: hold.name.clone(),
            outcome: ending(hold),
            answer: hold.answer().map(|answer| answer.event.clone()),
        })
        .collect()
}

/// Whether the task waits for an answer from `person`.
fn needs_person(cx: &Context, task: &Task, person: &Name) -> Result<bool> {
    if !task.state.is_open() || task.is_waiting() {
        return Ok(false);
    }
    for hold in task.open_holds() {
        let names_person = hold.name == *person || hold.name.is_human();
        if names_person && find::is_for_this_clone(cx, hold)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The answer that decided an ended task: the first failure, or else the last answer.
fn deciding_answer(cx: &Context, task: &Task) -> Result<Option<Message>> {
    match task.deciding_hold().and_then(Hold::answer) {
        Some(answer) => cx.db.messages()?.as_sent(&answer.event, None),
        None => Ok(None),
    }
}
