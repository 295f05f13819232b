//! Fits mail into one tool result.
//!
//! Clients cut long results short, and mail that was cut off would still count as read. So a result
//! has a limit on its mail. A message that is too long for its share is shortened by us.
//!
//! The messages may be listed without their bodies. Each is loaded whole only while it is rendered.

use anyhow::Result;

use crate::context::Context;
use crate::env::now;
use crate::mail::lookup::load_each;
use crate::model::Message;
use crate::text;

/// The most mail in one result, in UTF-16 units.
const MAX_RESULT_UNITS: usize = 20_000;

/// No more envelopes than this fit in one result, however short their messages are.
pub const MAX_MESSAGES: usize = 250;

/// How many of the messages, from the first on, fit in one result. That is at least one, since a
/// message that is too long is shortened.
pub fn count_fitting(cx: &Context, listed: &[Message]) -> Result<usize> {
    let count = count_within_result(cx, listed, MAX_RESULT_UNITS)?;
    Ok(count.max(1))
}

/// Renders the messages that [`count_fitting`] has let through.
pub fn render_fitting(cx: &Context, listed: &[Message]) -> Result<String> {
    render_each_within(cx, listed, MAX_RESULT_UNITS)
}

/// Renders every message: whole if all of them fit, and otherwise each in an equal share.
pub fn render_all(cx: &Context, listed: &[Message]) -> Result<String> {
    let share = if count_within_result(cx, listed, usize::MAX)? == listed.len() {
        usize::MAX
    } else {
        MAX_RESULT_UNITS / listed.len()
    };
    render_each_within(cx, listed, share)
}

/// How many of the messages fit in one result if each is cut to `max_units`.
fn count_within_result(cx: &Context, listed: &[Message], max_units: usize) -> Result<usize> {
    let mut units = 0;
    for (position, message) in load_each(cx, listed).enumerate() {
        units += text::utf16_length(&envelope(&message?, max_units));
        if units > MAX_RESULT_UNITS {
            return Ok(position);
        }
    }
    Ok(listed.len())
}

fn render_each_within(cx: &Context, listed: &[Message], max_units: usize) -> Result<String> {
    let mut envelopes = String::new();
    for message in load_each(cx, listed) {
        envelopes += &envelope(&message?, max_units);
    }
    Ok(envelopes)
}

fn envelope(message: &Message, max_units: usize) -> String {
    text::envelope_within(message, None, now(), max_units)
}
