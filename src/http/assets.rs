//! The page's files, which are part of the binary.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::App;

macro_rules! embedded {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),+] };
}

const FILES: &[(&str, &str)] = embedded![
    "actions.js",
    "api.js",
    "attachment.js",
    "base.css",
    "board.css",
    "board.js",
    "composer.js",
    "dom.js",
    "drafts.js",
    "focus.js",
    "frame.js",
    "graph.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "lanes.js",
    "layout.css",
    "letter.js",
    "lists.js",
    "mail.css",
    "main.js",
    "notify.js",
    "pager.js",
    "roster.css",
    "roster.js",
    "rows.js",
    "scroller.js",
    "search.js",
    "state.js",
    "stretch.js",
    "thread.js",
    "timeline.css",
    "timeline.js",
    "widgets.js",
    "words.js",
    "yours.js"
];

pub fn router() -> Router<Arc<App>> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(name, content)| {
            let (path, kind) = match name.rsplit('.').next() {
                Some("html") => ("", "text/html; charset=utf-8"),
                Some("css") => (name, "text/css; charset=utf-8"),
                Some("svg") => (name, "image/svg+xml"),
                _ => (name, "text/javascript; charset=utf-8"),
            };
            router.route(
                &format!("/{path}"),
                get(move || async move { ([(CONTENT_TYPE, kind)], content) }),
            )
        })
}
