//! `msg log`, which prints a row for each event.
//!
//! With `--json`, a plain run prints one array, and `--follow` prints an object on each line.

use anyhow::Result;
use clap::Args;

use crate::cli::arguments::filter::FilterFlags;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{DIM, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::context::Context;
use crate::env::now;
use crate::mail::log;
use crate::model::{Event, EventKind, Filter, Name, Time};
use crate::text;

/// List what has happened, oldest first
///
/// `git -C .agent-mail log` shows the same events as commits.
#[derive(Args)]
#[command(after_help = "Examples:\n  msg log --follow\n  msg log --task T4 --since 12h")]
pub struct Log {
    /// Go on printing events as they come
    #[arg(long, short)]
    follow: bool,
    /// Only mail from this name, and what became of it
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    /// Only mail to this name, and what became of it
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    filter: FilterFlags,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Log {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let filter = Filter {
            from: self.from,
            to: self.to,
            ..self.filter.into_filter(self.limit)
        };
        if self.follow {
            log::follow(cx, &filter, |batch| print_batch(cx, console, batch))?;
            return Ok(Exit::Done);
        }

        let events = log::latest_events(cx, &filter)?;
        print_latest(cx, console, &events)?;

        let has_time_range = filter.since.is_some() || filter.until.is_some();
        let when_empty = if filter.is_about_mail() || has_time_range {
            "nothing fits"
        } else {
            "nothing has happened yet"
        };
        console.note_list_length(events.len(), self.limit, when_empty);
        Ok(Exit::Done)
    }
}

fn print_latest(cx: &Context, console: &Console, events: &[Event]) -> Result<()> {
    if console.wants_json {
        return console.print_json_list(events.iter().map(|event| log::event_json(cx, event)));
    }

    let now = now();
    let rows = events
        .iter()
        .map(|event| row(event, text::ago(event.head.time, now)));
    console.print(&table(console, rows))
}

/// Prints the next events of `--follow`. A batch of `None` means that some may have been skipped.
fn print_batch(cx: &Context, console: &Console, batch: Option<&[Event]>) -> Result<()> {
    if batch.is_none() {
        console
            .note("trust has changed or the index was rebuilt; `msg log` shows what that let in");
    }
    let events = batch.unwrap_or_default();

    if console.wants_json {
        for event in events {
            console.print_json(&log::event_json(cx, event)?)?;
        }
        return Ok(());
    }

    // The rows have the time of day, because an age would go stale on the screen.
    let rows = events
        .iter()
        .map(|event| row(event, time_of_day(event.head.time)));
    console.print(&table(console, rows))
}

fn time_of_day(time: Time) -> String {
    let local = time.utc().with_timezone(&chrono::Local);
    local.format("%H:%M:%S").to_string()
}

/// Messages stand out, and all other events are dimmed.
fn row(event: &Event, when: String) -> [Cell; 3] {
    let is_message = matches!(event.kind, EventKind::Sent(_));
    let id_style = if is_message { NOTABLE } else { DIM };
    let text_style = if is_message { PLAIN } else { DIM };

    [
        Cell::new(id_style, event.id.short()),
        Cell::new(DIM, when),
        Cell::new(text_style, text::describe(event)),
    ]
}
