//! The handlers that list, show, send and mark mail.
//!
//! Each one reads its parameters, calls one operation, and gives the result to `view`. Listing and
//! showing mark nothing: a client marks a message read with a request of its own.

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::app::AppState;
use super::query::{PathParam, Query};
use super::response::{ApiError, ApiResult, json_response};
use super::view::Format;
use crate::context::Context;
use crate::env::now;
use crate::error::ErrorKind::Invalid;
use crate::mail::around::{Middle, Scope, around};
use crate::mail::lookup::{self, MessageQuery};
use crate::mail::{ack, receive, reply, retract};
use crate::model::{Bodies, Filter, Id, Message, Time};
use crate::server::{AttachmentSource, Intent, Outgoing, parse_object};
use crate::session::Actor;

pub async fn list(app: AppState, mut query: Query) -> ApiResult {
    if let Some(middle) = query.parse_with("around", parse_middle)? {
        let scope = Scope::Mail(query.parse("with")?);
        return list_around(app, query, scope, middle).await;
    }

    let listing = read_listing(&mut query)?;
    let limit = query.limit()?;
    let format = read_format(&mut query)?;

    app.respond(query, move |cx, _| {
        let page = lookup::message_page(cx, listing, limit)?;
        format.messages(cx, &page)
    })
    .await
}

pub async fn show(app: AppState, PathParam(id): PathParam, mut query: Query) -> ApiResult {
    let format = read_format(&mut query)?;

    app.respond(query, move |cx, _| {
        let message = lookup::find_message(cx, &id)?;
        Ok(format.message(&message))
    })
    .await
}

pub async fn list_threads(app: AppState, mut query: Query) -> ApiResult {
    let before: Option<Id> = query.parse("before")?;
    let limit = query.limit()?;
    let format = read_format(&mut query)?;

    app.respond(query, move |cx, _| {
        let page = lookup::thread_list_page(cx, before.as_ref(), limit)?;
        format.threads(cx, &page)
    })
    .await
}

pub async fn show_thread(app: AppState, PathParam(id): PathParam, mut query: Query) -> ApiResult {
    if let Some(middle) = query.parse_with("around", parse_middle)? {
        return list_around(app, query, Scope::Thread(id), middle).await;
    }

    let before: Option<Id> = query.parse("before")?;
    let limit = query.limit()?;
    let format = read_format(&mut query)?;

    app.respond(query, move |cx, _| {
        let page = lookup::thread_page(cx, &id, before.as_ref(), limit)?;
        format.messages(cx, &page)
    })
    .await
}

/// Lists the mail on both sides of a message or a moment.
async fn list_around(app: AppState, mut query: Query, scope: Scope, middle: Middle) -> ApiResult {
    let limit = query.limit()?;
    let format = read_format(&mut query)?;

    app.respond(query, move |cx, _| {
        let found = around(cx, &scope, middle, limit)?;
        format.around(cx, &found)
    })
    .await
}

fn read_listing(query: &mut Query) -> Result<MessageQuery> {
    let filter = Filter {
        from: query.parse("from")?,
        to: query.parse("to")?,
        kind: query.parse("type")?,
        task: query.text("task"),
        since: query.moment("since")?,
        until: query.moment("until")?,
        before: query.parse("before")?,
        bodies: Bodies::FirstLine,
        ..Filter::default()
    };
    Ok(MessageQuery {
        filter,
        words: query.text("q").filter(|words| !words.trim().is_empty()),
        with: query.parse("with")?,
        awaiting: query.parse("state")?,
    })
}

fn read_format(query: &mut Query) -> Result<Format> {
    Ok(query.parse("format")?.unwrap_or_default())
}

/// `around` is a message's id, or else a moment.
fn parse_middle(text: &str) -> Result<Middle> {
    if let Ok(id) = text.parse() {
        return Ok(Middle::Message(id));
    }
    Ok(Middle::Moment(Time::parse_moment(text, now())?))
}

pub async fn send(
    app: AppState,
    mut query: Query,
    body: Result<Bytes, BytesRejection>,
) -> ApiResult {
    let body = body.map_err(unreadable_body_error)?;
    let hint = r#"send an object such as {"to": ["bob"], "body": "hello"}"#;
    let outgoing: Outgoing = parse_body(&body, hint)?;
    let name = query.parse("as")?;
    query.reject_unread()?;

    let created = app.with_context(|cx, app| {
        let actor = app.actor(cx, name)?;
        let sent = outgoing.send(cx, &actor, AttachmentSource::Uploads, Intent::Send)?;
        let notes = [sent.notes, cx.files.take_notes()].concat();

        let mut value = sent_json(cx, &sent.message);
        value["duplicate"] = json!(sent.is_duplicate);
        value["remarks"] = json!(notes);
        Ok(value)
    });
    Ok(json_response(StatusCode::CREATED, &created.await?))
}

/// For a sender that got no response, and must learn whether its message was kept.
pub async fn show_by_key(app: AppState, PathParam(key): PathParam, mut query: Query) -> ApiResult {
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        let actor = app.actor(cx, name)?;
        let message = lookup::sent_with_key(cx, &actor, &key)?;
        Ok(sent_json(cx, &message))
    })
    .await
}

/// The message, and in `outcome` what `msg send` prints after "sent ID to".
fn sent_json(cx: &Context, message: &Message) -> Value {
    let mut value = Format::Full.message(message);
    value["outcome"] = json!(reply::describe_sent(cx, message));
    value
}

pub(super) fn unreadable_body_error(rejection: BytesRejection) -> ApiError {
    if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
        return ApiError::too_large(
            "the request is over 8 MiB",
            "upload it as a file, and attach that",
        );
    }
    ApiError::from(Invalid.error(
        "the request's body did not arrive whole",
        "nothing was sent; try again",
    ))
}

pub(super) fn parse_body<T: DeserializeOwned>(body: &[u8], hint: &str) -> Result<T> {
    let value = serde_json::from_slice(body)
        .map_err(|error| Invalid.error(format!("this is not JSON: {error}"), hint))?;
    parse_object(value, hint)
}

pub async fn mark_read(app: AppState, PathParam(id): PathParam, query: Query) -> ApiResult {
    change_message(app, query, move |cx, actor| {
        receive::confirm_read(cx, actor, &id)
    })
    .await
}

pub async fn ack(app: AppState, PathParam(id): PathParam, query: Query) -> ApiResult {
    change_message(app, query, move |cx, actor| {
        let mut acked = ack::ack(cx, actor, &[id])?;
        Ok(acked.remove(0))
    })
    .await
}

pub async fn retract(app: AppState, PathParam(id): PathParam, query: Query) -> ApiResult {
    change_message(app, query, move |cx, actor| {
        let retracted = retract::retract(cx, actor, &id)?;
        Ok(retracted.message)
    })
    .await
}

/// Runs `change` as the request's actor, and responds with the message as it then stands.
async fn change_message(
    app: AppState,
    mut query: Query,
    change: impl FnOnce(&Context, &Actor) -> Result<Message> + Send + 'static,
) -> ApiResult {
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        let actor = app.actor(cx, name)?;
        let message = change(cx, &actor)?;
        Ok(Format::Full.message(&message))
    })
    .await
}
