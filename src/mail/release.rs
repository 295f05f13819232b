//! Handing back a task that was offered to several.

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Refused;
use crate::model::Return;
use crate::rules::secrets;
use crate::session::Actor;
use crate::share::publish::{Sent, publish};
use crate::tasks::hand_back::end_try;

/// Hands back a task that the actor holds. `None` if the word is not the id of a request.
pub fn release(
    cx: &Context,
    actor: &Actor,
    word: &str,
    note: Option<&str>,
) -> Result<Option<Sent>> {
    let found = cx.db.messages()?.named_by(word);
    let Some(task) = found
        .map(|it| cx.db.tasks()?.get(&it.id))
        .transpose()?
        .flatten()
    else {
        return Ok(None);
    };
    let id = task.id.short();
    if !task.one {
        let hint = format!(
            "`msg reply {id} --failed` gives it up, and `msg forward {id} NAME` passes it on"
        );
        return Err(Refused.error(
            format!("{id} is not a task for one of several, so there is no next to give it to"),
            hint,
        ));
    }
    if let Some(kind) = note.and_then(secrets::find) {
        return Err(Refused.error(
            format!("the note looks like it holds {kind}"),
            "mail stays in git for good; leave it out",
        ));
    }
    if !end_try(cx, &task, (&actor.name, actor.by), Return::Released, note)? {
        return Err(Refused.error(
            format!("{} does not hold {id}", actor.name),
            "`msg board` shows who does",
        ));
    }
    Ok(Some(publish(
        cx,
        actor,
        cx.db.messages()?.expect(&task.id)?,
        false,
    )))
}
