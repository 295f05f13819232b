//! Listing and following the events that pass a filter.
//!
//! A filter's times apply to each event. Its other conditions describe messages: they select the
//! matching messages, together with the events that say what became of those messages.
//!
//! The events have only the first line of each body. `event_json` loads the whole message.

use anyhow::Result;

use crate::context::Context;
use crate::mail::order::keep_last;
use crate::mail::wait_loop;
use crate::model::{Bodies, Event, EventKind, Filter, Id};
use crate::store::index::{Cursor, Resumed};

/// How many events are read from the index at a time.
const BATCH_SIZE: usize = 1000;

/// The latest events that pass the filter, oldest first.
pub fn latest_events(cx: &Context, filter: &Filter) -> Result<Vec<Event>> {
    let numbered = latest_with_seq(cx, filter)?;
    Ok(numbered.into_iter().map(|(_, event)| event).collect())
}

/// As [`latest`], with the sequence number that each event has in the index.
fn latest_with_seq(cx: &Context, filter: &Filter) -> Result<Vec<(i64, Event)>> {
    let filter = &Filter {
        bodies: Bodies::FirstLine,
        ..filter.clone()
    };
    if !filter.is_about_mail() {
        return cx.db.index()?.latest_events(filter);
    }

    let mut events = events_of_matching_mail(cx, filter)?;
    events.retain(|event| filter.covers(event.head.time));
    events.sort_by_key(|event| (event.head.clock, event.id.clone()));
    events.dedup_by(|a, b| a.id == b.id);
    if let Some(limit) = filter.limit {
        keep_last(&mut events, limit);
    }

    let mut numbered = Vec::new();
    for event in events {
        let seq = cx.db.index()?.seq_of(&event.id)?;
        numbered.push((seq, event));
    }
    Ok(numbered)
}

/// The event and the trail of each message that the filter selects.
fn events_of_matching_mail(cx: &Context, filter: &Filter) -> Result<Vec<Event>> {
    // A receipt that is recent enough may belong to a message that is older.
    let mail_filter = Filter {
        since: None,
        ..filter.clone()
    };

    let mut events = Vec::new();
    for message in cx.db.search()?.search(&[], &mail_filter)? {
        let mut related = cx.db.messages()?.trail(&message.id)?;
        related.extend(cx.db.index()?.event(&message.id)?);
        for mut event in related {
            filter.bodies.apply_to_event(&mut event);
            events.push(event);
        }
    }
    Ok(events)
}

/// Passes the latest events to `show`, and then each new batch, until an error occurs.
///
/// `show` gets `None` when events may have been skipped, because trust has changed or the index was
/// rebuilt.
pub fn follow(
    cx: &Context,
    filter: &Filter,
    mut show: impl FnMut(Option<&[Event]>) -> Result<()>,
) -> Result<()> {
    let mut cursor = cx.db.stream()?.end()?;

    // Events after the cursor are left to the loop, which would otherwise show them a second time.
    let mut earlier = latest_with_seq(cx, filter)?;
    earlier.retain(|(seq, _)| cursor.has_passed(*seq));
    show(Some(&apply_filter(cx, filter, earlier)?))?;

    wait_loop::at_every_change(cx, || show_new_events(cx, filter, &mut cursor, &mut show))
}

/// Shows all events after the cursor, and moves the cursor to the end.
fn show_new_events(
    cx: &Context,
    filter: &Filter,
    cursor: &mut Cursor,
    mut show: impl FnMut(Option<&[Event]>) -> Result<()>,
) -> Result<()> {
    loop {
        let Resumed { from, events } =
            cx.db
                .stream()?
                .resume(cursor, BATCH_SIZE, Bodies::FirstLine)?;
        let is_renumbered = from != *cursor;
        if is_renumbered {
            *cursor = cx.db.stream()?.end()?;
            show(None)?;
            continue;
        }

        let Some((seq, last)) = events.last() else {
            return Ok(());
        };
        *cursor = cursor.moved_to(*seq, &last.id);
        show(Some(&apply_filter(cx, filter, events)?))?;
    }
}

fn apply_filter(cx: &Context, filter: &Filter, numbered: Vec<(i64, Event)>) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for (_, event) in numbered {
        if passes(cx, filter, &event)? {
            events.push(event);
        }
    }
    Ok(events)
}

fn passes(cx: &Context, filter: &Filter, event: &Event) -> Result<bool> {
    if !filter.covers(event.head.time) {
        return Ok(false);
    }
    if !filter.is_about_mail() {
        return Ok(true);
    }

    let mail_filter = Filter {
        since: None,
        until: None,
        ..filter.clone()
    };
    let messages = cx.db.messages()?.messages(related_ids(event))?;
    Ok(messages.iter().any(|message| mail_filter.accepts(message)))
}

/// The event's own id, and the ids of the messages that it is about, answers or forwards.
fn related_ids(event: &Event) -> Vec<Id> {
    let mut ids = event.kind.message_ids().to_vec();
    ids.push(event.id.clone());

    if let EventKind::Sent(content) = &event.kind {
        for answer in &content.answers {
            ids.push(answer.id.clone());
        }
        if let Some(forward) = &content.forwards {
            ids.push(forward.id.clone());
        }
    }
    ids
}
