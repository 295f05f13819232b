//! The state that all requests share, and how a request runs an operation.
//!
//! Operations block, so each one runs on a blocking thread with a context of its own.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::Value;
use tokio::sync::watch;

use super::query::Query;
use super::response::{ApiResult, json_response};
use crate::context::Context;
use crate::mail::log::{self, Cursor};
use crate::mail::status_line;
use crate::model::{Author, Name};
use crate::platform::random_token;
use crate::server::ContextFactory;
use crate::session::{Actor, identify};
use crate::worker::upkeep;

/// The extractor with which a handler gets the [`App`].
pub type AppState = State<Arc<App>>;

pub struct App {
    pub contexts: ContextFactory,
    pub token: String,
    /// The `--as` that the server was started with.
    default_name: Option<Name>,
    started_by: Author,
    /// The position after the last event. Live streams wait for it to move.
    log_end: watch::Sender<Cursor>,
}

impl App {
    pub fn new(cx: Context, default_name: Option<Name>, started_by: Author) -> Result<Self> {
        let log_end = upkeep::run(&cx, || log::end_cursor(&cx))?;
        Ok(Self {
            token: new_token(&cx)?,
            contexts: ContextFactory::new(cx),
            default_name,
            started_by,
            log_end: watch::Sender::new(log_end),
        })
    }

    /// Runs an operation, away from the thread that serves the connections.
    pub async fn with_context<T: Send + 'static>(
        self: &Arc<Self>,
        operation: impl FnOnce(&Context, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let cx = app.contexts.open()?;
            operation(&cx, &app)
        });
        task.await?
    }

    /// As [`Self::with_context`], with the store brought up to date before and tidied after.
    pub async fn with_fresh_store<T: Send + 'static>(
        self: &Arc<Self>,
        operation: impl FnOnce(&Context, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_context(|cx, app| upkeep::run(cx, || operation(cx, app)))
            .await
    }

    /// The usual end of a handler: refuses any parameter that the handler has not read, runs the
    /// operation on a fresh store, and responds with its JSON.
    pub async fn respond(
        self: &Arc<Self>,
        query: Query,
        operation: impl FnOnce(&Context, &Self) -> Result<Value> + Send + 'static,
    ) -> ApiResult {
        query.reject_unread()?;
        let value = self.with_fresh_store(operation).await?;
        Ok(json_response(StatusCode::OK, &value))
    }

    /// The name that the request gives in `as`, or else whoever started the server. A request that
    /// gives a name comes from a program, so it never counts as the person.
    pub fn actor(&self, cx: &Context, requested_name: Option<Name>) -> Result<Actor> {
        match requested_name {
            Some(name) => identify::of_request(cx, Some(name), Author::Agent),
            None => identify::of_request(cx, self.default_name.clone(), self.started_by),
        }
    }

    /// A receiver that is woken whenever the end of the log moves.
    pub fn subscribe(&self) -> watch::Receiver<Cursor> {
        self.log_end.subscribe()
    }

    /// Wakes the subscribers at each new event. Blocks for as long as there is a store.
    pub fn watch_store(&self, cx: &Context) -> anyhow::Error {
        log::watch_end(cx, |end| {
            self.publish_log_end(end);
            // The remote is polled only while a live stream is open.
            self.log_end.receiver_count() > 0
        })
    }

    fn publish_log_end(&self, end: Cursor) {
        self.log_end.send_if_modified(|known| {
            let has_moved = *known != end;
            *known = end;
            has_moved
        });
    }
}

/// The token's first characters are the same at each start, and differ from clone to clone. The
/// page keeps its drafts under them, since several projects may use one port in turn.
fn new_token(cx: &Context) -> Result<String> {
    let clone = status_line::clone_id(cx)?;
    let secret = random_token::<20>()?;
    Ok(format!("{}{secret}", clone.short()))
}
