//! The totals that the board opens with: the team, the counts of tasks, what has landed, what it
//! cost, and what was denied.
//!
//! The serde forms here are what `msg board --totals --json` and the HTTP API give, so members are
//! only ever added. No text in them is escaped yet.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::record::{Cause, Team};
use crate::agents::usage;
use crate::context::Context;
use crate::model::{Id, Name, TaskState, Time, Tokens};
use crate::store::{Denial, Lock};
use crate::tasks::board::{self, Row};
use crate::tasks::landing;

/// For this long after a team's end, the board goes on showing the team and all of its tasks.
const SHOWN_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize)]
pub struct Totals {
    pub team: Option<TeamStatus>,
    pub check: Option<String>,
    /// The tasks that ended before this are not counted.
    pub since: Time,
    pub counts: Counts,
    pub landing: Option<landing::Summary>,
    /// `None` if no client has recorded any.
    pub tokens: Option<Tokens>,
    pub denials: Vec<Denial>,
}

#[derive(Serialize)]
pub struct TeamStatus {
    pub state: TeamState,
    /// The first goal that is open, or else the last goal.
    pub goal: Option<GoalStatus>,
    pub lead: Name,
    pub client: String,
    pub started_at: Time,
    pub until: Time,
    pub ended_at: Option<Time>,
    pub ending: Option<Cause>,
    pub members: Vec<MemberStatus>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TeamState {
    /// `msg team` is still at work, and has yet to assign the goal.
    Starting,
    Running,
    Ended,
}

#[derive(Serialize)]
pub struct GoalStatus {
    pub id: Id,
    pub summary: String,
    pub state: TaskState,
}

#[derive(Serialize)]
pub struct MemberStatus {
    pub name: Name,
    pub worktree: Option<PathBuf>,
    pub branch: Option<String>,
}

/// How many tasks are in each part of the board. A task that needs the person counts only there.
#[derive(Default, Serialize)]
pub struct Counts {
    pub needs_you: usize,
    pub stuck: usize,
    pub working: usize,
    pub checking: usize,
    pub ready: usize,
    pub waiting: usize,
    pub failed: usize,
    pub done: usize,
    pub cancelled: usize,
    /// How many of the tasks that are done have put code on the landing branch.
    pub landed: usize,
}

/// How far back the board goes: as far as was asked, or else to the start of a recent team, or a day.
pub fn start_of_board(cx: &Context, asked: Option<Time>) -> Result<Time> {
    if let Some(since) = asked {
        return Ok(since);
    }

    match Team::load(&cx.files)? {
        Some(team) if was_running_at_or_after(&team, cx.now().minus(SHOWN_FOR)) => {
            Ok(team.started_at)
        }
        _ => Ok(cx.now().minus(board::DEFAULT_LOOKBACK)),
    }
}

fn was_running_at_or_after(team: &Team, moment: Time) -> bool {
    team.end.is_none_or(|end| end.at >= moment)
}

/// The totals of the board from `since` on, or else from its default.
pub fn since(cx: &Context, since: Option<Time>) -> Result<Totals> {
    let since = start_of_board(cx, since)?;
    of_rows(cx, &board::list(cx, since)?, since)
}

/// The totals of a board that has been listed from `since` on.
pub fn of_rows(cx: &Context, rows: &[Row], since: Time) -> Result<Totals> {
    let team = Team::load(&cx.files)?.filter(|team| was_running_at_or_after(team, since));
    let status = match &team {
        Some(team) => Some(status_of(cx, team)?),
        None => None,
    };

    Ok(Totals {
        team: status,
        check: cx.settings().task_check.clone(),
        since,
        counts: count(rows),
        landing: landing::summary(cx)?,
        tokens: count_tokens(cx, rows, team.as_ref(), since)?,
        denials: cx.store.denials.since(since)?,
    })
}

pub fn status_of(cx: &Context, team: &Team) -> Result<TeamStatus> {
    let state = if !team.is_running() {
        TeamState::Ended
    } else if team.goals.is_empty() && cx.store.locks.is_held(Lock::Team) {
        TeamState::Starting
    } else {
        TeamState::Running
    };

    let mut members = Vec::new();
    for member in team.active_members() {
        let checkout = member.checkout.as_ref();
        members.push(MemberStatus {
            name: member.name.clone(),
            worktree: checkout.map(|checkout| checkout.folder.clone()),
            branch: checkout.map(|checkout| checkout.branch.clone()),
        });
    }

    Ok(TeamStatus {
        state,
        goal: current_goal(cx, team)?,
        lead: team.lead.clone(),
        client: team.client.clone(),
        started_at: team.started_at,
        until: team.until,
        ended_at: team.end.map(|end| end.at),
        ending: team.end.map(|end| end.cause),
        members,
    })
}

fn current_goal(cx: &Context, team: &Team) -> Result<Option<GoalStatus>> {
    let mut current = None;
    for id in &team.goals {
        let Some(task) = cx.db.tasks()?.get(id)? else {
            continue;
        };
        current = Some(GoalStatus {
            id: task.id,
            summary: task.gist,
            state: task.state,
        });
        if task.state.is_open() {
            break;
        }
    }
    Ok(current)
}

fn count(rows: &[Row]) -> Counts {
    let mut counts = Counts::default();
    for row in rows {
        let counter = match row.state {
            _ if row.needs_you => &mut counts.needs_you,
            TaskState::Stuck => &mut counts.stuck,
            TaskState::Working => &mut counts.working,
            TaskState::Checking => &mut counts.checking,
            TaskState::Ready => &mut counts.ready,
            TaskState::Waiting => &mut counts.waiting,
            TaskState::Failed => &mut counts.failed,
            TaskState::Done => &mut counts.done,
            TaskState::Cancelled => &mut counts.cancelled,
        };
        *counter += 1;

        if row.state == TaskState::Done && row.landed.is_some() {
            counts.landed += 1;
        }
    }
    counts
}

/// All that a team's members have used, between tasks too, and what other names used on tasks.
fn count_tokens(
    cx: &Context,
    rows: &[Row],
    team: Option<&Team>,
    since: Time,
) -> Result<Option<Tokens>> {
    let all_members = team.iter().flat_map(|team| &team.members);
    let members: BTreeSet<&Name> = all_members.map(|member| &member.name).collect();

    let mut total = Tokens::default();
    if !members.is_empty() {
        let usage = usage::of_names(&cx.files, &members, since)?;
        for reply in usage.values().flatten() {
            total += reply.tokens;
        }
    }
    for row in rows {
        if let Some(tokens) = row.tokens
            && !was_held_by_any(row, &members)
        {
            total += tokens;
        }
    }

    if total.total == 0 {
        return Ok(None);
    }
    Ok(Some(total))
}

fn was_held_by_any(row: &Row, names: &BTreeSet<&Name>) -> bool {
    let earlier_holders = row.history.iter().map(|hold| &hold.holder);
    let mut holders = earlier_holders.chain(&row.holder).chain(&row.holders);
    holders.any(|holder| names.contains(holder))
}
