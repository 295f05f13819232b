//! What an agent says it is doing, as `msg status` and `msg who` show it.

use crate::model::Progress;
use crate::text;

/// Formats a status such as `[test 80%] running the suite`. Any of the three parts may be missing.
pub fn format_status(status: &Progress) -> String {
    let mut stage = Vec::new();
    if let Some(phase) = &status.phase {
        stage.push(phase.clone());
    }
    if let Some(fraction) = status.progress {
        stage.push(format!("{:.0}%", fraction * 100.0));
    }

    let mut parts = Vec::new();
    if !stage.is_empty() {
        parts.push(format!("[{}]", stage.join(" ")));
    }
    if let Some(text) = &status.text {
        parts.push(text.clone());
    }
    text::line(&parts.join(" "), 300)
}
