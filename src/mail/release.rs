//! Releasing an offer, so that the next of its recipients can take it.
//!
//! Only the holder of a `--one` task can release it. `tasks::requeue` ends the holder's try.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::model::{Return, Task};
use crate::rules::secrets;
use crate::session::Actor;
use crate::share::publish::{Sent, publish};
use crate::tasks::find;
use crate::tasks::requeue::end_try;

/// Releases a task that the actor holds, with a note for the next holder.
///
/// Returns `None` if `word` is neither the label of an offer that the actor holds nor the id of a
/// request, because `msg release` also takes the patterns of reservations.
pub fn release(
    cx: &Context,
    actor: &Actor,
    word: &str,
    note: Option<&str>,
) -> Result<Option<Sent>> {
    let Some(task) = find_task(cx, actor, word)? else {
        return Ok(None);
    };

    let id = task.id.short();
    if task.offer.is_none() {
        return Err(Refused.error(
            format!("{id} is not a task for one of several, so there is no next to give it to"),
            format!(
                "`msg reply {id} --failed` gives it up, and `msg forward {id} NAME` passes it on"
            ),
        ));
    }
    if let Some(secret_kind) = note.and_then(secrets::find) {
        return Err(Refused.error(
            format!("the note looks like it holds {secret_kind}"),
            "mail stays in git for good; leave it out",
        ));
    }

    let was_holder = end_try(cx, &task, &actor.name, actor.by, Return::Released, note)?;
    if !was_holder {
        return Err(Refused.error(
            format!("{} does not hold {id}", actor.name),
            "`msg board` shows who does",
        ));
    }

    let request = cx.db.messages()?.expect(&task.id)?;
    Ok(Some(publish(cx, actor, request, false)))
}

fn find_task(cx: &Context, actor: &Actor, word: &str) -> Result<Option<Task>> {
    for task in find::labelled(cx, word)? {
        if task
            .claimed_hold()
            .is_some_and(|hold| hold.name == actor.name)
        {
            return Ok(Some(task));
        }
    }

    let Some(message) = cx.db.messages()?.named_by(word) else {
        return Ok(None);
    };
    cx.db.tasks()?.get(&message.id)
}
