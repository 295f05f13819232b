//! The routes that carry an attachment's bytes.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde_json::json;

use super::App;
use super::problem::{Problem, Reply, respond};
use super::query::{PathId, Query};
use crate::error::FaultKind::Invalid;
use crate::limits;
use crate::mail::attach;

pub fn router() -> Router<Arc<App>> {
    Router::new()
        .route(
            "/api/uploads",
            post(upload).layer(DefaultBodyLimit::max(limits::ATTACHMENT as usize)),
        )
        .route("/api/messages/{id}/attachment", get(download))
}

async fn upload(
    app: State<Arc<App>>,
    mut query: Query,
    body: Result<Bytes, BytesRejection>,
) -> Reply {
    let bytes = body.map_err(|why| match why.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
            status,
            "too_large",
            "the file is over the limit of 20 MiB",
            "compress it, or send a part of it",
        ),
        _ => Invalid
            .error("the file did not arrive whole", "try again")
            .into(),
    })?;
    let name = query
        .text("name")
        .ok_or_else(|| Invalid.error("the file has no name", "give it in `name`"))?;
    query.finish()?;
    let keep = move |cx: &_, _: &_| {
        Ok(json!({ "id": attach::upload(cx, &name, &bytes)?, "name": name, "size": bytes.len() }))
    };
    Ok(respond(StatusCode::CREATED, &app.with_context(keep).await?))
}

/// Whatever it holds, no browser takes it for a page or a script.
async fn download(app: State<Arc<App>>, PathId(id): PathId, mut query: Query) -> Reply {
    let refuse = |_| Invalid.error("`n` is a number", "the first attachment is 0");
    let at = query
        .read("n", |text| text.parse().map_err(refuse))?
        .unwrap_or(0);
    query.finish()?;
    let bytes = app
        .with_fresh_store(move |cx, _| attach::read(cx, &id, at))
        .await?;
    Ok((
        [
            (CONTENT_TYPE, "application/octet-stream"),
            (CONTENT_DISPOSITION, "attachment"),
        ],
        bytes,
    )
        .into_response())
}
