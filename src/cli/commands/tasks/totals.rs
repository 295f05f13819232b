//! The parts of `msg board` that are about the whole, and not about one task.

use crate::cli::output::console::Console;
use crate::cli::output::style::{BOLD, DIM, NOTABLE, PLAIN};
use crate::cli::output::table::{Cell, table};
use crate::model::Time;
use crate::team::summary::{describe_counts, describe_landing, describe_tokens};
use crate::team::totals::{TeamState, TeamStatus, Totals};
use crate::text;

/// The lines that the board opens with.
pub fn format_totals(console: &Console, totals: &Totals, now: Time) -> String {
    let mut lines = Vec::new();
    if let Some(team) = &totals.team {
        if let Some(goal) = &team.goal {
            lines.push(("Goal", text::line(&goal.summary, 80)));
        }
        lines.push(("Team", describe_team(team, now)));
    }

    lines.push(("Tasks", describe_counts(&totals.counts)));
    if let Some(tokens) = totals.tokens {
        lines.push(("Tokens", describe_tokens(tokens)));
    }
    if let Some(landing) = &totals.landing {
        lines.push(("Landed", describe_landing(landing)));
    }

    let mut block = String::new();
    for (title, words) in lines {
        let title = console.paint(BOLD, format!("{:<7}", format!("{title}:")));
        block += &format!("{title} {words}\n");
    }
    block
}

fn describe_team(team: &TeamStatus, now: Time) -> String {
    let names = text::join(team.members.iter().map(|member| &member.name), 6);
    if team.state == TeamState::Starting {
        return format!("starting {names}");
    }
    let (Some(ended_at), Some(cause)) = (team.ended_at, team.ending) else {
        return format!("{names}, until {}", text::clock_time(team.until));
    };

    let mut words = format!("ended {}: {}", text::ago(ended_at, now), cause.describe());
    if team.goal.as_ref().is_some_and(|goal| goal.state.is_open()) {
        words += "; `msg team` goes on";
    }
    words
}

/// The latest `limit` of the calls that agents were denied, or all of them if `limit` is 0. `None`
/// if there were none.
pub fn format_denials(
    console: &Console,
    totals: &Totals,
    limit: usize,
    now: Time,
) -> Option<String> {
    let denials = &totals.denials;
    if denials.is_empty() {
        return None;
    }
    let omitted = match limit {
        0 => 0,
        _ => denials.len().saturating_sub(limit),
    };

    let mut rows = Vec::new();
    for denial in &denials[omitted..] {
        let mut call = text::line(&denial.call, 100);
        if denial.count > 1 {
            call += &format!("  [{} times]", denial.count);
        }
        rows.push([
            Cell::new(BOLD, format!("  {}", denial.name)),
            Cell::new(DIM, text::ago(denial.at, now)),
            Cell::new(PLAIN, call),
        ]);
    }

    let mut block = console.paint(NOTABLE, format!("Denied ({})", denials.len())) + "\n";
    block += &table(console, rows);
    if omitted > 0 {
        block += &format!("  and {omitted} more; --limit 0 shows all\n");
    }
    Some(block)
}
