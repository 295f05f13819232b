//! The tools about the project as a whole: `board`, `who`, `status` and `reserve`.
//!
//! Listings have one JSON object to a line, so that what an agent wrote stays between quotes and
//! cannot pose as a part of the result.

use anyhow::Result;
use serde_json::{Value, json};

use super::call::Call;
use crate::agents::{reserve, status, who};
use crate::env::now;
use crate::json::Json;
use crate::mcp::arguments::{Reserve, Status};
use crate::model::{Id, Progress, TaskState, parse_duration};
use crate::tasks::board::{self, Row};
use crate::text;

const MAX_TASKS: usize = 60;

/// The members of an agent's JSON that `who` shows.
const AGENT_MEMBERS: [&str; 6] = ["name", "state", "role", "groups", "status", "reservations"];

pub fn board(call: &Call) -> Result<String> {
    let mut rows = board::list(call.cx, now().minus(board::DEFAULT_LOOKBACK))?;
    // Open tasks come first, and among them the stuck ones.
    rows.sort_by_key(|row| (!row.state.is_open(), row.state != TaskState::Stuck));

    let mut lines = String::new();
    for row in rows.iter().take(MAX_TASKS) {
        lines += &compact_json_line(task_json(row))?;
    }
    lines += &format!("{} in all\n", text::count(rows.len(), "task"));
    Ok(lines)
}

fn task_json(row: &Row) -> Value {
    let waits_for: Vec<&str> = row.waits_for.iter().map(Id::short).collect();
    let mut task = json!({
        "id": row.id.short(),
        "task": row.task,
        "state": row.state,
        "from": row.from,
        "holder": row.holder,
        "summary": row.summary,
        "why": row.why,
        "waits_for": waits_for,
    });
    if let Some(commit) = &row.commit {
        task["commit"] = json!(commit);
        task["branch"] = json!(row.branch);
    }
    if let Some(check) = &row.check {
        task["check"] = json!(check.summary);
        task["landed"] = json!(row.landed);
    }
    if !row.touched_tests.is_empty() {
        task["touched_tests"] = json!(row.touched_tests);
    }
    if row.overdue {
        task["overdue"] = json!(true);
    }
    task
}

pub fn who(call: &Call) -> Result<String> {
    let everyone = false;
    let agents = who::list(call.cx, everyone)?;

    let mut lines = format!("you are {}\n", call.actor.name);
    for agent in &agents {
        let mut object = agent.json();
        if let Some(members) = object.as_object_mut() {
            members.retain(|key, _| AGENT_MEMBERS.contains(&key.as_str()));
        }
        lines += &compact_json_line(object)?;
    }
    Ok(lines)
}

/// The object on one line. Nulls and empty arrays are left out, since a model pays for each token.
fn compact_json_line(mut object: Value) -> Result<String> {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    Ok(text::json(&object)? + "\n")
}

pub fn status(call: &Call, arguments: Status) -> Result<String> {
    let status = Progress {
        text: arguments.text,
        phase: arguments.phase,
        progress: arguments.progress,
    };
    status::set_status(call.cx, call.actor, status)?;
    Ok("status noted\n".to_owned())
}

/// Reserves or releases the patterns, and then lists all that the actor holds.
pub fn reserve(call: &Call, arguments: Reserve) -> Result<String> {
    let patterns = &arguments.patterns;
    if arguments.release {
        reserve::release(call.cx, call.actor, call.dir, patterns)?;
    } else if !patterns.is_empty() {
        let ttl = arguments.ttl.as_deref().map(parse_duration).transpose()?;
        reserve::reserve(call.cx, call.actor, call.dir, patterns, ttl)?;
    }

    let held: Vec<String> = reserve::reservations_of(&call.cx.files, &call.actor.name)?
        .into_iter()
        .map(|reservation| reservation.pattern)
        .collect();
    Ok(format!("you hold {}\n", text::json(&held)?))
}
