//! Short phrases that the terminal, the hook and the audit log share.
//!
//! A function that is given an event, a site or a reservation escapes the sender's text in it. The
//! general helpers, such as the one that counts a noun, escape nothing.

use std::time::Duration;

use super::checks::check_record;
use super::line;
use super::words::{DAY_SECONDS, join, span};
use crate::model::{
    Event, EventKind, Id, Move, Name, OutageCause, Reservation, Site, Stall, Time, Transfer,
};

/// The three kinds of reply to a task, for whoever is told that they owe one.
pub const WAYS_TO_REPLY: &str =
    "`msg reply ID TEXT` says done; add --failed to say no, or --open to ask back";

/// An age below this is shown as "just now".
const JUST_NOW: Duration = Duration::from_secs(2);

// The most characters that are shown of each kind of text.
const COMMIT_CHARS: usize = 8;
const SUMMARY_CHARS: usize = 72;
const SITE_PART_CHARS: usize = 80;
const PATTERN_CHARS: usize = 100;
const URL_CHARS: usize = 200;

// The most items that an event's description names before it says "and 7 more".
const LISTED_IDS: usize = 3;
const LISTED_PATTERNS: usize = 3;
const LISTED_RECIPIENTS: usize = 4;

/// How long ago `time` was: `just now` or `12m ago`.
pub fn ago(time: Time, now: Time) -> String {
    let age = now.since(time);
    if age < JUST_NOW {
        "just now".to_owned()
    } else {
        format!("{} ago", span(age))
    }
}

/// A time that is near, as the local time of day. A day or more from `now`, it has its date too.
pub fn time_of_day(time: Time, now: Time) -> String {
    let local = time.utc().with_timezone(&chrono::Local);
    let is_near = now.distance(time).as_secs() < DAY_SECONDS;
    let format = if is_near { "%H:%M" } else { "%Y-%m-%d %H:%M" };
    local.format(format).to_string()
}

/// Why an agent cannot work for now.
pub fn outage(cause: OutageCause, name: &Name) -> String {
    match cause {
        OutageCause::Limit => format!("{name} has reached a limit of the API"),
        OutageCause::Billing => format!("{name} stopped on a billing error"),
        OutageCause::ApiError => format!("{name} stopped on an API error"),
        OutageCause::Crash => format!("{name}'s client ended in the middle of a turn"),
        OutageCause::FailedStart => format!("{name} could not be started"),
    }
}

pub fn hang(name: &Name, silence: Duration) -> String {
    format!(
        "{name} seems to hang: its turn has run no hook for {}",
        span(silence)
    )
}

/// The date and time of day in the local time zone.
pub fn clock_time(time: Time) -> String {
    let local = time.utc().with_timezone(&chrono::Local);
    local.format("%Y-%m-%d %H:%M:%S").to_string()
}

/// Where a receipt was given, as far as is known: `session 0f3a, branch main, commit 4e1c9a02`.
pub fn site(site: &Site) -> String {
    let mut parts = Vec::new();
    if let Some(session) = &site.session {
        parts.push(format!("session {}", line(session, SITE_PART_CHARS)));
    }
    if let Some(branch) = &site.branch {
        parts.push(format!("branch {}", line(branch, SITE_PART_CHARS)));
    }
    if let Some(commit) = &site.commit {
        let abbreviated: String = commit.chars().take(COMMIT_CHARS).collect();
        parts.push(format!("commit {}", line(&abbreviated, SITE_PART_CHARS)));
    }
    parts.join(", ")
}

/// The code that an answer was given at: `branch main, commit 4e1c9a02`. `None` if that is unknown.
pub fn code(branch: Option<&str>, commit: Option<&str>) -> Option<String> {
    let text = site(&Site {
        session: None,
        branch: branch.map(str::to_owned),
        commit: commit.map(str::to_owned),
    });
    (!text.is_empty()).then_some(text)
}

/// The last `max_chars` characters, not yet escaped.
pub fn tail(text: &str, max_chars: usize) -> &str {
    let kept = text.chars().rev().take(max_chars);
    let kept_bytes: usize = kept.map(char::len_utf8).sum();
    &text[text.len() - kept_bytes..]
}

