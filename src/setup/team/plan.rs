//! Working out the team that a request asks for, from the last team and the open goals.
//!
//! Planning changes nothing. Whatever the request leaves out stays as the last team had it, apart
//! from the end of a team that has ended.

use std::time::Duration;

use anyhow::{Error, Result};

use super::request::TeamRequest;
use crate::clients::{self, Client};
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::model::{MachineId, Name, Task, Time};
use crate::team::goals::{self, Origin};
use crate::team::names::{self, Size};
use crate::team::record::Team;
use crate::text;

const DEFAULT_WORKERS: usize = 2;
const DEFAULT_LENGTH: Duration = Duration::from_secs(12 * 3600);

pub struct Plan {
    pub team: Team,
    /// The machine whose team is joined. Its mail may start the workers here.
    pub lead_machine: Option<MachineId>,
}

pub fn choose_client(request: &TeamRequest, last: Option<&Team>) -> Result<&'static Client> {
    match (request.client, last) {
        (Some(client), _) => Ok(client),
        (None, Some(last)) => clients::named(&last.client),
        (None, None) => Ok(clients::DEFAULT),
    }
}

pub fn plan(cx: &Context, request: &TeamRequest, last: Option<&Team>) -> Result<Plan> {
    let has_joined = last.is_some_and(|last| !last.has_lead_here);
    let joins = request.joins || (has_joined && request.goal.is_none());
    let open_goals = find_goals(cx, request, joins)?;
    let origin = match open_goals.first() {
        Some(goal) if joins => Some(check_joining(cx, request, goal)?),
        _ => None,
    };

    let workers = request.workers.or(last.map(|last| last.workers));
    let size = Size {
        has_lead: !joins,
        workers: workers.unwrap_or(DEFAULT_WORKERS),
    };
    check_size(cx, size)?;
    names::check_group(cx)?;
    let earlier_members = last.map_or(&[][..], |last| &last.members);
    let members = names::choose_members(cx, earlier_members, size)?;

    let lead = match members
        .iter()
        .find(|member| member.is_lead && member.is_active)
    {
        Some(member) => member.name.clone(),
        None => lead_of(&open_goals[0])?,
    };
    let goals = goals_of(&lead, &open_goals, request)?;
    let client = choose_client(request, last)?;

    let team = Team {
        lead,
        has_lead_here: size.has_lead,
        workers: size.workers,
        members,
        client: client.name.to_owned(),
        arguments: choose_arguments(request, client, last),
        started_at: choose_start(cx, &goals, last),
        goals: goals.iter().map(|goal| goal.id.clone()).collect(),
        renewed_at: cx.now(),
        until: choose_until(cx, request, last, origin.as_ref()),
        end: None,
    };
    let lead_machine = origin.map(|origin| origin.machine);
    Ok(Plan { team, lead_machine })
}

/// The open goals of the team that is asked for. One that joins has at least one.
fn find_goals(cx: &Context, request: &TeamRequest, joins: bool) -> Result<Vec<Task>> {
    let (elsewhere, here): (Vec<Task>, Vec<Task>) = goals::open(cx)?
        .into_iter()
        .partition(|goal| goal.is_remote);

    if joins {
        if let Some(goal) = here.first() {
            return Err(Refused.error(
                format!(
                    "this machine leads a team of its own, for {}",
                    describe(goal)
                ),
                "`msg team --workers N` adds workers to it",
            ));
        }
        if elsewhere.is_empty() {
            return Err(nothing_to_join_error(cx));
        }
        return Ok(elsewhere);
    }

    // Two leads would give their tasks to each other's workers.
    if here.is_empty()
        && let Some(goal) = elsewhere.first()
    {
        return Err(Refused.error(
            format!("a team on another machine is at work on {}", describe(goal)),
            format!(
                "`msg team --join` adds workers to it, and `msg retract {}` ends it",
                goal.id.short()
            ),
        ));
    }
    if here.is_empty() && request.goal.is_none() {
        return Err(no_goal_error());
    }
    Ok(here)
}

pub fn no_goal_error() -> Error {
    Invalid.error(
        "the team needs a goal, since none is open",
        "give one, as in `msg team \"Add a login page\" --check 'npm test'`",
    )
}

