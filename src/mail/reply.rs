//! Replying to a message, and saying what a reply did.
//!
//! A reply of the type `response`, which is the default, closes the actor's copy of a request. If
//! that copy was forwarded to the actor, the reply also closes the copies that it came from, and
//! goes to whoever first asked.

use anyhow::Result;

use super::post::post;
use crate::agents::who;
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, inherited_duty, refuse_notice};
use crate::model::{Answer, Content, Draft, Message, MessageType, Name, Recipient, TaskState};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::text;

/// Replies to the message that an id, or a prefix of an id, names.
pub fn reply(cx: &Context, actor: &Actor, id: &str, draft: Draft) -> Result<Sent> {
    let original = cx.db.messages()?.find(id)?;
    let mut sent = post(cx, actor, draft, |draft| {
        address_reply(cx, actor, &original, draft)
    })?;

    if original.retracted {
        let note = format!("{} had retracted {}", original.from, original.id.short());
        sent.notes.push(note);
    }
    Ok(sent)
}

/// Decides a reply's recipients, its thread, and the copies that it closes.
fn address_reply(cx: &Context, actor: &Actor, named: &Message, draft: &Draft) -> Result<Content> {
    refuse_notice(named)?;
    let forwarded = copy_forwarded_to_actor(cx, actor, named)?;
    let original = forwarded.as_ref().unwrap_or(named);
    let Route { to, mut answers } = find_route(cx, actor, original)?;

    let is_response = draft.kind.is_none_or(|kind| kind == MessageType::Response);
    if !is_response {
        answers.clear();
    } else if has_other_holder(actor, original) {
        cx.add_note(format!(
            "{} does not hold {}, so this reply does not close it",
            actor.name,
            original.id.short()
        ));
        answers.clear();
    }

    if draft.one || !draft.after.is_empty() {
        return Err(Invalid.error(
            "a reply cannot go to one, or wait for others",
            "assign a new task",
        ));
    }
    Ok(Content {
        kind: MessageType::Response,
        task: original.task.clone(),
        reply_to: Some(original.id.clone()),
        thread: Some(original.thread.clone()),
        answers,
        ..Content::new(to, String::new())
    })
}

/// The latest forward of a message that reached the actor, unless the actor holds the message
/// itself. So an agent can answer a forwarded request under the id of the original.
fn copy_forwarded_to_actor(
    cx: &Context,
    actor: &Actor,
    message: &Message,
) -> Result<Option<Message>> {
    if let Some(recipient) = own_copy(actor, message)
        && !recipient.forwarded
    {
        return Ok(None);
    }

    let copies = forwarded_copies(cx, message)?;
    Ok(copies
        .into_iter()
        .rfind(|copy| actor.recipient_address(copy).is_some()))
}

/// Where a reply goes, and which copies it would close as an answer.
struct Route {
    to: Vec<Name>,
    answers: Vec<Answer>,
}

fn find_route(cx: &Context, actor: &Actor, original: &Message) -> Result<Route> {
    let Some(own_address) = actor.recipient_address(original) else {
        // A reply to the actor's own message follows it to the same recipients.
        let to = if original.from == actor.name {
            original.to.clone()
        } else {
            vec![original.from.clone()]
        };
        return Ok(Route {
            to,
            answers: Vec::new(),
        });
    };

    let mut route = Route {
        to: vec![original.from.clone()],
        answers: vec![Answer {
            id: original.id.clone(),
            name: own_address,
        }],
    };
    if let Some((first_asker, relieved)) = inherited_duty(cx, &original.id)? {
        route.to = vec![first_asker];
        route.answers.extend(relieved);
    }
    Ok(route)
}

/// Whether the actor is a recipient of a task that is not the actor's to answer: an offer that the
/// actor does not hold, or a request that has been forwarded to someone else.
fn has_other_holder(actor: &Actor, message: &Message) -> bool {
    let Some(recipient) = own_copy(actor, message) else {
        return false;
    };
    let is_withheld_offer = message.one && recipient.withheld;
    let is_forwarded_request = message.kind == MessageType::Request && recipient.forwarded;
    is_withheld_offer || is_forwarded_request
}

fn own_copy<'a>(actor: &Actor, message: &'a Message) -> Option<&'a Recipient> {
    let address = actor.recipient_address(message)?;
    message.recipient(&address)
}

/// For the line that confirms any send: where each copy stands, and what a reply did to its task.
pub fn describe_sent(cx: &Context, message: &Message) -> String {
    // The message is sent, so a failed lookup only makes the line shorter.
    let effect = describe_effect_on_task(cx, message).unwrap_or(None);
    let destinations = who::describe_recipients(cx, message);
    match effect {
        Some(effect) => format!("{destinations}; {effect}"),
        None => destinations,
    }
}

/// What a reply did to its task. `None` if it replies to no task, or to a cancelled one.
fn describe_effect_on_task(cx: &Context, reply: &Message) -> Result<Option<String>> {
    let Some(id) = &reply.reply_to else {
        return Ok(None);
    };
    let Some(task) = cx.db.tasks()?.get(id)? else {
        return Ok(None);
    };
    let Some(request) = cx.db.messages()?.message(id)? else {
        return Ok(None);
    };
    if task.state == TaskState::Cancelled {
        return Ok(None);
    }

    let title = text::line(&task.title(), 80);
    let outcome = if reply.failed { "failed" } else { "done" };
    let is_answer = request
        .recipients
        .iter()
        .any(|recipient| recipient.answer.as_ref() == Some(&reply.id));

    let effect = if is_answer && task.state.is_open() {
        format!("closed your part of {title} as {outcome}")
    } else if is_answer {
        format!("closed {title} as {outcome}")
    } else if task.state.is_open() {
        format!("{title} stays open")
    } else {
        format!("{title} was closed already, as {}", task.state)
    };
    Ok(Some(effect))
}
