//! What must be said about a task, and to whom.
//!
//! The notices follow from the state that the task is in, and not from the events on the way. So a
//! notice that has stopped being true is simply missing from the next list, and the index takes it
//! out of its inbox. A notice's id follows from its cause and its reader. The lines of all tasks
//! that share an id are delivered as one message, and one receipt covers them on every machine.

use super::checks::{CheckLine, lines_about_checks};
use super::copies::Receipts;
use super::life::{Life, OwnedStep};
use super::prerequisite::Prerequisite;
use super::step::{Action, Purpose, Step};
use super::wording::{ending, title};
use crate::model::{Author, Ending, Hold, Id, Name, Return, Stall, Task, TaskState};
use crate::rules::notices as wording;
use crate::rules::status::is_transient_stall;
use crate::text;

/// How many new holders a line names.
const MAX_LISTED_NAMES: usize = 4;

/// One task's line in a notice.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    pub id: Id,
    pub to: Name,
    /// An event that gives the notice its time, and its position among other mail.
    pub cause: Id,
    pub line: String,
    /// The holder whose next sign of life makes the line untrue, if there is one.
    pub stalled_holder: Option<Name>,
}

impl Notice {
    /// A line of the one notice that `occasion` gives to `to`.
    fn new(occasion: &Id, cause: &Id, to: &Name, line: String) -> Self {
        let id = Id::of(format!("notice {occasion} {to}").as_bytes());
        Self::with_id(&id, cause, to, line)
    }

    /// A retraction, a report and a check lend their own ids to their notices.
    fn with_id(id: &Id, cause: &Id, to: &Name, line: String) -> Self {
        Self {
            id: id.clone(),
            to: to.clone(),
            cause: cause.clone(),
            line,
            stalled_holder: None,
        }
    }

    /// A line about the event that has ended a task. If that is a retraction and `to` held the task,
    /// the line joins the notice that tells the holder to stop.
    fn of_ending(ended: &Task, cause: &Id, to: &Name, line: String) -> Self {
        let was_holder = ended
            .holds
            .iter()
            .any(|hold| hold.name == *to && hold.ending() == Some(Ending::Cancelled));
        if was_holder {
            return Self::with_id(cause, cause, to, line);
        }
        Self::new(cause, cause, to, line)
    }

    /// A check's attachment is found by the id of its event, so its notice has that id. But work that
    /// was sent back for being uncommitted has no event besides its answer, which needs its own id.
    fn of_check(CheckLine { record, to, line }: CheckLine) -> Self {
        let event = &record.event;
        if *event == record.check.answer {
            return Self::new(event, event, &to, line);
        }
        Self::with_id(event, event, &to, line)
    }

    fn of_step(step: &Step, to: &Name, line: String) -> Self {
        Self::new(step.occasion(), &step.event, to, line)
    }
}

/// All that is true of an observed task and must be told, whether or not it has been.
pub fn notices_of(life: &Life, receipts: &Receipts, prerequisites: &[Prerequisite]) -> Vec<Notice> {
    let mut notices = to_former_holders(life, receipts);
    notices.extend(about_reopened_prerequisites(
        &life.task,
        receipts,
        prerequisites,
    ));
    notices.extend(about_intervention(life));
    notices.extend(to_former_owner(life));
    for forward in &life.void_forwards {
        notices.extend(about_void_forward(&life.task, forward));
    }
    notices.extend(about_being_stuck(&life.task, prerequisites));
    notices.extend(lines_about_checks(life).into_iter().map(Notice::of_check));
    for report in &life.reports {
        notices.extend(about_report(life, receipts, report));
    }

    // A linked project works out its own notices.
    notices.retain(|notice| !notice.to.is_linked());
    notices.sort();
    notices.dedup();
    notices
}

/// Tells each name that may have seen the task, and has lost it by someone else's doing.
fn to_former_holders(life: &Life, receipts: &Receipts) -> Vec<Notice> {
    let task = &life.task;
    let mut handled: Vec<&Name> = task.open_holds().map(|hold| &hold.name).collect();
    let mut notices = Vec::new();

    for hold in &life.void_holds {
        let is_stored = life
            .step(&hold.assignment)
            .is_some_and(|assignment| assignment.predates_tries);
        let has_held = task.hold_under(&hold.assignment, &hold.name).is_some();
        if !handled.contains(&&hold.name) && !is_stored && !has_held && receipts.may_have_seen(hold)
        {
            let line = format!(
                "{} is not yours after all, since it had changed on another machine. Leave it.",
                title(task)
            );
            let cause = life.step(hold.began_with());
            notices.extend(cause.map(|step| Notice::of_step(step, &hold.name, line)));
        }
    }

    for hold in task.all_holds().rev() {
        if hold.is_open() || handled.contains(&&hold.name) {
            continue;
        }
        if hold.answer().is_some() || receipts.may_have_seen(hold) {
            handled.push(&hold.name);
            notices.extend(about_lost_hold(life, hold));
        }
    }
    notices
}

