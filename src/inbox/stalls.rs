//! Telling a sender, and the person, that a message is getting nowhere.

use anyhow::Result;

use super::forward_chain::taken_over;
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Author, EventKind, Id, Name, Stall, Time};
use crate::store::{Alert, Lock};
use crate::{limits, text};

/// Tells the sender, once for each reason, that `name` is not getting to a message.
pub fn report(cx: &Context, name: &Name, id: &Id, why: Stall) -> Result<()> {
    report_since(cx, name, id, why, None)
}

/// As [`report`], and again if the last report is older than `since`, when the name was still at work.
pub fn report_since(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    since: Option<Time>,
) -> Result<()> {
    match cx.db.messages()?.last_stall(id, name, why)? {
        Some(told) if Some(told.time) >= since => Ok(()),
        _ => tell(cx, name, id, why, None),
    }
}

/// As [`report`], and again whenever the detail is another.
pub fn report_with(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    detail: Option<&str>,
) -> Result<()> {
    let detail = detail.map(one_line_of);
    let is_told = || {
        anyhow::Ok(
            cx.db
                .messages()?
                .last_stall(id, name, why)?
                .is_some_and(|told| told.detail == detail),
        )
    };
    if is_told()? {
        return Ok(());
    }
    // A command and the worker may both have seen it, and the other's report may still be in the spool.
    cx.store.locks.holding(Lock::Stalls, || {
        cx.refresh()?;
        if is_told()? {
            Ok(())
        } else {
            tell(cx, name, id, why, detail.clone())
        }
    })
}

/// The start of a text, fit to be a line in an event.
pub fn one_line_of(text: &str) -> String {
    text.split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(limits::LINE)
        .collect()
}

fn tell(cx: &Context, name: &Name, id: &Id, why: Stall, detail: Option<String>) -> Result<()> {
    let Some(message) = cx.db.messages()?.as_sent(id, None)? else {
        return Ok(());
    };
    let tell = taken_over(cx, id)?.map_or(message.from, |(origin, _)| origin);
    cx.spool(
        name,
        Author::Agent,
        EventKind::Stalled {
            message: id.clone(),
            tell,
            why,
            detail,
        },
        Survive::Kill,
    )
}

/// The last step for a message that has had no answer.
pub fn escalate(cx: &Context, name: &Name, id: &Id) -> Result<()> {
    let Some(message) = cx.db.messages()?.as_sent(id, None)? else {
        return Ok(());
    };
    report(cx, name, id, Stall::Unanswered)?;
    let (id, gist) = (id.short(), text::line(&message.gist(), 80));
    let text = format!("{name} has not answered {id} from {}: {gist}", message.from);
    cx.store.alerts.raise(
        &format!("unanswered-{id}-{name}"),
        &Alert {
            text,
            message: Some(message),
        },
    )
}
