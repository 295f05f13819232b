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
    "api.js",
    "base.css",
    "composer.js",
    "dom.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "layout.css",
    "lists.js",
    "mail.css",
    "main.js",
    "pager.js",
    "roster.css",
    "roster.js",
    "state.js",
    "thread.js",
    "timeline.css",
    "timeline.js",
    "widgets.js",
    "words.js"
];

pub fn router() -> Router<Arc<App>> {
    FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        router.route(&format!("/{path}"), get(move || async move { ([(CONTENT_TYPE, kind)], content) }))
    })
}