fn about_lost_hold(life: &Life, hold: &Hold) -> Option<Notice> {
    let end = hold.end.as_ref()?;
    let step = life.step(&end.event)?;
    let actor = &step.actor;
    if end.how == Ending::Cancelled {
        let line = wording::retracted(actor.as_str(), &life.task.id);
        return Some(Notice::with_id(&step.event, &step.event, &hold.name, line));
    }

    let is_own_doing = *actor == hold.name && step.by == Author::Agent;
    let reason = match end.how {
        Ending::Returned(Return::Gone) => "the session that held it ended".to_owned(),
        Ending::Returned(Return::Interrupted) => "you could not go on with it".to_owned(),
        Ending::Returned(Return::Unstarted) => "you could not be started".to_owned(),
        Ending::Returned(Return::Released) if !is_own_doing => "a person released it".to_owned(),
        Ending::Forwarded if !is_own_doing => format!("{actor} gave it to {}", recipients(step)),
        Ending::Replaced if matches!(step.action, Action::Check(_)) => {
            format!("{actor}'s work on it had landed already")
        }
        Ending::Replaced if !is_own_doing => format!("{actor} started a new try"),
        _ => return None,
    };
    if step.predates_tries {
        return None;
    }

    let line = format!(
        "{} is no longer yours: {reason}. Stop work on it.",
        title(&life.task)
    );
    Some(Notice::of_step(step, &hold.name, line))
}

fn recipients(step: &Step) -> String {
    match &step.action {
        Action::Assign(assignment) => text::join(&assignment.to, MAX_LISTED_NAMES),
        _ => String::new(),
    }
}

/// Tells those who were given a result that it has been taken back, or that there is a new one.
fn about_reopened_prerequisites(
    task: &Task,
    receipts: &Receipts,
    prerequisites: &[Prerequisite],
) -> Vec<Notice> {
    let mut notices = Vec::new();
    for prerequisite in prerequisites {
        if let Some(earlier) = &prerequisite.task {
            for hold in &task.holds {
                notices.extend(about_result(task, earlier, hold, receipts));
            }
        }
    }
    notices
}

fn about_result(task: &Task, earlier: &Task, hold: &Hold, receipts: &Receipts) -> Option<Notice> {
    let reopened_by = earlier.reopened_by.as_ref()?;
    let shown_at = receipts.of(hold).maybe_seen_at()?;
    let own_title = title(task);
    let earlier_title = title(earlier);

    if earlier.state == TaskState::Done {
        let has_old_result = hold.is_open() && shown_at < earlier.since;
        if !has_old_result || task.is_waiting() {
            return None;
        }
        let cause = earlier.ended_by.as_ref()?;
        let line = format!(
            "{earlier_title} is done again, so go on with {own_title}. Its new result takes the \
             place of the one that you were given."
        );
        return Some(Notice::new(cause, cause, &hold.name, line));
    }

    let consequence = match hold.ending() {
        None => format!("{own_title} waits again: stop work on it until you are told to go on"),
        Some(Ending::Done) => format!("your answer to {own_title} stands unless that is retried"),
        Some(_) => return None,
    };
    let line = format!(
        "{earlier_title} was reopened, so the result that you were given no longer holds, and \
         {consequence}."
    );
    Some(Notice::new(reopened_by, reopened_by, &hold.name, line))
}

/// Tells the owner what someone else has last done to the task.
fn about_intervention(life: &Life) -> Option<Notice> {
    let OwnedStep { step, owner } = life.intervention.as_ref()?;
    let actor = &step.actor;
    let title = title(&life.task);
    let recipients = recipients(step);

    let line = match &step.action {
        Action::Assign(_) if step.predates_tries => return None,
        Action::Assign(assignment) => match assignment.purpose {
            Purpose::Forward { .. } => format!("{actor} gave your task {title} to {recipients}."),
            _ => format!("{actor} started a new try of your task {title}, for {recipients}."),
        },
        _ => {
            let line = format!("{actor} cancelled your task {title}.");
            return Some(Notice::of_ending(&life.task, &step.event, owner, line));
        }
    };
    Some(Notice::of_step(step, owner, line))
}

