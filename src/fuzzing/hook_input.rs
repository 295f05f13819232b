//! The fuzz target for the JSON that a client gives a hook.
//!
//! A hook always reads its input to the end. It finds the same fields however large the input is,
//! and whatever else the input holds.

use serde_json::json;

use super::dice::Dice;
use crate::clients::Payload;

const TEXT_FIELDS: [&str; 5] = [
    "hook_event_name",
    "session_id",
    "cwd",
    "prompt",
    "tool_name",
];

/// Enough spaces to make any input a large one.
const PADDING: usize = 256 * 1024;

/// The fields that a hook has found in its input.
#[derive(Debug, PartialEq)]
struct Fields {
    /// In the order of [`TEXT_FIELDS`].
    texts: [Option<String>; 5],
    file_path: Option<String>,
}

pub fn check(data: &[u8]) {
    let fields = read_fields(data);

    // A large input is slow to read, so only one input in 32 is padded.
    if data.len() % 32 == 31 && data.starts_with(b"{") {
        let mut padded = data.to_vec();
        padded.resize(data.len() + PADDING, b' ');
        assert_eq!(
            read_fields(&padded),
            fields,
            "a long input gives other fields"
        );
    }

    check_generated_payload(&mut Dice::new(data));
}

/// Whatever a tool takes or gives, and whatever fields a later client adds, ours are still read.
fn check_generated_payload(dice: &mut Dice) {
    let texts = TEXT_FIELDS.map(|_| {
        let text = dice.text(4);
        if text.is_empty() { None } else { Some(text) }
    });
    let file_path = if dice.one_in(2) {
        Some(dice.text(4))
    } else {
        None
    };

    let mut tool_input = dice.json(2);
    if let Some(file_path) = &file_path {
        tool_input = json!({ "file_path": file_path, "more": tool_input });
    }
    let mut payload = json!({
        "tool_response": dice.json(3),
        "tool_input": tool_input,
        dice.text(2): dice.json(2),
    });
    for (field, text) in TEXT_FIELDS.iter().zip(&texts) {
        payload[field] = json!(text);
    }

    let found = read_fields(payload.to_string().as_bytes());
    assert_eq!(found, Some(Fields { texts, file_path }), "{payload}");
}

/// Reads an input as a hook does. `None` if the input is refused.
fn read_fields(mut unread: &[u8]) -> Option<Fields> {
    let payload = Payload::read(&mut unread);
    assert!(unread.is_empty(), "the client's write would fail");

    let payload = payload.ok()?;
    let texts = [
        &payload.hook_event_name,
        &payload.session_id,
        &payload.cwd,
        &payload.prompt,
        &payload.tool_name,
    ];
    Some(Fields {
        texts: texts.map(|text| text.get().map(str::to_owned)),
        file_path: payload.tool_argument("file_path"),
    })
}
