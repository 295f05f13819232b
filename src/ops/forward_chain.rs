//! Following a message through its forwards, and telling its first sender when it is stuck.

use anyhow::Result;

use super::Context;
use crate::error::FaultKind::Invalid;
use crate::files::Survive;
use crate::model::{Answer, Author, EventKind, Forward, Id, Message, Name, Stall};

/// The copies that were forwarded from a message, and from those, oldest first.
pub fn forwarded_copies(cx: &Context, message: &Message) -> Result<Vec<Message>> {
    let (thread, mut copies) = (cx.db.messages()?.thread(&message.thread)?, Vec::<Message>::new());
    for other in thread.into_iter().filter(|other| other.forwarded_from.is_some()) {
        let source = forward_in(cx, &other.id)?.map(|forward| forward.id);
        if source.is_some_and(|id| id == message.id || copies.iter().any(|copy| copy.id == id)) {
            copies.push(other);
        }
    }
    Ok(copies)
}

fn forward_in(cx: &Context, id: &Id) -> Result<Option<Forward>> {
    Ok(cx.db.index()?.event(id)?.and_then(|event| match event.kind {
        EventKind::Sent(content) => content.forwards,
        _ => None,
    }))
}

/// For a copy that came with the duty to answer: who first asked, and the earlier copies that it stands for.
pub fn taken_over(cx: &Context, id: &Id) -> Result<Option<(Name, Vec<Answer>)>> {
    let (mut link, mut origin, mut relieved) = (id.clone(), None, Vec::new());
    while let Some(forward) = forward_in(cx, &link)?.filter(|it| !it.relieves.is_empty()) {
        relieved.extend(forward.relieves.into_iter().map(|name| Answer { id: forward.id.clone(), name }));
        (origin, link) = (Some(forward.origin), forward.id);
    }
    Ok(origin.map(|origin| (origin, relieved)))
}

pub fn refuse_notice(message: &Message) -> Result<()> {
    match message.by {
        Author::System => Err(Invalid.error(
            format!("{} is a notice from agent-mail itself", message.id.short()),
            "use the id of the message that it is about",
        )),
        _ => Ok(()),
    }
}

/// Tells the sender, once for each reason, that `name` is not getting to a message.
pub fn report_stall(cx: &Context, name: &Name, message: &Message, why: Stall) -> Result<()> {
    if cx.db.messages()?.has_stalled(&message.id, name, why)? {
        return Ok(());
    }
    let tell = taken_over(cx, &message.id)?.map_or(message.from.clone(), |(origin, _)| origin);
    cx.spool(name, Author::Agent, EventKind::Stalled { message: message.id.clone(), tell, why }, Survive::Kill)
}
