//! `msg reserve`, which makes reservations or lists them.

use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::agents::reserve;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::style::{BOLD, DIM, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
use crate::env::{now, resolve};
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
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let reservations = if self.patterns.is_empty() {
            reserve::list(cx)?
        } else {
            let actor = invocation.actor(cx)?;
            let dir = resolve(&invocation.dir)?;
            reserve::reserve(cx, &actor, &dir, &self.patterns, self.ttl)?
        };
        if reservations.is_empty() {
            console.note_unless_json("nothing is reserved");
        }

        let heading = ["HOLDER", "LEFT", "RESERVED"];
        console.print_result(&reservations[..], || {
            table_with_heading(console, heading, reservations.iter().map(row))
        })?;
        Ok(Exit::Done)
    }
}

fn row(reservation: &Reservation) -> [Cell; 3] {
    // Spans are rounded down, so without the extra second a new 30m reservation would show 29m.
    let time_left = reservation.until.since(now()) + Duration::from_secs(1);
    [
        Cell::new(BOLD, reservation.holder.to_string()),
        Cell::new(DIM, text::span(time_left)),
        Cell::new(PLAIN, text::line(&reservation.pattern, 256)),
    ]
}
