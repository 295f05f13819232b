//! The tools that write mail: `send`, `assign`, `reply` and `ack`.
//!
//! `send` can also wait for the answers, until its time is up or the client cancels the call.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::call::Call;
use super::envelopes;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::error::one_line;
use crate::mail::wait::{self, Outcome, WaitEnd};
use crate::mail::wait_loop::WaitLimits;
use crate::mail::{ack, release, reply};
use crate::mcp::arguments::{Ack, Reply, parse_arguments, parse_wait};
use crate::server::{AttachmentSource, Intent, Outgoing, TaskChange};
use crate::share::publish::Sent;
use crate::text;
use crate::worker::upkeep;

const REPEAT_WARNING: &str = "`inbox` shows this once more, in case this result is lost\n";

pub fn send(call: &mut Call, mut arguments: Value) -> Result<()> {
    let wait = arguments
        .as_object_mut()
        .and_then(|members| members.remove("wait"));
    let timeout = parse_wait(wait)?;
    let intent = if timeout.is_zero() {
        Intent::Send
    } else {
        Intent::Ask
    };

    let sent = send_outgoing(call, arguments, intent)?;
    let summary = summarize(call, &sent);
    if intent == Intent::Send {
        return call.respond(&summary, &[]);
    }

    // The message is sent, so an error result would make the model send it a second time.
    if let Err(error) = respond_with_answers(call, &sent, &summary, timeout) {
        let reason = text::line(&one_line(&error), 400);
        let text = format!("{summary}could not wait for the answer: {reason}\n");
        return call.respond(&text, &[]);
    }
    Ok(())
}

/// Waits for the answers to `sent`, and responds with the summary and whatever has come.
fn respond_with_answers(
    call: &mut Call,
    sent: &Sent,
    summary: &str,
    timeout: Duration,
) -> Result<()> {
    let request = call.responder.request;
    let limits = WaitLimits {
        is_cancelled: Some(&|| !request.is_awaited()),
        ..WaitLimits::with_timeout(timeout)
    };

    upkeep::run(call.cx, || {
        let outcome = wait::until_answered(call.cx, call.actor, sent, &limits)?;
        let shown = outcome.shown_messages();
        let mail = envelopes::render_all(call.cx, &shown)?;
        let missing = describe_missing(&outcome);

        // The client may have given up on the call without saying so, so the answers stay pending.
        let warning = if shown.is_empty() { "" } else { REPEAT_WARNING };
        call.respond(&format!("{summary}{mail}{missing}{warning}"), &[])
    })
}

/// A line that says who has not answered, and what to do about it. It is empty if all have.
fn describe_missing(outcome: &Outcome) -> String {
    let missing = text::join(&outcome.missing, 50);
    match outcome.end {
        WaitEnd::Answered => String::new(),
        WaitEnd::Closed => format!("no answer can come from {missing}; `show` says why\n"),
        WaitEnd::Crossed => {
            format!("nothing yet from {missing}, who may be waiting for you: see `inbox`\n")
        }
        WaitEnd::TimedOut | WaitEnd::Stalled => {
            format!("nothing yet from {missing}; a late answer arrives in `inbox`\n")
        }
    }
}

pub fn reply(call: &Call, arguments: Reply) -> Result<String> {
    if arguments.release == Some(true) {
        return release_offer(call, &arguments.id, &arguments.body);
    }

    let outgoing = json!({
        "reply_to": arguments.id,
        "body": arguments.body,
        "failed": arguments.failed.unwrap_or(false),
        "open": arguments.open.unwrap_or(false),
    "key": arguments.key,
        "attach": arguments.attach,
    });
    let sent = send_outgoing(call, outgoing, Intent::Send)?;
    Ok(summarize(call, &sent))
}

fn release_offer(call: &Call, id: &str, body: &str) -> Result<String> {
    let note = if body.is_empty() { None } else { Some(body) };
    let Some(sent) = release::release(call.cx, call.actor, id, note)? else {
        return Err(NotFound.error("no task has that id", "`board` lists them"));
    };
    Ok(format!("released {}\n", sent.message.id.short()))
}

/// `assign` with an `action`: changes the task that `id` names, or hands over the agent `id`.
pub fn change_task(call: &Call, mut arguments: Value) -> Result<String> {
    let action = take_string(&mut arguments, "action")?;
    let id = take_string(&mut arguments, "id")?;
    let change: TaskChange = parse_arguments(arguments)?;

    let sent = match action.as_str() {
        "retry" => change.retry(call.cx, call.actor, &id)?,
        "forward" => change.reassign(call.cx, call.actor, &id)?,
        "retract" => {
            let sent = change.cancel(call.cx, call.actor, &id)?;
            return Ok(format!("retracted {}\n", sent.message.id.short()));
        }
        "handover" => {
            let moved = change.handover(call.cx, call.actor, &id.parse()?)?;
            let held = text::count(moved.requests.len() + moved.offers.len(), "task");
            let assigned = moved.assigned.len();
            return Ok(format!("moved {held} to do, and {assigned} to follow up\n"));
        }
        _ => {
            return Err(Invalid.error("no such action", "give retry, forward, retract or handover"));
        }
    };
    Ok(summarize(call, &sent))
}

fn take_string(arguments: &mut Value, name: &str) -> Result<String> {
    let member = arguments
        .as_object_mut()
        .and_then(|members| members.remove(name));
    match member {
        Some(Value::String(text)) => Ok(text),
        _ => Err(Invalid.error(format!("`{name}` is missing"), "give it as a string")),
    }
}

pub fn ack(call: &Call, arguments: Ack) -> Result<String> {
    let acked = ack::ack(call.cx, call.actor, &[arguments.id])?;
    Ok(format!("acked {}\n", acked[0].id.short()))
}

/// Sends the message that `fields` describes, in the form of [`Outgoing`].
fn send_outgoing(call: &Call, fields: Value, intent: Intent) -> Result<Sent> {
    let outgoing: Outgoing = parse_arguments(fields)?;
    let source = AttachmentSource::PathsFrom(call.dir);
    outgoing.send(call.cx, call.actor, source, intent)
}

/// A line that says what was sent to whom, and then a line for each note.
fn summarize(call: &Call, sent: &Sent) -> String {
    let notes = [sent.notes.clone(), call.cx.files.take_notes()].concat();
    let recipients = reply::describe_sent(call.cx, &sent.message);

    let mut summary = format!("sent {} to {recipients}\n", sent.message.id.short());
    for note in &notes {
        summary += &format!("note: {}\n", text::line(note, 400));
    }
    summary
}
