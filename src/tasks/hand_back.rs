//! Ending a try at a task with no answer, so that it goes to the next.

use anyhow::Result;

use super::last_words;
use crate::context::Context;
use crate::inbox::stalls::one_line_of;
use crate::model::{Author, EventKind, Name, Return, SessionId, Task, Try};
use crate::rules::presence;
use crate::store::database::settle;

/// Whether the name still had that try.
pub fn end_try(
    cx: &Context,
    task: &Task,
    (name, by): (&Name, Author),
    why: Return,
    note: Option<&str>,
) -> Result<bool> {
    let mut has_ended = false;
    settle::record_all(&cx.db, || {
        let is_same =
            |now: &Task| now.state.is_open() && !now.is_passed_on && now.tries == task.tries;
        has_ended = task.hold().is_some_and(|it| it.name == *name)
            && cx.db.tasks()?.get(&task.id)?.is_some_and(|it| is_same(&it));
        let kind = EventKind::Returned {
            message: task.id.clone(),
            attempt: task.tries.len() as u8,
            why,
            note: note.map(one_line_of),
        };
        has_ended
            .then(|| cx.sign_next(name, by, kind))
            .into_iter()
            .collect()
    })?;
    Ok(has_ended)
}

/// The tasks that were claimed on this machine, and are still held.
pub fn held_here(cx: &Context) -> Result<Vec<Task>> {
    let mut held = cx.db.tasks()?.held()?;
    if !held.is_empty() {
        let own = cx.store.keys.trust()?.own;
        held.retain(|task| task.hold().is_some_and(|it| own.contains(&it.machine)));
    }
    Ok(held)
}

/// Only the machine that a session ran on can see that it has ended.
pub fn from_the_dead(cx: &Context) -> Result<()> {
    for task in held_here(cx)? {
        let Some(hold) = task.hold() else { continue };
        if has_died(cx, hold)? {
            last_words::pass_on(cx, &hold.name)?;
            end_try(cx, &task, (&hold.name, Author::Agent), Return::Gone, None)?;
        }
    }
    Ok(())
}

/// A script or an agent that has yet to start has no session, and so cannot be seen to die.
fn has_died(cx: &Context, hold: &Try) -> Result<bool> {
    let sessions = &cx.store.sessions;
    let last = sessions.holder(&hold.name)?;
    let last_hook = last.as_ref().and_then(|it| sessions.activity(&it.id));
    if last.is_some_and(|it| {
        it.name == hold.name
            && (sessions.is_live(&it) || presence::is_being_cleared(&it, last_hook, cx.now()))
    }) {
        return Ok(false);
    }
    let claimant = cx
        .db
        .index()?
        .event(&hold.claim)?
        .and_then(|claim| claim.head.site?.session);
    // Clones that share a key, as CI jobs do, know only their own sessions.
    let is_known = claimant
        .and_then(|id| SessionId::new(&id))
        .map(|id| sessions.get(&id))
        .transpose()?
        .flatten()
        .is_some();
    Ok(is_known || last_hook.is_some_and(|(_, seen)| seen >= hold.at))
}
