//! The HTTP API and the web page of `msg serve`. `docs/servers.md` says what they promise.
//!
//! One thread serves every connection, and each operation runs on a blocking thread. A further
//! thread watches the store, and wakes the live streams when an event arrives. The server listens
//! on loopback only.
//!
//! Getting a request to its handler:
//! - `port` chooses where to listen.
//! - `routes` is the table of all routes.
//! - `guard` checks the host, the origin and the token of every request.
//!
//! The handlers:
//! - `messages` lists, sends and marks mail, and `attachments` carries its files.
//! - `project` serves the actor, the agents, handovers and the board. `tasks` changes one task.
//! - `search` splits what was typed into a search box.
//! - `team` shows the totals, and starts and stops the team.
//! - `stream` is the live stream of events.
//! - `assets` serves the web page, whose files are in `page/`.
//!
//! What the handlers share:
//! - `app` is the server's state, and runs operations.
//! - `query` reads a request's parameters, and `response` writes results and errors.
//! - `view` turns messages into JSON, and `markdown` turns a body into HTML.
//! - `cards` adds to a task or an agent what the page shows of it.

mod app;
mod assets;
mod attachments;
mod cards;
mod guard;
mod markdown;
mod messages;
mod port;
mod project;
mod query;
mod response;
mod routes;
mod search;
mod stream;
mod tasks;
mod team;
mod view;

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::serve::ListenerExt;
use tokio::net::TcpStream;
use tokio::sync::oneshot;

use crate::context::Context;
use crate::model::{Author, Name};
use crate::server::build_runtime;
use app::App;

/// A server that has its port, and serves once [`Self::run`] is called.
pub struct HttpServer {
    /// The scheme, host and port, such as `http://127.0.0.1:20417`.
    pub origin: String,
    /// The secret that every request to the API must give.
    pub token: String,
    listener: TcpListener,
    app: Arc<App>,
}

impl HttpServer {
    /// `name` is the `--as` that the server was started with, and `started_by` says whether a
    /// person or an agent started it.
    pub fn bind(
        cx: Context,
        name: Option<Name>,
        started_by: Author,
        port: Option<u16>,
    ) -> Result<Self> {
        let listener = port::listen(&cx, port)?;
        listener.set_nonblocking(true)?;
        let app = App::new(cx, name, started_by)?;

        Ok(Self {
            origin: format!("http://{}", listener.local_addr()?),
            token: app.token.clone(),
            listener,
            app: Arc::new(app),
        })
    }

    /// Serves until the server cannot go on, as when the store is deleted.
    pub fn run(self) -> Result<()> {
        let watcher_failure = spawn_store_watcher(self.app.clone())?;
        build_runtime()?.block_on(self.serve(watcher_failure))
    }

    async fn serve(self, watcher_failure: oneshot::Receiver<anyhow::Error>) -> Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.listener)?.tap_io(disable_nagle);
        tokio::select! {
            served = axum::serve(listener, routes::router(self.app)) => Ok(served?),
            failure = watcher_failure => Err(failure.context("the store is no longer watched")?),
        }
    }
}

/// Watches the store on a thread of its own. The receiver gets the error that ends the watch.
fn spawn_store_watcher(app: Arc<App>) -> Result<oneshot::Receiver<anyhow::Error>> {
    let cx = app.contexts.open()?;
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(app.watch_store(&cx)));
    Ok(receiver)
}

/// With Nagle's algorithm, each of a live stream's small writes would wait for the one before.
fn disable_nagle(connection: &mut TcpStream) {
    let _ = connection.set_nodelay(true);
}