/// A number of bytes in decimal units: `512 B` or `3.0 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        // A larger number would be rounded to `1000.0 kB`.
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A large count, rounded: `950`, `12k` or `3.4M`.
pub fn rounded(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..999_500 => format!("{:.0}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// A number with its noun: `1 message` or `2 messages`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// What happened, on one line. This is also the subject of the event's commit.
pub fn describe(event: &Event) -> String {
    let actor = &event.head.actor;
    let ids = join(event.kind.message_ids().iter().map(Id::short), LISTED_IDS);

    match &event.kind {
        EventKind::Sent(content) => {
            let recipients = join(&content.to, LISTED_RECIPIENTS);
            let outcome = match &content.submission {
                _ if content.failed => " (failed)",
                Some(submission) if submission.uncommitted.is_empty() => " (to be checked)",
                Some(_) => " (sent back for uncommitted work)",
                None => "",
            };
            let summary = line(&content.gist(), SUMMARY_CHARS);
            format!("{actor} -> {recipients}{outcome}: {summary}")
        }
        EventKind::Joined(joined) => match &joined.role {
            Some(role) => format!("{actor} joined as {role}"),
            None => format!("{actor} joined"),
        },
        EventKind::Left => format!("{actor} left"),
        EventKind::Startable { here: true } => {
            format!("work starts {actor} on {}", event.head.label)
        }
        EventKind::Startable { here: false } => {
            format!("work does not start {actor} on {}", event.head.label)
        }
        EventKind::Delivered { .. } => format!("delivered {ids} to {actor}"),
        EventKind::Read { .. } => format!("{actor} read {ids}"),
        EventKind::Acked { .. } => format!("{actor} acked {ids}"),
        EventKind::Expired { .. } => format!("{ids} expired before {actor} saw it"),
        EventKind::Failed { reason, .. } => {
            format!("{ids} refused for {actor}: {}", line(reason, SUMMARY_CHARS))
        }
        EventKind::Missed { .. } => format!("{actor} missed {ids}, which is pending again"),
        EventKind::Retracted { .. } => format!("{actor} retracted {ids}"),
        EventKind::Claimed { attempt, .. } => format!("{actor} took {ids}, in try {attempt}"),
        EventKind::Returned { why, .. } => format!("{ids} came back from {actor}: {why}"),
        // These reasons are about a whole task, so the actor is the sender and is not to blame.
        EventKind::Stalled { why, .. } if *why >= Stall::Overdue => format!("{ids} stalled: {why}"),
        EventKind::Stalled { why, .. } => format!("{ids} stalled at {actor}: {why}"),
        EventKind::Checked(check) => format!("{actor}'s work on {ids}: {}", check_record(check)),
        EventKind::Transferred(transfer) => {
            let Transfer { from, to, duty, .. } = transfer;
            format!("{actor} handed {ids} over from {from} to {to}, as {duty}")
        }
        EventKind::Progress(report) => {
            let text = report.text.as_deref().or(report.phase.as_deref());
            let text = line(text.unwrap_or("(no text)"), SUMMARY_CHARS);
            format!("{actor} reports: {text}")
        }
        EventKind::Reserved { patterns, .. } => {
            format!("{actor} reserved {}", list_patterns(patterns))
        }
        EventKind::Released { patterns } if patterns.is_empty() => {
            format!("{actor} released all files")
        }
        EventKind::Released { patterns } => format!("{actor} released {}", list_patterns(patterns)),
        EventKind::Purged { .. } => format!("{actor} purged {ids}"),
        EventKind::Moved(Move { to: Some(url), .. }) => {
            format!("{actor} moved the mail to {}", line(url, URL_CHARS))
        }
        EventKind::Moved(_) => format!("{actor} chose where the mail is shared"),
        EventKind::Part { .. } => format!("{actor} stored a part of an attachment"),
        EventKind::Unknown => format!("{actor} did something that this version does not know"),
    }
}

fn list_patterns(patterns: &[String]) -> String {
    line(&join(patterns, LISTED_PATTERNS), SUMMARY_CHARS)
}

/// Why the holder `name` is not getting on with a task.
pub fn stall(why: Stall, name: &Name) -> String {
    match why {
        Stall::Gone => format!("{name}'s session ended"),
        Stall::Blocked => format!("{name} waits for a permission"),
        Stall::Failed => format!("{name} stopped on an API error"),
        Stall::Held => format!("{name} has used up its wake budget"),
        Stall::Unstarted => format!("{name} could not be started"),
        Stall::Silent => format!("{name}'s machine has gone silent"),
        _ => format!("{name} has not answered"),
    }
}

/// Who holds a reservation, for how long, and how to reach the holder.
pub fn reservation(reservation: &Reservation, now: Time) -> String {
    let holder = &reservation.holder;
    let pattern = line(&reservation.pattern, PATTERN_CHARS);
    let time_left = span(reservation.until.since(now));
    format!(
        "{holder} has reserved {pattern} for another {time_left}; \
         `msg send {holder} ...` reaches them"
    )
}
