//! Replaying a task's steps, to find who holds it and how it has ended.
//!
//! Each step is put to the table, and changes nothing if the table refuses it. The replay knows no
//! prerequisites and no receipts, so the task is never waiting or working here. Whoever recorded a
//! claim or an answer has checked the prerequisites, and `observe` checks them for the present.

use super::step::{Action, Answer, Assignment, Purpose, Step};
use super::table::{Change, next};
use crate::model::{
    Author, Claim, Ending, Hold, HoldEnd, Id, MachineId, Name, Stall, Task, TaskState, Time,
    TransferredDuty,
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
    /// The last change of owner, with the owner before it.
    pub(super) transfer: Option<OwnedStep<'a>>,
}

impl<'a> Life<'a> {
    /// Replays a task from its `first` assignment. `steps` are all the later steps, in the order of
    /// their clocks. Returns `None` if `first` is no assignment.
    pub fn replay(first: &'a Step, steps: &'a [Step]) -> Option<Self> {
        let Action::Assign(assignment) = &first.action else {
            return None;
        };
        let mut life = Self {
            task: new_task(first, assignment),
            machine: &first.machine,
            owned_since: first.time,
            void_holds: Vec::new(),
            started_at: first.time,
            assignments: Vec::new(),
            steps,
            reports: Vec::new(),
            intervention: None,
            transfer: None,
        };

        life.start(first, assignment);
        for step in steps {
            life.take_step(step);
        }
        Some(life)
    }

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

    fn take_step(&mut self, step: &'a Step) {
        match &step.action {
            Action::Assign(assignment) => match &assignment.purpose {
                Purpose::Forward { relieves, .. } => self.forward(step, assignment, relieves),
                Purpose::NewTask | Purpose::Retry => self.retry(step, assignment),
            },
            Action::Claim { attempt } => self.claim(step, *attempt),
            Action::Return { attempt, why, note } => {
                let end = HoldEnd {
                    note: note.clone(),
                    ..end_by(step, Ending::Returned(*why))
                };
                self.return_to_offer(step, *attempt, end);
            }
            Action::Answer(answer) => self.answer(step, answer),
            Action::Retract if self.assignments.contains(&&step.about) => self.cancel(step),
            Action::Retract => self.retract_answer(step),
            Action::Transfer { duty, from, to, .. } => match duty {
                TransferredDuty::Owner => self.transfer_ownership(step, from, to),
                TransferredDuty::Offer => self.transfer_offer(from, to),
            },
            Action::Stall { .. } | Action::Expire { .. } => self.reports.push(self.owned(step)),
        }
    }

    /// Begins the first try, or a retry, on the terms of its assignment.
    fn start(&mut self, step: &'a Step, assignment: &Assignment) {
        self.machine = &step.machine;
        self.owned_since = step.time;
        self.started_at = step.time;
        self.assignments.clear();

        let task = &mut self.task;
        task.gist = assignment.gist.clone();
        task.to = assignment.to.clone();
        task.priority = assignment.priority;
        task.after = assignment.after.clone();
        task.time_allowed = assignment.time_allowed;
        if assignment.offer.is_none() {
            task.try_number += 1;
        }
        self.give_out(step, assignment);
    }

    /// Puts the task on offer, or gives each recipient a hold.
    fn give_out(&mut self, step: &'a Step, assignment: &Assignment) {
        self.assignments.push(&step.event);

        let task = &mut self.task;
        task.assignment = step.event.clone();
        task.offer = assignment.offer.clone();
        task.expires = assignment.expires;
        task.since = step.time;
        if task.offer.is_some() {
            task.to = assignment.to.clone();
            return;
        }

        let present_holders: Vec<Name> = task.open_holds().map(|hold| hold.name.clone()).collect();
        for name in &assignment.to {
            if !present_holders.contains(name) {
                task.holds
                    .push(new_hold(name, &step.event, task.try_number));
            }
        }
    }

    fn retry(&mut self, step: &'a Step, assignment: &Assignment) {
        self.begin_again(step);
        self.start(step, assignment);
        self.note_intervention(step);
    }

    /// Ends the present try in favour of another.
    fn begin_again(&mut self, step: &Step) {
        if self.task.state == TaskState::Done {
            self.task.reopened_by = Some(step.event.clone());
        }

        // No event need say that a holder is stuck. Whoever retried an open task saw that it was.
        self.change(Change::Stall);
        self.change(Change::Retry);

        self.end_open_holds(step, Ending::Replaced, |_| true);
        self.task.earlier_holds.append(&mut self.task.holds);
    }

