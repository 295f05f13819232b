//! Ending a try at an offer with no answer, so that the offer goes to the next name.
//!
//! A try ends this way when its holder releases the task, cannot be started, or has gone. Only the
//! machine that a session ran on can see it die, so a task whose machine is off stays held.

use anyhow::Result;

use super::last_words;
use crate::agents::autostart::{startable, will_come_back};
use crate::context::Context;
use crate::inbox::stalls::to_event_line;
use crate::model::{Author, Claim, EventKind, Name, Return, SessionId, Task};
use crate::rules::presence;
use crate::rules::reconcile::Startable;
use crate::session::inbox_state;
use crate::store::database::commit;

/// Ends the try that `name` has in `task`. Returns false, and records nothing, if the name is not
/// the holder, or if the task has moved on since the caller read it.
pub fn end_try(
    cx: &Context,
    task: &Task,
    name: &Name,
    by: Author,
    why: Return,
    note: Option<&str>,
) -> Result<bool> {
    let mut has_ended = false;
    commit::record_all(&cx.db, || {
        if !still_holds(cx, task, name)? {
            return Ok(Vec::new());
        }
        has_ended = true;

        let kind = EventKind::Returned {
            message: task.assignment.clone(),
            attempt: task.takers().count() as u8,
            why,
            note: note.map(to_event_line),
        };
        Ok(vec![cx.sign_next(name, by, kind)?])
    })?;
    Ok(has_ended)
}

/// Whether `name` has taken `task`, and the index still shows the same try.
fn still_holds(cx: &Context, task: &Task, name: &Name) -> Result<bool> {
    if task.claimed_hold().is_none_or(|hold| hold.name != *name) {
        return Ok(false);
    }
    let current = cx.db.tasks()?.get(&task.id)?;
    Ok(current.is_some_and(|current| current.claimed_hold() == task.claimed_hold()))
}

/// The tasks that were claimed on this machine, and are still held.
pub fn held_here(cx: &Context) -> Result<Vec<Task>> {
    let mut held = cx.db.tasks()?.held()?;
    if held.is_empty() {
        return Ok(held);
    }

    let own_machines = cx.store.keys.trust()?.own;
    held.retain(|task| {
        let claim = task.claimed_hold().and_then(|hold| hold.claim.as_ref());
        claim.is_some_and(|claim| own_machines.contains(&claim.machine))
    });
    Ok(held)
}

/// The offer that the name took on this machine, unless its work has been submitted for the check.
pub fn offer_in_work(cx: &Context, name: &Name) -> Result<Option<Task>> {
    for task in held_here(cx)? {
        if let Some(hold) = task.claimed_hold()
            && hold.name == *name
            && hold.is_holders_turn()
        {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

/// Puts back on offer each task whose holder on this machine has left, or whose session has ended.
pub(super) fn requeue_dead_holders(cx: &Context) -> Result<()> {
    for task in held_here(cx)? {
        if let Some(hold) = task.claimed_hold()
            && hold.is_holders_turn()
            && let Some(claim) = &hold.claim
            && has_holder_gone(cx, &hold.name, claim)?
            && !keeps_task(cx, &hold.name)?
        {
            last_words::send_to_requesters(cx, &hold.name)?;
            let why = match inbox_state(&cx.files, &hold.name)?.outage {
                Some(_) => Return::Interrupted,
                None => Return::Gone,
            };
            end_try(cx, &task, &hold.name, Author::Agent, why, None)?;
        }
    }
    Ok(())
}

/// An agent that is stopped, or that will be started again, keeps its task. The reconciler passes
/// the task on if the agent stays away while another is free.
fn keeps_task(cx: &Context, name: &Name) -> Result<bool> {
    let record = cx.db.names()?.record(name)?;
    if record.is_some_and(|record| record.joined.is_none()) {
        return Ok(false);
    }

    let has_outage = inbox_state(&cx.files, name)?.outage.is_some();
    match startable(cx, name)? {
        Startable::No => Ok(false),
        Startable::StoppedAt(_) => Ok(true),
        Startable::Yes => Ok(has_outage || will_come_back(cx, name)?),
    }
}

/// Having no live session is not enough: a script, or an agent that has yet to start, has none
/// either. A session here must have made the claim, or have run since the claim.
fn has_holder_gone(cx: &Context, name: &Name, claim: &Claim) -> Result<bool> {
    let sessions = &cx.store.sessions;
    let last_session = sessions.holder(name)?;
    let last_hook = last_session
        .as_ref()
        .and_then(|session| sessions.activity(&session.id));

    if let Some(session) = &last_session
        && session.name == *name
        && (sessions.is_live(session) || presence::is_being_cleared(session, last_hook, cx.now()))
    {
        return Ok(false);
    }

    let has_run_since_claim = last_hook.is_some_and(|(_, seen)| seen >= claim.at);
    let record = cx.db.names()?.record(name)?;
    let has_left = record.is_some_and(|record| record.joined.is_none() && record.seen >= claim.at);
    Ok(has_left || has_run_since_claim || is_claimed_by_known_session(cx, claim)?)
}

/// Clones that share a key, as CI jobs do, count as one machine, but each knows only its own
/// sessions.
fn is_claimed_by_known_session(cx: &Context, claim: &Claim) -> Result<bool> {
    let claim = cx.db.index()?.event(&claim.event)?;
    if let Some(claim) = claim
        && let Some(site) = claim.head.site
        && let Some(session) = site.session
        && let Some(session_id) = SessionId::new(&session)
    {
        return Ok(cx.store.sessions.get(&session_id)?.is_some());
    }
    Ok(false)
}
