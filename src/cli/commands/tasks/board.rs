//! `msg board`, which opens with the totals, and lists the tasks in sections, with those that need
//! attention first.

use std::collections::HashMap;

use anstyle::Style;
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::totals::{format_denials, format_totals};
use crate::cli::arguments::text::free_text;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{BAD, BOLD, DIM, GOOD, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::cli::output::task::format_task;
use crate::context::Context;
use crate::env::now;
use crate::mail::lookup::fetch_if_out_of_touch;
use crate::mail::status_line;
use crate::model::{Id, Naming, TaskState, Time};
use crate::tasks::board::{self, Row};
use crate::team::totals::{self, Totals};
use crate::text;

/// Show the totals and every task: what needs you, is in progress, and has landed
#[derive(Args)]
#[command(after_help = "Examples:\n  msg board --since 12h\n  msg board T1")]
pub struct Board {
    /// Show only this task, with its tries: a label or an id
    #[arg(value_parser = free_text)]
    task: Option<String>,
    /// Show the tasks that have ended since then: an age, a date, or RFC 3339. Open ones are always shown. The default is the start of a recent team, or else 24h
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Time>,
    /// Show only the totals. With --json that is one object, in place of the list of tasks
    #[arg(long, conflicts_with = "task")]
    totals: bool,
    /// At most this many in each part; 0 means all. JSON always has all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
}

/// One part of the board.
struct Section {
    title: &'static str,
    style: Style,
    /// The state of its tasks. `None` stands for the tasks that need the person, in any state.
    state: Option<TaskState>,
}

const SECTIONS: [Section; 9] = [
    Section::new("Needs you", NOTABLE, None),
    Section::new("Stuck", BAD, Some(TaskState::Stuck)),
    Section::new("In progress", BOLD, Some(TaskState::Working)),
    Section::new("Checking", BOLD, Some(TaskState::Checking)),
    Section::new("Ready", BOLD, Some(TaskState::Ready)),
    Section::new("Waiting", BOLD, Some(TaskState::Waiting)),
    Section::new("Failed", BAD, Some(TaskState::Failed)),
    Section::new("Done", GOOD, Some(TaskState::Done)),
    Section::new("Cancelled", DIM, Some(TaskState::Cancelled)),
];

/// How many of the first sections are for the person to see to.
const URGENT_SECTIONS: usize = 2;

/// The labels of the tasks on the board, so that a prerequisite can be called by its label.
type Labels<'a> = HashMap<&'a Id, &'a str>;

impl Board {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        fetch_if_out_of_touch(cx)?;
        let since = totals::start_of_board(cx, self.since)?;
        let tasks = match &self.task {
            Some(word) => board::named(cx, word)?,
            None => board::list(cx, since)?,
        };
        if console.wants_json && !self.totals {
            console.print(&(text::json(&tasks)? + "\n"))?;
            return Ok(Exit::Done);
        }

        let mut blocks = if self.task.is_some() {
            let sections = self.format_sections(console, &tasks, &SECTIONS);
            [sections, tasks.iter().map(format_task).collect()].concat()
        } else {
            let totals = totals::of_rows(cx, &tasks, since)?;
            if self.totals {
                console.print_result(&json!(totals), || format_totals(console, &totals, now()))?;
                return Ok(Exit::Done);
            }
            self.format_whole_board(console, &totals, &tasks)
        };

        // The person is told of their own mail at the end of every command, so they need no line.
        let unread = status_line::unread_for_person(cx)?;
        if unread > 0 && !is_run_as_person(cx, invocation) {
            let count = text::count(unread, "unread message");
            blocks.push(format!(
                "{count} for the person here; `msg inbox` in a terminal shows that\n"
            ));
        }

        console.print(&blocks.join("\n"))?;
        Ok(Exit::Done)
    }

    /// The totals, then what the person has to see to, and then the other tasks.
    fn format_whole_board(&self, console: &Console, totals: &Totals, tasks: &[Row]) -> Vec<String> {
        let mut blocks = Vec::new();
        if !tasks.is_empty() || totals.team.is_some() || totals.landing.is_some() {
            blocks.push(format_totals(console, totals, now()));
        }

        let (urgent, others) = SECTIONS.split_at(URGENT_SECTIONS);
        blocks.extend(self.format_sections(console, tasks, urgent));
        blocks.extend(format_denials(console, totals, self.limit, now()));
        blocks.extend(self.format_sections(console, tasks, others));

        if tasks.is_empty() {
            let line = "no task is open, and none has ended lately; `msg assign` gives one\n";
            blocks.push(line.to_owned());
        }
        blocks
    }

    /// Formats each of these sections that has any tasks.
    fn format_sections(
        &self,
        console: &Console,
        tasks: &[Row],
        sections: &[Section],
    ) -> Vec<String> {
        let labels = labels_of(tasks);
        let now = now();

        let mut blocks = Vec::new();
        for section in sections {
            let members: Vec<&Row> = tasks.iter().filter(|task| section.holds(task)).collect();
            if members.is_empty() {
                continue;
            }
            let shown = self.within_limit(&members);
            let omitted = members.len() - shown.len();

            let heading = format!("{} ({})", section.title, members.len());
            let mut block = console.paint(section.style, heading) + "\n";
            block += &table(console, shown.iter().map(|task| row(task, &labels, now)));
            if omitted > 0 {
                block += &format!("  and {omitted} more; --limit 0 shows all\n");
            }
            if section.state.is_none() {
                block += &format!("  {}\n", console.paint(DIM, text::WAYS_TO_REPLY));
            }
            blocks.push(block);
        }
        blocks
    }

    /// Of open tasks the oldest matter most, and of ended tasks the latest do.
    fn within_limit<'a>(&self, tasks: &'a [&'a Row]) -> &'a [&'a Row] {
        if self.limit == 0 || tasks.len() <= self.limit {
            tasks
        } else if tasks[0].state.is_open() {
            &tasks[..self.limit]
        } else {
            &tasks[tasks.len() - self.limit..]
        }
    }
}

impl Section {
    const fn new(title: &'static str, style: Style, state: Option<TaskState>) -> Self {
        Self {
            title,
            style,
            state,
        }
    }

    fn holds(&self, task: &Row) -> bool {
        match self.state {
            Some(state) => task.state == state && !task.needs_you,
            None => task.needs_you,
        }
    }
}

fn is_run_as_person(cx: &Context, invocation: &Invocation) -> bool {
    let actor = invocation.actor(cx);
    actor.is_ok_and(|actor| actor.naming == Naming::Person)
}

fn labels_of(tasks: &[Row]) -> Labels<'_> {
    let mut labels = Labels::new();
    for task in tasks {
        if let Some(label) = &task.task {
            labels.insert(&task.id, label);
        }
    }
    labels
}

