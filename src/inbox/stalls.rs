//! Telling a sender, and the person, that a message is stuck.
//!
//! A sender is told by a `stalled` event, from which the index makes a notice. The person is told
//! by an alert. The index remembers each report, so a caller may report the same stall again and
//! again. A report that is still in the spool is not yet remembered. For a task, the one who is
//! told is its owner, and all that one call reports to an owner arrives as one notice.

use std::collections::HashMap;

use anyhow::Result;

use super::forward_chain::inherited_duty;
use crate::context::{Context, FileContext};
use crate::files::Survive;
use crate::model::{Author, EventKind, Id, Name, Stall, Time};
use crate::rules::status::is_transient_stall;
use crate::store::Alert;
use crate::{limits, text};

/// How much of a message's gist an alert quotes.
const GIST_LENGTH: usize = 80;

/// Tells the senders, once for each reason, that `name` is not getting to these messages.
pub fn report(cx: &Context, name: &Name, ids: &[Id], why: Stall) -> Result<()> {
    report_unless_told_since(cx, name, ids, why, None)
}

/// As [`report`], but tells a sender again if the name was at work after the last report.
pub fn report_unless_told_since(
    cx: &Context,
    name: &Name,
    ids: &[Id],
    why: Stall,
    last_at_work: Option<Time>,
) -> Result<()> {
    let mut untold = Vec::new();
    for id in ids {
        if !was_told(cx, name, id, why, last_at_work)? {
            untold.push(id);
        }
    }
    spool_reports(cx, name, &untold, why, None)
}

fn was_told(cx: &Context, name: &Name, id: &Id, why: Stall, since: Option<Time>) -> Result<bool> {
    let messages = cx.db.messages()?;
    let Some(report) = messages.last_stall(id, name, why)? else {
        return Ok(false);
    };
    if since.is_some_and(|since| since > report.time) {
        return Ok(false);
    }

    // The notice of an earlier stall is withdrawn if that stall ends before anyone has read it.
    let has_ended = is_transient_stall(why) && cx.db.names()?.last_seen(name)? > Some(report.time);
    Ok(!has_ended || messages.was_report_shown(&report.event)?)
}

/// As [`report`], but with a detail. A sender is told again whenever the detail changes.
pub fn report_with_detail(
    cx: &Context,
    name: &Name,
    ids: &[Id],
    why: Stall,
    detail: &str,
) -> Result<()> {
    let detail = to_event_line(detail);

    let mut untold = Vec::new();
    for id in ids {
        let last_report = cx.db.messages()?.last_stall(id, name, why)?;
        if last_report.is_none_or(|report| report.detail.as_ref() != Some(&detail)) {
            untold.push(id);
        }
    }
    spool_reports(cx, name, &untold, why, Some(detail))
}

/// Puts a text on one line, and cuts it to the length that a line in an event may have.
pub fn to_event_line(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let line = words.join(" ");
    line.chars().take(limits::LINE).collect()
}

/// The reports for one owner's tasks name the first of them, so that they make one notice.
fn spool_reports(
    cx: &Context,
    name: &Name,
    ids: &[&Id],
    why: Stall,
    detail: Option<String>,
) -> Result<()> {
    let mut first_reports: HashMap<Name, Id> = HashMap::new();
    for &id in ids {
        let task = cx.db.tasks()?.get(id)?;
        let (tell, part_of) = match &task {
            Some(task) => (Some(task.owner.clone()), first_reports.get(&task.owner)),
            None => (waiting_sender(cx, id)?, None),
        };
        let Some(tell) = tell else {
            continue;
        };

        let report = EventKind::Stalled {
            message: id.clone(),
            tell,
            why,
            detail: detail.clone(),
            part_of: part_of.cloned(),
        };
        let signed = cx.sign_next(name, Author::Agent, report)?;
        cx.store.spool.add(&signed, Survive::Kill)?;

        if let Some(task) = task {
            first_reports.entry(task.owner).or_insert(signed.id);
        }
    }
    Ok(())
}

/// For a message that was forwarded with the duty to ack it, that is whoever first sent it.
fn waiting_sender(cx: &Context, id: &Id) -> Result<Option<Name>> {
    if let Some(duty) = inherited_duty(cx, id)? {
        return Ok(Some(duty.asker));
    }
    let message = cx.db.messages()?.as_sent(id, None)?;
    Ok(message.map(|message| message.from))
}

/// Tells both the senders and the person that `name` has not answered these messages. This is the
/// last step after the reminders.
pub fn escalate(cx: &Context, name: &Name, ids: &[Id]) -> Result<()> {
    let Some(first) = ids.first() else {
        return Ok(());
    };
    report_unless_told_since(cx, name, ids, Stall::Unanswered, Some(cx.now()))?;
    let Some(message) = cx.db.messages()?.as_sent(first, None)? else {
        return Ok(());
    };

    let short_id = message.id_for_commands().short();
    let sender = &message.from;
    let gist = text::line(&message.gist(), GIST_LENGTH);
    let mut line = format!("{name} has not answered {short_id} from {sender}: {gist}");
    if ids.len() > 1 {
        line += &format!(" (nor {} more)", ids.len() - 1);
    }

    let key = format!("unanswered-{}-{name}", first.short());
    let alert = Alert {
        text: line,
        message: Some(message),
    };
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
