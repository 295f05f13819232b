//! Answering a message.

use anyhow::Result;

use super::send::post;
use crate::agents::who;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, refuse_notice, taken_over};
use crate::model::{Answer, Content, Draft, Message, MessageType, Recipient, TaskState};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::text;

pub fn reply(cx: &Context, actor: &Actor, id: &str, draft: Draft) -> Result<Sent> {
    let original = cx.db.messages()?.find(id)?;
    let mut sent = post(cx, actor, draft, |draft| {
        answer(cx, actor, &original, draft)
    })?;
    sent.remarks.extend(
        original
            .retracted
            .then(|| format!("{} had retracted {}", original.from, original.id.short())),
    );
    Ok(sent)
}

/// A response closes the request, and any that was forwarded to make it.
fn answer(cx: &Context, actor: &Actor, original: &Message, draft: &Draft) -> Result<Content> {
    refuse_notice(original)?;
    let own = |message: &Message| {
        actor
            .copy_of(message)
            .and_then(|name| message.recipient(&name).cloned())
    };
    let mut copies = if own(original).is_none_or(|it| it.forwarded) {
        forwarded_copies(cx, original)?
    } else {
        Vec::new()
    };
    copies.retain(|copy| actor.copy_of(copy).is_some());
    let original = copies.last().unwrap_or(original);
    let mut answers: Vec<Answer> = actor
        .copy_of(original)
        .map(|name| Answer {
            id: original.id.clone(),
            name,
        })
        .into_iter()
        .collect();
    let mut to = vec![original.from.clone()];
    if answers.is_empty() && original.from == actor.name {
        to.clone_from(&original.to);
    }
    if !answers.is_empty()
        && let Some((origin, relieved)) = taken_over(cx, &original.id)?
    {
        answers.extend(relieved);
        to = vec![origin];
    }
    let mut closes = draft.kind.is_none_or(|kind| kind == MessageType::Response);
    let is_anothers = |it: Recipient| {
        (original.one && it.withheld) || (it.forwarded && original.kind == MessageType::Request)
    };
    if closes && own(original).is_some_and(is_anothers) {
        cx.remark(format!(
            "{} does not hold {}, so this reply does not close it",
            actor.name,
            original.id.short()
        ));
        closes = false;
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
        answers: if closes { answers } else { Vec::new() },
        ..Content::new(to, String::new())
    })
}

/// For the line that confirms any send: where each copy stands, and what a reply did to its task.
pub fn confirmation(cx: &Context, message: &Message) -> String {
    let closing = closing(cx, message)
        .ok()
        .flatten()
        .map(|it| format!("; {it}"))
        .unwrap_or_default();
    who::destinations(cx, message) + &closing
}

/// What a reply did to the task that it answers, if it answers one.
fn closing(cx: &Context, reply: &Message) -> Result<Option<String>> {
    let Some(id) = &reply.reply_to else {
        return Ok(None);
    };
    let (Some(task), Some(request)) = (cx.db.tasks()?.get(id)?, cx.db.messages()?.message(id)?)
    else {
        return Ok(None);
    };
    let (title, outcome) = (
        text::line(&task.title(), 80),
        if reply.failed { "failed" } else { "done" },
    );
    Ok(Some(
        match request
            .recipients
            .iter()
            .any(|it| it.answer.as_ref() == Some(&reply.id))
        {
            _ if task.state == TaskState::Cancelled => return Ok(None),
            true if task.state.is_open() => format!("closed your part of {title} as {outcome}"),
            true => format!("closed {title} as {outcome}"),
            false if task.state.is_open() => format!("{title} stays open"),
            false => format!("{title} was closed already, as {}", task.state),
        },
    ))
}
