//! The live stream of events, by Server-Sent Events or WebSocket.
//!
//! Each stream reads the index from its own cursor. So a client that is slow, or that reconnects
//! late, misses nothing and holds up no other client.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message as Frame, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::http::header::UPGRADE;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::app::{App, AppState};
use super::query::Query;
use super::response::{ApiResult, json_line};
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::mail::log::{self, Cursor};
use crate::model::Name;

const MIN_EVENTS_PER_READ: usize = 4;
const MAX_EVENTS_PER_READ: usize = 50;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);

/// A client has nothing to send but ping and close.
const MAX_CLIENT_MESSAGE_BYTES: usize = 1024;

pub async fn open(
    State(app): AppState,
    headers: HeaderMap,
    mut query: Query,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> ApiResult {
    let name = query.parse("name")?;
    let after = query.parse("after")?;
    // The guard has checked the token. Taking it here keeps it from being rejected as unknown.
    query.text("token");
    query.reject_unread()?;

    // A browser reconnects to the URL that it began with, so its header is newer than `after`.
    let start = last_event_id(&headers)?.or(after);
    let feed = Feed::open(app, name, start).await?;

    match upgrade {
        Ok(upgrade) => Ok(websocket_response(upgrade, feed)),
        Err(rejection) if asks_for_websocket(&headers) => {
            let hint = "open it with a WebSocket client, or leave out Upgrade";
            Err(Invalid.error(rejection.body_text(), hint).into())
        }
        Err(_) => Ok(sse_response(feed)),
    }
}

fn last_event_id(headers: &HeaderMap) -> Result<Option<Cursor>> {
    match headers.get("last-event-id") {
        Some(id) if !id.is_empty() => {
            let cursor = id.to_str().unwrap_or_default().parse()?;
            Ok(Some(cursor))
        }
        _ => Ok(None),
    }
}

fn asks_for_websocket(headers: &HeaderMap) -> bool {
    headers
        .get(UPGRADE)
        .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn sse_response(feed: Feed) -> Response {
    let events = futures_util::stream::unfold(feed, next_sse_event);
    let heartbeat = KeepAlive::new().interval(HEARTBEAT_INTERVAL);
    Sse::new(events).keep_alive(heartbeat).into_response()
}

/// One step of `unfold`, which passes the feed from each step to the next.
async fn next_sse_event(mut feed: Feed) -> Option<(Result<Event, Infallible>, Feed)> {
    let item = feed.next().await?;
    let event = Event::default()
        .event(item["kind"].as_str().unwrap_or_default())
        .id(item["cursor"].as_str().unwrap_or_default())
        .data(json_line(&item));
    Some((Ok(event), feed))
}

fn websocket_response(upgrade: WebSocketUpgrade, feed: Feed) -> Response {
    upgrade
        .max_message_size(MAX_CLIENT_MESSAGE_BYTES)
        .on_upgrade(|socket| serve_websocket(feed, socket))
}

async fn serve_websocket(mut feed: Feed, mut socket: WebSocket) {
    loop {
        let frame = tokio::select! {
            item = feed.next() => match item {
                Some(item) => Frame::Text(json_line(&item).into()),
                None => break,
            },
            received = socket.recv() => match received {
                // A browser's scripts cannot see ping frames. So a page learns that the connection
                // still works by sending "ping" as text.
                Some(Ok(Frame::Text(text))) if text == "ping" => {
                    Frame::Text(r#"{"kind":"pong"}"#.into())
                }
                Some(Ok(_)) => continue,
                Some(Err(_)) | None => return,
            },
            () = tokio::time::sleep(HEARTBEAT_INTERVAL) => Frame::Ping(Default::default()),
        };
        if socket.send(frame).await.is_err() {
            return;
        }
    }

    // The feed has ended while the client is still there.
    let _ = socket.send(Frame::Close(None)).await;
}

/// The items that one client is sent, whichever protocol carries them.
struct Feed {
    app: Arc<App>,
    /// Only the events that concern this name are sent. `None` means all events.
    name: Option<Name>,
    /// The position after all that has been queued.
    cursor: Cursor,
    queue: VecDeque<Value>,
    /// Whether the index may have events after `cursor`, so that it is read without waiting.
    may_be_behind: bool,
    /// Large messages end a batch early, and the rest of its events are read again. So this follows
    /// the size of the last batch.
    events_per_read: usize,
    log_changes: watch::Receiver<Cursor>,
}

impl Feed {
    /// Opens a feed of the events after `start`, or else of those that come from here on. Its first
    /// item is `ready`.
    async fn open(app: Arc<App>, name: Option<Name>, start: Option<Cursor>) -> Result<Self> {
        let log_changes = app.subscribe();
        let log_end = app.with_fresh_store(|cx, _| log::end_cursor(cx)).await?;
        let cursor = start.unwrap_or(log_end);

        Ok(Self {
            queue: VecDeque::from([control_item("ready", &cursor)]),
            may_be_behind: true,
            events_per_read: MAX_EVENTS_PER_READ,
            app,
            name,
            cursor,
            log_changes,
        })
    }

    /// Waits for the next item. Dropping the future loses nothing.
    ///
    /// `None` means that the store cannot be read. The client then reconnects, and that request
    /// gets the error.
    async fn next(&mut self) -> Option<Value> {
        while self.queue.is_empty() {
            if !self.may_be_behind {
                self.log_changes.changed().await.ok()?;
                self.may_be_behind = true;
            }
            self.refill_queue().await.ok()?;
        }
        self.queue.pop_front()
    }

    async fn refill_queue(&mut self) -> Result<()> {
        let after = self.cursor.clone();
        let name = self.name.clone();
        let limit = self.events_per_read;
        let batch = self
            .app
            .with_fresh_store(move |cx, _| read_batch(cx, &after, name.as_ref(), limit))
            .await?;

        self.may_be_behind = batch.end != self.cursor;
        self.cursor = batch.end;
        self.queue = batch.items;
        self.events_per_read =
            (2 * batch.event_count).clamp(MIN_EVENTS_PER_READ, MAX_EVENTS_PER_READ);
        Ok(())
    }
}

struct ItemBatch {
    items: VecDeque<Value>,
    /// The position after the last event that was read, which may have been filtered out.
    end: Cursor,
    event_count: usize,
}

fn read_batch(
    cx: &Context,
    after: &Cursor,
    name: Option<&Name>,
    limit: usize,
) -> Result<ItemBatch> {
    let batch = log::events_after(cx, after, name, limit)?;
    let mut items = VecDeque::new();

    // The batch starts elsewhere if the index has been renumbered since the cursor was made.
    if batch.from != *after {
        items.push_back(control_item("reset", &batch.from));
    }
    for (mut item, cursor) in batch.items {
        // The log's "sent" is "created" in the API.
        if item["kind"] == "sent" {
            item["kind"] = json!("created");
        }
        item["cursor"] = json!(cursor.to_string());
        items.push_back(item);
    }

    Ok(ItemBatch {
        items,
        end: batch.to,
        event_count: batch.event_count,
    })
}

/// An item that is about the stream itself, and not about an event.
fn control_item(kind: &str, cursor: &Cursor) -> Value {
    json!({ "kind": kind, "cursor": cursor.to_string() })
}
