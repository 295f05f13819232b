use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::cli::{Exit, Shell, values};
use crate::event::Time;
use crate::store::Claim;
use crate::surroundings::resolve;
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
        let office = &shell.office;
        let claims = match self.patterns.is_empty() {
            true => office.store.refresh().and_then(|()| office.store.claims(Time::now()))?,
            false => office.reserve(&shell.actor()?, &resolve(&shell.start.dir)?, &self.patterns, self.ttl)?,
        };
        if claims.is_empty() && !shell.console.json {
            shell.console.remark("nothing is reserved");
        }
        let left = |it: &Claim| text::span(it.until.since(Time::now()) + Duration::from_secs(1));
        let row = |it: &Claim| [(BOLD, it.holder.to_string()), (DIM, left(it)), (PLAIN, text::line(&it.pattern, 256))];
        let table = || shell.console.table(Some(["HOLDER", "LEFT", "RESERVED"]), claims.iter().map(row).collect());
        shell.console.result(&claims, table).map(|()| Exit::Done)
    }
}

/// End your reservations
#[derive(Args)]
#[command(after_help = "Example:\n  msg release 'src/auth/**'")]
pub struct Release {
    /// The patterns as they were reserved. Without any, all of yours
    #[arg(value_name = "GLOB")]
    patterns: Vec<String>,
}

impl Release {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let ended = shell.office.release(&shell.actor()?, &resolve(&shell.start.dir)?, &self.patterns)?;
        if ended.is_empty() && !shell.console.json {
            shell.console.remark("you had no reservations");
        }
        let text = || ended.iter().map(|it| format!("released {}\n", text::line(&it.pattern, 256))).collect();
        shell.console.result(&ended, text).map(|()| Exit::Done)
    }
}
