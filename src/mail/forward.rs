//! Passing a message on.
//!
//! A forward is a new message in the same thread, with the text of the original. If the original
//! still awaits an answer, the duty to answer moves with it: the forward names the recipients whom
//! it *relieves* of that duty. A request that relieves nobody is passed on as a notification.

use anyhow::Result;

use super::address::resolve;
use super::post::post;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, refuse_notice};
use crate::model::{Content, Draft, Forward, Message, MessageType, Name, Recipient, TaskState};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::prerequisites;

/// Forwards the message that an id, or a prefix of an id, names.
pub fn forward(
    cx: &Context,
    actor: &Actor,
    id: &str,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    let original = cx.db.messages()?.find(id)?;
    forward_message(cx, actor, &original, to, allow_new)
}

fn forward_message(
    cx: &Context,
    actor: &Actor,
    original: &Message,
    to: &[Name],
    allow_new: bool,
) -> Result<Sent> {
    check_forwardable(original)?;

    // A request that has been forwarded already moves on from its present holder.
    let relieved = names_to_relieve(cx, actor, original)?;
    if relieved.is_empty()
        && let Some(copy) = latest_open_copy(cx, actor, original)?
    {
        return forward_message(cx, actor, &copy, to, allow_new);
    }

    refuse_untaken_offer(cx, original)?;
    if !relieved.is_empty() && to.iter().any(Name::is_linked) {
        return Err(Invalid.error(
            "the duty to answer cannot move to another project",
            "ask there with `msg assign`, and reply to this when you have that answer",
        ));
    }

    let recipients = resolve(cx, &actor.name, to, allow_new)?;
    let (content, draft) = compose_forward(original, recipients, relieved);
    post(cx, actor, draft, |_draft| {
        prerequisites::check_offer_can_be_decided(cx, &content)?;
        Ok(content)
    })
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

fn refuse_untaken_offer(cx: &Context, message: &Message) -> Result<()> {
    if let Some(task) = cx.db.tasks()?.get(&message.id)?
        && task.one
        && task.holder.is_none()
        && task.state < TaskState::Stuck
    {
        let id = message.id.short();
        return Err(Invalid.error(
            format!("{id} has no holder yet, and someone may be taking it right now"),
            "retract it, and assign it again",
        ));
    }
    Ok(())
}

/// The latest forward of `original` that the actor sent or first wrote, and that awaits an answer.
fn latest_open_copy(cx: &Context, actor: &Actor, original: &Message) -> Result<Option<Message>> {
    for copy in forwarded_copies(cx, original)?.into_iter().rev() {
        let is_actors =
            copy.from == actor.name || copy.forwarded_from.as_ref() == Some(&actor.name);
        if is_actors && !names_to_relieve(cx, actor, &copy)?.is_empty() {
            return Ok(Some(copy));
        }
    }
    Ok(None)
}

/// Whose duty to answer moves with the message. A recipient moves only its own duty. Anyone else
/// moves that of the recipients who are stuck, or that of all recipients if none is stuck.
fn names_to_relieve(cx: &Context, actor: &Actor, original: &Message) -> Result<Vec<Name>> {
    let own_address = actor.recipient_address(original);
    let is_stuck_offer = is_stuck_offer(cx, original)?;

    let mut owing = Vec::new();
    for recipient in &original.recipients {
        if let Some(own_address) = &own_address
            && *own_address != recipient.name
        {
            continue;
        }
        if is_stuck_offer || owes_answer(cx, original, recipient)? {
            owing.push(recipient);
        }
    }

    // An open copy has a `reason` only if it has stalled.
    let is_any_stuck = owing
        .iter()
        .any(|recipient| recipient.reason.is_some() && !recipient.withheld);
    if is_any_stuck {
        owing.retain(|recipient| recipient.reason.is_some());
    }
    Ok(owing
        .into_iter()
        .map(|recipient| recipient.name.clone())
        .collect())
}

/// Whether the message is an offer that is stuck, and has not been forwarded yet.
fn is_stuck_offer(cx: &Context, message: &Message) -> Result<bool> {
    let Some(task) = cx.db.tasks()?.get(&message.id)? else {
        return Ok(false);
    };
    Ok(task.one && task.state == TaskState::Stuck && !task.is_passed_on)
}

fn owes_answer(cx: &Context, message: &Message, recipient: &Recipient) -> Result<bool> {
    // A task that waits for prerequisites belongs to its recipient even while it is withheld. An
    // offer does not, once it has gone to another recipient.
    let has_prerequisites = !message.after.is_empty();
    let holds_offer = message.one && !recipient.withheld;
    if recipient.open && (has_prerequisites || holds_offer) {
        return Ok(true);
    }
    cx.db.messages()?.is_open(&message.id, &recipient.name)
}

/// Builds the message that passes `original` on to `to`, and relieves those names of their duty.
pub(super) fn compose_forward(
    original: &Message,
    to: Vec<Name>,
    relieved: Vec<Name>,
) -> (Content, Draft) {
    let moves_duty = !relieved.is_empty();
    let is_task = original.kind == MessageType::Request && moves_duty;
    let is_offer = is_task && original.one && to.len() > 1;
    let kind = match original.kind {
        MessageType::Request if !is_task => MessageType::Notification,
        kind => kind,
    };

    let draft = Draft {
        subject: original.subject.clone(),
        body: original.body.clone(),
        kind: Some(kind),
        priority: Some(original.priority),
        task: original.task.clone(),
        data: original.data.clone(),
        ack: original.ack_required && moves_duty,
        one: is_offer,
        failed: original.failed,
        // The text is in the history already.
        allow_secret: true,
        ..Draft::default()
    };

    let author = original.forwarded_from.as_ref().unwrap_or(&original.from);
    let mut content = Content {
        thread: Some(original.thread.clone()),
        forwards: Some(Forward {
            id: original.id.clone(),
            origin: author.clone(),
            relieves: relieved,
        }),
        one: is_offer,
        attachments: original.attachments.clone(),
        ..Content::new(to, String::new())
    };
    if is_task {
        content.after = original.after.clone();
        content.due = original.due;
    }
    (content, draft)
}
