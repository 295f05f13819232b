//! The handlers that carry an attachment's bytes.
//!
//! A file is uploaded first. The upload's id then goes in the `attach` of a message.

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use serde_json::json;

use super::app::AppState;
use super::query::{PathParam, Query};
use super::response::{ApiError, ApiResult, json_response};
use crate::error::ErrorKind::Invalid;
use crate::mail::attach;

pub async fn upload(
    app: AppState,
    mut query: Query,
    body: Result<Bytes, BytesRejection>,
) -> ApiResult {
    let bytes = body.map_err(unreadable_upload_error)?;
    let Some(name) = query.text("name") else {
        return Err(Invalid
            .error("the file has no name", "give it in `name`")
            .into());
    };
    query.reject_unread()?;

    let stored = app.with_context(move |cx, _| {
        let id = attach::store_upload(cx, &name, &bytes)?;
        Ok(json!({ "id": id, "name": name, "size": bytes.len() }))
    });
    Ok(json_response(StatusCode::CREATED, &stored.await?))
}

fn unreadable_upload_error(rejection: BytesRejection) -> ApiError {
    if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE {
        return ApiError::too_large(
            "the file is over the limit of 20 MiB",
            "compress it, or send a part of it",
        );
    }
    Invalid
        .error("the file did not arrive whole", "try again")
        .into()
}

pub async fn download(app: AppState, PathParam(id): PathParam, mut query: Query) -> ApiResult {
    let index = query.parse_with("n", parse_index)?.unwrap_or(0);
    query.reject_unread()?;

    let bytes = app
        .with_fresh_store(move |cx, _| attach::read_attachment(cx, &id, index))
        .await?;

    // With these headers, no browser takes the file for a page or a script, whatever it holds.
    let headers = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, bytes).into_response())
}

fn parse_index(text: &str) -> Result<usize> {
    text.parse()
        .map_err(|_| Invalid.error("`n` is a number", "the first attachment is 0"))
}
