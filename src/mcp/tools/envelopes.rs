//! Fits mail into one tool result.
//!
//! Clients cut long results short, and mail that was cut off would still count as read. So a result
//! has a limit on its mail. A message that is too long for its share is shortened by us.

use crate::env::now;
use crate::model::Message;
use crate::text;

/// The most mail in one result, in UTF-16 units.
const MAX_RESULT_UNITS: usize = 20_000;

/// No more envelopes than this fit in one result, however short their messages are.
pub const MAX_MESSAGES: usize = 250;

/// How many of the messages, from the first on, fit in one result. That is at least one, since a
/// message that is too long is shortened.
pub fn count_fitting(messages: &[Message]) -> usize {
    let mut count = 0;
    let mut units = 0;
    for message in messages {
        units += text::utf16_length(&envelope(message, MAX_RESULT_UNITS));
        if units > MAX_RESULT_UNITS {
            break;
        }
        count += 1;
    }
    count.max(1)
}

/// Renders the messages that [`count_fitting`] has let through.
pub fn render_fitting(messages: &[Message]) -> String {
    render_each_within(messages, MAX_RESULT_UNITS)
}

/// Renders every message: whole if all of them fit, and otherwise each in an equal share.
pub fn render_all(messages: &[Message]) -> String {
    let whole = render_each_within(messages, usize::MAX);
    if text::utf16_length(&whole) <= MAX_RESULT_UNITS {
        return whole;
    }
    render_each_within(messages, MAX_RESULT_UNITS / messages.len())
}

fn render_each_within(messages: &[Message], max_units: usize) -> String {
    messages
        .iter()
        .map(|message| envelope(message, max_units))
        .collect()
}

fn envelope(message: &Message, max_units: usize) -> String {
    text::envelope_within(message, None, now(), max_units)
}
