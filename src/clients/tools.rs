//! Reading the inputs and results of tool calls, in the forms that several clients share.
//!
//! A client may change these forms at any time, so anything unexpected reads as empty.

use std::path::PathBuf;

use serde_json::Value;

/// In a patch in OpenAI's form, a line with one of these prefixes names a file.
const PATCH_FILE_PREFIXES: [&str; 4] = [
    "*** Update File: ",
    "*** Add File: ",
    "*** Delete File: ",
    "*** Move to: ",
];

/// Returns the tool calls of a payload that reports a whole batch.
pub fn batched_calls(payload: &Value) -> &[Value] {
    match payload["tool_calls"].as_array() {
        Some(calls) => calls,
        None => &[],
    }
}

/// Joins every string in a value, at any depth, with a newline after each.
pub fn join_strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(join_strings).collect(),
        Value::Object(members) => members.values().map(join_strings).collect(),
        _ => String::new(),
    }
}

/// Lists the files that a patch in OpenAI's form changes.
pub fn patched_files(patch: &str) -> impl Iterator<Item = PathBuf> {
    patch.lines().filter_map(file_named_in).map(PathBuf::from)
}

fn file_named_in(line: &str) -> Option<&str> {
    PATCH_FILE_PREFIXES
        .iter()
        .find_map(|prefix| line.strip_prefix(prefix))
}
