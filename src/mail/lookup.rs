//! Looking back at mail: one message, a thread, or a list a page at a time.

use std::cmp::Reverse;

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::inbox::marking::{mark_read, why_unmarked};
use crate::model::{Awaiting, Filter, Id, Message, Name};
use crate::session::{Actor, addresses_of};
use crate::sync::trouble;

pub use crate::store::index::Thread;

/// Which messages to list. Every part that is set must hold.
pub struct Listing {
    pub filter: Filter,
    /// The sender or a recipient.
    pub with: Option<Name>,
    pub words: Option<String>,
    pub awaiting: Option<Awaiting>,
}

/// Part of a long list, newest first.
pub struct Page<T> {
    pub items: Vec<T>,
    /// What to ask for as `before`, if there is more.
    pub next: Option<Id>,
}

impl<T> Page<T> {
    /// `items` runs past `limit` if there is more.
    pub(super) fn of(mut items: Vec<T>, limit: usize, id: impl Fn(&T) -> &Id) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self {
            next: items
                .last()
                .filter(|_| has_more)
                .map(|last| id(last).clone()),
            items,
        }
    }
}

/// The message that an id, or the start of one, names. It marks nothing.
pub fn message(cx: &Context, id: &str) -> Result<Message> {
    cx.db.messages()?.find(id)
}

/// Hands a message to `show`, and then marks it read if it is the actor's.
pub fn show(
    cx: &Context,
    actor: Option<&Actor>,
    id: &str,
    show: impl FnOnce(&Message) -> Result<()>,
) -> Result<()> {
    let message = cx.db.messages()?.find(id)?;
    show(&message)?;
    actor
        .filter(|actor| why_unmarked(cx, actor).is_none())
        .map_or(Ok(()), |actor| mark_read(cx, actor, &[message]))
}

/// The whole thread that a message is in, oldest first. It marks nothing.
pub fn thread(cx: &Context, id: &str) -> Result<Vec<Message>> {
    cx.db
        .messages()
        .and_then(|messages| messages.thread(&messages.find(id)?.thread))
}

/// Part of that thread. It marks nothing.
pub fn thread_page(
    cx: &Context,
    id: &str,
    before: Option<&Id>,
    limit: usize,
) -> Result<Page<Message>> {
    let of_root = |root: &Id| cx.db.listings()?.thread_before(root, before, limit + 1);
    let found = match cx.db.messages()?.find(id) {
        Ok(message) => of_root(&message.thread)?,
        // A thread outlives its first message, which gave it its id.
        Err(error) => id
            .parse()
            .ok()
            .map(|root| of_root(&root))
            .transpose()?
            .filter(|it| !it.is_empty())
            .ok_or(error)?,
    };
    Ok(Page::of(found, limit, |message| &message.id))
}

/// Hands the end of that thread to `show`, and then marks what is the actor's read.
pub fn show_thread(
    cx: &Context,
    actor: &Actor,
    id: &str,
    limit: usize,
    show: impl FnOnce(&Page<Message>) -> Result<()>,
) -> Result<()> {
    let page = thread_page(cx, id, None, limit)?;
    show(&page).and_then(|()| mark_read(cx, actor, &page.items))
}

pub fn threads(cx: &Context, before: Option<&Id>, limit: usize) -> Result<Page<Thread>> {
    Ok(Page::of(
        cx.db.listings()?.threads(before, limit + 1)?,
        limit,
        |thread| &thread.last.id,
    ))
}

/// What the actor has sent, oldest first.
pub fn sent(cx: &Context, actor: &Actor, filter: Filter) -> Result<Vec<Message>> {
    cx.db.listings()?.list(&Filter {
        from: Some(actor.name.clone()),
        ..filter
    })
}

/// Whether a message of ours has reached the remote. `None` where mail is not shared.
pub fn is_pushed(cx: &Context, message: &Message) -> Result<Option<bool>> {
    cx.settings()
        .is_shared()
        .then(|| Ok(!cx.db.pushed()?.is_unpushed(&message.id)?))
        .transpose()
}

/// Why the last sync of the mail branch failed, if it did.
pub fn sync_failure(cx: &Context) -> Option<String> {
    trouble::current(&cx.store)
        .filter(|_| cx.settings().pushes_mail_branch())
        .map(|trouble| trouble.why)
}

pub fn page(cx: &Context, listing: Listing, limit: usize) -> Result<Page<Message>> {
    let Listing {
        filter,
        with,
        words,
        awaiting,
    } = listing;
    if words.is_some() && awaiting.is_some() {
        return Err(Invalid.error(
            "a search cannot be narrowed to what is waiting",
            "leave out one of the two",
        ));
    }
    if with.is_some() && (filter.from.is_some() || filter.to.is_some()) {
        return Err(Invalid.error(
            "`with` does not go with `from` or `to`",
            "leave out one of them",
        ));
    }
    let filter = Filter {
        limit: Some(limit.saturating_add(1)),
        ..filter
    };
    let filters = filters_for_addresses(cx, &filter, with.as_ref())?;

    let (index, mut found) = (cx.db.index()?, Vec::new());
    // Only the search table can find tasks and types. It is in the order of arrival, so its pages must be too.
    let is_by_type = filter.kind.is_some()
        && filters
            .iter()
            .all(|it| it.to.is_none() && it.from.is_none());
    let is_search = awaiting.is_none() && (words.is_some() || filter.task.is_some() || is_by_type);
    // A search would take an unknown id to mean the start, and its caller would go round for ever.
    filter
        .before
        .iter()
        .try_for_each(|id| cx.db.messages()?.expect(id).map(drop))?;
    for filter in &filters {
        let messages = match awaiting {
            Some(awaiting) => cx.db.listings()?.awaiting(awaiting, filter)?,
            None if is_search => cx.db.search()?.search(words.as_slice(), filter)?,
            None => cx.db.listings()?.list(filter)?,
        };
        for message in messages {
            found.push((
                if is_search {
                    index.seq_of(&message.id)?
                } else {
                    message.clock
                },
                message,
            ));
        }
    }
    found.sort_by_key(|(rank, message)| Reverse((*rank, message.id.clone())));
    found.dedup_by(|a, b| a.1.id == b.1.id);
    Ok(Page::of(
        found.into_iter().map(|(_, message)| message).collect(),
        limit,
        |message| &message.id,
    ))
}

/// Splits a filter into one filter for each address of its recipient. If `with` is given, that
/// name is the recipient, and a last filter finds the mail that the name has sent.
pub(super) fn filters_for_addresses(
    cx: &Context,
    filter: &Filter,
    with: Option<&Name>,
) -> Result<Vec<Filter>> {
    let Some(recipient) = with.or(filter.to.as_ref()) else {
        return Ok(vec![filter.clone()]);
    };

    let mut filters = Vec::new();
    for address in addresses_of(cx, recipient)? {
        filters.push(Filter {
            to: Some(address),
            ..filter.clone()
        });
    }
    if let Some(name) = with {
        filters.push(Filter {
            from: Some(name.clone()),
            ..filter.clone()
        });
    }
    Ok(filters)
}
