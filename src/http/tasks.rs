//! The handlers that show and change one task, which a label or an id names.
//!
//! A change responds with the task's row of the board as it then stands. Replies to a task are
//! messages, and `messages` sends them.

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use serde_json::{Value, json};

use super::app::AppState;
use super::cards;
use super::messages::{parse_body, unreadable_body_error};
use super::query::{PathParam, Query};
use super::response::ApiResult;
use crate::context::Context;
use crate::mail::{reply, retract};
use crate::server::TaskChange;
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::landing::changes;
use crate::tasks::{board, find};

type Body = Result<Bytes, BytesRejection>;
type Operation = fn(TaskChange, &Context, &Actor, &str) -> Result<Sent>;

pub async fn show(app: AppState, PathParam(word): PathParam, mut query: Query) -> ApiResult {
    let wants_card = cards::are_wanted(&mut query)?;
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        let task = find::task(cx, None, &word)?;
        match board::of_request(cx, &task.id)? {
            Some(row) if wants_card => cards::task(cx, &app.actor(cx, name)?, &row),
            row => Ok(json!(row)),
        }
    })
    .await
}

pub async fn diff(app: AppState, PathParam(word): PathParam, query: Query) -> ApiResult {
    app.respond(query, move |cx, _| {
        let task = find::task(cx, None, &word)?;
        Ok(json!(changes::diff_of(cx, &task)?))
    })
    .await
}

pub async fn cancel(app: AppState, task: PathParam, query: Query, body: Body) -> ApiResult {
    change(app, task, query, body, TaskChange::cancel).await
}

pub async fn retry(app: AppState, task: PathParam, query: Query, body: Body) -> ApiResult {
    change(app, task, query, body, TaskChange::retry).await
}

pub async fn reassign(app: AppState, task: PathParam, query: Query, body: Body) -> ApiResult {
    change(app, task, query, body, TaskChange::reassign).await
}

async fn change(
    app: AppState,
    PathParam(word): PathParam,
    mut query: Query,
    body: Body,
    operation: Operation,
) -> ApiResult {
    let body = body.map_err(unreadable_body_error)?;
    let arguments = if body.is_empty() {
        TaskChange::default()
    } else {
        parse_body(&body, r#"send nothing, or an object such as {"to": "bob"}"#)?
    };
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        let actor = app.actor(cx, name)?;
        let sent = operation(arguments, cx, &actor, &word)?;
        Ok(describe(cx, sent))
    })
    .await
}

/// The change is recorded, so a failed lookup only makes the response shorter.
fn describe(cx: &Context, sent: Sent) -> Value {
    let mut value = match board::of_request(cx, &sent.message.id) {
        Ok(Some(row)) => json!(row),
        _ => json!({ "id": sent.message.id_for_commands() }),
    };
    value["outcome"] = if sent.message.retracted {
        json!(retract::describe_retracted(&sent.message))
    } else {
        json!(reply::describe_sent(cx, &sent.message))
    };
    value["remarks"] = json!([sent.notes, cx.files.take_notes()].concat());
    value
}
