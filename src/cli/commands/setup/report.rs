//! Printing what `msg init` or `msg uninstall` has changed.

use anyhow::Result;
use serde_json::json;

use crate::cli::output::console::Console;
use crate::setup::Report;

/// Prints a line for each change, and then the summary. The JSON has no summary.
pub fn print_report(console: &Console, report: &Report, summary: &str) -> Result<()> {
    console.notes(&report.remarks);

    let mut value = json!({
        "store": report.store.to_string_lossy(),
        "changes": report.changes,
        "remarks": report.remarks,
    });
    if !report.left.is_empty() {
        value["left"] = json!(report.left);
    }

    let mut changes = String::new();
    for change in &report.changes {
        changes += &format!("{change}\n");
    }
    console.print_result(&value, || changes + summary)
}
