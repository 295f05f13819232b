//! The part of a task's life between a holder's "done" and the landing of its work.
//!
//! An answer with a submission leaves its hold open. The check of that answer then ends the hold,
//! sends the task back, or says that the work is blocked. A check of any other answer changes
//! nothing, with one exception: work that has landed is a fact, so it outweighs a cancellation or
//! a reassignment that crossed it.

use super::life::Life;
use super::step::{Action, Step};
use super::table::Change;
use super::wording::title;
use crate::model::{
    Check, CheckOutcome, CheckRecord, Ending, Hold, HoldEnd, Id, MAX_RETURNS, Name, Submission,
    Submitted, Task, TaskState,
};
use crate::text;

/// A line of a notice about a check.
pub(super) struct CheckLine<'a> {
    pub record: &'a CheckRecord,
    pub to: Name,
    pub line: String,
}

/// Applies an answer that submits work, for the hold at `position`.
pub(super) fn submit(life: &mut Life, position: usize, step: &Step, submission: &Submission) {
    life.task.unlanded_answers.push(step.event.clone());

    let hold = &mut life.task.holds[position];
    hold.submission = Some(Submitted {
        answer: step.event.clone(),
        commit: submission.commit.clone(),
        machine: step.machine.clone(),
        at: step.time,
    });

    if !submission.uncommitted.is_empty() {
        let outcome = CheckOutcome::Uncommitted;
        let mut check = Check::new(&step.about, &step.event, &submission.commit, outcome);
        check.files = submission.uncommitted.clone();
        apply_check(life, step, &check);
    }
}

/// Applies the retraction of an answer that awaits its check.
pub(super) fn retract_submission(life: &mut Life, step: &Step) {
    let Some(position) = position_of_submission(&life.task, &step.about) else {
        return;
    };
    let answer = life.step(&step.about);
    if answer.is_some_and(|answer| answer.actor == step.actor) {
        life.task.holds[position].submission = None;
    }
}

pub(super) fn apply_check(life: &mut Life, step: &Step, check: &Check) {
    let record = CheckRecord {
        event: step.event.clone(),
        at: step.time,
        check: check.clone(),
    };
    let Some(position) = position_of_submission(&life.task, &check.answer) else {
        if check.outcome == CheckOutcome::Landed {
            apply_late_landing(life, step, record);
        }
        return;
    };

    let hold = &mut life.task.holds[position];
    if check.outcome.is_return() {
        hold.submission = None;
        hold.returns = hold.returns.saturating_add(1);
        hold.last_check = Some(record);
    } else if check.outcome == CheckOutcome::Blocked {
        hold.last_check = Some(record);
    } else {
        finish_hold(life, position, record);
    }
}

fn position_of_submission(task: &Task, answer: &Id) -> Option<usize> {
    task.holds.iter().position(|hold| {
        let submitted = hold.awaiting_check();
        submitted.is_some_and(|submitted| submitted.answer == *answer)
    })
}

fn finish_hold(life: &mut Life, position: usize, record: CheckRecord) {
    let answer = record.check.answer.clone();
    life.task.unlanded_answers.retain(|other| *other != answer);

    let hold = &mut life.task.holds[position];
    hold.end = Some(HoldEnd {
        how: Ending::Done,
        event: answer,
        at: record.at,
        note: None,
    });
    hold.submission = None;
    hold.last_check = Some(record);
    life.conclude();
}

/// The work has landed, though its answer had been purged, retracted or overtaken by then.
fn apply_late_landing(life: &mut Life, step: &Step, record: CheckRecord) {
    let answer = &record.check.answer;
    let Some(Action::Answer(answered)) = life.step(answer).map(|step| &step.action) else {
        return;
    };
    let task = &mut life.task;
    let is_unlanded = task.unlanded_answers.contains(answer);
    let has_one_holder = task.last_holds().count() <= 1;
    let has_outcome = matches!(task.state, TaskState::Done | TaskState::Failed);

    let mut holds = task.earlier_holds.iter_mut().chain(&mut task.holds);
    let Some(hold) =
        holds.rfind(|hold| hold.name == answered.name && hold.assignment == step.about)
    else {
        return;
    };
    // A newer answer of the same holder gets a check of its own.
    if hold.awaiting_check().is_some() {
        return;
    }
    hold.last_check = Some(record.clone());
    let hold = hold.clone();
    if !is_unlanded || has_outcome {
        return;
    }

    life.late_landing = Some(record.clone());
    if !hold.is_open() && has_one_holder {
        life.begin_again(step);
        life.intervention = None;
        life.task.holds.push(Hold {
            end: None,
            ..hold.clone()
        });
    }
    let holds = &life.task.holds;
    if let Some(position) = holds.iter().position(|other| {
        other.is_open() && other.began_with() == hold.began_with() && other.name == hold.name
    }) {
        finish_hold(life, position, record);
    }
}

