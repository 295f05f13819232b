//! One function for each route.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode};
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::problem::{Problem, Reply, respond};
use super::query::{PathId, Query};
use super::view::{Format, listing};
use super::{App, assets, guard, stream};
use crate::agents::who;
use crate::context::Context;
use crate::env::now;
use crate::error::FaultKind::Invalid;
use crate::json::Json;
use crate::limits;
use crate::mail::around::{Middle, Scope, around};
use crate::mail::handover::{Moved, handover};
use crate::mail::lookup::Thread;
use crate::mail::lookup::{self, Listing};
use crate::mail::{ack, receive, retract, status_line};
use crate::model::{Filter, Id, Message, Name, Time};
use crate::server::outgoing::{Outgoing, fields};
use crate::session::Actor;
use crate::tasks::board;

type Shared = State<Arc<App>>;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/api/me", get(me))
        .route("/api/agents", get(agents))
        .route("/api/agents/{name}/handover", post(hand_over))
        .route("/api/board", get(tasks))
        .route("/api/messages", get(messages).post(send))
        .route("/api/messages/{id}", get(message))
        .route(
            "/api/messages/{id}/read",
            post(|app, id, query| act(app, id, query, receive::confirm_read)),
        )
        .route(
            "/api/messages/{id}/ack",
            post(|app, id, query| act(app, id, query, ack)),
        )
        .route(
            "/api/messages/{id}/retract",
            post(|app, id, query| act(app, id, query, retract)),
        )
        .route("/api/threads", get(threads))
        .route("/api/threads/{id}", get(thread))
        .route("/api/events", get(stream::open))
        .merge(assets::router())
        .merge(super::files::router())
        .fallback(no_route)
        .method_not_allowed_fallback(no_method)
        .layer(DefaultBodyLimit::max(limits::EVENT))
        .layer(axum::middleware::from_fn_with_state(
            app.clone(),
            guard::guard,
        ))
        .with_state(app)
}

async fn no_route() -> Problem {
    let hint =
        "the API has /api/me, /api/agents, /api/board, /api/messages, /api/threads and /api/events";
    Problem::new(
        StatusCode::NOT_FOUND,
        "not_found",
        "there is no such route",
        hint,
    )
}

async fn no_method(method: Method) -> Problem {
    let why = format!("this route does not take {method}");
    Problem::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "wrong_method",
        why,
        "the Allow header says what it takes",
    )
}

async fn answer(
    app: Shared,
    query: Query,
    work: impl FnOnce(&Context, &App) -> Result<Value> + Send + 'static,
) -> Reply {
    query.finish()?;
    let value = app.with_fresh_store(work).await?;
    Ok(respond(StatusCode::OK, &value))
}

async fn me(app: Shared, mut query: Query) -> Reply {
    let name = query.parsed("as")?;
    answer(app, query, |cx, app| {
        let actor = app.actor(cx, name)?;
        let project = status_line::project_name(cx);
        let startable: Vec<Name> = cx.settings().start_commands().into_keys().collect();
        Ok(json!({
            "name": actor.name, "by": actor.by, "addresses": actor.inboxes(), "project": project,
            "startable": startable,
        }))
    })
    .await
}

async fn agents(app: Shared, mut query: Query) -> Reply {
    let everyone = query.flag("all")?;
    answer(app, query, move |cx, _| {
        Ok(json!({ "items": who::list(cx, everyone)?.json(), "next": null }))
    })
    .await
}

async fn hand_over(app: Shared, PathId(from): PathId, mut query: Query) -> Reply {
    let (from, name) = (from.parse::<Name>()?, query.parsed("as")?);
    let to: Name = query
        .parsed("to")?
        .ok_or_else(|| Invalid.error("a handover needs an heir", "name it in `to`"))?;
    answer(app, query, move |cx, app| {
        let (Moved { requests, mail, reservations }, note) = handover(cx, &app.actor(cx, name)?, &from, &to, false)?;
        Ok(json!({
            "from": from, "to": to, "requests": requests, "mail": mail, "reservations": reservations,
            "remarks": note.map(|it| it.remarks).unwrap_or_default(),
        }))
    })
    .await
}

async fn tasks(app: Shared, mut query: Query) -> Reply {
    let since = query
        .read("since", |text| Time::parse_moment(text, now()))?
        .unwrap_or(now().minus(board::LATELY));
    answer(app, query, move |cx, _| {
        Ok(json!({ "items": board::list(cx, since)?, "next": null }))
    })
    .await
}

