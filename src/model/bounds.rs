//! Checks on the length of a line or a list, which several kinds of event share. The numbers are
//! in `limits.rs`.

use anyhow::Result;

use crate::error::ErrorKind::Invalid;
use crate::limits;

/// Checks a field that is shown on one line. A field that is not set passes.
pub fn check_line(field: &str, text: Option<&str>) -> Result<()> {
    let Some(text) = text else {
        return Ok(());
    };
    if text.chars().count() > limits::LINE || text.contains(['\n', '\r']) {
        return Err(Invalid.error(
            format!(
                "the {field} must be one line of at most {} characters",
                limits::LINE
            ),
            "put the rest in a message body",
        ));
    }
    Ok(())
}

/// Checks the length of a list. `items` is the plural noun that the error uses.
pub fn check_count(items: &str, length: usize) -> Result<()> {
    if length > limits::LIST {
        return Err(Invalid.error(
            format!("{length} {items} are too many"),
            format!("the limit is {}", limits::LIST),
        ));
    }
    Ok(())
}
