//! Printing what `msg init` or `msg uninstall` has changed.

use anyhow::Result;
use serde_json::json;

use crate::cli::output::console::Console;
use crate::setup::Report;

/// Prints a line for each change, and then the summary. The JSON has no summary.
pub fn print_report(console: &Console, report: &Report, summary: &str) -> Result<()> {
    console.notes(&report.notes);

    let mut value = json!({
        "store": report.store.to_string_lossy(),
        "changes": report.changes,
        "remarks": report.notes,
    });
    if !report.leftovers.is_empty() {
        value["left"] = json!(report.leftovers);
    }

    let mut changes = String::new();
    for change in &report.changes {
        changes += &format!("{change}\n");
    }
    console.print_result(&value, || changes + summary)
}
