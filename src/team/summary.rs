//! The totals in words, for the board and for the one message that the person gets at a team's end.
//!
//! That message is mail, which may be shared and stays in git. So it only counts the denied
//! commands, which may hold secrets.

use anyhow::Result;

use super::record::{Cause, Team};
use super::totals::{self, Counts, Totals};
use crate::context::Context;
use crate::mail::send::send;
use crate::model::{Author, Draft, Name, TaskState, Tokens};
use crate::session::Actor;
use crate::store::Alert;
use crate::tasks::board::Row;
use crate::tasks::landing;
use crate::text;

/// How many unfinished tasks the summary names.
const MAX_LISTED_TASKS: usize = 10;

/// How much of the lead's answer the summary quotes. The answer itself is in the person's inbox.
const ANSWER_CHARS: usize = 200;

/// The counts that are not zero: `6 done (5 landed), 1 needs you`.
pub fn describe_counts(counts: &Counts) -> String {
    let done = match counts.landed {
        0 => "done".to_owned(),
        landed => format!("done ({landed} landed)"),
    };
    let needs_you = if counts.needs_you == 1 {
        "needs you"
    } else {
        "need you"
    };
    let parts = [
        (counts.done, done.as_str()),
        (counts.needs_you, needs_you),
        (counts.stuck, "stuck"),
        (counts.failed, "failed"),
        (counts.working, "in progress"),
        (counts.checking, "being checked"),
        (counts.ready, "ready"),
        (counts.waiting, "waiting"),
        (counts.cancelled, "cancelled"),
    ];

    let mut phrases = Vec::new();
    for (count, words) in parts {
        if count > 0 {
            phrases.push(format!("{count} {words}"));
        }
    }
    if phrases.is_empty() {
        return "none".to_owned();
    }
    phrases.join(", ")
}

/// `1.2M (40k input, 9k output, 1.1M cache reads, 60k cache writes)`.
pub fn describe_tokens(tokens: Tokens) -> String {
    let mut kinds = format!(
        "{} input, {} output",
        text::rounded(tokens.input),
        text::rounded(tokens.output)
    );
    if tokens.cache_read > 0 {
        kinds += &format!(", {} cache reads", text::rounded(tokens.cache_read));
    }
    if tokens.cache_write > 0 {
        kinds += &format!(", {} cache writes", text::rounded(tokens.cache_write));
    }
    format!("{} ({kinds})", text::rounded(tokens.total))
}

/// What the landing branch has that the main checkout lacks, and how to take it.
pub fn describe_landing(landing: &landing::Summary) -> String {
    let branch = text::line(&landing.branch, 80);
    if landing.diffstat.files == 0 {
        return format!("the branch {branch} has nothing that your checkout lacks");
    }
    let command = text::line(&landing.merge_command, 300);
    format!(
        "{} on the branch {branch}; to merge it: {command}",
        landing.diffstat
    )
}

/// Tells the person how the team has ended. A second call for the same end sends nothing. If the
/// board could not be listed, the person still gets an alert.
pub(super) fn tell_person(
    cx: &Context,
    team: &Team,
    cause: Cause,
    rows: Result<Vec<Row>>,
) -> Result<()> {
    let why = cause.describe();
    // The person gets their summary from the lead's machine.
    if !team.has_lead_here {
        return raise_alert(cx, format!("the workers here have stopped: {why}"));
    }

    if let Err(error) = rows.and_then(|rows| send_summary(cx, team, cause, &rows)) {
        // A policy may forbid the lead to write to the person, who must hear of the end anyway.
        cx.log_failure("team", &error);
        raise_alert(cx, format!("The team has ended: {why}; see `msg board`"))?;
    }
    Ok(())
}

fn send_summary(cx: &Context, team: &Team, cause: Cause, rows: &[Row]) -> Result<()> {
    let totals = totals::of_rows(cx, rows, team.started_at)?;
    let subject = format!(
        "The team has ended: {}. Tasks: {}",
        cause.describe(),
        describe_counts(&totals.counts)
    );

    let draft = Draft {
        subject: Some(subject),
        body: compose(team, &totals, rows),
        key: Some(format!("team-end-{}", team.renewed_at.millis())),
        // The text only quotes mail that has been let through already.
        allow_secret: true,
        ..Draft::default()
    };
    let lead = Actor::named(team.lead.clone(), Author::Agent)?;
    send(cx, &lead, &[Name::human()], draft)?;
    Ok(())
}

fn raise_alert(cx: &Context, text: String) -> Result<()> {
    let alert = Alert {
        text,
        message: None,
    };
    cx.store.alerts.raise("team-end", &alert)
}

fn compose(team: &Team, totals: &Totals, rows: &[Row]) -> String {
    let mut lines = Vec::new();
    for goal in rows.iter().filter(|row| team.goals.contains(&row.id)) {
        lines.push(format!(
            "Goal ({}): {}",
            goal.state,
            text::line(&goal.summary, 120)
        ));
        if let Some(why) = &goal.why {
            lines.push(format!("  {}", text::line(why, ANSWER_CHARS)));
        }
    }

    lines.push(format!("Tasks: {}", describe_counts(&totals.counts)));
    let mut unfinished = Vec::from_iter(rows);
    unfinished.retain(|row| is_unfinished(row) && !team.goals.contains(&row.id));
    unfinished.sort_by_key(|row| !row.needs_you);
    for row in unfinished.iter().take(MAX_LISTED_TASKS) {
        lines.push(describe_unfinished(row));
    }

    if let Some(landing) = &totals.landing {
        lines.push(format!("Landed: {}", describe_landing(landing)));
    }
    if let Some(tokens) = totals.tokens {
        lines.push(format!("Tokens: {}", describe_tokens(tokens)));
    }
    if !totals.denials.is_empty() {
        lines.push(format!(
            "Denied: {}",
            text::count(totals.denials.len(), "command")
        ));
    }

    lines.push(String::new());
    lines.push("`msg board` has the details.".to_owned());
    if rows
        .iter()
        .any(|row| row.state.is_open() && team.goals.contains(&row.id))
    {
        lines.push("`msg team` goes on from where the team stopped.".to_owned());
    }
    lines.push("agent-mail wrote this summary from its records, and no model did.".to_owned());
    lines.join("\n")
}

fn is_unfinished(row: &Row) -> bool {
    row.state.is_open() || row.state == TaskState::Failed
}

fn describe_unfinished(row: &Row) -> String {
    let label = row.task.as_deref().unwrap_or(row.id.short());
    let state = if row.needs_you {
        "needs you"
    } else {
        row.state.as_str()
    };
    let summary = text::line(&row.summary, 80);
    format!("  {} ({state}): {summary}", text::line(label, 24))
}
