//! Looking back at mail: one message, a thread, or a list a page at a time.
//!
//! An `id` that is given as text may be a prefix of an id, or a task's label. Only
//! [`show_message`] and [`show_thread`] mark mail as read.

use std::cmp::Reverse;

use anyhow::Result;

use super::address::try_to_fetch;
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::inbox::marking::{mark_read, why_unmarked};
use crate::model::{Awaiting, Filter, Id, Message, Name};
use crate::rules::presence::{REPORT_INTERVAL, has_silent};
use crate::session::{Actor, addresses_of};
use crate::sync::{failure, machines, pace};
use crate::tasks::find;

pub use crate::store::index::Thread;

/// Which messages to list. Every condition that is set must hold.
pub struct MessageQuery {
    pub filter: Filter,
    /// The sender or a recipient.
    pub with: Option<Name>,
    /// The words to search for.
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
    /// Cuts `items` to `limit`. Callers read one item more than that, to learn whether there is
    /// more.
    fn new(mut items: Vec<T>, limit: usize, id_of: impl Fn(&T) -> &Id) -> Self {
        if items.len() <= limit {
            return Self { items, next: None };
        }

        items.truncate(limit);
        let next = items.last().map(|last| id_of(last).clone());
        Self { items, next }
    }
}

impl Page<Message> {
    pub(super) fn of_messages(messages: Vec<Message>, limit: usize) -> Self {
        Self::new(messages, limit, |message| &message.id)
    }
}

pub fn find_message(cx: &Context, id: &str) -> Result<Message> {
    find::message(cx, None, id)
}

/// The message that the actor has sent with this key.
pub fn sent_with_key(cx: &Context, actor: &Actor, key: &str) -> Result<Message> {
    let message = cx.db.messages()?.find_by_key(&actor.name, key)?;
    message.ok_or_else(|| {
        NotFound.error(
            format!("{} has sent nothing with that key", actor.name),
            "send the message again with the same key",
        )
    })
}

/// Loads the listed messages whole, each only when it is asked for. One that has been purged since
/// it was listed is left out.
pub fn load_each(cx: &Context, listed: &[Message]) -> impl Iterator<Item = Result<Message>> {
    listed
        .iter()
        .filter_map(|message| load_listed(cx, message).transpose())
}

fn load(cx: &Context, id: &Id) -> Result<Option<Message>> {
    cx.db.messages()?.message(id)
}

/// Loads one listed message whole, unless it has been purged since.
pub fn load_listed(cx: &Context, listed: &Message) -> Result<Option<Message>> {
    // A notice that was listed for one name must not turn into another name's.
    let reader = match listed.to.as_slice() {
        [name] => Some(name),
        _ => None,
    };
    cx.db.messages()?.message_for(&listed.id, reader)
}

/// Passes a message to `show`, and then marks it read if it is the actor's.
pub fn show_message(
    cx: &Context,
    actor: Option<&Actor>,
    id: &str,
    show: impl FnOnce(&Message) -> Result<()>,
) -> Result<()> {
    let message = find::message(cx, actor.map(|actor| &actor.name), id)?;
    show(&message)?;

    if let Some(actor) = actor
        && why_unmarked(cx, actor).is_none()
    {
        mark_read(cx, actor, &[message])?;
    }
    Ok(())
}

/// The whole thread that a message is in, oldest first. Each message is loaded only when it is asked
/// for.
pub fn thread(cx: &Context, id: &str) -> Result<impl Iterator<Item = Result<Message>>> {
    let root = find_message(cx, id)?.thread;
    let ids = cx.db.messages()?.thread_ids(&root)?;
    Ok(ids.into_iter().filter_map(|id| load(cx, &id).transpose()))
}

/// One page of the thread that a message is in, listed without the bodies.
pub fn thread_page(
    cx: &Context,
    id: &str,
    before: Option<&Id>,
    limit: usize,
) -> Result<Page<Message>> {
    let listings = cx.db.listings()?;
    let lookup_error = match find_message(cx, id) {
        Ok(message) => {
            let messages = listings.thread_before(&message.thread, before, limit + 1)?;
            return Ok(Page::of_messages(messages, limit));
        }
        Err(error) => error,
    };

    // A thread has the id of its first message, and outlives that message.
    if let Ok(root) = id.parse::<Id>() {
        let messages = listings.thread_before(&root, before, limit + 1)?;
        if !messages.is_empty() {
            return Ok(Page::of_messages(messages, limit));
        }
    }
    Err(lookup_error)
}

