//! Answering a message.

use anyhow::Result;

use super::forward_chain::{forwarded_copies, refuse_notice, taken_over};
use super::run::run;
use super::send::{Sent, post};
use super::{Actor, Context};
use crate::model::{Answer, Content, Draft, Message, MessageType};

pub fn reply(cx: &Context, actor: &Actor, id: &str, draft: Draft) -> Result<Sent> {
    run(cx, || {
        let original = cx.db.messages()?.find(id)?;
        let mut sent = answer(cx, actor, &original, draft)?;
        sent.remarks
            .extend(original.retracted.then(|| format!("{} had retracted {}", original.from, original.id.short())));
        Ok(sent)
    })
}

/// A response closes the request, and any that was forwarded to make it.
fn answer(cx: &Context, actor: &Actor, original: &Message, draft: Draft) -> Result<Sent> {
    refuse_notice(original)?;
    let mut copies = if actor.copy_of(original).is_none() { forwarded_copies(cx, original)? } else { Vec::new() };
    copies.retain(|copy| actor.copy_of(copy).is_some());
    let original = copies.last().unwrap_or(original);
    let mut answers: Vec<Answer> =
        actor.copy_of(original).map(|name| Answer { id: original.id.clone(), name }).into_iter().collect();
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
    let closes = draft.kind.is_none_or(|kind| kind == MessageType::Response);
    let content = Content {
        kind: MessageType::Response,
        task: original.task.clone(),
        reply_to: Some(original.id.clone()),
        thread: Some(original.thread.clone()),
        answers: if closes { answers } else { Vec::new() },
        ..Content::new(to, String::new())
    };
    post(cx, actor, content, draft)
}
