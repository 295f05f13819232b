//! The table of routes. Every one of them is behind the guard and has a limit on its body.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use super::app::App;
use super::response::ApiError;
use super::{assets, attachments, guard, messages, project, search, stream, tasks, team};
use crate::limits;

pub fn router(app: Arc<App>) -> Router {
    let upload_limit = DefaultBodyLimit::max(limits::ATTACHMENT as usize);

    Router::new()
        .route("/api/me", get(project::me))
        .route("/api/agents", get(project::agents))
        .route(
            "/api/agents/{name}/handover",
            get(project::preview_handover).post(project::handover),
        )
        .route("/api/board", get(project::board))
        .route("/api/team", get(team::show).post(team::start))
        .route("/api/team/stop", post(team::stop))
        .route("/api/tasks/{task}", get(tasks::show))
        .route("/api/tasks/{task}/diff", get(tasks::diff))
        .route("/api/tasks/{task}/cancel", post(tasks::cancel))
        .route("/api/tasks/{task}/retry", post(tasks::retry))
        .route("/api/tasks/{task}/reassign", post(tasks::reassign))
        .route("/api/messages", get(messages::list).post(messages::send))
        .route("/api/messages/{id}", get(messages::show))
        .route("/api/messages/{id}/read", post(messages::mark_read))
        .route("/api/messages/{id}/ack", post(messages::ack))
        .route("/api/messages/{id}/retract", post(messages::retract))
        .route("/api/messages/{id}/attachment", get(attachments::download))
        .route(
            "/api/uploads",
            post(attachments::upload).layer(upload_limit),
        )
        .route("/api/keys/{key}", get(messages::show_by_key))
        .route("/api/search-terms", get(search::terms))
        .route("/api/threads", get(messages::list_threads))
        .route("/api/threads/{id}", get(messages::show_thread))
        .route("/api/events", get(stream::open))
        .merge(assets::router())
        .fallback(unknown_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(limits::EVENT))
        .layer(from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}

async fn unknown_route() -> ApiError {
    ApiError::new(
        StatusCode::NOT_FOUND,
        "not_found",
        "there is no such route",
        "the API has /api/me, /api/agents, /api/board, /api/team, /api/tasks, /api/messages, \
         /api/threads and /api/events",
    )
}

async fn wrong_method(method: Method) -> ApiError {
    ApiError::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "wrong_method",
        format!("this route does not take {method}"),
        "the Allow header says what it takes",
    )
}
