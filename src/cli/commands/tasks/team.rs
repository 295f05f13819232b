//! `msg team`, and what it prints: what was started, what those agents may do, and what comes next.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{BOLD, DIM, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::clients::{self, Client};
use crate::context::Context;
use crate::model::Time;
use crate::setup::team::{NO_CHECK, StartedTeam, TeamRequest, start_team};
use crate::team::record::Member;
use crate::team::totals::{self, TeamStatus};
use crate::text;

/// Start a lead and workers on a goal, with no terminal left open
///
/// It runs `msg init` if needed, tries the check, gives each agent a worktree, and assigns the goal to the lead. The team stops when the goal is closed or its time is up. Running it again reuses the team, and keeps what you leave out. Only a person may run it.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg team \"Add a login page\" --workers 3 --check 'npm ci && npm test' --until 07:00\n  \
    msg team --join --branch origin/night --check 'npm ci && npm test'")]
pub struct Team {
    /// What the team is to build. Without it, the team goes on with the goal that is open
    #[arg(value_parser = free_text, conflicts_with = "join")]
    goal: Option<String>,
    /// How many workers to run on this machine; 2 at first
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
    /// The shell command that work must pass before it lands. It runs the agents' code, as you, and becomes task.check
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// The branch that work lands on, which becomes task.branch. REMOTE/NAME pushes it, so that other machines can join
    #[arg(long, value_name = "BRANCH")]
    branch: Option<String>,
    /// When the team stops at the latest: a time of day such as 07:00, a duration, or a date and time. The default is in 12 hours
    #[arg(long, value_name = "TIME", value_parser = values::deadline)]
    until: Option<Time>,
    #[arg(long, value_name = "NAME", help = client_help(), value_parser = values::client)]
    client: Option<&'static Client>,
    /// Add workers to the team that another machine leads, and let that machine's mail start them
    #[arg(long)]
    join: bool,
    /// More arguments for the client
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

fn client_help() -> String {
    format!(
        "The agents' client. The default is that of the last team, or else {}",
        clients::DEFAULT.name
    )
}

impl Team {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let request = TeamRequest {
            goal: self.goal,
            joins: self.join,
            workers: self.workers,
            check: self.check,
            branch: self.branch,
            until: self.until,
            client: self.client,
            arguments: self.arguments,
            given_name: invocation.given_name.clone(),
        };

        let on_step = |step: &str| console.note_unless_json(step);
        let (cx, started) = start_team(&invocation.dir, &invocation.env, &request, &on_step)?;
        print_started(&cx, console, &started)?;
        console.notes(&started.report.notes);
        Ok(Exit::Done)
    }
}

fn print_started(cx: &Context, console: &Console, started: &StartedTeam) -> Result<()> {
    let status = totals::status_of(cx, &started.team)?;
    if console.wants_json {
        return console.print_json(&json!({
            "team": status,
            "started": started.started,
            "check": started.check,
            "branch": started.branch,
            "grants": started.grants,
            "changes": started.report.changes,
        }));
    }

    let blocks = [
        describe_members(console, started, &status),
        describe_work(started, &status),
        describe_grants(console, started),
        describe_next_steps(started)?,
    ];
    console.print(&blocks.join("\n"))
}

fn describe_grants(console: &Console, started: &StartedTeam) -> String {
    let mut block = console.paint(BOLD, "What they may do") + "\n";
    for sentence in &started.grants {
        block += &format!("  {sentence}\n");
    }
    block
}

fn describe_members(console: &Console, started: &StartedTeam, status: &TeamStatus) -> String {
    let heading = if started.team.has_lead_here {
        format!("The team, in {}", status.client)
    } else {
        format!(
            "Workers for {} on another machine, in {}",
            status.lead, status.client
        )
    };
    let members = started.team.active_members();
    let rows = members.map(|member| member_row(member, started));
    format!("{}\n{}", console.paint(BOLD, heading), table(console, rows))
}

fn member_row(member: &Member, started: &StartedTeam) -> [Cell; 4] {
    let state = if started.started.contains(&member.name) {
        "started"
    } else {
        "running already"
    };
    let checkout = member.checkout.as_ref();
    let branch = checkout.map(|checkout| checkout.branch.clone());
    let folder = checkout.map(|checkout| checkout.folder.display().to_string());
    [
        Cell::new(BOLD, format!("  {}", member.name)),
        Cell::new(PLAIN, state),
        Cell::new(PLAIN, branch.unwrap_or_default()),
        Cell::new(DIM, folder.unwrap_or_default()),
    ]
}

fn describe_work(started: &StartedTeam, status: &TeamStatus) -> String {
    let mut lines = String::new();
    if let Some(goal) = &status.goal {
        let summary = text::line(&goal.summary, 80);
        lines += &format!("Goal:  {summary} ({})\n", goal.id.short());
    }

    let branch = &started.branch;
    if started.check == NO_CHECK {
        lines += &format!(
            "Check: none, so work lands on the branch {branch} UNTESTED. To set one: \
             msg team --check 'COMMAND'\n"
        );
    } else {
        let check = text::line(&started.check, 200);
        lines +=
            &format!("Check: `{check}` passes. Work that passes it goes to the branch {branch}.\n");
    }

    let until = text::clock_time(status.until);
    lines + &format!("End:   when the goal is closed, or at {until}. Keep this machine awake.\n")
}

fn describe_next_steps(started: &StartedTeam) -> Result<String> {
    let mut lines = "Watch: msg board, msg who, or msg serve\nStop:  msg stop all\n".to_owned();
    if started.is_joinable && started.team.has_lead_here {
        let words = [
            "msg",
            "team",
            "--join",
            "--branch",
            &started.branch,
            "--check",
            &started.check,
        ];
        lines += &format!(
            "More workers, on another machine: {}\n",
            shlex::try_join(words)?
        );
    }
    Ok(lines)
}
