//! The handlers about the project as a whole: the actor, the agents, handovers and the board.

use std::collections::BTreeMap;

use serde_json::json;

use super::app::AppState;
use super::cards;
use super::query::{PathParam, Query};
use super::response::ApiResult;
use crate::agents::who;
use crate::error::ErrorKind::Invalid;
use crate::json::Json;
use crate::mail::{handover, lookup, status_line};
use crate::model::{Message, Name};
use crate::tasks::board;
use crate::team::totals;
use crate::text;

/// A handover's preview has the titles of this many items in each of its lists.
const MAX_TITLES_PER_LIST: usize = 50;
const TITLE_CHARS: usize = 100;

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
    let wants_cards = cards::are_wanted(&mut query)?;

    app.respond(query, move |cx, _| {
        let agents = who::list(cx, everyone)?;
        let items = if wants_cards {
            agents.iter().map(cards::agent).collect()
        } else {
            agents.json()
        };
        Ok(json!({ "items": items, "next": null }))
    })
    .await
}

/// What a handover would move, with the title of each task and message that it lists.
pub async fn preview_handover(
    app: AppState,
    PathParam(from): PathParam,
    query: Query,
) -> ApiResult {
    let from: Name = from.parse()?;

    app.respond(query, move |cx, _| {
        let work = handover::preview(cx, &from)?;

        let mut titles = BTreeMap::new();
        for ids in [&work.requests, &work.offers, &work.assigned, &work.mail] {
            for id in ids.iter().take(MAX_TITLES_PER_LIST) {
                let message = lookup::find_message(cx, id.as_str())?;
                titles.insert(id, title_of(&message));
            }
        }

        let mut value = work.json();
        value["titles"] = json!(titles);
        Ok(value)
    })
    .await
}

fn title_of(message: &Message) -> String {
    let gist = text::line(&message.gist(), TITLE_CHARS);
    match &message.task {
        Some(label) => format!("{}: {gist}", text::line(label, TITLE_CHARS)),
        None => gist,
    }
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
        if moved.has_moved {
            value["outcome"] = json!(moved.describe());
        }
        value["remarks"] = json!(moved.notes);
        Ok(value)
    })
    .await
}

pub async fn board(app: AppState, mut query: Query) -> ApiResult {
    let since = query.moment("since")?;
    let wants_cards = cards::are_wanted(&mut query)?;
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        lookup::fetch_if_out_of_touch(cx)?;
        let rows = board::list(cx, totals::start_of_board(cx, since)?)?;
        let items = if wants_cards {
            json!(cards::board(cx, &app.actor(cx, name)?, &rows)?)
        } else {
            json!(rows)
        };
        Ok(json!({ "items": items, "next": null }))
    })
    .await
}
