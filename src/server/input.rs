//! Parses the JSON object that a caller gives: an HTTP request's body, or an MCP tool's arguments.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::ErrorKind::Invalid;
use crate::text;

/// Reads a JSON object as a `T`. Whatever does not fit is an `Invalid` error with this hint.
pub fn parse_object<T: DeserializeOwned>(value: Value, hint: &str) -> Result<T> {
    // Serde would also fill a struct from an array, by position.
    if !value.is_object() {
        return Err(Invalid.error("expected a JSON object", hint));
    }
    serde_json::from_value(value)
        .map_err(|error| Invalid.error(text::line(&error.to_string(), 400), hint))
}
