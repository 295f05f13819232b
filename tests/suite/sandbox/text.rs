//! Inspecting the text and the JSON that commands print.

use serde_json::Value;

/// One member of each object in a JSON array. A string loses its quotes, and any other value is
/// given as JSON.
#[track_caller]
pub fn pluck(list: &Value, key: &str) -> Vec<String> {
    let Some(items) = list.as_array() else {
        panic!("not an array: {list}");
    };
    items.iter().map(|item| as_text(&item[key])).collect()
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Whether the text has this whole word. Use it to show that a short word is absent: `contains`
/// would sometimes find the word inside an id or a signature.
pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
        .any(|found| found == word)
}

#[track_caller]
pub fn assert_contains(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
