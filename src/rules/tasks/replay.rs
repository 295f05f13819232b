//! Replaying a task's steps, to find who holds it and how it has ended.
//!
//! Each step is put to the table, and changes nothing if the table refuses it. The replay knows no
//! prerequisites and no receipts, so the task is never waiting or working here. Whoever recorded a
//! claim or an answer has checked the prerequisites, and `observe` checks them for the present.

use super::checks;
use super::life::{Life, MAX_CLAIMS, OwnedStep, end_by};
use super::step::{Action, Answer, Assignment, Purpose, Step};
use super::table::Change;
use crate::model::{
    Author, Claim, Ending, Hold, HoldEnd, Id, Name, Task, TaskState, TransferredDuty,
};

/// Replays a task from its `first` assignment. `steps` are all the later steps, in the order of
/// their clocks. Returns `None` if `first` is no assignment.
pub fn replay<'a>(first: &'a Step, steps: &'a [Step]) -> Option<Life<'a>> {
    let Action::Assign(assignment) = &first.action else {
        return None;
    };
    let mut life = Life {
        task: new_task(first, assignment),
        machine: &first.machine,
        owned_since: first.time,
        void_holds: Vec::new(),
        started_at: first.time,
        assignments: Vec::new(),
        steps,
        reports: Vec::new(),
        intervention: None,
        void_forwards: Vec::new(),
        transfer: None,
        late_landing: None,
    };

    start(&mut life, first, assignment);
    for step in steps {
        take_step(&mut life, step);
    }
    Some(life)
}

fn take_step<'a>(life: &mut Life<'a>, step: &'a Step) {
    match &step.action {
        Action::Assign(assignment) => match &assignment.purpose {
            Purpose::Forward { relieves, .. } => apply_forward(life, step, assignment, relieves),
            Purpose::NewTask | Purpose::Retry => apply_retry(life, step, assignment),
        },
        Action::Claim { attempt } => apply_claim(life, step, *attempt),
        Action::Return { attempt, why, note } => {
            let end = HoldEnd {
                note: note.clone(),
                ..end_by(step, Ending::Returned(*why))
            };
            return_to_offer(life, step, *attempt, end);
        }
        Action::Answer(answer) => apply_answer(life, step, answer),
        Action::Check(check) => checks::apply_check(life, step, check),
        Action::Retract if life.assignments.contains(&&step.about) => cancel(life, step),
        Action::Retract => {
            checks::retract_submission(life, step);
            retract_answer(life, step);
        }
        Action::Transfer { duty, from, to, .. } => match duty {
            TransferredDuty::Owner => transfer_ownership(life, step, from, to),
            TransferredDuty::Offer => transfer_offer(life, from, to),
        },
        Action::Stall { .. } | Action::Expire { .. } => {
            let report = owned(life, step);
            life.reports.push(report);
        }
    }
}

/// Begins the first try, or a retry, on the terms of its assignment.
fn start<'a>(life: &mut Life<'a>, step: &'a Step, assignment: &Assignment) {
    life.machine = &step.machine;
    life.owned_since = step.time;
    life.started_at = step.time;
    life.assignments.clear();
    life.void_forwards.clear();
    life.late_landing = None;

    let task = &mut life.task;
    task.gist = assignment.gist.clone();
    task.to = assignment.to.clone();
    task.priority = assignment.priority;
    task.after = assignment.after.clone();
    task.time_allowed = assignment.time_allowed;
    if assignment.offer.is_none() {
        task.try_number += 1;
    }
    give_out(life, step, assignment);
}

/// Puts the task on offer, or gives each recipient a hold.
fn give_out<'a>(life: &mut Life<'a>, step: &'a Step, assignment: &Assignment) {
    life.assignments.push(&step.event);

    let task = &mut life.task;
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

fn apply_retry<'a>(life: &mut Life<'a>, step: &'a Step, assignment: &Assignment) {
    life.begin_again(step);
    start(life, step, assignment);
    note_intervention(life, step);

    let owner = &life.task.owner;
    let is_by_owner = step.actor == *owner || (owner.is_human() && step.by == Author::Person);
    life.task.retried_by = None;
    if !is_by_owner {
        life.task.retried_by = Some(step.actor.clone());
    }
}