    fn forward(&mut self, step: &'a Step, assignment: &Assignment, relieves: &[Name]) {
        let task = &self.task;
        // An offer moves whole, even if its holder has released it meanwhile.
        let is_offer = task.offer.is_some() && task.assignment == step.about;
        let relieves_holder = task.open_holds().any(|hold| relieves.contains(&hold.name));
        let is_by_holder = task.open_hold_of(&step.actor).is_some();
        let is_unheld = task.open_holds().next().is_none();

        let applies = self.assignments.contains(&&step.about) && (is_offer || relieves_holder);
        if !applies || !self.change(Change::Move) {
            for name in &assignment.to {
                self.void_holds.push(new_hold(name, &step.event, 0));
            }
            return;
        }

        let moves_whole = is_offer || assignment.offer.is_some();
        self.end_open_holds(step, Ending::Forwarded, |hold| {
            moves_whole || relieves.contains(&hold.name)
        });
        if is_unheld && assignment.offer.is_none() {
            self.task.try_number += 1;
        }
        self.give_out(step, assignment);

        if is_by_holder {
            self.intervention = None;
        } else {
            self.note_intervention(step);
        }
    }

    fn claim(&mut self, step: &Step, attempt: u8) {
        let task = &self.task;
        let claim = Claim {
            event: step.event.clone(),
            machine: step.machine.clone(),
            at: step.time,
            is_repeat: task.takers().any(|hold| hold.name == step.actor),
        };
        let hold = Hold {
            claim: Some(claim),
            ..new_hold(&step.actor, &step.about, task.try_number + 1)
        };

        // Who is in a group changes, so only the claimant's machine could check that.
        let is_offered_to_actor = task
            .offer
            .as_ref()
            .is_some_and(|offer| !offer.groups.is_empty() || offer.names.contains(&step.actor));
        let is_next_claim = task.is_on_offer()
            && task.assignment == step.about
            && task.takers().count() + 1 == usize::from(attempt);
        if !is_offered_to_actor || !is_next_claim || !self.change(Change::Claim) {
            self.void_holds.push(hold);
            return;
        }

        self.task.try_number = hold.try_number;
        self.task.holds.push(hold);
        self.task.since = self.task.since.max(step.time);
    }

    fn return_to_offer(&mut self, step: &Step, attempt: u8, end: HoldEnd) {
        let claims = self.task.takers().count();
        let is_present_hold = self
            .task
            .claimed_hold()
            .is_some_and(|hold| hold.name == step.actor && hold.assignment == step.about);
        if !is_present_hold || claims != usize::from(attempt) || !self.change(Change::Return) {
            return;
        }

        for hold in self.task.holds.iter_mut().filter(|hold| hold.is_open()) {
            hold.end = Some(end.clone());
        }
        self.task.since = self.task.since.max(step.time);
        if claims >= MAX_CLAIMS {
            self.change(Change::Stall);
        }
    }

    fn answer(&mut self, step: &Step, answer: &Answer) {
        if step.predates_tries {
            self.revive_for_stored_answer(step, answer);
        }

        let position = self.task.holds.iter().position(|hold| {
            hold.is_open()
                && hold.name == answer.name
                && hold.assignment == step.about
                && answer
                    .try_id
                    .as_ref()
                    .is_none_or(|id| id == hold.began_with())
        });
        let Some(position) = position else {
            return;
        };
        if !self.change(Change::Answer) {
            return;
        }

        let ending = if answer.failed {
            Ending::Failed
        } else {
            Ending::Done
        };
        self.task.holds[position].end = Some(end_by(step, ending));

        // In stored mail, the first answer to a forward closes it for all its recipients.
        if step.predates_tries && answer.names_earlier_holders {
            self.end_open_holds(step, Ending::Replaced, |hold| hold.assignment == step.about);
        }
        self.conclude();
    }

