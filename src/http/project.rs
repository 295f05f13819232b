//! The handlers about the project as a whole: the actor, the agents, handovers and the board.

use serde_json::json;

use super::app::AppState;
use super::query::{PathParam, Query};
use super::response::ApiResult;
use crate::agents::who;
use crate::env::now;
use crate::error::ErrorKind::Invalid;
use crate::json::Json;
use crate::mail::{handover, lookup, status_line};
use crate::model::Name;
use crate::tasks::board;

pub async fn me(app: AppState, mut query: Query) -> ApiResult {
    let name = query.parse("as")?;

    app.respond(query, |cx, app| {
        let actor = app.actor(cx, name)?;
        let project = status_line::project_name(cx);
        let startable: Vec<Name> = cx.settings().start_commands().into_keys().collect();
        Ok(json!({
            "name": actor.name,
            "by": actor.by,
            "addresses": actor.inboxes(),
            "project": project,
            "startable": startable,
        }))
    })
    .await
}

pub async fn agents(app: AppState, mut query: Query) -> ApiResult {
    let everyone = query.flag("all")?;

    app.respond(query, move |cx, _| {
        let agents = who::list(cx, everyone)?;
        Ok(json!({ "items": agents.json(), "next": null }))
    })
    .await
}

pub async fn handover(app: AppState, PathParam(from): PathParam, mut query: Query) -> ApiResult {
    let from: Name = from.parse()?;
    let name = query.parse("as")?;
    let Some(to) = query.parse::<Name>("to")? else {
        return Err(Invalid
            .error("a handover needs an heir", "name it in `to`")
            .into());
    };

    app.respond(query, move |cx, app| {
        let actor = app.actor(cx, name)?;
        let allow_new = false;
        let moved = handover::handover(cx, &actor, &from, &to, allow_new)?;

        let mut value = moved.json();
        value["from"] = json!(from);
        value["to"] = json!(to);
        value["remarks"] = json!(moved.notes);
        Ok(value)
    })
    .await
}

pub async fn board(app: AppState, mut query: Query) -> ApiResult {
    let since = query
        .moment("since")?
        .unwrap_or(now().minus(board::DEFAULT_LOOKBACK));

    app.respond(query, move |cx, _| {
        lookup::fetch_if_out_of_touch(cx)?;
        let rows = board::list(cx, since)?;
        Ok(json!({ "items": rows, "next": null }))
    })
    .await
}
