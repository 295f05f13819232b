//! `msg status`: recording what an agent says it is doing.
//!
//! A status is an event, so it stays in git, and it counts against the agent's rate of sending.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::model::{EventKind, Name, Progress};
use crate::rules::secrets;
use crate::session::rate::count_send;
use crate::session::{Actor, record_event};

/// Records the actor's status. An empty status clears the last one.
pub fn set_status(cx: &Context, actor: &Actor, mut status: Progress) -> Result<()> {
    let is_empty = status == Progress::default();
    if status.text.is_none() && !is_empty {
        // With no new text, it is the same work that has come further.
        let last = last_status(cx, &actor.name)?;
        status = Progress {
            text: last.text,
            phase: status.phase.or(last.phase),
            progress: status.progress.or(last.progress),
        };
    }

    refuse_secrets(&status)?;
    count_send(cx, actor)?;
    record_event(cx, actor, EventKind::Progress(status))
}

fn last_status(cx: &Context, name: &Name) -> Result<Progress> {
    let name_record = cx.db.names()?.record(name)?;
    let status = name_record.and_then(|name_record| name_record.progress);
    Ok(status.unwrap_or_default())
}

fn refuse_secrets(status: &Progress) -> Result<()> {
    for text in [&status.text, &status.phase].into_iter().flatten() {
        if let Some(kind) = secrets::find(text) {
            return Err(Refused.error(
                format!("the status looks like it holds {kind}"),
                "leave that out: mail stays in git for good",
            ));
        }
    }
    Ok(())
}
