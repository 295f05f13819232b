//! Durations and lists in few words. Nothing is escaped here.

use std::fmt::Display;
use std::time::Duration;

const MINUTE_SECONDS: u64 = 60;
const HOUR_SECONDS: u64 = 60 * MINUTE_SECONDS;
pub(super) const DAY_SECONDS: u64 = 24 * HOUR_SECONDS;

/// A duration in the largest unit of which it has at least two: `45s`, `12m`, `3h` or `9d`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if seconds < 2 * MINUTE_SECONDS {
        format!("{seconds}s")
    } else if seconds < 2 * HOUR_SECONDS {
        format!("{}m", seconds / MINUTE_SECONDS)
    } else if seconds < 2 * DAY_SECONDS {
        format!("{}h", seconds / HOUR_SECONDS)
    } else {
        format!("{}d", seconds / DAY_SECONDS)
    }
}

/// Lists the first `max_items` items, and counts the rest: `a, b, c and 7 more`.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>, max_items: usize) -> String {
    let mut shown = Vec::new();
    let mut omitted = 0_usize;
    for item in items {
        if shown.len() < max_items {
            shown.push(item.to_string());
        } else {
            omitted += 1;
        }
    }

    let list = shown.join(", ");
    if omitted == 0 {
        list
    } else {
        format!("{list} and {omitted} more")
    }
}
