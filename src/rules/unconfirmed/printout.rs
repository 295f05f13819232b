//! Whether a command's output, as the model's tool returned it, still holds a whole message.
//!
//! A pipe such as `| head` or the client's own limit can cut that output. The check knows each form
//! in which our commands print a message: as text, and as JSON.

use serde_json::Value;

use crate::model::Message;
use crate::text;

/// Whether a tool's output holds all of a message, in any of the forms that our commands print.
pub fn is_whole_in(output: &str, message: &Message) -> bool {
    let Some(id_position) = output.find(message.id.short()) else {
        return false;
    };
    contains_as_text(&output[id_position..], message) || contains_as_json(output, message)
}

/// Whether the output has every line of the message's body and data, in order.
fn contains_as_text(output: &str, message: &Message) -> bool {
    let mut expected = text::block(&message.body) + "\n";
    if let Some(data) = &message.data {
        expected += &text::block(&data.to_string());
    }

    let mut rest = output;
    for line in expected.lines().map(str::trim) {
        let Some((_, after_line)) = rest.split_once(line) else {
            return false;
        };
        rest = after_line;
    }
    true
}

fn contains_as_json(output: &str, message: &Message) -> bool {
    contains_value(output, &Value::from(message.body.as_str()))
        && message
            .data
            .as_ref()
            .is_none_or(|data| contains_value(output, data))
}

fn contains_value(output: &str, value: &Value) -> bool {
    text::json(value).is_ok_and(|json| output.contains(&json))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{at, request};

    #[test]
    fn a_message_counts_as_seen_only_with_its_id_and_every_line() {
        let message = Message {
            body: "one\ntwo \"quoted\"\nthree".into(),
            ..request()
        };
        let envelope = text::envelope(&message, None, at(0));
        let json = serde_json::json!({ "body": message.body, "id": message.id }).to_string();
        assert!(is_whole_in(&envelope, &message));
        assert!(is_whole_in(&json, &message));

        for dropped in 0..4 {
            let mut lines: Vec<&str> = envelope.lines().collect();
            lines.remove(dropped);
            assert!(!is_whole_in(&lines.join("\n"), &message), "{lines:?}");
        }
    }
}
