//! The live stream of events, by Server-Sent Events or WebSocket.
//!
//! Each stream reads the index from its own cursor, so one that is slow or comes back late misses
//! nothing, and holds nothing up.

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
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::App;
use super::problem::{Reply, encode};
use super::query::Query;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::mail::log::Cursor;
use crate::mail::log::{self, Batch};
use crate::model::Name;

const BATCH: usize = 50;
const HEARTBEAT: Duration = Duration::from_secs(15);
/// Clients have nothing to say but ping and close.
const LONGEST_FRAME: usize = 1024;

pub async fn open(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    mut query: Query,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Reply {
    let (name, after) = (
        query.parsed::<Name>("name")?,
        query.parsed::<Cursor>("after")?,
    );
    query.text("token");
    query.finish()?;
    // A browser comes back to the address that it began with, so the header is the newer of the two.
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    let after = last
        .map(|id| id.to_str().unwrap_or_default().parse())
        .transpose()?
        .or(after);
    let changes = app.end.subscribe();
    let end = app.with_fresh_store(|cx, _| log::end(cx)).await?;
    let cursor = after.unwrap_or(end);
    let feed = Feed {
        queue: [notice("ready", &cursor)].into(),
        is_behind: true,
        app,
        name,
        cursor,
        changes,
    };
    match upgrade {
        Ok(upgrade) => Ok(upgrade
            .max_message_size(LONGEST_FRAME)
            .on_upgrade(|socket| over_socket(feed, socket))),
        Err(why)
            if headers
                .get(UPGRADE)
                .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) =>
        {
            Err(Invalid
                .error(
                    why.body_text(),
                    "open it with a WebSocket client, or leave out Upgrade",
                )
                .into())
        }
        Err(_) => Ok(Sse::new(futures_util::stream::unfold(feed, next_event))
            .keep_alive(KeepAlive::new().interval(HEARTBEAT))
            .into_response()),
    }
}

async fn next_event(mut feed: Feed) -> Option<(Result<Event, Infallible>, Feed)> {
    let item = feed.next().await?;
    let field = |name| item[name].as_str().unwrap_or_default();
    Some((
        Ok(Event::default()
            .event(field("kind"))
            .id(field("cursor"))
            .data(encode(&item))),
        feed,
    ))
}

async fn over_socket(mut feed: Feed, mut socket: WebSocket) {
    loop {
        let frame = tokio::select! {
            item = feed.next() => item.map(|item| Frame::Text(encode(&item).into())),
            heard = socket.recv() => match heard {
                // A browser's scripts see no ping frame, so this is how a page learns that the line still works.
                Some(Ok(Frame::Text(text))) if text == "ping" => Some(Frame::Text(r#"{"kind":"pong"}"#.into())),
                Some(Ok(_)) => continue,
                _ => return,
            },
            () = tokio::time::sleep(HEARTBEAT) => Some(Frame::Ping(Default::default())),
        };
        let is_last = frame.is_none();
        if socket
            .send(frame.unwrap_or(Frame::Close(None)))
            .await
            .is_err()
            || is_last
        {
            return;
        }
    }
}

struct Feed {
    app: Arc<App>,
    /// `None` for everyone.
    name: Option<Name>,
    /// The place after all that has been queued.
    cursor: Cursor,
    queue: VecDeque<Value>,
    is_behind: bool,
    changes: watch::Receiver<Cursor>,
}

impl Feed {
    /// `None` if the store cannot be read: the client comes back, and is told why. Dropping the future loses nothing.
    async fn next(&mut self) -> Option<Value> {
        while self.queue.is_empty() {
            if !self.is_behind {
                self.changes.changed().await.ok()?;
                self.is_behind = true;
            }
            let (cursor, name) = (self.cursor.clone(), self.name.clone());
            let (cursor, items) = self
                .app
                .with_fresh_store(move |cx, _| batch(cx, &cursor, name))
                .await
                .ok()?;
            self.is_behind = cursor != self.cursor;
            (self.cursor, self.queue) = (cursor, items);
        }
        self.queue.pop_front()
    }
}

/// The next events, and the place after them.
fn batch(cx: &Context, after: &Cursor, name: Option<Name>) -> Result<(Cursor, VecDeque<Value>)> {
    let Batch { from, items, to } = log::after(cx, after, name.as_ref(), BATCH)?;
    let items = items.into_iter().map(|(mut item, cursor)| {
        if item["kind"] == "sent" {
            item["kind"] = json!("created");
        }
        item["cursor"] = json!(cursor.to_string());
        item
    });
    Ok((
        to,
        (from != *after)
            .then(|| notice("reset", &from))
            .into_iter()
            .chain(items)
            .collect(),
    ))
}

fn notice(kind: &str, cursor: &Cursor) -> Value {
    json!({ "kind": kind, "cursor": cursor.to_string() })
}
