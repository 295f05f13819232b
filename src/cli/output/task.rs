//! Where one task stands, in full: for `msg show` and `msg board TASK`.

use crate::tasks::board::Row;
use crate::text;

/// The task's state, its earlier tries, and its answers with their code, one to a line.
pub fn format_task(row: &Row) -> String {
    let id = row.id.short();
    let assignees = row.describe_assignees();
    let mut out = format!(
        "task {id}: {}, for {assignees}, owned by {}",
        row.state, row.owner
    );
    if row.tries > 1 {
        out += &format!(", in try {}", row.tries);
    }
    out.push('\n');

    for hold in &row.history {
        out += &format!("  try {}: {}\n", hold.try_number, hold.outcome);
    }
    if row.assignment != row.id {
        out += &format!("  last assigned in {}\n", row.assignment.short());
    }
    if !row.answers.is_empty() {
        let answers = text::join(row.answers.iter().map(|answer| answer.short()), 20);
        match row.describe_code() {
            Some(code) => out += &format!("  answered in {answers}, at {code}\n"),
            None => out += &format!("  answered in {answers}\n"),
        }
    }
    if let Some(check) = &row.check {
        out += &format!("  checked in {}: {}\n", check.id.short(), check.record);
    }
    if let Some(why) = &row.why {
        out += &format!("  [{}]\n", text::line(why, 200));
    }
    out
}