fn apply_forward<'a>(
    life: &mut Life<'a>,
    step: &'a Step,
    assignment: &Assignment,
    relieves: &[Name],
) {
    let task = &life.task;
    // An offer moves whole, even if its holder has released it meanwhile.
    let is_offer = task.offer.is_some() && task.assignment == step.about;
    let relieves_holder = task.open_holds().any(|hold| relieves.contains(&hold.name));
    let is_by_holder = task.open_hold_of(&step.actor).is_some();
    let is_unheld = task.open_holds().next().is_none();

    let applies = life.assignments.contains(&&step.about) && (is_offer || relieves_holder);
    if !applies || !life.change(Change::Move) {
        for name in &assignment.to {
            life.void_holds.push(new_hold(name, &step.event, 0));
        }
        life.void_forwards.push(step);
        return;
    }

    let moves_whole = is_offer || assignment.offer.is_some();
    life.end_open_holds(step, Ending::Forwarded, |hold| {
        moves_whole || relieves.contains(&hold.name)
    });
    if is_unheld && assignment.offer.is_none() {
        life.task.try_number += 1;
    }
    give_out(life, step, assignment);

    if is_by_holder {
        life.intervention = None;
    } else {
        note_intervention(life, step);
    }
}

fn apply_claim(life: &mut Life, step: &Step, attempt: u8) {
    let task = &life.task;
    let claim = Claim {
        event: step.event.clone(),
        machine: step.machine.clone(),
        at: step.time,
        is_repeat: task.takers().any(|hold| hold.name == step.actor),
    };
    let continues_try = task.takers().last().is_some_and(Hold::was_interrupted);
    let try_number = task.try_number + u32::from(!continues_try);
    let hold = Hold {
        claim: Some(claim),
        ..new_hold(&step.actor, &step.about, try_number)
    };

    // Who is in a group changes, so only the claimant's machine could check that.
    let is_offered_to_actor = task
        .offer
        .as_ref()
        .is_some_and(|offer| !offer.groups.is_empty() || offer.names.contains(&step.actor));
    let is_next_claim = task.is_on_offer()
        && task.assignment == step.about
        && task.takers().count() + 1 == usize::from(attempt);
    if !is_offered_to_actor || !is_next_claim || !life.change(Change::Claim) {
        life.void_holds.push(hold);
        return;
    }

    life.task.try_number = hold.try_number;
    life.task.holds.push(hold);
    life.task.since = life.task.since.max(step.time);
}

fn return_to_offer(life: &mut Life, step: &Step, attempt: u8, end: HoldEnd) {
    let claims = life.task.takers().count();
    let is_present_hold = life
        .task
        .claimed_hold()
        .is_some_and(|hold| hold.name == step.actor && hold.assignment == step.about);
    if !is_present_hold || claims != usize::from(attempt) || !life.change(Change::Return) {
        return;
    }

    for hold in life.task.holds.iter_mut().filter(|hold| hold.is_open()) {
        hold.end = Some(end.clone());
    }
    life.task.since = life.task.since.max(step.time);
    let tries = life.task.takers().filter(|hold| !hold.was_interrupted());
    if tries.count() >= MAX_CLAIMS || attempt == u8::MAX {
        life.change(Change::Stall);
    }
}

fn apply_answer(life: &mut Life, step: &Step, answer: &Answer) {
    if step.predates_tries {
        revive_for_stored_answer(life, step, answer);
    }

    let position = life.task.holds.iter().position(|hold| {
        hold.is_open()
            && hold.name == answer.name
            && hold.assignment == step.about
            && answer
                .try_id
                .as_ref()
                .is_none_or(|id| id == hold.began_with())
    });
    let Some(position) = position else {
        if !answer.failed && !step.predates_tries {
            doubt_result(life, step);
        }
        return;
    };
    if !life.change(Change::Answer) {
        return;
    }

    if let Some(submission) = &answer.submission
        && !answer.failed
    {
        checks::submit(life, position, step, submission);
        return;
    }

    let ending = if answer.failed {
        Ending::Failed
    } else {
        Ending::Done
    };
    life.task.holds[position].end = Some(end_by(step, ending));
    life.task.holds[position].submission = None;

    // In stored mail, the first answer to a forward closes it for all its recipients.
    if step.predates_tries && answer.names_earlier_holders {
        life.end_open_holds(step, Ending::Replaced, |hold| hold.assignment == step.about);
    }
    life.conclude();
}

