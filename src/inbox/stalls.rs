//! Telling a sender, and the person, that a message is stuck.
//!
//! A sender is told by a `stalled` event, from which the index makes a notice. The person is told
//! by an alert. The index remembers each report, so a caller may report the same stall again and
//! again. A report that is still in the spool is not yet remembered.

use anyhow::Result;

use super::forward_chain::inherited_duty;
use crate::context::{Context, FileContext};
use crate::files::Survive;
use crate::model::{Author, EventKind, Id, Name, Stall, Time};
use crate::store::{Alert, Lock};
use crate::{limits, text};

/// How much of a message's gist an alert quotes.
const GIST_LENGTH: usize = 80;

/// Tells the sender, once for each reason, that `name` is not getting to a message.
pub fn report(cx: &Context, name: &Name, id: &Id, why: Stall) -> Result<()> {
    report_unless_told_since(cx, name, id, why, None)
}

/// As [`report`], but tells the sender again if the name was at work after the last report.
pub fn report_unless_told_since(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    last_at_work: Option<Time>,
) -> Result<()> {
    let last_report = cx.db.messages()?.last_stall(id, name, why)?;
    if let Some(report) = last_report
        && last_at_work.is_none_or(|at_work| at_work <= report.time)
    {
        return Ok(());
    }
    spool_report(cx, name, id, why, None)
}

/// As [`report`], but with a detail. The sender is told again whenever the detail changes.
pub fn report_with_detail(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    detail: Option<&str>,
) -> Result<()> {
    let detail = detail.map(to_event_line);
    if is_reported_with(cx, name, id, why, detail.as_deref())? {
        return Ok(());
    }

    // A command and the worker may both have seen the stall, and the other's report may still be
    // in the spool. So commit the spool and look again, under a lock.
    cx.store.locks.with_lock(Lock::Stalls, || {
        cx.refresh()?;
        if is_reported_with(cx, name, id, why, detail.as_deref())? {
            return Ok(());
        }
        spool_report(cx, name, id, why, detail)
    })
}

/// Whether the last report of this stall had this detail.
fn is_reported_with(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    detail: Option<&str>,
) -> Result<bool> {
    let last_report = cx.db.messages()?.last_stall(id, name, why)?;
    Ok(last_report.is_some_and(|report| report.detail.as_deref() == detail))
}

/// Puts a text on one line, and cuts it to the length that a line in an event may have.
pub fn to_event_line(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let line = words.join(" ");
    line.chars().take(limits::LINE).collect()
}

fn spool_report(
    cx: &Context,
    name: &Name,
    id: &Id,
    why: Stall,
    detail: Option<String>,
) -> Result<()> {
    let Some(message) = cx.db.messages()?.as_sent(id, None)? else {
        return Ok(());
    };

    // For a forwarded request, it is whoever first asked that waits for the answer.
    let waiting_sender = match inherited_duty(cx, id)? {
        Some((asker, _)) => asker,
        None => message.from,
    };

    let report = EventKind::Stalled {
        message: id.clone(),
        tell: waiting_sender,
        why,
        detail,
    };
    cx.spool_event(name, Author::Agent, report, Survive::Kill)
}

/// Tells both the sender and the person that `name` has not answered a message. This is the last
/// step after the reminders.
pub fn escalate(cx: &Context, name: &Name, id: &Id) -> Result<()> {
    let Some(message) = cx.db.messages()?.as_sent(id, None)? else {
        return Ok(());
    };
    report(cx, name, id, Stall::Unanswered)?;

    let short_id = id.short();
    let sender = &message.from;
    let gist = text::line(&message.gist(), GIST_LENGTH);
    let alert = Alert {
        text: format!("{name} has not answered {short_id} from {sender}: {gist}"),
        message: Some(message),
    };
    let key = format!("unanswered-{short_id}-{name}");
    cx.store.alerts.raise(&key, &alert)
}

/// Tells the person that the name's mail is held, because its wake budget is spent.
pub(super) fn alert_budget_spent(cx: &FileContext, name: &Name) -> Result<()> {
    let alert = Alert {
        text: format!(
            "{name} has used up its wake budget, so its mail is held. Any prompt of yours refills \
             it."
        ),
        message: None,
    };
    cx.store.alerts.raise(&format!("held-{name}"), &alert)
}
