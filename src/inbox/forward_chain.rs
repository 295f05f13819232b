//! Following a message through its forwards.

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::model::{Answer, Author, EventKind, Forward, Id, Message, Name};

/// The copies that were forwarded from a message, and from those, oldest first.
pub fn forwarded_copies(cx: &Context, message: &Message) -> Result<Vec<Message>> {
    let (thread, mut copies) = (
        cx.db.messages()?.thread(&message.thread)?,
        Vec::<Message>::new(),
    );
    for other in thread
        .into_iter()
        .filter(|other| other.forwarded_from.is_some())
    {
        let source = forward_in(cx, &other.id)?.map(|forward| forward.id);
        if source.is_some_and(|id| id == message.id || copies.iter().any(|copy| copy.id == id)) {
            copies.push(other);
        }
    }
    Ok(copies)
}

fn forward_in(cx: &Context, id: &Id) -> Result<Option<Forward>> {
    Ok(cx
        .db
        .index()?
        .event(id)?
        .and_then(|event| match event.kind {
            EventKind::Sent(content) => content.forwards,
            _ => None,
        }))
}

/// For a copy that came with the duty to answer: who first asked, and the earlier copies that it stands for.
pub fn taken_over(cx: &Context, id: &Id) -> Result<Option<(Name, Vec<Answer>)>> {
    let (mut link, mut origin, mut relieved) = (id.clone(), None, Vec::new());
    while let Some(forward) = forward_in(cx, &link)?.filter(|it| !it.relieves.is_empty()) {
        relieved.extend(forward.relieves.into_iter().map(|name| Answer {
            id: forward.id.clone(),
            name,
        }));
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

/// Every message that is linked to this one by forwards, itself included: the original, and all copies of that.
pub fn whole_chain(cx: &Context, message: &Message) -> Result<Vec<Id>> {
    refuse_notice(message)?;
    let (thread, mut links) = (cx.db.messages()?.thread(&message.thread)?, Vec::new());
    for copy in &thread {
        let Some(Forward {
            id: source, origin, ..
        }) = forward_in(cx, &copy.id)?
        else {
            continue;
        };
        // A link that has not reached this clone leaves only the author and the content to go by.
        let is_missing = thread.iter().all(|it| it.id != source);
        let is_original = |it: &&Message| {
            is_missing
                && it.from == origin
                && it.forwarded_from.is_none()
                && (&it.body, &it.data) == (&copy.body, &copy.data)
        };
        links.extend(
            thread
                .iter()
                .filter(is_original)
                .map(|it| [it.id.clone(), source.clone()]),
        );
        links.push([source, copy.id.clone()]);
    }
    let mut chain = vec![message.id.clone()];
    while let Some(at) = links
        .iter()
        .position(|link| link.iter().any(|id| chain.contains(id)))
    {
        chain.extend(links.swap_remove(at));
    }
    Ok(thread
        .into_iter()
        .map(|it| it.id)
        .filter(|id| chain.contains(id))
        .collect())
}
