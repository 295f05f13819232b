//! Stuck tasks whose owners cannot hear of it.
//!
//! A stuck task's notice goes to its owner, who is to decide what happens next. If no session will
//! read that notice, the task is the person's to see to. Only the machine that follows up on a task
//! judges that.

use anyhow::Result;

use crate::agents::autostart::startable;
use crate::context::Context;
use crate::model::{OutageCause, Session, Stall, Task, TaskState};
use crate::rules::presence::is_elsewhere;
use crate::rules::reconcile::{Hearing, Startable};
use crate::session::{inbox_state, presence, reminder_timer};

/// The open tasks that this machine follows up on, and whose owners have been sent a notice that
/// they are stuck.
pub fn stuck_tasks(cx: &Context) -> Result<Vec<Task>> {
    let mut stuck = cx.db.tasks()?.stuck()?;
    for offer in cx.db.tasks()?.heads_of_queues()? {
        if is_reported_untaken(cx, &offer)? {
            stuck.push(offer);
        }
    }
    Ok(stuck)
}

/// Whether one of these sessions owns a stuck task. If it dies, the task is the person's to see to.
pub fn is_any_owned_by(cx: &Context, live_sessions: &[Session]) -> Result<bool> {
    let tasks = stuck_tasks(cx)?;
    Ok(live_sessions
        .iter()
        .any(|session| tasks.iter().any(|task| task.owner == session.name)))
}

fn is_reported_untaken(cx: &Context, offer: &Task) -> Result<bool> {
    let messages = cx.db.messages()?;
    let report = messages.last_stall(&offer.assignment, &offer.from, Stall::Untaken)?;
    Ok(report.is_some_and(|report| report.time >= offer.since))
}

/// Whether the task is stuck, and its owner cannot hear. `task` has its live state.
pub(super) fn needs_person(cx: &Context, task: &Task) -> Result<bool> {
    let is_stuck =
        task.state == TaskState::Stuck || (task.is_on_offer() && is_reported_untaken(cx, task)?);
    // A holder that has stopped on an API error is tried again, whoever hears of it.
    let is_in_outage = task
        .holdup
        .as_ref()
        .is_some_and(|holdup| holdup.why == Stall::Failed);
    if !is_stuck || is_in_outage || task.is_remote {
        return Ok(false);
    }

    let patience = reminder_timer(&cx.files, None).time_until_escalation();
    let from = hearing(cx, task)?.needs_person_from(patience);
    Ok(from.is_some_and(|from| from <= cx.now()))
}

/// Whether a holder of the task seems to hang, which only the person is told.
pub(super) fn has_hung_holder(cx: &Context, task: &Task) -> Result<bool> {
    if !task.state.is_open() || task.is_waiting() {
        return Ok(false);
    }
    for hold in task.open_holds() {
        if hold.awaiting_check().is_none()
            && let Some(session) = cx.store.sessions.live_holder(&hold.name)?
            && presence::hung_since(&cx.files, &session).is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the owner of a stuck task will learn of it.
pub fn hearing(cx: &Context, task: &Task) -> Result<Hearing> {
    let owner = &task.owner;
    let record = cx.db.names()?.record(owner)?;
    let is_person = owner.is_human() || record.as_ref().is_some_and(|record| record.is_person());
    if is_person || owner.is_linked() || cx.store.sessions.live_holder(owner)?.is_some() {
        return Ok(Hearing::Hears);
    }

    let outage = inbox_state(&cx.files, owner)?.outage;
    let fails_to_start = outage.is_some_and(|outage| outage.cause == OutageCause::FailedStart);
    match startable(cx, owner)? {
        Startable::StoppedAt(_) => return Ok(Hearing::Stopped),
        Startable::Yes if fails_to_start => return Ok(Hearing::Deaf),
        Startable::Yes => return Ok(Hearing::Hears),
        Startable::No => {}
    }

    let has_left = record
        .as_ref()
        .is_some_and(|record| record.joined.is_none());
    if presence::is_live_elsewhere(cx, owner)? {
        return Ok(Hearing::Hears);
    }
    if has_left || presence::has_died(cx, owner)? {
        return Ok(Hearing::Deaf);
    }

    let notices = cx.db.tasks()?.pending_notices(&task.id, owner)?;
    let Some(notice) = notices.first() else {
        return Ok(Hearing::Hears);
    };
    match cx.db.index()?.event(&notice.cause)? {
        Some(cause) if !is_elsewhere(record.as_ref(), None) => {
            Ok(Hearing::SilentSince(cause.head.time))
        }
        _ => Ok(Hearing::Hears),
    }
}
