//! A session's project, name and liveness do not depend on where it or its observer happens to be.

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
#[cfg(target_os = "linux")]
use crate::sandbox::wait_until;
use crate::sandbox::{Shell, assert_contains};

#[test]
fn a_session_keeps_its_project_in_a_nested_clone_outside_it_and_after_its_worktree_has_gone() {
    let project = Shell::project();
    project.ok("git worktree add -q ../tree && git init -q vendor/lib");
    let bob = project.at("../tree").session("bob");
    for folder in ["../project/vendor/lib", "../tmp"] {
        bob.at(folder).ok("msg send alice hello");
    }
    let elsewhere = bob.at("../tmp");
    project.ok("git worktree remove --force ../tree && msg send bob reply");
    elsewhere.ok("msg send alice hello");
    assert_eq!(project.pending("alice").len(), 3);
    assert_eq!(
        elsewhere
            .call_hook(&[], &bob.payload("UserPromptSubmit", json!({})))
            .bodies(),
        ["reply"]
    );
}

#[test]
fn a_session_lives_while_any_process_that_runs_it_does() {
    let (alice, bob) = alice_and_bob();
    let mut second = alice.named("bob").start_client(&["-p"]);
    second.set_id(&bob.id);
    second.hook("SessionStart");
    second.hook("SessionEnd");
    second.kill();
    assert_eq!(state_of(&alice, "bob"), "idle");
    alice.send("bob hello");
    assert!(bob.bell_wakes());
}

#[test]
fn a_background_job_takes_its_title_before_a_name_that_it_inherited() {
    let (alice, _bob) = alice_and_bob();
    let job = alice.named("bob").start_client(&[]);
    let start = job.payload("SessionStart", json!({ "session_title": "carol" }));
    let job = job.with_env("CLAUDE_JOB_DIR", &format!("/jobs/{}", job.id));
    assert_contains(&job.call_hook(&[], &start).context, "is \"carol\"");
    assert_eq!(job.ok("msg whoami"), "carol\n");
}

#[test]
fn a_title_cannot_capture_a_groups_mail() {
    let project = Shell::project();
    project.ok("msg join bob --group reviewers");
    let session = project.start_client(&[]);
    assert_contains(
        &session
            .hook_with("SessionStart", json!({ "session_title": "reviewers" }))
            .context,
        "reviewers-2",
    );
    project.send("reviewers hello");
    assert_eq!(project.pending("bob"), ["hello"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_session_in_a_container_is_live_until_the_container_stops() {
    let project = Shell::project();
    if project.run("unshare -rpf --mount-proc true").code != 0 {
        return eprintln!("skipped: this machine allows no user namespaces");
    }
    project.write(
        "../start.json",
        json!({ "hook_event_name": "SessionStart", "session_id": "boxed" }).to_string(),
    );
    let client = "export CLAUDECODE=1 CLAUDE_PID=$$ CLAUDE_CODE_SESSION_ID=boxed; \
         hook-prompt <../start.json; sleep 600";
    let container = project.named("bob").start(&format!(
        "exec unshare -rpf --kill-child --mount-proc sh -c '{client}'"
    ));
    wait_until("it starts", || container.stdout().contains("bob"));
    assert_eq!(state_of(&project, "bob"), "idle");
    drop(container);
    wait_until("it is gone", || state_of(&project, "bob") == "gone");
    assert_eq!(project.session("bob").ok("msg whoami"), "bob\n");
}

#[test]
fn gc_keeps_the_state_of_a_name_that_looks_like_a_temporary_file() {
    let project = Shell::project();
    let session = project.session("tmp_1");
    project.ok("msg signal tmp_1 pause");
    assert!(session.before_tool().denial().is_some());
    project
        .ok("find .git/agent-mail/local -name 'tmp_1*' -exec touch -t 202001010000 {} + && msg gc");
    assert!(session.before_tool().denial().is_some());
}