async fn messages(app: Shared, mut query: Query) -> Reply {
    if let Some(middle) = middle(&mut query)? {
        let scope = Scope::Mail(query.parsed("with")?);
        return both_sides(app, query, scope, middle).await;
    }
    let filter = Filter {
        from: query.parsed("from")?,
        to: query.parsed("to")?,
        kind: query.parsed("type")?,
        task: query.text("task"),
        since: query.read("since", |text| Time::parse_moment(text, now()))?,
        until: query.read("until", |text| Time::parse_moment(text, now()))?,
        before: query.parsed("before")?,
        ..Filter::default()
    };
    let words = query.text("q").filter(|words| !words.trim().is_empty());
    let listing = Listing {
        filter,
        words,
        with: query.parsed("with")?,
        awaiting: query.parsed("state")?,
    };
    let (limit, format) = (query.limit()?, format(&mut query)?);
    answer(app, query, move |cx, _| {
        Ok(format.messages(&lookup::page(cx, listing, limit)?))
    })
    .await
}

async fn message(app: Shared, PathId(id): PathId, mut query: Query) -> Reply {
    let format = format(&mut query)?;
    answer(app, query, move |cx, _| {
        Ok(format.message(&lookup::message(cx, &id)?))
    })
    .await
}

async fn threads(app: Shared, mut query: Query) -> Reply {
    let (before, limit, format) = (
        query.parsed::<Id>("before")?,
        query.limit()?,
        format(&mut query)?,
    );
    answer(app, query, move |cx, _| {
        let page = lookup::threads(cx, before.as_ref(), limit)?;
        Ok(listing(&page, |Thread { count, first, last }| {
            let first = first.as_ref().map(|first| format.message(first));
            (json!({ "id": last.thread, "count": count, "first": first, "last": format.message(last) }), json!(last.id))
        }))
    })
    .await
}

async fn both_sides(app: Shared, mut query: Query, scope: Scope, middle: Middle) -> Reply {
    let (limit, format) = (query.limit()?, format(&mut query)?);
    answer(app, query, move |cx, _| {
        Ok(format.around(&around(cx, &scope, middle, limit)?))
    })
    .await
}

async fn thread(app: Shared, PathId(id): PathId, mut query: Query) -> Reply {
    if let Some(middle) = middle(&mut query)? {
        return both_sides(app, query, Scope::Thread(id), middle).await;
    }
    let (before, limit, format) = (
        query.parsed::<Id>("before")?,
        query.limit()?,
        format(&mut query)?,
    );
    answer(app, query, move |cx, _| {
        Ok(format.messages(&lookup::thread_page(cx, &id, before.as_ref(), limit)?))
    })
    .await
}

async fn send(app: Shared, mut query: Query, body: Result<Bytes, BytesRejection>) -> Reply {
    let body = body.map_err(|why| match why.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
            status,
            "too_large",
            "the request is over 8 MiB",
            "upload it as a file, and attach that",
        ),
        _ => Invalid
            .error(
                "the request's body did not arrive whole",
                "nothing was sent; try again",
            )
            .into(),
    })?;
    let hint = r#"send an object such as {"to": ["bob"], "body": "hello"}"#;
    let object = serde_json::from_slice(&body)
        .map_err(|why| Invalid.error(format!("this is not JSON: {why}"), hint))?;
    let (outgoing, name) = (fields::<Outgoing>(object, hint)?, query.parsed("as")?);
    query.finish()?;
    let send = |cx: &Context, app: &App| {
        Ok((
            outgoing.send(cx, &app.actor(cx, name)?)?,
            cx.files.take_remarks(),
        ))
    };
    let (sent, remarks) = app.with_context(send).await?;
    let mut value = Format::Full.message(&sent.message);
    value["remarks"] = json!([sent.remarks, remarks].concat());
    Ok(respond(StatusCode::CREATED, &value))
}

type Action = fn(&Context, &Actor, &str) -> Result<Message>;

/// Does something to a message, and answers with the message as it then stands.
async fn act(app: Shared, PathId(id): PathId, mut query: Query, action: Action) -> Reply {
    let name = query.parsed("as")?;
    answer(app, query, move |cx, app| {
        Ok(Format::Full.message(&action(cx, &app.actor(cx, name)?, &id)?))
    })
    .await
}

fn ack(cx: &Context, actor: &Actor, id: &str) -> Result<Message> {
    Ok(ack::ack(cx, actor, &[id.to_owned()])?.remove(0))
}

fn retract(cx: &Context, actor: &Actor, id: &str) -> Result<Message> {
    Ok(retract::retract(cx, actor, id)?.message)
}

fn middle(query: &mut Query) -> Result<Option<Middle>> {
    query.read("around", |text| {
        let moment = || Time::parse_moment(text, now()).map(Middle::Moment);
        text.parse().map(Middle::Message).or_else(|_| moment())
    })
}

fn format(query: &mut Query) -> Result<Format> {
    Ok(query.parsed("format")?.unwrap_or_default())
}
