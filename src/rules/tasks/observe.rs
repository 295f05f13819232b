//! Completing a replayed task with what its own steps do not say.
//!
//! The prerequisites decide whether the task waits, and when its due time starts to run. The
//! receipts show whether a holder has seen it, has stalled, or will never get it. Each of these
//! goes through the table as a change like any other.

use super::checks::observe_checks;
use super::copies::Receipts;
use super::life::{Life, MAX_CLAIMS};
use super::prerequisite::Prerequisite;
use super::table::Change;
use super::wording::ending;
use crate::model::{Ending, HoldEnd, Holdup, Name, Status, TaskState};
use crate::rules::status::{Mark, MarkKind};
use crate::text;

/// `prerequisites` are the tasks in the task's `after`.
pub fn observe(life: &mut Life, receipts: &Receipts, prerequisites: &[Prerequisite]) {
    if life.task.state.is_open() {
        end_lost_holds(life, receipts);
    }

    let last_done = prerequisites.iter().filter_map(Prerequisite::done_at).max();
    let ready_at = life.started_at.max(last_done.unwrap_or_default());
    if life.task.state.is_open() {
        life.task.since = life.task.since.max(ready_at);
    }
    life.task.released = life.task.since;

    if life.task.state == TaskState::Stuck {
        let tries = life.task.takers().filter(|hold| !hold.was_interrupted());
        let endings = text::join(tries.map(ending), MAX_CLAIMS);
        life.task.why = Some(format!("{MAX_CLAIMS} tries came to nothing: {endings}"));
    } else if life.task.state.is_open() {
        wait_for_prerequisites(life, receipts, prerequisites);
        follow_holders(life, receipts);
        observe_checks(life);
    }

    if !life.task.is_waiting() {
        life.task.due = life.task.time_allowed.map(|time| ready_at.plus(time));
    }
}

/// Ends the holds whose assignment has expired or was refused, and the task with the last of them.
fn end_lost_holds(life: &mut Life, receipts: &Receipts) {
    let task = &mut life.task;
    if task.offer.is_some() && task.claimed_hold().is_none() {
        if let Some(expiry) = receipts.expiry_of(&task.assignment) {
            let end = lost_by(expiry, "it expired before anyone took it".to_owned());
            life.end(Change::Fail, &end);
        }
        return;
    }

    for hold in task.holds.iter_mut().filter(|hold| hold.is_open()) {
        let marks = receipts.of(hold);
        if !matches!(marks.status(), Status::Expired | Status::Failed) {
            continue;
        }
        if let Some(mark) = marks.get(MarkKind::Failed).or(marks.get(MarkKind::Expired)) {
            let reason = mark.detail.clone().unwrap_or_else(|| expired(&hold.name));
            hold.end = Some(lost_by(mark, reason));
        }
    }
    life.conclude();
}

fn expired(name: &Name) -> String {
    format!("it expired before {name} saw it")
}

fn lost_by(mark: &Mark, reason: String) -> HoldEnd {
    HoldEnd {
        how: Ending::Lost,
        event: mark.event.clone(),
        at: mark.time,
        note: Some(reason),
    }
}

fn wait_for_prerequisites(life: &mut Life, receipts: &Receipts, prerequisites: &[Prerequisite]) {
    // A task that someone has seen or claimed had its prerequisites done, even if those events
    // have yet to reach this machine. Only a reopened prerequisite holds such a task back.
    let holds = &life.task.holds;
    let has_started = holds
        .iter()
        .any(|hold| hold.claim.is_some() || receipts.may_have_seen(hold));
    let awaited: Vec<&Prerequisite> = prerequisites
        .iter()
        .filter(|prerequisite| prerequisite.done_at().is_none())
        .filter(|prerequisite| !has_started || prerequisite.reopened_by().is_some())
        .collect();
    if awaited.is_empty() || !life.change(Change::Wait) {
        return;
    }

    life.task.waits_for = awaited.iter().map(|awaited| awaited.id.clone()).collect();
    if let Some(loss) = awaited.iter().find_map(|awaited| awaited.loss())
        && life.change(Change::Stall)
    {
        life.task.since = life.task.since.max(loss.since);
        life.task.why = Some(loss.reason);
    }
}

/// Notes whether a holder has been shown the task, and which holder has stalled.
fn follow_holders(life: &mut Life, receipts: &Receipts) {
    if life.task.is_waiting() {
        return;
    }

    let mut shown_times = Vec::new();
    let mut holdups = Vec::new();
    for hold in life.task.open_holds() {
        let marks = receipts.of(hold);
        shown_times.extend(marks.shown_at());
        if let Some(why) = marks.stall()
            && hold.is_holders_turn()
        {
            let name = hold.name.clone();
            holdups.push(Holdup { name, why });
        }
    }

    life.task.holdup = holdups.into_iter().next();
    if let Some(first_shown) = shown_times.into_iter().min()
        && life.change(Change::Show)
    {
        life.task.since = life.task.since.max(first_shown);
    }
}