/// Passes the newest page of a thread to `show`, and then marks the actor's mail in it as read.
pub fn show_thread(
    cx: &Context,
    actor: &Actor,
    id: &str,
    limit: usize,
    show: impl FnOnce(&Page<Message>) -> Result<()>,
) -> Result<()> {
    let page = thread_page(cx, id, None, limit)?;
    show(&page)?;
    mark_read(cx, actor, &page.items)
}

/// One page of the list of all threads, listed without the bodies.
pub fn thread_list_page(cx: &Context, before: Option<&Id>, limit: usize) -> Result<Page<Thread>> {
    let threads = cx.db.listings()?.threads(before, limit + 1)?;
    Ok(Page::new(threads, limit, |thread| &thread.last.id))
}

/// What the actor has sent, oldest first.
pub fn sent_by(cx: &Context, actor: &Actor, mut filter: Filter) -> Result<Vec<Message>> {
    filter.from = Some(actor.name.clone());
    cx.db.listings()?.list(&filter)
}

/// Whether a message of ours has reached the remote. `None` where mail is not shared.
pub fn is_pushed(cx: &Context, message: &Message) -> Result<Option<bool>> {
    if !cx.settings().is_shared() {
        return Ok(None);
    }
    let is_unpushed = cx.db.pushed()?.is_unpushed(&message.id)?;
    let is_refused = cx.db.refusals()?.has(&message.id)?;
    Ok(Some(!is_unpushed && !is_refused))
}

/// Fetches if another machine seems silent, and that may only be because we have not been listening.
pub fn fetch_if_out_of_touch(cx: &Context) -> Result<()> {
    let reports = machines::reported_presence(&cx.db)?;
    let seems_silent = reports.iter().any(|report| has_silent(&report.states));
    if seems_silent && cx.now().since(pace::last_fetch(&cx.db)?) >= REPORT_INTERVAL {
        try_to_fetch(cx);
    }
    Ok(())
}

/// Why the last sync of the mail branch failed, if it did.
pub fn sync_failure(cx: &Context) -> Option<String> {
    if !cx.settings().pushes_mail_branch() {
        return None;
    }
    let failure = failure::current(&cx.store)?;
    Some(failure.why)
}

/// One page of the messages that a listing selects.
pub fn message_page(
    cx: &Context,
    mut listing: MessageQuery,
    limit: usize,
) -> Result<Page<Message>> {
    check_listing(&listing)?;
    listing.filter.limit = Some(limit.saturating_add(1));
    // The index is walked by one name, and `from` or `to` comes first. `with` then sifts the result.
    if names_sender_or_recipient(&listing.filter)
        && let Some(name) = listing.with.take()
    {
        listing.filter.parties = addresses_of(cx, &name)?;
    }
    let filters = filters_for_addresses(cx, &listing.filter, listing.with.as_ref())?;
    let uses_search = needs_search_table(&listing, &filters);
    let index = cx.db.index()?;

    // A search would take an unknown id to mean the start, and its caller would page for ever.
    if let Some(before) = &listing.filter.before {
        cx.db.messages()?.expect(before)?;
    }

    let mut ranked = Vec::new();
    for filter in &filters {
        let messages = match listing.awaiting {
            Some(awaiting) => cx.db.listings()?.awaiting(awaiting, filter)?,
            None if uses_search => cx.db.search()?.search(listing.words.as_slice(), filter)?,
            None => cx.db.listings()?.list(filter)?,
        };
        for message in messages {
            // The search table is in the order of arrival, so its pages must be in that order too.
            let rank = if uses_search {
                index.seq_of(&message.id)?
            } else {
                message.clock
            };
            ranked.push((rank, message));
        }
    }

    ranked.sort_by_key(|(rank, message)| Reverse((*rank, message.id.clone())));
    let mut messages: Vec<Message> = ranked.into_iter().map(|(_, message)| message).collect();
    messages.dedup_by(|a, b| a.id == b.id);
    Ok(Page::of_messages(messages, limit))
}

fn check_listing(listing: &MessageQuery) -> Result<()> {
    if listing.words.is_some() && listing.awaiting.is_some() {
        return Err(Invalid.error(
            "a search cannot be narrowed to what is waiting",
            "leave out one of the two",
        ));
    }

    Ok(())
}

/// Only the search table can find mail by its words, by its task's label or by its type alone.
fn needs_search_table(listing: &MessageQuery, filters: &[Filter]) -> bool {
    if listing.awaiting.is_some() {
        return false;
    }
    let is_by_type_alone =
        listing.filter.kind.is_some() && !filters.iter().any(names_sender_or_recipient);
    listing.words.is_some() || listing.filter.task.is_some() || is_by_type_alone
}

fn names_sender_or_recipient(filter: &Filter) -> bool {
    filter.from.is_some() || filter.to.is_some()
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
