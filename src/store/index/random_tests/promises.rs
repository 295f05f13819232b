//! What must hold on a machine, whichever events have reached it.
//!
//! The checks read what the index has stored, and compare it with the events and with the board.
//! They call none of the rules that made it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::commands::FOR_TWO;
use super::machine::Machine;
use crate::model::{CheckOutcome, Ending, Event, EventKind, Hold, Id, Name, Task, TaskState};

/// One task's line in a notice that waits in an inbox.
#[derive(Debug, PartialEq)]
pub struct PendingLine {
    reader: Name,
    notice: Id,
    /// The whole text of the notice.
    body: String,
    task: Option<Id>,
    cause: Option<Id>,
    text: Option<String>,
}

/// A notice that has no lines left gives one entry, with no task.
pub fn pending_lines(machine: &Machine) -> Result<Vec<PendingLine>> {
    let sql = "
        SELECT name, id, notice, n.task, n.cause, n.line
        FROM deliveries LEFT JOIN notices n USING (id, name)
        WHERE pending AND notice IS NOT NULL
        ORDER BY name, id, n.task, n.line";
    machine.index.rows(sql, [], |row| {
        Ok(PendingLine {
            reader: row.get(0)?,
            notice: row.get(1)?,
            body: row.get(2)?,
            task: row.get(3)?,
            cause: row.get(4)?,
            text: row.get(5)?,
        })
    })
}

pub fn check(machine: &Machine) -> Result<()> {
    let board = machine.board();
    for task in &board {
        check_task(machine, task, &board).with_context(|| format!("{task:#?}"))?;
    }

    let lines = pending_lines(machine)?;
    for line in &lines {
        check_notice(machine, line, &lines, &board).with_context(|| format!("{line:#?}"))?;
    }
    Ok(())
}

fn check_task(machine: &Machine, task: &Task, board: &[Task]) -> Result<()> {
    check_holders(machine, task)?;
    check_answers(machine, task)?;
    check_former_holders_are_told(machine, task)?;
    check_prerequisites(machine, task, board)
}

/// A task has one holder for each of its parts, and is in no other name's inbox.
fn check_holders(machine: &Machine, task: &Task) -> Result<()> {
    let parts = if task.gist == FOR_TWO { 2 } else { 1 };
    let holders = task.open_holds().count();
    ensure!(holders <= parts, "it has too many holders");
    ensure!(task.state.is_open() || holders == 0, "it ended while held");

    let mut expected = BTreeSet::new();
    for hold in task.open_holds() {
        let claim = hold.claim.as_ref();
        if !task.is_waiting()
            && hold.is_holders_turn()
            && claim.is_none_or(|claim| claim.machine == machine.id)
        {
            let is_pending = !was_shown(machine, hold) && hold.last_check.is_none();
            expected.insert((hold.assignment.clone(), hold.name.clone(), is_pending));
        }
    }

    let sql = "
        SELECT id, name, pending FROM assignments a CROSS JOIN deliveries USING (id)
        WHERE a.task = ? AND (pending OR open)";
    let copies = machine.index.rows(sql, [&task.id], |row| row.try_into())?;
    let copies: BTreeSet<(Id, Name, bool)> = copies.into_iter().collect();
    ensure!(copies == expected, "{copies:?} should be {expected:?}");
    Ok(())
}

fn was_shown(machine: &Machine, hold: &Hold) -> bool {
    // A name that takes an offer for the second time must be shown it again.
    let since = match &hold.claim {
        Some(claim) if claim.is_repeat => claim.at,
        _ => Default::default(),
    };
    machine.events().any(|event| {
        matches!(&event.kind, EventKind::Delivered { ids } if ids.contains(&hold.assignment))
            && event.head.actor == hold.name
            && event.head.time >= since
    })
}

fn find_event<'a>(machine: &'a Machine, id: &Id) -> Result<&'a Event> {
    let event = machine.events().find(|event| event.id == *id);
    event.with_context(|| format!("{id} is no event"))
}

/// An answer counts only for the hold that it was given in, and a done task has one for each part.
fn check_answers(machine: &Machine, task: &Task) -> Result<()> {
    for hold in task.all_holds() {
        let Some(end) = hold.answer() else {
            continue;
        };
        let event = find_event(machine, &end.event)?;
        let EventKind::Sent(content) = &event.kind else {
            bail!("{} is no reply", event.id);
        };
        let try_id = content.answers.first().and_then(|a| a.try_id.as_ref());
        let is_own = event.head.actor == hold.name && try_id == Some(hold.began_with());
        ensure!(is_own, "{} has closed another's hold", event.id);

        let has_landed = machine.events().any(|other| matches!(&other.kind, EventKind::Checked(check) if check.answer == event.id && check.outcome == CheckOutcome::Landed));
        ensure!(
            content.submission.is_none() || has_landed,
            "{} counts, and has not landed",
            event.id
        );
    }

    if task.state == TaskState::Done {
        let mut endings = task.last_holds().map(Hold::ending);
        let is_answered = !task.answers().is_empty();
        ensure!(
            is_answered && endings.all(|ending| ending == Some(Ending::Done)),
            "it is done without all its answers"
        );
    }
    Ok(())
}

