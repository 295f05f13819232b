//! Starting a team, waiting for it, and reading what it has left.
//!
//! Any `msg` command helps a team along, since it resumes whatever has stopped. So a test that waits
//! for a team looks only at files and at git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::harness::process::Running;
use crate::harness::{Lab, holds_within, product_dir};

/// How long one part of a night may take. That covers a restart after a back-off, and several
/// starts of a client on two busy cores.
const PATIENCE: Duration = Duration::from_secs(240);

/// Has every alert for the person written to a file.
pub fn install_pager(lab: &Lab) {
    lab.write(
        "../pager",
        &format!("cat >>{}\n", pages_file(lab).display()),
    );
    lab.sh("msg config notify.command 'sh ../pager' --user")
        .success();
}

fn pages_file(lab: &Lab) -> PathBuf {
    lab.root.join("pages")
}

pub fn pages(lab: &Lab) -> String {
    fs::read_to_string(pages_file(lab)).unwrap_or_default()
}

/// Runs `msg team`, which starts one client after another, and returns what it prints.
#[track_caller]
pub fn start_team(lab: &Lab, arguments: &[&str]) -> String {
    let mut command = lab.command(product_dir().join("msg"));
    command.arg("team").args(arguments).stdin(Stdio::null());
    Running::start(&mut command)
        .finish_within(PATIENCE)
        .success()
}

/// Waits until `has_come` holds. If it never does, the failure shows where the team stands.
#[track_caller]
pub fn expect(lab: &Lab, what: &str, has_come: impl FnMut() -> bool) {
    if !holds_within(PATIENCE, has_come) {
        let state = lab.sh("msg board; msg who; cat .git/agent-mail/local/hook.log");
        panic!(
            "gave up waiting for {what}\n{}{}{}",
            state.stdout,
            state.stderr,
            pages(lab)
        );
    }
}

/// Waits for the summary that the person gets when the team has stopped.
#[track_caller]
pub fn expect_summary(lab: &Lab) {
    expect(lab, "the summary", || pages(lab).contains(SUMMARY));
}

/// The words with which the summary says that the goal is done.
pub const SUMMARY: &str = "goal is done";

/// The board's rows for the tasks that the lead has assigned.
pub fn task_rows(lab: &Lab) -> Vec<Value> {
    let mut rows = lab.msg("board").as_array().unwrap().clone();
    rows.retain(|row| row["task"] != "goal");
    rows
}

pub fn worktree(lab_root: &Path, name: &str) -> PathBuf {
    lab_root.join("project.team").join(name)
}

/// The subjects of the commits that have landed, in sorted order and without the merges.
pub fn landed_subjects(lab: &Lab) -> Vec<String> {
    let log = lab
        .sh("git log --no-merges --format=%s main..landed")
        .success();
    let mut subjects: Vec<String> = log.lines().map(String::from).collect();
    subjects.sort();
    subjects
}