/// Tells the owner that a forward has changed nothing, and whose answer counts.
fn about_void_forward(task: &Task, forward: &Step) -> Option<Notice> {
    let Action::Assign(assignment) = &forward.action else {
        return None;
    };
    let has_it_anyway = assignment
        .to
        .iter()
        .all(|name| task.last_holds().any(|hold| hold.name == *name));
    if forward.predates_tries || has_it_anyway {
        return None;
    }

    let mut standing = text::join(task.last_holds().map(ending), MAX_LISTED_NAMES);
    if task.last_holds().next().is_none() {
        standing = "nobody holds it".to_owned();
    }
    let recipients = recipients(forward);
    let line = format!(
        "{} did not go to {recipients} after all, since it had changed on another machine: \
         {standing}. An answer from {recipients} closes nothing.",
        title(task)
    );
    Some(Notice::of_step(forward, &task.owner, line))
}

fn to_former_owner(life: &Life) -> Option<Notice> {
    let OwnedStep { step, owner } = life.transfer.as_ref()?;
    let task = &life.task;
    let is_own_doing = step.actor == *owner && step.by == Author::Agent;
    if is_own_doing || !task.state.is_open() {
        return None;
    }

    let line = format!(
        "{} has taken over {} from you, and gets its answer.",
        task.owner,
        title(task)
    );
    Some(Notice::of_step(step, owner, line))
}

/// Tells the owner of a task whose prerequisite will not be done, or whose tries are used up.
fn about_being_stuck(task: &Task, prerequisites: &[Prerequisite]) -> Option<Notice> {
    if task.state != TaskState::Stuck {
        return None;
    }
    let owner = &task.owner;
    let why = task.why.as_deref();

    if !task.is_waiting() {
        let cause = &task.takers().last()?.end.as_ref()?.event;
        let line = wording::stalled(Stall::Exhausted, owner, &task.id, why);
        return Some(Notice::new(cause, cause, owner, line));
    }

    let lost = prerequisites.iter().find(|prerequisite| {
        task.waits_for.contains(&prerequisite.id) && prerequisite.loss().is_some()
    })?;
    let line = wording::stalled(Stall::Orphaned, owner, &task.id, why);
    let Some(earlier) = &lost.task else {
        return Some(Notice::new(&lost.id, &task.id, owner, line));
    };

    // The report that a prerequisite has expired has a notice already, which this line joins.
    let cause = earlier.ended_by.as_ref()?;
    let was_never_answered = earlier.state == TaskState::Failed && earlier.why.is_some();
    if was_never_answered && earlier.owner == *owner {
        return Some(Notice::with_id(cause, cause, owner, line));
    }
    Some(Notice::of_ending(earlier, cause, owner, line))
}

fn about_report(life: &Life, receipts: &Receipts, report: &OwnedStep) -> Vec<Notice> {
    let task = &life.task;
    let step = report.step;
    if !life.assignments.contains(&&step.about) {
        return Vec::new();
    }

    let Action::Stall {
        why,
        detail,
        part_of,
        ..
    } = &step.action
    else {
        return Vec::from_iter(about_expiry(task, report));
    };
    if !is_still_true(task, receipts, step, *why) {
        return Vec::new();
    }

    let mut readers = vec![task.owner.clone()];
    if wording::alerts_the_person(*why) {
        readers.push(Name::human());
    }

    let id = part_of.as_ref().unwrap_or(&step.event);
    let mut notices = Vec::new();
    for reader in &readers {
        let line = wording::stalled(*why, &step.actor, &task.id, detail.as_deref());
        notices.push(Notice {
            stalled_holder: is_transient_stall(*why).then(|| step.actor.clone()),
            ..Notice::with_id(id, &step.event, reader, line)
        });
    }
    notices
}

fn about_expiry(task: &Task, report: &OwnedStep) -> Option<Notice> {
    let event = &report.step.event;
    let has_ended_hold = task
        .holds
        .iter()
        .any(|hold| hold.end.as_ref().is_some_and(|end| end.event == *event));
    if !has_ended_hold && task.ended_by.as_ref() != Some(event) {
        return None;
    }

    let line = wording::expired(&report.step.actor, &task.id);
    Some(Notice::with_id(event, event, &report.owner, line))
}

fn is_still_true(task: &Task, receipts: &Receipts, report: &Step, why: Stall) -> bool {
    if !task.state.is_open() || task.is_waiting() {
        return false;
    }
    match why {
        Stall::Overdue => task.due.is_some_and(|due| due <= report.time),
        Stall::Untaken => task.is_on_offer() && task.released <= report.time,
        Stall::Refused => true,
        // Stored mail has reports of these, but the state says the same.
        Stall::Orphaned | Stall::Exhausted => false,
        _ => task.open_hold_of(&report.actor).is_some_and(|hold| {
            hold.is_holders_turn()
                && hold.assignment == report.about
                && receipts.of(hold).is_stalled_as(&report.event)
        }),
    }
}
