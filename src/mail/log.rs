//! Events as the log and the live streams show them.

use std::time::Duration;

use anyhow::{Error, Result};
use serde_json::{Value, json};

use super::waiting::{Limits, poll, until};
use crate::context::{Context, store_has_gone};
use crate::json::Json;
use crate::model::{Event, EventKind, Filter, Name};
use crate::platform::clock::Instant;
use crate::session::addresses_of;
use crate::store::index::Resumed;
use crate::text;

pub use crate::store::index::Cursor;

/// How often the remote is looked at for a stream. A page stays open all day.
const REMOTE_POLL: Duration = Duration::from_secs(15);

/// The latest events that pass the filter, oldest first.
pub fn latest(cx: &Context, filter: &Filter) -> Result<Vec<Event>> {
    Ok(numbered(cx, filter)?
        .into_iter()
        .map(|(_, event)| event)
        .collect())
}

fn numbered(cx: &Context, filter: &Filter) -> Result<Vec<(i64, Event)>> {
    if !filter.is_about_mail() {
        return cx.db.index()?.latest_events(filter);
    }
    // A receipt that is late enough may be of a message that is not.
    let (filter_of_mail, mut events) = (
        Filter {
            since: None,
            ..filter.clone()
        },
        Vec::new(),
    );
    for message in cx.db.search()?.search(&[], &filter_of_mail)? {
        events.extend(
            cx.db
                .index()?
                .event(&message.id)?
                .into_iter()
                .chain(cx.db.messages()?.trail(&message.id)?),
        );
    }
    events.retain(|event| filter.covers(event.head.time));
    events.sort_by_key(|event| (event.head.clock, event.id.clone()));
    events.dedup_by(|a, b| a.id == b.id);
    let latest = events.split_off(
        events
            .len()
            .saturating_sub(filter.limit.unwrap_or(usize::MAX)),
    );
    latest
        .into_iter()
        .map(|event| Ok((cx.db.index()?.seq_of(&event.id)?, event)))
        .collect()
}

/// Whether it is a message that passes the filter, or says what became of one.
fn passes(cx: &Context, event: &Event, filter: &Filter) -> Result<bool> {
    let mut ids = [event.kind.about(), std::slice::from_ref(&event.id)].concat();
    if let EventKind::Sent(content) = &event.kind {
        ids.extend(
            content
                .answers
                .iter()
                .map(|it| it.id.clone())
                .chain(content.forwards.iter().map(|it| it.id.clone())),
        );
    }
    let filter_of_mail = Filter {
        since: None,
        until: None,
        ..filter.clone()
    };
    let is_wanted = || {
        anyhow::Ok(
            cx.db
                .messages()?
                .messages(ids)?
                .iter()
                .any(|it| filter_of_mail.accepts(it)),
        )
    };
    Ok(filter.covers(event.head.time) && (!filter.is_about_mail() || is_wanted()?))
}

/// Hands the latest events to `show`, and then each batch as it comes. `None` says that events may have been skipped,
/// because trust has changed or the index was rebuilt.
pub fn follow(
    cx: &Context,
    filter: &Filter,
    mut show: impl FnMut(Option<&[Event]>) -> Result<()>,
) -> Result<()> {
    let events = |numbered: Vec<(i64, Event)>| {
        let wanted = |(_, event)| {
            passes(cx, &event, filter)
                .map(|passes| passes.then_some(event))
                .transpose()
        };
        numbered
            .into_iter()
            .filter_map(wanted)
            .collect::<Result<Vec<_>>>()
    };
    let mut cursor = end(cx)?;
    // What came after the cursor is left to the loop, which would otherwise show it a second time.
    let mut first = numbered(cx, filter)?;
    first.retain(|(seq, _)| cursor.has_passed(*seq));
    show(Some(&events(first)?))?;
    let look = || loop {
        let Resumed {
            from,
            events: batch,
        } = cx.db.stream()?.resume(&cursor, 1000)?;
        if from != cursor {
            cursor = cx.db.stream()?.end()?;
            show(None)?;
            continue;
        }
        let Some((seq, last)) = batch.last() else {
            return Ok(None::<()>);
        };
        cursor = cursor.moved_to(*seq, &last.id);
        show(Some(&events(batch)?))?;
    };
    until(cx, &Limits::within(Duration::MAX), look).map(drop)
}

