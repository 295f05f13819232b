//! Short phrases that the terminal, the hook and the audit log share.

use std::fmt::Display;
use std::time::Duration;

use super::line;
use crate::model::{Event, EventKind, Move, Name, Reservation, Site, Stall, Time};

/// `45s`, `12m`, `3h` or `9d`.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        s @ ..120 => format!("{s}s"),
        s @ ..7200 => format!("{}m", s / 60),
        s @ ..172_800 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

pub fn ago(time: Time, now: Time) -> String {
    match now.since(time) {
        age if age.as_secs() < 2 => "just now".to_owned(),
        age => format!("{} ago", span(age)),
    }
}

/// The date and time of day here.
pub fn clock_time(time: Time) -> String {
    time.utc()
        .with_timezone(&chrono::Local)
        .format("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// `session 0f3a, branch main, commit 4e1c9a02`, as far as those are known.
pub fn site(site: &Site) -> String {
    let commit = site
        .commit
        .as_ref()
        .map(|commit| commit.chars().take(8).collect());
    let parts = [
        ("session", &site.session),
        ("branch", &site.branch),
        ("commit", &commit),
    ];
    join(
        parts
            .iter()
            .filter_map(|(what, it)| Some(format!("{what} {}", line(it.as_ref()?, 80)))),
        3,
    )
}

/// The last `most` characters, not yet escaped.
pub fn tail(text: &str, most: usize) -> &str {
    &text[text
        .char_indices()
        .rev()
        .take(most)
        .last()
        .map_or(text.len(), |(at, _)| at)..]
}

/// `512 B`, `3.0 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `1 message`, `2 messages`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// What happened, on one line: the subject of the event's commit.
pub fn describe(event: &Event) -> String {
    let actor = &event.head.actor;
    let ids = join(event.kind.about().iter().map(|id| id.short()), 3);
    let patterns = |patterns: &[String]| line(&join(patterns, 3), 72);
    match &event.kind {
        EventKind::Sent(content) => {
            let outcome = if content.failed { " (failed)" } else { "" };
            format!(
                "{actor} -> {}{outcome}: {}",
                join(&content.to, 4),
                line(&content.gist(), 72)
            )
        }
        EventKind::Joined(joined) => match &joined.role {
            Some(role) => format!("{actor} joined as {role}"),
            None => format!("{actor} joined"),
        },
        EventKind::Left => format!("{actor} left"),
        EventKind::Delivered { .. } => format!("delivered {ids} to {actor}"),
        EventKind::Read { .. } => format!("{actor} read {ids}"),
        EventKind::Acked { .. } => format!("{actor} acked {ids}"),
        EventKind::Expired { .. } => format!("{ids} expired before {actor} saw it"),
        EventKind::Failed { reason, .. } => {
            format!("{ids} refused for {actor}: {}", line(reason, 72))
        }
        EventKind::Retracted { .. } => format!("{actor} retracted {ids}"),
        EventKind::Claimed { attempt, .. } => format!("{actor} took {ids}, in try {attempt}"),
        EventKind::Returned { why, .. } => format!("{ids} came back from {actor}: {why}"),
        EventKind::Stalled { why, .. } if *why >= Stall::Overdue => format!("{ids} stalled: {why}"),
        EventKind::Stalled { why, .. } => format!("{ids} stalled at {actor}: {}", why.as_str()),
        EventKind::Progress(status) => {
            let text = status.text.as_deref().or(status.phase.as_deref());
            format!("{actor} reports: {}", line(text.unwrap_or("(no text)"), 72))
        }
        EventKind::Reserved { patterns: list, .. } => {
            format!("{actor} reserved {}", patterns(list))
        }
        EventKind::Released { patterns: list } if list.is_empty() => {
            format!("{actor} released all files")
        }
        EventKind::Released { patterns: list } => format!("{actor} released {}", patterns(list)),
        EventKind::Purged { .. } => format!("{actor} purged {ids}"),
        EventKind::Moved(Move { to: Some(to), .. }) => {
            format!("{actor} moved the mail to {}", line(to, 200))
        }
        EventKind::Moved(_) => format!("{actor} chose where the mail is shared"),
        EventKind::Part { .. } => format!("{actor} stored a part of an attachment"),
        EventKind::Unknown => format!("{actor} did something that this version does not know"),
    }
}

/// Why a task's holder is not getting on with it.
pub fn stall(why: Stall, name: &Name) -> String {
    match why {
        Stall::Gone => format!("{name}'s session ended"),
        Stall::Blocked => format!("{name} waits for a permission"),
        Stall::Failed => format!("{name} stopped on an API error"),
        Stall::Held => format!("{name} has used up its wake budget"),
        Stall::Unstarted => format!("{name} could not be started"),
        _ => format!("{name} has not answered"),
    }
}

/// Who holds it, for how long, and how to reach them.
pub fn reservation(it: &Reservation, now: Time) -> String {
    let (pattern, left) = (line(&it.pattern, 100), span(it.until.since(now)));
    format!(
        "{0} has reserved {pattern} for another {left}; `msg send {0} ...` reaches them",
        it.holder
    )
}
