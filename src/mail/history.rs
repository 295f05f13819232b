//! Looking back: events as the log and the live streams show them, and mail a page at a time.

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use super::identity::inboxes_of;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::model::{Author, Event, EventKind, Id, Message, Name, Time};
use crate::model::{Awaiting, Filter};
use crate::text;

#[derive(Clone, Serialize)]
pub struct LogEntry {
    pub id: Id,
    pub kind: &'static str,
    pub time: Time,
    pub actor: Name,
    pub by: Author,
    pub machine: String,
    /// One line, already escaped: the subject of its commit.
    pub summary: String,
    /// The messages that a receipt, retraction or purge is about.
    pub about: Vec<Id>,
    /// What a `sent` event sent.
    pub message: Option<Message>,
}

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
    pub fn of(mut items: Vec<T>, limit: usize, id: impl Fn(&T) -> &Id) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(|last| id(last).clone()), items }
    }
}

impl Context {
    pub fn page(&self, listing: Listing, limit: usize) -> Result<Page<Message>> {
        let Listing { filter, with, words, awaiting } = listing;
        if words.is_some() && awaiting.is_some() {
            return Err(Invalid.error("a search cannot be narrowed to what is waiting", "leave out one of the two"));
        }
        if with.is_some() && (filter.from.is_some() || filter.to.is_some()) {
            return Err(Invalid.error("`with` does not go with `from` or `to`", "leave out one of them"));
        }
        let filter = Filter { limit: Some(limit.saturating_add(1)), ..filter };
        let mut filters = Vec::new();
        match with.as_ref().or(filter.to.as_ref()) {
            Some(name) => {
                filters
                    .extend(self.addresses_of(name)?.into_iter().map(|to| Filter { to: Some(to), ..filter.clone() }));
            }
            None => filters.push(filter.clone()),
        }
        filters.extend(with.map(|name| Filter { from: Some(name), ..filter.clone() }));

        let (index, mut found) = (self.store.index()?, Vec::new());
        // Only the search index has tasks and types. It goes by arrival, and so must its pages.
        let is_by_type = filter.kind.is_some() && filters.iter().all(|it| it.to.is_none() && it.from.is_none());
        let is_search = awaiting.is_none() && (words.is_some() || filter.task.is_some() || is_by_type);
        // A search would take an unknown id to mean the start, and its caller would go round for ever.
        filter.before.iter().try_for_each(|id| crate::store::index::Messages(&*index).expect(id).map(drop))?;
        for filter in &filters {
            let messages = match awaiting {
                Some(awaiting) => crate::store::index::Listings(&*index).awaiting(awaiting, filter)?,
                None if is_search => crate::store::index::Search(&*index).search(words.as_slice(), filter)?,
                None => crate::store::index::Listings(&*index).list(filter)?,
            };
            for message in messages {
                found.push((if is_search { index.seq_of(&message.id)? } else { message.clock }, message));
            }
        }
        found.sort_by_key(|(rank, message)| Reverse((*rank, message.id.clone())));
        found.dedup_by(|a, b| a.1.id == b.1.id);
        Ok(Page::of(found.into_iter().map(|(_, message)| message).collect(), limit, |message| &message.id))
    }

    /// The addresses whose mail a name reads.
    pub fn addresses_of(&self, name: &Name) -> Result<Vec<Name>> {
        let is_person = !name.is_human() && (self.store.names()?.is_person_here(name)? || *name == self.person()?);
        Ok(inboxes_of(name, is_person))
    }

    /// Whether one of the names did it, gets it, or should know what became of a message.
    pub fn concerns(&self, event: &Event, names: &[Name]) -> Result<bool> {
        let is_among = |to: &[Name]| to.iter().any(|name| names.contains(name));
        if names.contains(&event.head.actor) || matches!(&event.kind, EventKind::Sent(content) if is_among(&content.to))
        {
            return Ok(true);
        }
        for id in event.kind.about() {
            let Some(message) = self.store.messages()?.message(id)? else { continue };
            if names.contains(&message.from)
                || (matches!(event.kind, EventKind::Retracted { .. }) && is_among(&message.to))
            {
                return Ok(true);
            }
        }
        // What a purge was about is gone, so everyone is told.
        Ok(matches!(event.kind, EventKind::Purged { .. }))
    }

    pub fn log_entry(&self, event: &Event) -> Result<LogEntry> {
        let index = self.store.index()?;
        Ok(LogEntry {
            id: event.id.clone(),
            kind: event.kind.name(),
            time: event.head.time,
            actor: event.head.actor.clone(),
            by: event.head.by,
            machine: crate::store::index::Names(&*index).machine_label(&event.head.machine)?.0,
            summary: text::describe(event),
            about: event.kind.about().to_vec(),
            message: if matches!(event.kind, EventKind::Sent(_)) {
                crate::store::index::Messages(&*index).message(&event.id)?
            } else {
                None
            },
        })
    }
}
