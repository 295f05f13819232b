//! What a check came to, in words for the board, the log and the notices.
//!
//! Any machine can write a check, so all of its text is shortened and escaped here.

use std::time::Duration;

use super::escape::line;
use super::words::{join, span};
use crate::model::{Check, CheckOutcome};

// The most characters that are shown of each kind of text.
const COMMIT_CHARS: usize = 8;
const NAME_CHARS: usize = 80;
const COMMAND_CHARS: usize = 100;
const REASON_CHARS: usize = 400;

const LISTED_FILES: usize = 8;

/// The outcome and its proof, such as `landed on night as 4e1c9a02 (2 files, +9 -1)`.
pub fn check_summary(check: &Check) -> String {
    let branch = landing_branch(check);
    let files = list_files(&check.files);
    let reason = check.reason.as_deref().unwrap_or_default();
    let reason = line(reason, REASON_CHARS);

    match check.outcome {
        CheckOutcome::Landed => describe_landing(check),
        CheckOutcome::Unchanged => format!("it changes nothing on {branch}"),
        CheckOutcome::Red if check.command.is_none() => reason,
        CheckOutcome::Red => describe_run(check),
        CheckOutcome::Conflict => format!("it conflicts with {branch} in {files}"),
        CheckOutcome::Uncommitted => format!("there is uncommitted work in {files}"),
        CheckOutcome::Withdrawn => format!("{reason}, in {files}"),
        CheckOutcome::Blocked => format!("it cannot land on {branch}: {reason}"),
    }
}

/// The summary with every commit that the check names, for an audit.
pub fn check_record(check: &Check) -> String {
    let mut parts = vec![check_summary(check)];
    if check.outcome == CheckOutcome::Landed {
        parts.push(describe_run(check));
    }

    let mut commits = format!("commit {}", abbreviate(&check.commit));
    if let Some(tested) = &check.tested {
        commits += &format!(", tested as {}", abbreviate(tested));
    }
    parts.push(commits);
    parts.extend(touched_tests(&check.touched_tests));
    parts.join("; ")
}

/// Points out that work has changed the tests that judge it. `None` if it has not.
pub fn touched_tests(files: &[String]) -> Option<String> {
    if files.is_empty() {
        return None;
    }
    Some(format!("changed or deleted tests: {}", list_files(files)))
}

pub fn landing_branch(check: &Check) -> String {
    match &check.branch {
        Some(branch) => line(branch, NAME_CHARS),
        None => "the landing branch".to_owned(),
    }
}

fn describe_landing(check: &Check) -> String {
    let commit = abbreviate(check.tested.as_deref().unwrap_or_default());
    let mut text = format!("landed on {} as {commit}", landing_branch(check));
    if let Some(diffstat) = check.diffstat {
        text += &format!(" ({diffstat})");
    }
    text
}

fn describe_run(check: &Check) -> String {
    let command = line(check.command.as_deref().unwrap_or_default(), COMMAND_CHARS);
    let time = span(Duration::from_millis(check.duration_ms.unwrap_or(0)));
    match check.status {
        Some(0) => format!("the check `{command}` passed in {time}"),
        Some(status) => format!("the check `{command}` failed with exit status {status} in {time}"),
        None => format!("the check `{command}` timed out, and was stopped after {time}"),
    }
}

fn list_files(files: &[String]) -> String {
    let names = files.iter().map(|file| line(file, NAME_CHARS));
    join(names, LISTED_FILES)
}

fn abbreviate(commit: &str) -> String {
    commit.chars().take(COMMIT_CHARS).collect()
}
