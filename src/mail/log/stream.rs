//! The stream of events that a server sends to its clients.
//!
//! One watcher serves all streams: [`watch_end`] reports where the events end, and each stream then
//! reads what comes [`after`] its own cursor. A cursor loses its meaning when the index is numbered
//! anew, and its stream then starts again from the first event.

use std::time::Duration;

use anyhow::{Error, Result};
use serde_json::{Value, json};

use crate::context::{Context, store_gone_error};
use crate::json::Json;
use crate::mail::wait_loop::{poll_local, poll_remotes};
use crate::model::{Bodies, Event, EventKind, Name};
use crate::platform::clock::Instant;
use crate::session::addresses_of;
use crate::store::index::{Cursor, Resumed};
use crate::text;

/// How often the remote is polled for a stream. This is seldom, because a page stays open all day.
const REMOTE_POLL_INTERVAL: Duration = Duration::from_secs(15);

/// A batch ends early once its JSON is this long, so it holds at most one large message.
const MAX_BATCH_BYTES: usize = 256 << 10;

pub struct Batch {
    /// Where the batch starts. This differs from the given cursor if the index was numbered anew.
    pub from: Cursor,
    /// Each event as JSON, with the cursor just after that event.
    pub items: Vec<(Value, Cursor)>,
    /// The cursor after the last event that was read, even if that event was left out.
    pub to: Cursor,
    /// How many events lie between the two cursors.
    pub event_count: usize,
}

/// The cursor after the last event.
pub fn end_cursor(cx: &Context) -> Result<Cursor> {
    cx.db.stream()?.end()
}

/// Calls `report_end` whenever the end may have moved. It returns only once the store has gone.
///
/// `report_end` returns whether any client is listening. The remote is polled only while one is.
pub fn watch_end(server_cx: &Context, mut report_end: impl FnMut(Cursor) -> bool) -> Error {
    let store = &server_cx.store;
    let mut last_poll = Instant::now();
    let mut last_failure = None;
    let watch = store.watchers.watch();
    let home = store.sessions.store_inode();

    // The project may be moved or deleted while we run, and we must not create its files again.
    while store.project.has_store() && store.sessions.store_inode() == home {
        match report_and_poll(server_cx, &mut report_end, &mut last_poll) {
            Ok(()) => last_failure = None,
            Err(error) => {
                // A failure that lasts is logged only once.
                let failure = Some(error.to_string());
                if failure != last_failure {
                    server_cx.log_failure("serve", &error);
                }
                last_failure = failure;
            }
        }
        watch.wait(Duration::MAX);
    }
    store_gone_error()
}

fn report_and_poll(
    server_cx: &Context,
    mut report_end: impl FnMut(Cursor) -> bool,
    last_poll: &mut Instant,
) -> Result<()> {
    let cx = server_cx.reopen_for_request()?;
    cx.refresh()?;

    let has_clients = report_end(end_cursor(&cx)?);
    if has_clients && last_poll.elapsed() >= REMOTE_POLL_INTERVAL {
        *last_poll = Instant::now();
        poll_remotes(&cx)
    } else {
        poll_local(&cx)
    }
}

/// Reads up to `limit` events after a cursor. With a `name`, it leaves out the events that do not
/// concern that name.
pub fn events_after(
    cx: &Context,
    cursor: &Cursor,
    name: Option<&Name>,
    limit: usize,
) -> Result<Batch> {
    let addresses = match name {
        Some(name) => Some(addresses_of(cx, name)?),
        None => None,
    };
    let Resumed { from, events } = cx.db.stream()?.resume(cursor, limit, Bodies::FirstLine)?;

    let mut to = from.clone();
    let mut items = Vec::new();
    let mut event_count = 0;
    let mut bytes = 0;
    for (seq, event) in events {
        if bytes >= MAX_BATCH_BYTES {
            break;
        }
        event_count += 1;
        to = to.moved_to(seq, &event.id);
        if let Some(addresses) = &addresses
            && !concerns(cx, &event, addresses)?
        {
            continue;
        }
        let item = event_json(cx, &event)?;
        bytes += item.to_string().len();
        items.push((item, to.clone()));
    }
    Ok(Batch {
        from,
        items,
        to,
        event_count,
    })
}

/// An event as JSON. The event that sent a message includes that message as it stands.
pub fn event_json(cx: &Context, event: &Event) -> Result<Value> {
    let message = match event.kind {
        EventKind::Sent(_) => cx.db.messages()?.message(&event.id)?,
        _ => None,
    };
    let head = &event.head;
    let machine = cx.db.names()?.machine_label(&head.machine)?.label;

    let mut object = json!({
        "id": event.id,
        "kind": event.kind.name(),
        "time": head.time,
        "actor": head.actor,
        "by": head.by,
        "machine": machine,
        "summary": text::describe(event),
        "about": event.kind.message_ids(),
        "message": message.json(),
        "site": head.site.json(),
    });
    if let EventKind::Checked(check) = &event.kind {
        object["check"] = check.json();
    }
    Ok(object)
}

/// Whether one of the names made the event, receives it, or should learn from it what became of a
/// message.
fn concerns(cx: &Context, event: &Event, names: &[Name]) -> Result<bool> {
    if names.contains(&event.head.actor) {
        return Ok(true);
    }
    if let EventKind::Sent(content) = &event.kind
        && includes_any(&content.to, names)
    {
        return Ok(true);
    }

    let is_retraction = matches!(event.kind, EventKind::Retracted { .. });
    for id in event.kind.message_ids() {
        let Some(message) = cx.db.messages()?.message(id)? else {
            continue;
        };
        if names.contains(&message.from) || (is_retraction && includes_any(&message.to, names)) {
            return Ok(true);
        }
    }

    // A purged message is gone, and its sender and recipients with it. So everyone is told.
    Ok(matches!(event.kind, EventKind::Purged { .. }))
}

fn includes_any(recipients: &[Name], names: &[Name]) -> bool {
    recipients.iter().any(|recipient| names.contains(recipient))
}
