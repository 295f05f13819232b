//! The HTTP API and the page. `docs/servers.md` is what they promise.

mod assets;
mod guard;
mod markdown;
mod problem;
mod query;
mod routes;
mod stream;
mod view;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use axum::serve::ListenerExt;
use tokio::sync::{oneshot, watch};

use crate::context::Context;
use crate::error::FaultKind::Failed;
use crate::mail::Actor;
use crate::model::{Author, Name};
use crate::platform::random_token;
use crate::server::{Contexts, runtime};
use crate::store::Job;
use crate::store::database::settle;
use crate::store::index::Cursor;

/// How often the remote is looked at while a stream is open. A page stays open all day.
const REMOTE_POLL: Duration = Duration::from_secs(15);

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
    pub fn bind(cx: Context, name: Option<Name>, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            Failed.error(format!("cannot listen on port {port}: {error}"), "choose another, or leave out --port")
        })?;
        listener.set_nonblocking(true)?;
        settle::refresh(&cx.store)?;
        let (by, end) = (cx.actor(name.clone())?.by, watch::Sender::new(cx.store.stream()?.end()?));
        let token = random_token::<20>()?;
        let app = Arc::new(App { contexts: Contexts::new(cx), token: token.clone(), name, by, end });
        Ok(Self { origin: format!("http://{}", listener.local_addr()?), token, listener, app })
    }

    /// Returns only if it cannot go on.
    pub fn run(self) -> Result<()> {
        let (app, cx, (tell, failure)) = (self.app.clone(), self.app.contexts.open()?, oneshot::channel());
        std::thread::spawn(move || tell.send(app.follow(&cx)));
        runtime()?.block_on(async {
            // Otherwise a stream's small writes wait for each other.
            let listener = tokio::net::TcpListener::from_std(self.listener)?.tap_io(|it| drop(it.set_nodelay(true)));
            tokio::select! {
                served = axum::serve(listener, routes::router(self.app)) => Ok(served?),
                failure = failure => Err(failure.context("the store is no longer watched")?),
            }
        })
    }
}

impl App {
    /// Runs the rules of mail, away from the thread that serves.
    async fn with_context<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Context, &Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || {
            let cx = app.contexts.open()?;
            settle::refresh(&cx.store)?;
            work(&cx, &app)
        })
        .await?
    }

    /// Whoever started the server, or a name that the request gives. A program that gives one is no person.
    fn actor(&self, cx: &Context, given: Option<Name>) -> Result<Actor> {
        let by = if given.is_some() { Author::Agent } else { self.by };
        let mut actor = cx.actor(given.or_else(|| self.name.clone()))?;
        actor.by = by;
        Ok(actor)
    }

    /// Tells the streams of each change, for as long as there is a store.
    fn follow(&self, first: &Context) -> anyhow::Error {
        let (watch, home, mut polled) = (first.store.watchers.watch(), first.store.sessions.home(), Instant::now());
        let mut complaint = None;
        // The project may be moved or deleted under us, and we must not write it back.
        while first.store.project.has_store() && first.store.sessions.home() == home {
            let now = self.look(&mut polled).err().map(|error| format!("{error:#}"));
            if let Some(why) = now.as_ref().filter(|_| now != complaint) {
                first.store.failures.log("serve", why);
            }
            complaint = now;
            watch.wait(Duration::MAX);
        }
        Failed.error("the mail store has gone", "start the server again where the project is now")
    }

    fn look(&self, polled: &mut Instant) -> Result<()> {
        let cx = self.contexts.open()?;
        cx.import_if_pulled();
        if self.end.receiver_count() > 0 && polled.elapsed() >= REMOTE_POLL && cx.syncs_by_itself() {
            *polled = Instant::now();
            cx.store.jobs.ask_for(Job::Sync)?;
            cx.hand_over();
        }
        settle::refresh(&cx.store)?;
        let end = cx.store.stream()?.end()?;
        self.end.send_if_modified(|known| std::mem::replace(known, end) != *known);
        Ok(())
    }
}
