//! The projects that the doctor's tests damage, and assertions on its findings.

use serde_json::Value;

use crate::sandbox::{Output, Shell, pluck};

/// Asserts that `msg doctor --json` has printed such a finding, and has exited as its level
/// demands. `detail` and `remedy` are parts of the finding's texts.
#[track_caller]
pub fn assert_finding(output: Output, level: &str, check: &str, detail: &str, remedy: &str) {
    let findings = output.exits(i32::from(level == "fault")).json();
    let is_found = findings.as_array().unwrap().iter().any(|finding| {
        finding["level"] == level
            && finding["check"] == check
            && has_text(&finding["detail"], detail)
            && has_text(&finding["remedy"], remedy)
    });
    assert!(is_found, "{findings:#}");
}

fn has_text(value: &Value, part: &str) -> bool {
    value.as_str().is_some_and(|text| text.contains(part))
}

/// Runs the doctor, and then does as [`assert_finding`].
#[track_caller]
pub fn assert_finds(project: &Shell, level: &str, check: &str, detail: &str, remedy: &str) {
    assert_finding(
        project.run("msg doctor --json"),
        level,
        check,
        detail,
        remedy,
    );
}

#[track_caller]
pub fn assert_finds_nothing(project: &Shell) {
    let findings = project.json("doctor");
    assert!(
        pluck(&findings, "level").iter().all(|level| level == "ok"),
        "{findings:#}"
    );
}

/// A project with the names alice and bob, where no worker runs.
pub fn project_without_worker() -> Shell {
    let project = Shell::repository().without_worker();
    project.ok("msg init && msg join alice && msg join bob");
    project
}

/// Bob has read one message. Of the two that wait, only the first is repacked.
pub fn project_with_mail() -> Shell {
    let project = project_without_worker();
    project.ok(
        "msg send bob seen && msg inbox --as bob && msg send bob packed && msg gc && \
         msg send bob recent",
    );
    project
}

/// Asserts that a [`project_with_mail`] has lost nothing, and takes new mail.
#[track_caller]
pub fn assert_mail_is_whole(project: &Shell) {
    project.assert_healthy();
    assert_eq!(project.pending("bob"), ["packed", "recent"]);
    let stored = project
        .ok("git -C .agent-mail fsck >&2 && git -C .agent-mail grep -h '\"body\"' HEAD | sort");
    assert_eq!(
        stored,
        ["packed", "recent", "seen"]
            .map(|body| format!("  \"body\": \"{body}\",\n"))
            .concat()
    );
    project.ok("msg send bob next && msg gc && msg doctor");
}

/// Two clones that share mail, and sync only on request. Bob has joined on the first.
pub fn two_clones() -> (Shell, Shell) {
    let remote = Shell::remote().without_worker();
    let ours = remote.clone_as("ours");
    let theirs = remote.clone_as("theirs");
    ours.ok("msg init --remote origin && msg config sync.auto false && msg join bob && msg sync");
    theirs.ok("msg init && msg config sync.auto false");
    (ours, theirs)
}