/// In stored mail, an answer counts even after a retraction, and "done" even after a retry.
/// This gives its sender the hold back, so that such a task keeps its outcome.
fn revive_for_stored_answer(life: &mut Life, step: &Step, answer: &Answer) {
    let task = &life.task;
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
    life.begin_again(step);
    life.task.holds.push(revived);
}

fn cancel<'a>(life: &mut Life<'a>, step: &'a Step) {
    if may_cancel(life, step) && life.end(Change::Cancel, &end_by(step, Ending::Cancelled)) {
        life.end_open_holds(step, Ending::Cancelled, |_| true);
        life.intervention = None;
        if step.by == Author::Person {
            note_intervention(life, step);
        }
    }
}

fn may_cancel(life: &Life, step: &Step) -> bool {
    let task = &life.task;
    let sent_it = life
        .step(&step.about)
        .is_some_and(|assignment| assignment.actor == step.actor);
    // The project that a task comes from knows who owns the task there.
    let is_from_its_project = task.from.is_linked() && step.actor.is_linked();

    // `human` cannot sign, so its person may have acted under any name.
    let is_owner = step.actor == task.owner || task.owner.is_human();

    is_owner || step.by == Author::Person || sent_it || is_from_its_project
}

fn retract_answer(life: &mut Life, step: &Step) {
    let Some(answer) = life.step(&step.about) else {
        return;
    };
    let position = life.task.holds.iter().position(|hold| {
        let is_that_answer = hold.answer().is_some_and(|end| end.event == step.about);
        is_that_answer && life.task.open_hold_of(&hold.name).is_none()
    });
    let Some(position) = position else {
        return;
    };

    // In stored mail, a task stays closed when its answer is retracted.
    let counts = answer.actor == step.actor && !answer.predates_tries;
    let was_done = life.task.state == TaskState::Done;
    if !counts || !life.change(Change::RetractAnswer) {
        return;
    }

    life.task.holds[position].end = None;
    life.task.since = step.time;
    if was_done {
        life.task.reopened_by = Some(step.event.clone());
    } else {
        doubt_result(life, step);
    }
}

/// Notes an answer that does not count. A machine that lacked some event may have called the task
/// done by that answer, and started the tasks after it, which must then wait again.
fn doubt_result(life: &mut Life, step: &Step) {
    if life.task.state != TaskState::Done && life.task.reopened_by.is_none() {
        life.task.reopened_by = Some(step.event.clone());
    }
}

fn transfer_ownership<'a>(life: &mut Life<'a>, step: &'a Step, from: &Name, to: &Name) {
    if life.task.owner != *from {
        return;
    }
    life.transfer = Some(owned(life, step));
    life.task.owner = to.clone();
    life.machine = &step.machine;
    life.owned_since = step.time;
}

fn transfer_offer(life: &mut Life, from: &Name, to: &Name) {
    let Some(offer) = &mut life.task.offer else {
        return;
    };
    offer.names.retain(|name| name != from && name != to);
    offer.names.push(to.clone());
    offer.except.retain(|name| name != from && name != to);
    offer.except.push(from.clone());
}

fn note_intervention<'a>(life: &mut Life<'a>, step: &'a Step) {
    life.intervention = None;
    if step.actor != life.task.owner {
        life.intervention = Some(owned(life, step));
    }
}

fn owned<'a>(life: &Life<'a>, step: &'a Step) -> OwnedStep<'a> {
    OwnedStep {
        step,
        owner: life.task.owner.clone(),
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
        retried_by: None,
        unlanded_answers: Vec::new(),
    }
}

fn new_hold(name: &Name, assignment: &Id, try_number: u32) -> Hold {
    Hold {
        name: name.clone(),
        assignment: assignment.clone(),
        try_number,
        claim: None,
        end: None,
        submission: None,
        last_check: None,
        returns: 0,
    }
}
