//! The HTTP API and the page. `docs/servers.md` is what they promise.

mod assets;
mod files;
mod guard;
mod markdown;
mod port;
mod problem;
mod query;
mod routes;
mod stream;
mod view;

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::serve::ListenerExt;
use tokio::sync::{oneshot, watch};

use crate::context::Context;
use crate::mail::log;
use crate::mail::log::Cursor;
use crate::model::{Author, Name};
use crate::platform::random_token;
use crate::server::{Contexts, runtime};
use crate::session::{Actor, identify};
use crate::worker::upkeep;

pub struct HttpServer {
    pub origin: String,
    pub token: String,
    listener: TcpListener,
    app: Arc<App>,
}

/// What every request is given.
struct App {
    contexts: Contexts,
    token: String,
    /// The `--as` that the server was started with.
    name: Option<Name>,
    /// Who started it.
    by: Author,
    /// The place after the last event. Streams wait for it to move.
    end: watch::Sender<Cursor>,
}

impl HttpServer {
    pub fn bind(cx: Context, name: Option<Name>, by: Author, port: Option<u16>) -> Result<Self> {
        let listener = port::listen(&cx, port)?;
        listener.set_nonblocking(true)?;
        let end = watch::Sender::new(upkeep::run(&cx, || log::end(&cx))?);
        let token = random_token::<20>()?;
        let app = Arc::new(App {
            contexts: Contexts::new(cx),
            token: token.clone(),
            name,
            by,
            end,
        });
        Ok(Self {
            origin: format!("http://{}", listener.local_addr()?),
            token,
            listener,
            app,
        })
    }

    /// Returns only if it cannot go on.
    pub fn run(self) -> Result<()> {
        let (app, cx, (tell, failure)) = (
            self.app.clone(),
            self.app.contexts.open()?,
            oneshot::channel(),
        );
        std::thread::spawn(move || tell.send(app.follow(&cx)));
        runtime()?.block_on(async {
            // Otherwise a stream's small writes wait for each other.
            let listener = tokio::net::TcpListener::from_std(self.listener)?
                .tap_io(|it| drop(it.set_nodelay(true)));
            tokio::select! {
                served = axum::serve(listener, routes::router(self.app)) => Ok(served?),
                failure = failure => Err(failure.context("the store is no longer watched")?),
            }
        })
    }
}

impl App {
    /// Runs an operation, away from the thread that serves.
    async fn with_context<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Context, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app.contexts.open()?, &app)).await?
    }

    /// As [`Self::with_context`], with the store brought up to date before and tidied after.
    async fn with_fresh_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Context, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_context(|cx, app| upkeep::run(cx, || work(cx, app)))
            .await
    }

    /// Whoever started the server, or a name that the request gives. A program that gives one is no person.
    fn actor(&self, cx: &Context, given: Option<Name>) -> Result<Actor> {
        let by = if given.is_some() {
            Author::Agent
        } else {
            self.by
        };
        identify::of_request(cx, given.or_else(|| self.name.clone()), by)
    }

    /// Tells the streams of each change, for as long as there is a store.
    fn follow(&self, first: &Context) -> anyhow::Error {
        log::watch_end(first, |end| {
            self.end
                .send_if_modified(|known| std::mem::replace(known, end) != *known);
            self.end.receiver_count() > 0
        })
    }
}
