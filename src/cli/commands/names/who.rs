//! `msg who`, which prints a table with a row for each name.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use crate::agents::who::{self, Agent, Tone};
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::status::format_status;
use crate::cli::output::style::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
use crate::env::now;
use crate::text;

const HEADING: [&str; 10] = [
    "NAME", "STATE", "SEEN", "PENDING", "OWES", "ROLE", "GROUPS", "MACHINE", "WORKTREE", "STATUS",
];

/// List everyone, with what they are doing
#[derive(Args)]
#[command(after_help = "Example:\n  msg who")]
pub struct Who {
    /// Also names that have left, and old generated ones
    #[arg(long)]
    all: bool,
}

impl Who {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let agents = who::list(cx, self.all)?;
        if agents.is_empty() {
            console.note("nobody has joined; start a session, or run `msg join NAME`");
        }

        console.print_result(&agents[..], || {
            table_with_heading(console, HEADING, agents.iter().map(row))
        })?;
        Ok(Exit::Done)
    }
}

fn row(agent: &Agent) -> [Cell; 10] {
    let last_seen = match agent.last_seen {
        Some(time) => text::ago(time, now()),
        None => "never".to_owned(),
    };

    [
        Cell::new(BOLD, agent.name.to_string()),
        state_cell(agent),
        Cell::new(PLAIN, last_seen),
        count_cell(agent.pending),
        count_cell(agent.owes),
        Cell::new(PLAIN, text::join(&agent.role, 1)),
        Cell::new(PLAIN, text::join(&agent.groups, 3)),
        Cell::new(DIM, &agent.machine),
        Cell::new(DIM, worktree_name(agent)),
        Cell::new(PLAIN, status_and_reservations(agent)),
    ]
}

/// The agent's state and what qualifies it, such as `live, idle, cannot be woken`.
fn state_cell(agent: &Agent) -> Cell {
    let tone = who::tone(agent);
    let style = match tone {
        Tone::Good => GOOD,
        Tone::Notable => NOTABLE,
        Tone::Bad => BAD,
        Tone::Absent => DIM,
    };

    let mut parts = Vec::new();
    if tone != Tone::Absent {
        parts.push("live".to_owned());
    }
    parts.push(agent.state.to_string());
    parts.extend(who::qualifiers(agent, now()));

    Cell::new(style, parts.join(", "))
}

fn count_cell(count: usize) -> Cell {
    let style = if count > 0 { NOTABLE } else { DIM };
    Cell::new(style, count.to_string())
}

fn worktree_name(agent: &Agent) -> String {
    if let Some(path) = &agent.worktree
        && let Some(name) = Path::new(path).file_name()
    {
        text::line(&name.to_string_lossy(), 40)
    } else {
        String::new()
    }
}

fn status_and_reservations(agent: &Agent) -> String {
    let mut parts = Vec::new();
    if let Some(status) = &agent.status {
        parts.push(format_status(status));
    }
    if !agent.reservations.is_empty() {
        let patterns = text::join(&agent.reservations, 3);
        parts.push(format!("reserved {}", text::line(&patterns, 100)));
    }
    parts.join("; ")
}
