use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::who::State;
use crate::agents::who::{self, Agent};
use crate::cli::console::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::table::{Cell, table};
use crate::cli::{Exit, Shell};
use crate::env::now;
use crate::json::Json;
use crate::model::Progress;
use crate::text;

/// List everyone, with what they are doing
#[derive(Args)]
#[command(after_help = "Example:\n  msg who")]
pub struct Who {
    /// Also names that have left, and old generated ones
    #[arg(long)]
    all: bool,
}

impl Who {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let agents = who::list(&shell.cx, self.all)?;
        if agents.is_empty() {
            shell
                .console
                .remark("nobody has joined; start a session, or run `msg join NAME`");
        }
        let heading = [
            "NAME", "STATE", "SEEN", "PENDING", "OWES", "ROLE", "GROUPS", "MACHINE", "WORKTREE",
            "STATUS",
        ];
        shell
            .console
            .result(&agents[..], || {
                table(
                    shell.console,
                    Some(heading),
                    agents.iter().map(row).collect(),
                )
            })
            .map(|()| Exit::Done)
    }
}

fn row(agent: &Agent) -> [Cell; 10] {
    let (style, live) = match agent.state {
        State::Working | State::Idle => (GOOD, "live, "),
        State::Blocked | State::Paused => (NOTABLE, "live, "),
        State::Failed => (BAD, "live, "),
        _ => (DIM, ""),
    };
    let notes = [
        (agent.is_paused && agent.state != State::Paused).then(|| ", paused".to_owned()),
        (agent.is_wakeable == Some(false)).then(|| ", cannot be woken".to_owned()),
        agent
            .silent_for
            .map(|silence| format!(", silent for {}", text::span(silence))),
        agent
            .as_of
            .map(|time| format!(", as of {}", text::ago(time, now()))),
    ];
    let (style, notes) = (
        if agent.silent_for.is_some() {
            NOTABLE
        } else {
            style
        },
        notes.into_iter().flatten().collect::<String>(),
    );
    let worktree = agent
        .worktree
        .as_ref()
        .and_then(|path| Path::new(path).file_name());
    let reserved = (!agent.reservations.is_empty()).then(|| {
        format!(
            "reserved {}",
            text::line(&text::join(&agent.reservations, 3), 100)
        )
    });
    [
        (BOLD, agent.name.to_string()),
        (style, format!("{live}{}{notes}", agent.state)),
        (
            PLAIN,
            agent
                .last_seen
                .map_or("never".to_owned(), |seen| text::ago(seen, now())),
        ),
        (
            if agent.pending > 0 { NOTABLE } else { DIM },
            agent.pending.to_string(),
        ),
        (
            if agent.owes > 0 { NOTABLE } else { DIM },
            agent.owes.to_string(),
        ),
        (PLAIN, text::join(&agent.role, 1)),
        (PLAIN, text::join(&agent.groups, 3)),
        (DIM, agent.machine.clone()),
        (
            DIM,
            worktree
                .map(|name| text::line(&name.to_string_lossy(), 40))
                .unwrap_or_default(),
        ),
        (
            PLAIN,
            agent
                .status
                .iter()
                .map(describe)
                .chain(reserved)
                .collect::<Vec<_>>()
                .join("; "),
        ),
    ]
}

/// `[test 80%] running the suite`.
pub fn describe(status: &Progress) -> String {
    let stage: Vec<String> = status
        .phase
        .iter()
        .cloned()
        .chain(status.progress.map(|part| format!("{:.0}%", part * 100.0)))
        .collect();
    let stage = (!stage.is_empty()).then(|| format!("[{}]", stage.join(" ")));
    text::line(
        &stage
            .into_iter()
            .chain(status.text.clone())
            .collect::<Vec<_>>()
            .join(" "),
        300,
    )
}

/// Show the name that you act under
#[derive(Args)]
#[command(after_help = "Example:\n  msg whoami")]
pub struct Whoami {}

impl Whoami {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let actor = shell.actor()?;

        let mut value = who::agent(&shell.cx, &actor.name)?.json();
        value["by"] = json!(actor.by);
        value["session"] = json!(actor.session.as_ref().map(|session| &session.id));
        shell
            .console
            .result(&value, || format!("{}\n", actor.name))
            .map(|()| Exit::Done)
    }
}
