//! The handlers that show, start and stop the team.
//!
//! A request can name no command, no branch and no argument for the client. Those stay as the person
//! set them in a terminal, so whoever has the token chooses what the agents are asked, and never
//! what they are allowed or where code is pushed.

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::app::{App, AppState};
use super::cards;
use super::messages::{parse_body, unreadable_body_error};
use super::query::Query;
use super::response::{ApiError, ApiResult};
use crate::clients;
use crate::context::Context;
use crate::env::now;
use crate::error::ErrorKind::Refused;
use crate::model::{Name, Time};
use crate::setup::team::{TeamRequest, person_at_work, start_team_in};
use crate::team::{end, totals};

type Body = Result<Bytes, BytesRejection>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
struct Start {
    goal: Option<String>,
    workers: Option<usize>,
    until: Option<String>,
    client: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a JSON object")]
struct Stop {
    clean: bool,
}

pub async fn show(app: AppState, mut query: Query) -> ApiResult {
    let since = query.moment("since")?;
    let wants_card = cards::are_wanted(&mut query)?;

    app.respond(query, move |cx, _| {
        let totals = totals::since(cx, since)?;
        if wants_card {
            return Ok(cards::totals(&totals));
        }
        Ok(json!(totals))
    })
    .await
}

pub async fn start(app: AppState, mut query: Query, body: Body) -> ApiResult {
    let hint = r#"send an object such as {"goal": "Add a login page"}; a check, a branch and the client's arguments are set in a terminal"#;
    let asked: Start = parse_optional_body(body, hint)?;
    let name = query.parse("as")?;

    let mut request = TeamRequest {
        goal: asked.goal,
        workers: asked.workers,
        ..TeamRequest::default()
    };
    if let Some(until) = &asked.until {
        request.until = Some(Time::parse_deadline(until, now())?);
    }
    if let Some(client) = &asked.client {
        request.client = Some(clients::named(client)?);
    }

    app.respond(query, move |cx, app| {
        refuse_agent(cx, app, name)?;
        let (cx, started) = start_team_in(cx, &request)?;
        describe(&cx, [started.grants, started.report.notes].concat())
    })
    .await
}

pub async fn stop(app: AppState, mut query: Query, body: Body) -> ApiResult {
    let asked: Stop = parse_optional_body(body, r#"send nothing, or {"clean": true}"#)?;
    let name = query.parse("as")?;

    app.respond(query, move |cx, app| {
        refuse_agent(cx, app, name)?;
        end::stop_team(cx)?;

        let mut notes = Vec::new();
        if asked.clean {
            notes = end::clean(cx, |_| true)?.lines();
        }
        describe(cx, notes)
    })
    .await
}

fn parse_optional_body<T: Default + DeserializeOwned>(
    body: Body,
    hint: &str,
) -> Result<T, ApiError> {
    let body = body.map_err(unreadable_body_error)?;
    if body.is_empty() {
        return Ok(T::default());
    }
    Ok(parse_body(&body, hint)?)
}

/// A request that gives a name comes from a program, and a server may have been started by an agent.
fn refuse_agent(cx: &Context, app: &App, requested_name: Option<Name>) -> Result<()> {
    if requested_name.is_some() {
        return Err(Refused.error("only a person runs a team", "leave out `as`"));
    }
    let servers_name = app.actor(cx, None)?.name;
    person_at_work(cx, Some(servers_name))?;
    Ok(())
}

fn describe(cx: &Context, notes: Vec<String>) -> Result<Value> {
    let mut value = json!(totals::since(cx, None)?);
    value["remarks"] = json!([notes, cx.files.take_notes()].concat());
    Ok(value)
}