/// Makes the task stuck if a hold's work cannot land, or checking if no holder has work left to do.
pub(super) fn observe_checks(life: &mut Life) {
    let task = &life.task;
    if task.is_waiting() {
        return;
    }

    let obstacle = task.open_holds().find_map(obstacle_of);
    if let Some((record, why)) = obstacle {
        let at = record.at;
        if life.change(Change::Stall) {
            life.task.since = life.task.since.max(at);
            life.task.why = Some(why);
        }
        return;
    }

    let submissions = task.open_holds().filter_map(Hold::awaiting_check);
    let last_submitted = submissions.map(|submitted| submitted.at).max();
    let have_all_submitted = task.open_holds().all(|hold| hold.submission.is_some());
    if let Some(at) = last_submitted
        && have_all_submitted
        && life.change(Change::Submit)
    {
        life.task.since = life.task.since.max(at);
    }
}

/// The check that has made the hold stuck, with the reason in words.
fn obstacle_of(hold: &Hold) -> Option<(&CheckRecord, String)> {
    let record = hold.last_check.as_ref()?;
    let summary = text::check_summary(&record.check);
    if hold.is_blocked() {
        return Some((record, summary));
    }
    if hold.is_out_of_returns() {
        let name = &hold.name;
        let why = format!("{name}'s work came back {MAX_RETURNS} times; the last time, {summary}");
        return Some((record, why));
    }
    None
}

/// What the holders, the owner and the person must be told of the task's checks.
pub(super) fn lines_about_checks<'a>(life: &'a Life) -> Vec<CheckLine<'a>> {
    let task = &life.task;
    let mut lines = Vec::new();
    for hold in task.open_holds() {
        match obstacle_of(hold) {
            Some((record, why)) => lines.extend(about_obstacle(task, hold, record, &why)),
            None => lines.extend(about_return(task, hold)),
        }
    }

    if let Some(record) = &life.late_landing {
        let line = format!(
            "{} was changed too late to stop its work, which has {}. A new task can undo it.",
            title(task),
            text::check_summary(&record.check)
        );
        lines.push(line_to(&task.owner, record, line));
    }
    lines
}

fn about_obstacle<'a>(
    task: &Task,
    hold: &Hold,
    record: &'a CheckRecord,
    why: &str,
) -> Vec<CheckLine<'a>> {
    let title = title(task);
    let id = task.id.short();
    let owner = &task.owner;

    if hold.is_blocked() {
        let line = format!(
            "{title} is not done, since {why}. The work is kept, and lands by itself once that is \
             mended."
        );
        return vec![
            line_to(owner, record, line.clone()),
            line_to(&Name::human(), record, line),
        ];
    }

    let for_owner = format!(
        "{title} is stuck: {why}. `msg retry {id}` starts a new try, and `msg forward {id} NAME` \
         passes it to someone else."
    );
    let mut lines = vec![line_to(owner, record, for_owner)];
    if hold.name != *owner {
        let for_holder = format!("{title} is stuck: {why}. Leave it, since {owner} has been told.");
        lines.push(line_to(&hold.name, record, for_holder));
    }
    lines
}

/// Tells a holder why its work has come back, or else why the work of the holder before it did.
fn about_return<'a>(task: &'a Task, hold: &'a Hold) -> Option<CheckLine<'a>> {
    if hold.submission.is_some() {
        return None;
    }
    let judged = match &hold.last_check {
        Some(_) => hold,
        None => task
            .all_holds()
            .rfind(|other| !other.is_open() && other.last_check.is_some())?,
    };
    let record = judged.last_check.as_ref()?;
    let check = &record.check;
    if !check.outcome.is_return() {
        return None;
    }

    let title = title(task);
    let summary = text::check_summary(check);
    let line = if hold.last_check.is_some() {
        format!(
            "{title} is not done, and is back with you (return {} of {MAX_RETURNS}): {summary}. \
             {}, and run `msg reply {}` again.",
            hold.returns,
            remedy(check),
            task.id.short()
        )
    } else {
        format!(
            "In an earlier try of {title}, {}'s commit {} did not land: {summary}.",
            judged.name, check.commit
        )
    };
    Some(line_to(&hold.name, record, line))
}

fn remedy(check: &Check) -> String {
    let branch = text::landing_branch(check);
    match check.outcome {
        CheckOutcome::Uncommitted => {
            "Commit your own changes. If any of these are not yours, leave them, and work in a \
             worktree of your own"
                .to_owned()
        }
        CheckOutcome::Conflict => {
            format!("Run `git merge {branch}`, resolve the conflicts, commit")
        }
        CheckOutcome::Withdrawn => format!(
            "Undo that work, as `git restore --source {branch} FILE` does for a whole file, commit"
        ),
        _ => format!(
            "What was checked is the merge of your commit with {branch}, so run \
             `git merge {branch}`, mend it, commit"
        ),
    }
}

fn line_to<'a>(to: &Name, record: &'a CheckRecord, line: String) -> CheckLine<'a> {
    CheckLine {
        record,
        to: to.clone(),
        line,
    }
}
