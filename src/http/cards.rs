//! Tasks, agents and the team as the page's cards show them.
//!
//! With `format=card`, an item has all that `msg --json` gives, and also the words and the choices
//! that the page would otherwise have to work out by rules of its own.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::query::Query;
use crate::agents::who::{self, Agent};
use crate::context::Context;
use crate::env::now;
use crate::error::ErrorKind::Invalid;
use crate::json::Json;
use crate::mail::reassign::allowed_actions;
use crate::model::Id;
use crate::session::Actor;
use crate::tasks::board::{self, Row};
use crate::tasks::version;
use crate::team::totals::Totals;

/// Takes the `format` parameter, and says whether it asks for cards.
pub fn are_wanted(query: &mut Query) -> Result<bool> {
    match query.text("format").as_deref() {
        None | Some("full") => Ok(false),
        Some("card") => Ok(true),
        Some(other) => Err(Invalid.error(
            format!("{other:?} is not a format"),
            "use one of: full, card",
        )),
    }
}

pub fn agent(agent: &Agent) -> Value {
    let mut card = agent.json();
    card["tone"] = json!(who::tone(agent));
    card["qualifiers"] = json!(who::qualifiers(agent, now()));
    card
}

pub fn totals(totals: &Totals) -> Value {
    let ending = totals.team.as_ref().and_then(|team| team.ending);

    let mut card = json!(totals);
    card["ending_text"] = json!(ending.map(|cause| cause.describe()));
    card
}

pub fn task(cx: &Context, actor: &Actor, row: &Row) -> Result<Value> {
    let mut card = json!(row);
    card["assignees"] = json!(row.describe_assignees());
    card["check_text"] = json!(row.describe_check());
    card["actions"] = json!(allowed_actions(cx, actor, row)?);
    card["version"] = json!(version::of(row));
    Ok(card)
}

/// The cards of these rows, after those of the tasks that they wait for and that ended too long ago
/// to be among them. An old failure is still the reason why later work is stuck.
pub fn board(cx: &Context, actor: &Actor, rows: &[Row]) -> Result<Vec<Value>> {
    let mut unlisted: BTreeSet<&Id> = rows.iter().flat_map(|row| &row.waits_for).collect();
    for row in rows {
        unlisted.remove(&row.id);
    }

    let mut cards = Vec::new();
    for id in unlisted {
        if let Some(row) = board::of_request(cx, id)? {
            cards.push(task(cx, actor, &row)?);
        }
    }
    for row in rows {
        cards.push(task(cx, actor, row)?);
    }
    Ok(cards)
}