fn check_former_holders_are_told(machine: &Machine, task: &Task) -> Result<()> {
    for hold in task.all_holds() {
        let Some(end) = &hold.end else {
            continue;
        };
        let last_hold = task.all_holds().rfind(|other| other.name == hold.name);
        let has_lost_it = last_hold == Some(hold) && task.open_hold_of(&hold.name).is_none();
        let is_own_doing = find_event(machine, &end.event)?.head.actor == hold.name;

        if has_lost_it && !is_own_doing && was_shown(machine, hold) {
            let sql = "
                SELECT 1 FROM notices n CROSS JOIN deliveries USING (id, name)
                WHERE n.task = ? AND n.name = ? AND n.cause = ?";
            let is_told = machine
                .index
                .exists(sql, (&task.id, &hold.name, &end.event))?;
            ensure!(is_told, "{} has lost it, and is not told", hold.name);
        }
    }
    Ok(())
}

/// `check_holders` has shown that a task which waits is in no inbox.
fn check_prerequisites(machine: &Machine, task: &Task, board: &[Task]) -> Result<()> {
    let mut undone = task.after.clone();
    undone.retain(|id| {
        let is_done = |earlier: &Task| earlier.id == *id && earlier.state == TaskState::Done;
        !board.iter().any(is_done)
    });

    let has_used_up_tries = task.state == TaskState::Stuck && !task.is_waiting();
    if task.state.is_open() && !has_used_up_tries {
        ensure!(task.waits_for == undone, "it should wait for {undone:?}");
    }

    let sql = "SELECT 1 FROM offers WHERE task = ?";
    let is_queued = machine.index.exists(sql, [&task.id])?;
    ensure!(is_queued == task.is_on_offer(), "its queues are wrong");
    ensure!(!is_queued || undone.is_empty(), "it is on offer too early");
    Ok(())
}

fn check_notice(
    machine: &Machine,
    line: &PendingLine,
    all_lines: &[PendingLine],
    board: &[Task],
) -> Result<()> {
    let (Some(cause), Some(text)) = (&line.cause, &line.text) else {
        return check_notice_without_lines(machine, line);
    };

    let has_twin = all_lines.iter().any(|other| {
        other.reader == line.reader && other.cause == line.cause && other.notice != line.notice
    });
    ensure!(!has_twin, "one cause has two notices: {all_lines:#?}");

    for shown in line.body.lines() {
        let is_wanted = all_lines
            .iter()
            .any(|other| other.notice == line.notice && other.text.as_deref() == Some(shown));
        let is_count = shown.starts_with("The like holds");
        ensure!(is_wanted || is_count, "its text is out of date");
    }

    let task = board
        .iter()
        .find(|task| Some(&task.id) == line.task.as_ref())
        .context("its task is not on the board")?;
    let is_true = is_true(text, cause, &line.reader, task)?;
    ensure!(is_true, "it is untrue of {task:#?}");
    Ok(())
}

/// The retraction of an answer is the one notice in these histories that no task calls for.
fn check_notice_without_lines(machine: &Machine, line: &PendingLine) -> Result<()> {
    if let Ok(cause) = find_event(machine, &line.notice)
        && let EventKind::Retracted { message } = &cause.kind
        && let EventKind::Sent(content) = &find_event(machine, message)?.kind
        && !content.answers.is_empty()
    {
        return Ok(());
    }
    bail!("no task calls for it")
}

/// Whether what a line tells its reader agrees with the board.
fn is_true(text: &str, cause: &Id, reader: &Name, task: &Task) -> Result<bool> {
    let holds_it = task.open_hold_of(reader).is_some();
    let owns_it = task.owner == *reader;
    let is_stuck = task.state == TaskState::Stuck;
    let holds_submitted_work = task.open_holds().any(|hold| hold.submission.is_some());
    let has_answered = task
        .holds
        .iter()
        .any(|hold| hold.name == *reader && hold.ending() == Some(Ending::Done));

    let meanings = [
        ("is back with you", holds_it),
        ("In an earlier try", holds_it),
        ("lands by itself", holds_submitted_work),
        ("too late to stop", owns_it),
        ("Leave it, since", holds_it),
        ("is no longer yours", !holds_it),
        ("is not yours after all", !holds_it),
        ("It no longer applies", !holds_it),
        ("waits again", holds_it && task.is_waiting()),
        ("go on with", holds_it && !task.is_waiting()),
        ("stands unless", has_answered),
        ("gave your task", task.assignment == *cause),
        ("new try of your task", task.assignment == *cause),
        ("cancelled your task", task.state == TaskState::Cancelled),
        ("did not go to", owns_it && task.assignment != *cause),
        ("has taken over", !owns_it && task.state.is_open()),
        ("cannot start", owns_it && is_stuck && task.is_waiting()),
        ("is stuck", owns_it && is_stuck),
        ("session ended with", owns_it && task.holdup.is_some()),
    ];
    let (_, is_true) = meanings
        .into_iter()
        .find(|(phrase, _)| text.contains(phrase))
        .context("this check does not know what the line means")?;
    Ok(is_true)
}
