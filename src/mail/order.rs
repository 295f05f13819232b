//! Putting the results of several queries into one list.
//!
//! Messages are ordered by their clock and then by their id, so every machine sees the same order.

use crate::model::Message;

/// Sorts messages oldest first, and keeps only one of each.
pub fn sort_and_dedup(messages: &mut Vec<Message>) {
    messages.sort_by_key(|message| (message.clock, message.id.clone()));
    messages.dedup_by(|a, b| a.id == b.id);
}

/// Removes all but the last `count` items.
pub fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    let excess = items.len().saturating_sub(count);
    items.drain(..excess);
}
