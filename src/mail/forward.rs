//! Passing a message on.
//!
//! A forward is a new message in the same thread, with the text of the original. An open task goes
//! to its new holder through `reassign`. For a message that asks for an ack, that duty moves too:
//! the forward names the recipients whom it *relieves*. Anything else is passed on as it is, and a
//! request as a notification.

use anyhow::Result;

use super::address::resolve;
use super::copy::MessageCopy;
use super::post::post;
use super::reassign::{self, reassign};
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, refuse_notice};
use crate::model::{Message, Name, Task};
use crate::rules::tasks::title;
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::find;

/// Forwards the message or the task that a word names.
pub fn forward(
    cx: &Context,
    actor: &Actor,
    word: &str,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    let original = find::message(cx, Some(&actor.name), word)?;
    let Some(task) = cx.db.tasks()?.get(&original.id)? else {
        return forward_message(cx, actor, &original, to, allow_new);
    };
    if task.state.is_open() && !has_done_its_part(cx, actor, &task)? {
        return reassign(cx, actor, task.id.as_str(), to, allow_new, None);
    }

    check_forwardable(&original)?;
    let sent = send_copy(cx, actor, &original, to, allow_new, Vec::new())?;
    let mut note = format!(
        "this is only a copy of the text, and {} did not move",
        title(&task)
    );
    if !task.state.is_open() {
        note += &format!(
            "; `msg retry {} --to NAME` starts a new try",
            task.id.short()
        );
    }
    cx.add_note(note);
    Ok(sent)
}

/// Whether the actor has answered its part of a task for several, and has nothing else to move.
fn has_done_its_part(cx: &Context, actor: &Actor, task: &Task) -> Result<bool> {
    let has_answered = task
        .holds
        .iter()
        .any(|hold| hold.name == actor.name && hold.answer().is_some());
    Ok(has_answered && reassign::forward::holds_to_move(cx, actor, task)?.is_empty())
}

fn forward_message(
    cx: &Context,
    actor: &Actor,
    original: &Message,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    check_forwardable(original)?;

    // A message that has been forwarded already moves on from whoever has it now.
    let relieved = names_to_relieve(actor, original);
    if relieved.is_empty()
        && let Some(copy) = latest_open_copy(cx, actor, original)?
    {
        return forward_message(cx, actor, &copy, to, allow_new);
    }

    if !relieved.is_empty() && to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "the duty to answer cannot move to another project",
            "send it there as a new message, and ack this one yourself",
        ));
    }
    send_copy(cx, actor, original, to, allow_new, relieved)
}

fn send_copy(
    cx: &Context,
    actor: &Actor,
    original: &Message,
    to: &[Name],
    allow_new: bool,
    relieved: Vec<Name>,
) -> Result<Sent> {
    let recipients = resolve(cx, &actor.name, to, allow_new)?;
    let MessageCopy { content, draft } = MessageCopy::of(original, recipients, relieved, cx.now());
    post(cx, actor, draft, |_draft| Ok(content))
}

fn check_forwardable(message: &Message) -> Result<()> {
    refuse_notice(message)?;

    let id = message.id.short();
    let hint = "send a new message instead";
    if message.retracted {
        return Err(Invalid.error(format!("{id} was retracted"), hint));
    }
    if message.signal.is_some() {
        return Err(Invalid.error(format!("{id} is a signal"), hint));
    }
    Ok(())
}

/// The latest forward of `original` that the actor sent or first wrote, and that awaits an ack.
fn latest_open_copy(cx: &Context, actor: &Actor, original: &Message) -> Result<Option<Message>> {
    for copy in forwarded_copies(cx, original)?.into_iter().rev() {
        let is_actors =
            copy.from == actor.name || copy.forwarded_from.as_ref() == Some(&actor.name);
        if is_actors && !names_to_relieve(actor, &copy).is_empty() {
            return Ok(Some(copy));
        }
    }
    Ok(None)
}

/// Whose duty to ack moves with the message. A recipient moves only its own duty. Anyone else moves
/// that of the recipients who are stuck, or that of all recipients if none is stuck.
fn names_to_relieve(actor: &Actor, original: &Message) -> Vec<Name> {
    let mut owing = original.recipients.clone();
    owing.retain(|recipient| recipient.open);
    if let Some(own_address) = actor.recipient_address(original) {
        owing.retain(|recipient| recipient.name == own_address);
    }

    // An open copy has a `reason` only if it has stalled.
    if owing.iter().any(|recipient| recipient.reason.is_some()) {
        owing.retain(|recipient| recipient.reason.is_some());
    }
    owing.into_iter().map(|recipient| recipient.name).collect()
}
