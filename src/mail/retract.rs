//! Taking a message back.
//!
//! A retraction stops the copies that are still pending, and tells the recipients who have seen the
//! message. The message stays in the history: only a purge removes it. Retracting a request
//! cancels its task, and retracting an answer reopens the task.

use std::collections::BTreeSet;

use anyhow::Result;

use super::reassign::forward::is_in_charge;

use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::inbox::forward_chain::forwarded_copies;
use crate::model::{EventKind, Id, Message, MessageType, Signal, Status, TaskState};
use crate::rules::tasks::{Change, allows, title};
use crate::session::{Actor, record_event};
use crate::share::publish::{Sent, publish};
use crate::tasks::{find, version};
use crate::text;

/// How many of those who have seen a retracted message are named.
const MAX_LISTED_NAMES: usize = 10;

/// Retracts a message that the actor sent or first wrote, and the forwards of the actor's text. For
/// a task, see [`cancel`].
pub fn retract(cx: &Context, actor: &Actor, word: &str) -> Result<Sent> {
    let message = find::message(cx, Some(&actor.name), word)?;
    if message.kind == MessageType::Request {
        return cancel(cx, actor, message.id.as_str(), None);
    }
    if message.from != actor.name && !is_forward_of_own_text(actor, &message) {
        let why = format!(
            "{} was sent by {}, not by {}",
            message.id.short(),
            message.from,
            actor.name
        );
        return Err(Refused.error(why, "only the sender can retract a message"));
    }

    if message.landed.is_some() {
        let task = message.reply_to.as_ref().unwrap_or(&message.id).short();
        return Err(Refused.error(
            format!("the work of {} has landed", message.id.short()),
            format!("`msg retry {task}` opens the task again, and a new commit can undo the work"),
        ));
    }

    let copies = forwarded_copies(cx, &message)?;
    record_retraction(cx, actor, &message)?;
    for copy in &copies {
        if is_forward_of_own_text(actor, copy) {
            record_retraction(cx, actor, copy)?;
        }
    }

    note_reopened_task(cx, &message)?;
    note_lasting_resume(cx, &message)?;
    let retracted = cx.db.messages()?.expect(&message.id)?;
    Ok(publish(cx, actor, retracted, false))
}

fn note_lasting_resume(cx: &Context, retracted: &Message) -> Result<()> {
    if retracted.signal == Some(Signal::Resume)
        && cx.db.names()?.is_signal_to_everyone(&retracted.id)?
    {
        let note = "the agents stay resumed; `msg signal all pause` pauses them again";
        cx.add_note(note.to_owned());
    }
    Ok(())
}

fn note_reopened_task(cx: &Context, retracted: &Message) -> Result<()> {
    if let Some(id) = &retracted.reply_to
        && let Some(task) = cx.db.tasks()?.get(id)?
        && task.open_hold_of(&retracted.from).is_some()
    {
        let title = title(&task);
        cx.add_note(format!(
            "{title} is open, and {} owes its answer",
            retracted.from
        ));
    }
    Ok(())
}

/// Cancels the task that a word names, whoever has it. Its owner may, and so may a person.
/// `seen` is the version that the task must still have.
pub fn cancel(cx: &Context, actor: &Actor, word: &str, seen: Option<&str>) -> Result<Sent> {
    let task = find::task(cx, Some(&actor.name), word)?;
    let title = title(&task);
    if !is_in_charge(actor, &task) || task.from.is_linked() {
        return Err(Refused.error(
            format!("{title} belongs to {}, not to {}", task.owner, actor.name),
            "only its owner, or a person in its project, can retract a task",
        ));
    }
    version::refuse_changed(cx, &task, seen)?;
    if matches!(task.state, TaskState::Done | TaskState::Failed) {
        return Err(Refused.error(
            format!("{title} has ended, as {}", task.state),
            format!("`msg retry {}` starts a new try", task.id.short()),
        ));
    }

    if allows(task.state, Change::Cancel) {
        // One retraction ends the task. But a link carries only that of a message which it carried.
        let linked_holds = task.open_holds().filter(|hold| hold.name.is_linked());
        let mut ids: BTreeSet<&Id> = linked_holds.map(|hold| &hold.assignment).collect();
        ids.insert(&task.assignment);
        for id in ids {
            record_event(
                cx,
                actor,
                EventKind::Retracted {
                    message: id.clone(),
                },
            )?;
        }
    }

    let retracted = cx.db.messages()?.expect(&task.assignment)?;
    Ok(publish(cx, actor, retracted, false))
}

/// For the line that confirms a retraction: who has seen the message, if anyone has.
pub fn describe_retracted(message: &Message) -> Option<String> {
    let mut seen_by = Vec::new();
    let mut is_certain = true;
    for recipient in &message.recipients {
        let has_seen = recipient.status >= Status::Delivered;
        if (has_seen || recipient.missed) && !recipient.withheld {
            seen_by.push(&recipient.name);
            is_certain &= has_seen;
        }
    }
    if seen_by.is_empty() {
        return None;
    }

    let names = text::join(seen_by, MAX_LISTED_NAMES);
    let verb = if is_certain { "had" } else { "may have" };
    Some(format!("{names} {verb} seen it, and will be told"))
}

fn is_forward_of_own_text(actor: &Actor, message: &Message) -> bool {
    message.forwarded_from.as_ref() == Some(&actor.name)
}

/// Does nothing for a message that is retracted already.
fn record_retraction(cx: &Context, actor: &Actor, message: &Message) -> Result<()> {
    if !message.retracted {
        let retraction = EventKind::Retracted {
            message: message.id.clone(),
        };
        record_event(cx, actor, retraction)?;
    }
    Ok(())
}
