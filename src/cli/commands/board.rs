use std::collections::HashMap;

use anstyle::Style;
use anyhow::Result;
use clap::Args;

use crate::cli::console::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::table::{Cell, table};
use crate::cli::{Exit, Shell, values};
use crate::env::now;
use crate::mail::status_line;
use crate::model::{Id, Naming, TaskState, Time};
use crate::tasks::board::{self, Row};
use crate::text;

/// Show every task: what needs you, is stuck, is in progress, waits, and has ended
#[derive(Args)]
#[command(after_help = "Example:\n  msg board --since 12h")]
pub struct Board {
    /// Show the tasks that have ended since then: an age, a date, or RFC 3339. Open ones are always shown
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = values::moment)]
    since: Time,
    /// At most this many in each part; 0 means all. JSON always has all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

const PARTS: [(&str, Style); 8] = [
    ("Needs you", NOTABLE),
    ("Stuck", BAD),
    ("In progress", BOLD),
    ("Ready", BOLD),
    ("Waiting", BOLD),
    ("Failed", BAD),
    ("Done", GOOD),
    ("Cancelled", DIM),
];

fn part_of(row: &Row) -> usize {
    match row.state {
        _ if row.needs_you => 0,
        TaskState::Stuck => 1,
        TaskState::Working => 2,
        TaskState::Ready => 3,
        TaskState::Waiting => 4,
        TaskState::Failed => 5,
        TaskState::Done => 6,
        TaskState::Cancelled => 7,
    }
}

impl Board {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (console, rows) = (shell.console, board::list(&shell.cx, self.since)?);
        if console.json {
            return console
                .print(&(text::json(&rows)? + "\n"))
                .map(|()| Exit::Done);
        }
        let labels: HashMap<&Id, &str> = rows
            .iter()
            .filter_map(|row| Some((&row.id, row.task.as_deref()?)))
            .collect();
        let (now, mut parts) = (now(), Vec::new());
        for (at, (title, style)) in PARTS.into_iter().enumerate() {
            let all: Vec<&Row> = rows.iter().filter(|row| part_of(row) == at).collect();
            let (Some(first), more) = (
                all.first(),
                if self.limit == 0 {
                    0
                } else {
                    all.len().saturating_sub(self.limit)
                },
            ) else {
                continue;
            };
            // Of open tasks the oldest matter most, and of ended ones the latest.
            let shown = if first.state.is_open() {
                &all[..all.len() - more]
            } else {
                &all[more..]
            };
            let lines = table(
                console,
                None,
                shown.iter().map(|row| cells(row, &labels, now)).collect(),
            );
            let rest = if more > 0 {
                format!("  and {more} more; --limit 0 shows all\n")
            } else {
                String::new()
            };
            parts.push(format!(
                "{}\n{lines}{rest}",
                console.paint(style, format!("{title} ({})", all.len()))
            ));
        }
        if parts.is_empty() {
            parts.push(
                "no task is open, and none has ended lately; `msg assign` gives one\n".to_owned(),
            );
        }
        let unread = status_line::for_the_person(&shell.cx)?;
        // The person is told of their own mail at the end of every command.
        parts.extend(
            (unread > 0 && !shell.actor().is_ok_and(|it| it.naming == Naming::Person)).then(|| {
                format!(
                    "{} for the person here; `msg inbox` in a terminal shows that\n",
                    text::count(unread, "unread message")
                )
            }),
        );
        console.print(&parts.join("\n")).map(|()| Exit::Done)
    }
}

fn cells(row: &Row, labels: &HashMap<&Id, &str>, now: Time) -> [Cell; 5] {
    let to = match &row.holder {
        Some(holder) if row.one || row.to.len() == 1 || !row.to.contains(holder) => {
            holder.to_string()
        }
        _ => format!(
            "{}{}",
            if row.one { "one of " } else { "" },
            text::join(&row.to, 3)
        ),
    };
    let name = |id| {
        labels
            .get(id)
            .map_or_else(|| Id::short(id).to_owned(), |label| text::line(label, 24))
    };
    let due = row.due.filter(|_| row.state.is_open());
    let notes = [
        row.why.as_ref().map(|why| text::line(why, 120)),
        (row.state == TaskState::Waiting && !row.waits_for.is_empty()).then(|| {
            format!(
                "waits for {}",
                text::join(row.waits_for.iter().map(name), 6)
            )
        }),
        (row.tries > 1 && row.holder.is_some()).then(|| format!("try {}", row.tries)),
        due.map(|due| {
            if row.overdue {
                format!("OVERDUE by {}", text::span(now.since(due)))
            } else {
                format!("due in {}", text::span(due.since(now)))
            }
        }),
    ];
    let notes: String = notes
        .into_iter()
        .flatten()
        .map(|note| format!("  [{note}]"))
        .collect();
    [
        (NOTABLE, format!("  {}", row.id.short())),
        (
            BOLD,
            row.task
                .as_ref()
                .map(|label| text::line(label, 24))
                .unwrap_or_default(),
        ),
        (PLAIN, format!("{} -> {to}", row.from)),
        (DIM, text::span(now.since(row.since))),
        (
            if row.overdue { BAD } else { PLAIN },
            text::line(&row.summary, if notes.is_empty() { 72 } else { 36 }) + &notes,
        ),
    ]
}
