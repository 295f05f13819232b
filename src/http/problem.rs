//! Answers in JSON, errors among them.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::error::{FaultKind, hint_for};
use crate::text;

pub type Reply = Result<Response, Problem>;

pub fn respond(status: StatusCode, value: &Value) -> Response {
    (
        status,
        [(CONTENT_TYPE, "application/json")],
        encode(value) + "\n",
    )
        .into_response()
}

/// On one line, and safe to print: `curl` writes it to terminals and into prompts.
pub fn encode(value: &Value) -> String {
    text::json(value).expect("a JSON value can be written as JSON")
}

pub struct Problem {
    status: StatusCode,
    code: &'static str,
    message: String,
    hint: Option<String>,
}

impl Problem {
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
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let kind = FaultKind::of(&error);
        let status = match kind {
            FaultKind::Invalid => StatusCode::BAD_REQUEST,
            FaultKind::NotFound => StatusCode::NOT_FOUND,
            FaultKind::Refused => StatusCode::FORBIDDEN,
            FaultKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            FaultKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            status,
            code: kind.code(),
            message: format!("{error:#}"),
            hint: hint_for(&error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        respond(
            self.status,
            &json!({ "error": { "code": self.code, "message": self.message, "hint": self.hint } }),
        )
    }
}
