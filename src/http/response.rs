//! JSON responses, for results and for errors.
//!
//! An operation's error becomes an [`ApiError`] by `?`, and its kind decides the HTTP status.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::error::{ErrorKind, hint_for};
use crate::text;

pub type ApiResult = Result<Response, ApiError>;

pub fn json_response(status: StatusCode, value: &Value) -> Response {
    let headers = [(CONTENT_TYPE, "application/json")];
    let body = json_line(value) + "\n";
    (status, headers, body).into_response()
}

/// The JSON on one line. It is safe to print, because `curl` writes it to terminals and into
/// prompts.
pub fn json_line(value: &Value) -> String {
    text::json(value).expect("a JSON value can be written as JSON")
}

pub struct ApiError {
    status: StatusCode,
    /// A fixed word that programs can match on.
    code: &'static str,
    message: String,
    hint: Option<String>,
}

impl ApiError {
    pub fn new(
        status: StatusCode,
        code: &'static str,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            status,
            code,
            message: message.into(),
            hint: Some(hint.into()),
        }
    }

    pub fn too_large(message: &str, hint: &str) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message, hint)
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        let kind = ErrorKind::of(&error);
        let status = match kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Refused => StatusCode::FORBIDDEN,
            ErrorKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            status,
            code: kind.code(),
            message: format!("{error:#}"),
            hint: hint_for(&error),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let error = json!({ "code": self.code, "message": self.message, "hint": self.hint });
        json_response(self.status, &json!({ "error": error }))
    }
}
