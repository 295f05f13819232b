use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::agents::reserve;
use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::cli::table::table;
use crate::cli::{Exit, Shell, values};
use crate::env::{now, resolve};
use crate::mail::release::release;
use crate::model::Reservation;
use crate::text;

/// Reserve files, so that others are warned off them
///
/// It is refused if it overlaps another's reservation. With no pattern it lists those in force.
#[derive(Args)]
#[command(after_help = "Example:\n  msg reserve 'src/auth/**' Cargo.toml --ttl 1h")]
pub struct Reserve {
    /// A file, a directory, or a pattern with *, ?, ** or {a,b}
    #[arg(value_name = "GLOB")]
    patterns: Vec<String>,
    /// How long it lasts; reserve.ttl is the default
    #[arg(long, value_name = "TIME", requires = "patterns", value_parser = values::duration)]
    ttl: Option<Duration>,
}

impl Reserve {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let cx = &shell.cx;
        let reservations = match self.patterns.is_empty() {
            true => reserve::list(cx)?,
            false => reserve::reserve(
                cx,
                &shell.actor()?,
                &resolve(&shell.start.dir)?,
                &self.patterns,
                self.ttl,
            )?,
        };
        if reservations.is_empty() && !shell.console.json {
            shell.console.remark("nothing is reserved");
        }
        let left = |it: &Reservation| text::span(it.until.since(now()) + Duration::from_secs(1));
        let row = |it: &Reservation| {
            [
                (BOLD, it.holder.to_string()),
                (DIM, left(it)),
                (PLAIN, text::line(&it.pattern, 256)),
            ]
        };
        let table = || {
            table(
                shell.console,
                Some(["HOLDER", "LEFT", "RESERVED"]),
                reservations.iter().map(row).collect(),
            )
        };
        shell
            .console
            .result(&reservations[..], table)
            .map(|()| Exit::Done)
    }
}

/// End your reservations, or hand back a task
///
/// A task that was assigned with --one goes to the next who is free.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg release 'src/auth/**'\n  msg release k3f9t2mq --note \"needs a database\""
)]
pub struct Release {
    /// The patterns as they were reserved, or a task's id. Without any, all your reservations
    #[arg(value_name = "GLOB|ID")]
    patterns: Vec<String>,
    /// One line for the task's next holder
    #[arg(long, value_name = "TEXT", requires = "patterns", value_parser = values::text)]
    note: Option<String>,
}

impl Release {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        if let [id] = &self.patterns[..]
            && let Some(sent) = release(&shell.cx, &shell.actor()?, id, self.note.as_deref())?
        {
            sent.remarks
                .iter()
                .for_each(|remark| shell.console.remark(remark));
            return shell
                .console
                .result(&sent.message, || {
                    format!("handed back {}\n", sent.message.id.short())
                })
                .map(|()| Exit::Done);
        }
        let ended = reserve::release(
            &shell.cx,
            &shell.actor()?,
            &resolve(&shell.start.dir)?,
            &self.patterns,
        )?;
        if ended.is_empty() && !shell.console.json {
            shell.console.remark("you had no reservations");
        }
        let text = || {
            ended
                .iter()
                .map(|it| format!("released {}\n", text::line(&it.pattern, 256)))
                .collect()
        };
        shell.console.result(&ended[..], text).map(|()| Exit::Done)
    }
}