/// The place after the last event.
pub fn end(cx: &Context) -> Result<Cursor> {
    cx.db.stream()?.end()
}

/// Calls `tell` with the end whenever it may have moved, for as long as there is a store. While `tell` says that
/// somebody listens, the remote is polled too.
pub fn watch_end(first: &Context, mut tell: impl FnMut(Cursor) -> bool) -> Error {
    let (store, mut polled, mut last_failure) = (&first.store, Instant::now(), None);
    let (watch, home) = (store.watchers.watch(), store.sessions.home());
    // The project may be moved or deleted under us, and we must not write it back.
    while store.project.has_store() && store.sessions.home() == home {
        let looked = first.for_caller().and_then(|cx| {
            cx.refresh()?;
            let is_due = tell(cx.db.stream()?.end()?) && polled.elapsed() >= REMOTE_POLL;
            polled = if is_due { Instant::now() } else { polled };
            poll(&cx, is_due)
        });
        let failure = looked.as_ref().err().map(Error::to_string);
        if let (Err(error), true) = (&looked, failure != last_failure) {
            first.log("serve", error);
        }
        last_failure = failure;
        watch.wait(Duration::MAX);
    }
    store_has_gone()
}

pub struct Batch {
    /// Where it starts. That is not the cursor that was given if the index has been numbered anew.
    pub from: Cursor,
    /// Each event as JSON, with the place after it.
    pub items: Vec<(Value, Cursor)>,
    pub to: Cursor,
}

/// Up to `limit` events after a cursor, less those that do not concern `name`.
pub fn after(cx: &Context, cursor: &Cursor, name: Option<&Name>, limit: usize) -> Result<Batch> {
    let names = name.map(|name| addresses_of(cx, name)).transpose()?;
    let Resumed { from, events } = cx.db.stream()?.resume(cursor, limit)?;
    let mut batch = Batch {
        to: from.clone(),
        from,
        items: Vec::new(),
    };
    for (seq, event) in events {
        batch.to = batch.to.moved_to(seq, &event.id);
        if names
            .as_ref()
            .map_or(Ok(true), |names| concerns(cx, &event, names))?
        {
            batch.items.push((entry(cx, &event)?, batch.to.clone()));
        }
    }
    Ok(batch)
}

/// An event as JSON.
pub fn entry(cx: &Context, event: &Event) -> Result<Value> {
    let message = if matches!(event.kind, EventKind::Sent(_)) {
        cx.db.messages()?.message(&event.id)?
    } else {
        None
    };
    let head = &event.head;
    let machine = cx.db.names()?.machine_label(&head.machine)?.label;
    Ok(json!({
        "id": event.id, "kind": event.kind.name(), "time": head.time, "actor": head.actor, "by": head.by,
        "machine": machine, "summary": text::describe(event), "about": event.kind.about(), "message": message.json(),
        "site": head.site.json(),
    }))
}

/// Whether one of the names did it, gets it, or should know what became of a message.
fn concerns(cx: &Context, event: &Event, names: &[Name]) -> Result<bool> {
    let is_among = |to: &[Name]| to.iter().any(|name| names.contains(name));
    if names.contains(&event.head.actor)
        || matches!(&event.kind, EventKind::Sent(content) if is_among(&content.to))
    {
        return Ok(true);
    }
    for id in event.kind.about() {
        let Some(message) = cx.db.messages()?.message(id)? else {
            continue;
        };
        if names.contains(&message.from)
            || (matches!(event.kind, EventKind::Retracted { .. }) && is_among(&message.to))
        {
            return Ok(true);
        }
    }
    // What a purge was about is gone, so everyone is told.
    Ok(matches!(event.kind, EventKind::Purged { .. }))
}