fn row(task: &Row, labels: &Labels, now: Time) -> [Cell; 5] {
    let label = match &task.task {
        Some(label) => text::line(label, 24),
        None => String::new(),
    };

    let notes = notes(task, labels, now);
    let summary_width = if notes.is_empty() { 72 } else { 36 };
    let mut summary = text::line(&task.summary, summary_width);
    for note in notes {
        summary += &format!("  [{note}]");
    }

    [
        Cell::new(NOTABLE, format!("  {}", task.id.short())),
        Cell::new(BOLD, label),
        Cell::new(
            PLAIN,
            format!("{} -> {}", task.owner, task.describe_assignees()),
        ),
        Cell::new(DIM, describe_age(task, now)),
        Cell::new(if task.overdue { BAD } else { PLAIN }, summary),
    ]
}

/// What last happened to the task, and how long ago.
fn describe_age(task: &Row, now: Time) -> String {
    let event = match task.state {
        TaskState::Waiting | TaskState::Ready => "queued",
        TaskState::Working => "started",
        TaskState::Checking => "answered",
        TaskState::Stuck => "changed",
        TaskState::Done | TaskState::Failed | TaskState::Cancelled => "ended",
    };
    format!("{event} {} ago", text::span(now.since(task.since)))
}

/// What is shown in brackets after a task's summary.
fn notes(task: &Row, labels: &Labels, now: Time) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(why) = &task.why {
        notes.push(text::line(why, 120));
    }
    if task.state == TaskState::Waiting && !task.waits_for.is_empty() {
        let prerequisites = task.waits_for.iter().map(|id| label_or_id(id, labels));
        notes.push(format!("waits for {}", text::join(prerequisites, 6)));
    }
    notes.extend(task.describe_code());
    notes.extend(task.describe_check());
    notes.extend(text::touched_tests(&task.touched_tests));
    if let Some(tokens) = task.tokens {
        notes.push(format!("{} tokens", text::rounded(tokens.total)));
    }
    if task.tries > 1 && task.holder.is_some() {
        notes.push(format!("try {}", task.tries));
    }
    if task.state.is_open()
        && let Some(due) = task.due
    {
        if task.overdue {
            notes.push(format!("OVERDUE by {}", text::span(now.since(due))));
        } else {
            notes.push(format!("due in {}", text::span(due.since(now))));
        }
    }
    notes
}

fn label_or_id(id: &Id, labels: &Labels) -> String {
    match labels.get(id) {
        Some(label) => text::line(label, 24),
        None => id.short().to_owned(),
    }
}
