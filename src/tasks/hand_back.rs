//! Ending a try at an offer with no answer, so that the offer goes to the next name.
//!
//! A try ends this way when its holder releases the task, cannot be started, or has died. Only the
//! machine that a session ran on can see it die, so a task whose machine is off stays held.

use anyhow::Result;

use super::last_words;
use crate::context::Context;
use crate::inbox::stalls::to_event_line;
use crate::model::{Author, EventKind, Name, Return, SessionId, Task, Try};
use crate::rules::presence;
use crate::store::database::commit;

/// Ends the try that `name` has in `task`. Returns false, and records nothing, if the name is not
/// the holder, or if the task has moved on since the caller read it.
pub fn end_try(
    cx: &Context,
    task: &Task,
    (name, by): (&Name, Author),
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
            message: task.id.clone(),
            attempt: task.tries.len() as u8,
            why,
            note: note.map(to_event_line),
        };
        Ok(vec![cx.sign_next(name, by, kind)?])
    })?;
    Ok(has_ended)
}

/// Whether `name` holds `task`, and the index still shows the same try.
fn still_holds(cx: &Context, task: &Task, name: &Name) -> Result<bool> {
    if task.hold().is_none_or(|hold| hold.name != *name) {
        return Ok(false);
    }
    let Some(current) = cx.db.tasks()?.get(&task.id)? else {
        return Ok(false);
    };
    Ok(current.state.is_open() && !current.is_passed_on && current.tries == task.tries)
}

/// The tasks that were claimed on this machine, and are still held.
pub fn held_here(cx: &Context) -> Result<Vec<Task>> {
    let mut held = cx.db.tasks()?.held()?;
    if held.is_empty() {
        return Ok(held);
    }

    let own_machines = cx.store.keys.trust()?.own;
    held.retain(|task| {
        task.hold()
            .is_some_and(|hold| own_machines.contains(&hold.machine))
    });
    Ok(held)
}

/// Puts back on offer each task whose holder's session on this machine has ended.
pub(super) fn requeue_dead_holders(cx: &Context) -> Result<()> {
    for task in held_here(cx)? {
        if let Some(hold) = task.hold()
            && has_holder_died(cx, hold)?
        {
            last_words::send_to_requesters(cx, &hold.name)?;
            end_try(cx, &task, (&hold.name, Author::Agent), Return::Gone, None)?;
        }
    }
    Ok(())
}

/// Having no live session is not enough: a script, or an agent that has yet to start, has none
/// either. A session here must have made the claim, or have run since the claim.
fn has_holder_died(cx: &Context, hold: &Try) -> Result<bool> {
    let sessions = &cx.store.sessions;
    let last_session = sessions.holder(&hold.name)?;
    let last_hook = last_session
        .as_ref()
        .and_then(|session| sessions.activity(&session.id));

    if let Some(session) = &last_session
        && session.name == hold.name
        && (sessions.is_live(session) || presence::is_being_cleared(session, last_hook, cx.now()))
    {
        return Ok(false);
    }

    let has_run_since_claim = last_hook.is_some_and(|(_, seen)| seen >= hold.at);
    Ok(is_claimed_by_known_session(cx, hold)? || has_run_since_claim)
}

/// Clones that share a key, as CI jobs do, count as one machine, but each knows only its own
/// sessions.
fn is_claimed_by_known_session(cx: &Context, hold: &Try) -> Result<bool> {
    let claim = cx.db.index()?.event(&hold.claim)?;
    if let Some(claim) = claim
        && let Some(site) = claim.head.site
        && let Some(session) = site.session
        && let Some(session_id) = SessionId::new(&session)
    {
        return Ok(cx.store.sessions.get(&session_id)?.is_some());
    }
    Ok(false)
}
