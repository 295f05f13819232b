//! Following a message through its forwards.
//!
//! A forward is a new message in the same thread, whose event names the message that it copies.
//! Following those names backwards finds who first asked, and following them forwards finds every
//! copy. A chain may have gaps, since not all of its events need have reached this clone.
//!
//! Who owes the answer to a *task* is not found here, but in the task itself.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::model::{Answer, Author, EventKind, Forward, Id, Message, Name};

/// The copies that were forwarded from a message, and from those copies in turn, oldest first.
pub fn forwarded_copies(cx: &Context, message: &Message) -> Result<Vec<Message>> {
    let thread = cx.db.messages()?.thread(&message.thread)?;

    let mut copies: Vec<Message> = Vec::new();
    for candidate in thread {
        if candidate.forwarded_from.is_none() {
            continue;
        }
        let Some(source) = source_of(cx, &candidate.id)? else {
            continue;
        };
        if source.id == message.id || copies.iter().any(|copy| copy.id == source.id) {
            copies.push(candidate);
        }
    }
    Ok(copies)
}

/// What a message was forwarded from, or `None` if the message is no forward or is not here.
fn source_of(cx: &Context, id: &Id) -> Result<Option<Forward>> {
    let Some(event) = cx.db.index()?.event(id)? else {
        return Ok(None);
    };
    match event.kind {
        EventKind::Sent(content) => Ok(content.forwards),
        _ => Ok(None),
    }
}

/// The duty to answer or to ack, as it has come down a chain of forwards.
pub struct InheritedDuty {
    /// Who first sent the message.
    pub asker: Name,
    /// The copies that an answer to the last copy also closes.
    pub earlier_copies: Vec<Answer>,
}

/// Returns `None` for a message that came with no duty.
pub fn inherited_duty(cx: &Context, id: &Id) -> Result<Option<InheritedDuty>> {
    let mut asker = None;
    let mut earlier_copies = Vec::new();

    let mut current = id.clone();
    while let Some(source) = source_of(cx, &current)?
        && !source.relieves.is_empty()
    {
        for name in source.relieves {
            earlier_copies.push(Answer {
                id: source.id.clone(),
                name,
                try_id: None,
            });
        }
        asker = Some(source.origin);
        current = source.id;
    }

    Ok(asker.map(|asker| InheritedDuty {
        asker,
        earlier_copies,
    }))
}

/// Fails for a notice, which cannot be answered, forwarded or purged as other messages can.
pub fn refuse_notice(message: &Message) -> Result<()> {
    if message.by == Author::System {
        return Err(Invalid.error(
            format!("{} is a notice from agent-mail itself", message.id.short()),
            "use the id of the message that it is about",
        ));
    }
    Ok(())
}

/// A message, and a copy that was forwarded from it.
struct ChainLink {
    source: Id,
    copy: Id,
}

impl ChainLink {
    fn touches(&self, chain: &[Id]) -> bool {
        chain.contains(&self.source) || chain.contains(&self.copy)
    }
}

/// Every message that forwards connect to this one, in the order of the thread: the original, and
/// all copies of the original. The message itself is among them.
pub fn whole_chain(cx: &Context, message: &Message) -> Result<Vec<Id>> {
    refuse_notice(message)?;
    let thread = cx.db.messages()?.thread(&message.thread)?;
    let mut links = links_in_thread(cx, &thread)?;

    let mut chain = vec![message.id.clone()];
    while let Some(position) = links.iter().position(|link| link.touches(&chain)) {
        let link = links.swap_remove(position);
        chain.push(link.source);
        chain.push(link.copy);
    }

    let thread_ids = thread.into_iter().map(|message| message.id);
    Ok(thread_ids.filter(|id| chain.contains(id)).collect())
}

fn links_in_thread(cx: &Context, thread: &[Message]) -> Result<Vec<ChainLink>> {
    let mut links = Vec::new();
    for copy in thread {
        let Some(source) = source_of(cx, &copy.id)? else {
            continue;
        };

        // If the source has not reached this clone, only the author and the content show which
        // message the source was itself copied from.
        let is_source_here = thread.iter().any(|message| message.id == source.id);
        if !is_source_here {
            for candidate in thread {
                if looks_like_original(candidate, copy, &source.origin) {
                    links.push(ChainLink {
                        source: candidate.id.clone(),
                        copy: source.id.clone(),
                    });
                }
            }
        }

        links.push(ChainLink {
            source: source.id,
            copy: copy.id.clone(),
        });
    }
    Ok(links)
}

fn looks_like_original(candidate: &Message, copy: &Message, author: &Name) -> bool {
    candidate.from == *author
        && candidate.forwarded_from.is_none()
        && candidate.body == copy.body
        && candidate.data == copy.data
}
