//! Serves the web page's files, which are compiled into the binary.
//!
//! A file is served at its path under `page/`, and only if it is listed here. The scripts are plain
//! modules with no build step. Each folder of scripts imports only from those after it:
//!
//! - `main.js` starts the page and ties the views together.
//! - `views/` has the panes, the frame around them, and the keys that move between them.
//! - `composer/` has the parts of the box to write in.
//! - `parts/` has the elements and behaviour that the views are built from.
//! - `core/` talks to the server, keeps the state, and builds elements and phrases.
//!
//! `styles/` has the style sheets. `types.d.ts` is only for the type checker, and is not served.

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::app::App;

struct Asset {
    /// Relative to `page/`.
    path: &'static str,
    content: &'static str,
}

macro_rules! embed {
    ($($path:literal),+ $(,)?) => {
        &[$(Asset { path: $path, content: include_str!(concat!("page/", $path)) }),+]
    };
}

const ASSETS: &[Asset] = embed![
    "icon.svg",
    "index.html",
    "main.js",
    "composer/box.js",
    "composer/files.js",
    "composer/replying.js",
    "composer/sending.js",
    "core/api.js",
    "core/dom.js",
    "core/pager.js",
    "core/project.js",
    "core/search.js",
    "core/state.js",
    "core/words.js",
    "parts/actions.js",
    "parts/arrow.js",
    "parts/attachment.js",
    "parts/card.js",
    "parts/dialog.js",
    "parts/drafts.js",
    "parts/focus.js",
    "parts/graph.js",
    "parts/landing.js",
    "parts/lanes.js",
    "parts/marks.js",
    "parts/needs.js",
    "parts/notify.js",
    "parts/pointer.js",
    "parts/reading.js",
    "parts/receipts.js",
    "parts/rows.js",
    "parts/scroller.js",
    "parts/steering.js",
    "parts/stretch.js",
    "parts/team.js",
    "parts/text.js",
    "parts/viewer.js",
    "parts/widgets.js",
    "styles/attachment.css",
    "styles/base.css",
    "styles/board.css",
    "styles/composer.css",
    "styles/dialog.css",
    "styles/layout.css",
    "styles/mail.css",
    "styles/roster.css",
    "styles/thread.css",
    "styles/timeline.css",
    "views/board.js",
    "views/composer.js",
    "views/frame.js",
    "views/keys.js",
    "views/letter.js",
    "views/lists.js",
    "views/results.js",
    "views/roster.js",
    "views/thread.js",
    "views/timeline.js",
    "views/yours.js",
];

pub fn router() -> Router<Arc<App>> {
    let mut router = Router::new();
    for asset in ASSETS {
        let headers = [(CONTENT_TYPE, content_type(asset.path))];
        let handler = get(move || async move { (headers, asset.content) });
        router = router.route(&url_path(asset.path), handler);
    }
    router
}

fn url_path(path: &str) -> String {
    if path == "index.html" {
        return "/".to_owned();
    }
    format!("/{path}")
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}