    /// In stored mail, an answer counts even after a retraction, and "done" even after a retry.
    /// This gives its sender the hold back, so that such a task keeps its outcome.
    fn revive_for_stored_answer(&mut self, step: &Step, answer: &Answer) {
        let task = &self.task;
        let Some(hold) = task.hold_under(&step.about, &answer.name) else {
            return;
        };
        let still_counts = match hold.ending() {
            Some(Ending::Cancelled) => true,
            Some(Ending::Replaced) => !answer.failed,
            _ => false,
        };
        let is_sole_holder = task.all_holds().all(|other| {
            other.name == hold.name || other.end != hold.end || other.assignment != hold.assignment
        });
        if !still_counts || !is_sole_holder || task.state == TaskState::Done {
            return;
        }

        let revived = Hold {
            end: None,
            ..hold.clone()
        };
        self.begin_again(step);
        self.task.holds.push(revived);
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

    fn cancel(&mut self, step: &'a Step) {
        if self.may_cancel(step) && self.end(Change::Cancel, &end_by(step, Ending::Cancelled)) {
            self.end_open_holds(step, Ending::Cancelled, |_| true);
            self.intervention = None;
            if step.by == Author::Person {
                self.note_intervention(step);
            }
        }
    }

    fn may_cancel(&self, step: &Step) -> bool {
        let task = &self.task;
        let sent_it = self
            .step(&step.about)
            .is_some_and(|assignment| assignment.actor == step.actor);
        // The project that a task comes from knows who owns the task there.
        let is_from_its_project = task.from.is_linked() && step.actor.is_linked();

        // `human` cannot sign, so its person may have acted under any name.
        let is_owner = step.actor == task.owner || task.owner.is_human();

        is_owner || step.by == Author::Person || sent_it || is_from_its_project
    }

    fn retract_answer(&mut self, step: &Step) {
        let Some(answer) = self.step(&step.about) else {
            return;
        };
        let position = self.task.holds.iter().position(|hold| {
            let is_that_answer = hold.answer().is_some_and(|end| end.event == step.about);
            is_that_answer && self.task.open_hold_of(&hold.name).is_none()
        });
        let Some(position) = position else {
            return;
        };

        // In stored mail, a task stays closed when its answer is retracted.
        let counts = answer.actor == step.actor && !answer.predates_tries;
        let was_done = self.task.state == TaskState::Done;
        if !counts || !self.change(Change::RetractAnswer) {
            return;
        }

        self.task.holds[position].end = None;
        self.task.since = step.time;
        if was_done {
            self.task.reopened_by = Some(step.event.clone());
        }
    }

    fn transfer_ownership(&mut self, step: &'a Step, from: &Name, to: &Name) {
        if self.task.owner != *from {
            return;
        }
        self.transfer = Some(self.owned(step));
        self.task.owner = to.clone();
        self.machine = &step.machine;
        self.owned_since = step.time;
    }

    fn transfer_offer(&mut self, from: &Name, to: &Name) {
        let Some(offer) = &mut self.task.offer else {
            return;
        };
        offer.names.retain(|name| name != from && name != to);
        offer.names.push(to.clone());
        offer.except.retain(|name| name != from && name != to);
        offer.except.push(from.clone());
    }

    fn end_open_holds(&mut self, step: &Step, how: Ending, applies: impl Fn(&Hold) -> bool) {
        for hold in &mut self.task.holds {
            if hold.is_open() && applies(hold) {
                hold.end = Some(end_by(step, how));
            }
        }
    }

    fn note_intervention(&mut self, step: &'a Step) {
        self.intervention = None;
        if step.actor != self.task.owner {
            self.intervention = Some(self.owned(step));
        }
    }

    fn owned(&self, step: &'a Step) -> OwnedStep<'a> {
        OwnedStep {
            step,
            owner: self.task.owner.clone(),
        }
    }
}

/// A task before its first assignment has been given out.
fn new_task(first: &Step, assignment: &Assignment) -> Task {
    Task {
        id: first.event.clone(),
        label: assignment.label.clone(),
        gist: String::new(),
        from: first.actor.clone(),
        owner: first.actor.clone(),
        sent_at: first.time,
        is_remote: false,
        assignment: first.event.clone(),
        to: Vec::new(),
        offer: None,
        priority: assignment.priority,
        after: Vec::new(),
        time_allowed: None,
        due: None,
        expires: None,
        try_number: 0,
        holds: Vec::new(),
        earlier_holds: Vec::new(),
        state: TaskState::Ready,
        since: first.time,
        released: first.time,
        waits_for: Vec::new(),
        holdup: None,
        why: None,
        ended_by: None,
        reopened_by: None,
    }
}

fn new_hold(name: &Name, assignment: &Id, try_number: u32) -> Hold {
    Hold {
        name: name.clone(),
        assignment: assignment.clone(),
        try_number,
        claim: None,
        end: None,
    }
}

fn end_by(step: &Step, how: Ending) -> HoldEnd {
    HoldEnd {
        how,
        event: step.event.clone(),
        at: step.time,
        note: None,
    }
}