fn nothing_to_join_error(cx: &Context) -> Error {
    let hint = if cx.settings().pushes_mail_branch() {
        "start it there first, with `msg team GOAL --branch origin/night`"
    } else {
        "share mail first: run `msg init --remote origin` on both machines"
    };
    NotFound.error("no team on another machine has an open goal", hint)
}

fn describe(goal: &Task) -> String {
    format!("\"{}\"", text::line(&goal.gist, 60))
}

fn lead_of(goal: &Task) -> Result<Name> {
    match goal.holder().or(goal.to.first()) {
        Some(lead) => Ok(lead.clone()),
        None => Err(no_goal_error()),
    }
}

/// The goals that this lead is to go on with. The person may have given one to another agent.
fn goals_of<'a>(lead: &Name, open: &'a [Task], request: &TeamRequest) -> Result<Vec<&'a Task>> {
    let mut goals = Vec::from_iter(open);
    goals.retain(|goal| goal.to.contains(lead) || goal.holder() == Some(lead));
    if goals.is_empty() && request.goal.is_none() {
        return Err(no_goal_error());
    }
    Ok(goals)
}

/// A machine that joins must land on the team's branch, and be given a check by its own person.
fn check_joining(cx: &Context, request: &TeamRequest, goal: &Task) -> Result<Origin> {
    let origin = goals::origin_of(cx, goal)?;
    let settings = cx.settings();
    let machine = text::line(&origin.machine_label, 40);

    let our_branch = request.branch.as_ref().unwrap_or(&settings.task_branch);
    // The two machines may have different names for the remote.
    let their_branch = origin.branch.as_deref().unwrap_or_default();
    let Some((_, their_name)) = their_branch.split_once('/') else {
        return Err(Refused.error(
            format!("the team on {machine} lands its work on a branch that it does not push"),
            "start it there with `msg team GOAL --branch origin/night`",
        ));
    };
    if our_branch.split_once('/').map(|(_, name)| name) != Some(their_name) {
        let their_branch = text::line(their_branch, 80);
        return Err(Invalid.error(
            format!("the team on {machine} lands its work on {their_branch}"),
            format!("add `--branch {their_branch}`, if this machine may push code there"),
        ));
    }

    if request.check.is_none() && settings.task_check.is_none() {
        return Err(Invalid.error(
            "this machine has no check, and takes no command from mail",
            "add `--check COMMAND`, with the check that the team uses",
        ));
    }
    Ok(origin)
}

fn check_size(cx: &Context, size: Size) -> Result<()> {
    if size.workers == 0 {
        return Err(Invalid.error("a team needs a worker", "give --workers 1 or more"));
    }

    let agents = size.workers.saturating_add(usize::from(size.has_lead));
    let most = cx.settings().agents_most;
    if agents > most as usize {
        return Err(Refused.error(
            format!("that is {agents} agents, and agents.most allows {most} at once"),
            format!("take fewer workers, or run `msg config agents.most {agents}`"),
        ));
    }
    Ok(())
}

/// One client's arguments mean nothing to another.
fn choose_arguments(request: &TeamRequest, client: &Client, last: Option<&Team>) -> Vec<String> {
    match last {
        Some(last) if request.arguments.is_empty() && last.client == client.name => {
            last.arguments.clone()
        }
        _ => request.arguments.clone(),
    }
}

/// A team that goes on with a goal keeps its start, and with it the totals that it has so far.
fn choose_start(cx: &Context, goals: &[&Task], last: Option<&Team>) -> Time {
    if let Some(last) = last
        && goals.iter().any(|goal| last.goals.contains(&goal.id))
    {
        return last.started_at;
    }
    goals.first().map_or(cx.now(), |goal| goal.sent_at)
}

fn choose_until(
    cx: &Context,
    request: &TeamRequest,
    last: Option<&Team>,
    origin: Option<&Origin>,
) -> Time {
    if let Some(until) = request.until {
        return until;
    }
    let now = cx.now();
    if let Some(last) = last
        && last.is_running()
        && last.until > now
    {
        return last.until;
    }

    // Another machine's word can only make the night shorter.
    let default = now.plus(DEFAULT_LENGTH);
    match origin.and_then(|origin| origin.until) {
        Some(theirs) if theirs > now => default.min(theirs),
        _ => default,
    }
}
