//! Short phrases that the terminal, the hook and the audit log share.

use std::fmt::Display;
use std::time::Duration;

use super::line;
use crate::event::{Event, Time, What};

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

/// `1 message`, `2 messages`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c and 7 more`.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// What happened, on one line: the subject of the event's commit.
pub fn describe(event: &Event) -> String {
    let actor = &event.head.actor;
    let ids = join(event.what.about().iter().map(|id| id.short()), 3);
    let patterns = |patterns: &[String]| line(&join(patterns, 3), 72);
    match &event.what {
        What::Sent(letter) => format!("{actor} -> {}: {}", join(&letter.to, 4), line(&letter.gist(), 72)),
        What::Joined(joined) => match &joined.role {
            Some(role) => format!("{actor} joined as {role}"),
            None => format!("{actor} joined"),
        },
        What::Left => format!("{actor} left"),
        What::Delivered { .. } => format!("delivered {ids} to {actor}"),
        What::Read { .. } => format!("{actor} read {ids}"),
        What::Acked { .. } => format!("{actor} acked {ids}"),
        What::Expired { .. } => format!("{ids} expired before {actor} saw it"),
        What::Failed { reason, .. } => format!("{ids} refused for {actor}: {}", line(reason, 72)),
        What::Retracted { .. } => format!("{actor} retracted {ids}"),
        What::Stalled { why, .. } => format!("{ids} stalled at {actor}: {}", why.as_str()),
        What::Progress(status) => {
            let text = status.text.as_deref().or(status.phase.as_deref());
            format!("{actor} reports: {}", line(text.unwrap_or("(no text)"), 72))
        }
        What::Reserved { patterns: list, .. } => format!("{actor} reserved {}", patterns(list)),
        What::Released { patterns: list } if list.is_empty() => format!("{actor} released all files"),
        What::Released { patterns: list } => format!("{actor} released {}", patterns(list)),
        What::Purged { .. } => format!("{actor} purged {ids}"),
        What::Unknown => format!("{actor} did something that this version does not know"),
    }
}
