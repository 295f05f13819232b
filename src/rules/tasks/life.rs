//! A task together with its history, and the changes of state that every rule makes through it.
//!
//! `replay` builds a [`Life`] from the task's steps, `observe` completes it, and `notices` reads it.

use super::step::{Action, Step};
use super::table::{Change, next};
use crate::model::{
    CheckRecord, Ending, Hold, HoldEnd, Id, MachineId, Name, Stall, Task, TaskState, Time,
};

/// An offer is stuck once it has come back this many times.
pub(super) const MAX_CLAIMS: usize = 3;

/// A step, and who owned the task when that step was taken.
pub(super) struct OwnedStep<'a> {
    pub step: &'a Step,
    pub owner: Name,
}

/// A task, with the parts of its history that only the rules and the index need.
pub struct Life<'a> {
    pub task: Task,
    /// The machine that last took charge of the task, and so follows up on it.
    pub machine: &'a MachineId,
    /// When the present owner last assigned the task, or inherited it.
    pub owned_since: Time,
    /// The holds that never began, because another event came first. Their names may have been
    /// shown the task all the same.
    pub void_holds: Vec<Hold>,
    /// When the task was first assigned or last retried.
    pub(super) started_at: Time,
    /// The assignments since then.
    pub(super) assignments: Vec<&'a Id>,
    pub(super) steps: &'a [Step],
    /// The reports of stalls and of expiry.
    pub(super) reports: Vec<OwnedStep<'a>>,
    /// The last retry, forward or cancellation, if it was not the doing of the owner or the holder.
    pub(super) intervention: Option<OwnedStep<'a>>,
    /// The forwards since the last retry that changed nothing, because another event came first.
    pub(super) void_forwards: Vec<&'a Step>,
    /// The last change of owner, with the owner before it.
    pub(super) transfer: Option<OwnedStep<'a>>,
    /// Work that landed though the task had been cancelled or moved, or its answer retracted.
    pub(super) late_landing: Option<CheckRecord>,
}

impl<'a> Life<'a> {
    /// Whether the owner has been told that the present due time has passed.
    pub fn is_reported_overdue(&self) -> bool {
        self.reports.iter().any(|OwnedStep { step, .. }| {
            let is_overdue = matches!(
                step.action,
                Action::Stall {
                    why: Stall::Overdue,
                    ..
                }
            );
            is_overdue && self.task.due.is_some_and(|due| due <= step.time)
        })
    }

    /// Makes a change, if the table allows it. Returns whether it did.
    pub(super) fn change(&mut self, change: Change) -> bool {
        let Some(state) = next(self.task.state, change) else {
            return false;
        };
        if state.is_open() {
            self.task.ended_by = None;
        }
        self.task.state = state;
        true
    }

    pub(super) fn step(&self, event: &Id) -> Option<&'a Step> {
        self.steps.iter().find(|step| step.event == *event)
    }

    /// Ends the present try in favour of another.
    pub(super) fn begin_again(&mut self, step: &Step) {
        if self.task.state == TaskState::Done {
            self.task.reopened_by = Some(step.event.clone());
        }

        // No event need say that a holder is stuck. Whoever retried an open task saw that it was.
        self.change(Change::Stall);
        self.change(Change::Retry);

        self.end_open_holds(step, Ending::Replaced, |_| true);
        self.task.earlier_holds.append(&mut self.task.holds);
    }

    pub(super) fn end_open_holds(
        &mut self,
        step: &Step,
        how: Ending,
        applies: impl Fn(&Hold) -> bool,
    ) {
        for hold in &mut self.task.holds {
            if hold.is_open() && applies(hold) {
                hold.end = Some(end_by(step, how));
            }
        }
    }

    /// Ends the task, once no answer is owed. The first failure decides, or else a hold that was
    /// lost, or else the last answer.
    pub(super) fn conclude(&mut self) {
        if self.task.open_holds().next().is_some() {
            return;
        }
        let mut ends: Vec<HoldEnd> = Vec::new();
        for hold in &self.task.holds {
            ends.extend(hold.end.clone());
        }
        ends.sort_by_key(|end| (end.at, end.event.clone()));

        let failure = ends.iter().find(|end| end.how == Ending::Failed);
        let loss = ends.iter().find(|end| end.how == Ending::Lost);
        if let Some(end) = failure.or(loss) {
            self.end(Change::Fail, end);
        } else if let Some(end) = ends.iter().rfind(|end| end.how == Ending::Done) {
            self.end(Change::Finish, end);
        }
    }

    /// Ends the task, if the table allows it. Returns whether it did.
    pub(super) fn end(&mut self, change: Change, end: &HoldEnd) -> bool {
        if !self.change(change) {
            return false;
        }
        self.task.ended_by = Some(end.event.clone());
        self.task.since = end.at;
        self.task.why = end.note.clone();
        true
    }
}

pub(super) fn end_by(step: &Step, how: Ending) -> HoldEnd {
    HoldEnd {
        how,
        event: step.event.clone(),
        at: step.time,
        note: None,
    }
}
