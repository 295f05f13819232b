//! When a session's bell rings, and when a ring wakes the session.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{HookAnswer, MINUTE, Shell, assert_contains, wait_until};

fn watched_folder(answer: &HookAnswer) -> PathBuf {
    answer.json["hookSpecificOutput"]["watchPaths"][0]
        .as_str()
        .expect("a folder to watch")
        .into()
}

#[test]
fn mail_changes_one_file_in_a_folder_that_outlives_cd_clear_and_a_new_name() {
    let project = Shell::project();
    let mut bob = project.named("bob").start_client(&[]);
    let folder = watched_folder(&bob.hook("SessionStart"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    assert_eq!(watched_folder(&bob.hook("CwdChanged")), folder);
    assert_eq!(watched_folder(&bob.clear()), folder);
    bob.ok("msg join robert");

    project.ok("msg send robert one && msg send robert two");

    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_burst_makes_one_wake_that_carries_none_of_the_senders_text() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob one");
    let rung = bob.hook("FileChanged");
    assert_eq!(rung.code, 2);
    assert_eq!(rung.stderr.as_str(), "It is for bob.");
    alice.send("bob two");
    assert!(!bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["one", "two"]);
    bob.hook("Stop");
    assert!(!bob.bell_wakes());
    alice.send("bob three");
    assert!(bob.bell_wakes());
}

#[test]
fn low_priority_mail_a_pause_and_an_abort_wake_nobody() {
    let (alice, bob) = alice_and_bob();
    for command in [
        "msg send bob --priority low fyi",
        "msg signal bob abort",
        "msg signal bob pause",
    ] {
        alice.ok(command);
        assert!(!bob.bell_wakes(), "{command}");
    }
}

#[test]
fn a_wake_whose_mail_has_gone_is_dropped_but_no_other_prompt_is() {
    let (alice, bob) = alice_and_bob();
    let id = alice.send("bob oops");
    assert!(bob.bell_wakes());
    alice.ok(&format!("msg retract {id}"));
    assert_eq!(bob.wake().json["decision"], "block");
    assert_eq!(state_of(&alice, "bob"), "idle");

    let result = "<task-notification>\n<summary>Agent finished</summary>\n</task-notification>";
    let quoted = "why does <summary>agent-mail: new mail</summary> show up?";
    for prompt in [result, quoted] {
        assert!(
            bob.hook_with("UserPromptSubmit", json!({ "prompt": prompt }))
                .is_silent(),
            "{prompt}"
        );
    }
}

#[test]
fn a_session_in_a_tool_or_at_a_permission_prompt_is_woken_only_after_esc() {
    let (alice, bob) = alice_and_bob();
    bob.before_tool();
    alice.send("bob hello");
    assert!(!bob.bell_wakes());
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    assert!(!bob.bell_wakes());

    let record = json!({
        "type": "user",
        "message": { "content": "[Request interrupted by user for tool use]" },
    });
    alice.write("../transcript", format!("{record}\n"));
    assert_eq!(
        bob.hook_with(
            "FileChanged",
            json!({ "transcript_path": alice.path("../transcript") })
        )
        .code,
        2
    );
}

#[test]
fn one_hook_call_leaves_mail_to_a_queued_wake_and_the_next_delivers_it() {
    let (alice, bob) = alice_and_bob();
    bob.prompt();
    alice.send("bob hello");
    assert!(bob.bell_wakes());
    assert!(bob.hook("PostToolBatch").is_silent());
    assert_eq!(bob.hook("Stop").bodies(), ["hello"]);
}

#[test]
fn mail_that_compaction_or_clear_took_in_still_gets_its_turn() {
    let (alice, mut bob) = alice_and_bob();
    alice.send("bob during");
    assert!(bob.bell_wakes());
    assert_eq!(
        bob.hook_with("SessionStart", json!({ "source": "compact" }))
            .bodies(),
        ["during"]
    );
    assert!(bob.wake().is_silent());
    bob.hook("Stop");

    alice.send("bob 'just before'");
    assert_eq!(bob.clear().bodies(), ["just before"]);
    assert!(bob.bell_wakes());
    assert!(bob.wake().is_silent());
    bob.hook("Stop");
    assert!(!bob.bell_wakes());
}

#[test]
fn a_busy_inbox_does_not_cost_a_session_its_name_or_its_bell() {
    let project = Shell::project();
    project.write(".git/agent-mail/local/locks/inbox-bob", "");
    let lock = fs::File::open(project.store_path("local/locks/inbox-bob")).unwrap();
    lock.lock().unwrap();

    let start = project.named("bob").start_client(&[]).hook("SessionStart");

    assert_contains(&start.context, "is \"bob\"");
    assert!(watched_folder(&start).is_dir());
}

#[test]
fn a_ring_that_a_starting_client_may_have_missed_is_repeated() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let bell = alice.store_path(&format!("local/bells/{}/ring", bob.id));
    let rung_at = || fs::metadata(&bell).unwrap().modified().unwrap();
    let first = rung_at();

    // A client counts as starting for only 20 s, which fast-forwarding could skip unseen.
    alice.pass_time(Duration::from_secs(2));
    wait_until("it rings again", || rung_at() > first);
}

#[test]
fn mail_from_before_the_start_waits_for_the_first_prompt() {
    let project = Shell::project();
    project.send("bob hello");
    let bob = project.named("bob").start_client(&[]);
    let folder = watched_folder(&bob.hook("SessionStart"));
    // A worker rings for such mail after 2 s, which must not pass on a slow machine.
    project.set_clock_back(MINUTE);
    project.ok("msg who");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn mail_that_came_during_a_tool_that_esc_ended_is_rung_for_again() {
    let project = Shell::project();
    let bob = project.named("bob").start_client(&[]);
    let transcript = project.path("../transcript");
    let call = |event| bob.hook_with(event, json!({ "transcript_path": transcript }));
    let bell = watched_folder(&call("SessionStart")).join("ring");
    call("PreToolUse");
    project.send("bob hello");
    assert!(call("FileChanged").is_silent());
    let rung_at = || fs::metadata(&bell).unwrap().modified().unwrap();
    let first = rung_at();

    project.pass_time(MINUTE);
    project.write(
        "../transcript",
        json!({ "type": "user", "text": "[Request interrupted by user]" }).to_string(),
    );
    project.pass_time(MINUTE);

    project.run("msg who").ok().stdout_has("live, idle");
    wait_until("it rings again", || rung_at() > first);
    assert_eq!(call("FileChanged").code, 2);
}

#[test]
fn the_primer_promises_no_wake_where_the_budget_allows_none() {
    let project = Shell::project();
    let primer = |name| {
        project
            .named(name)
            .start_client(&[])
            .hook("SessionStart")
            .context
    };
    assert!(primer("alice").contains("wakes you"));
    project.ok("msg config wake.budget 0");
    assert!(!primer("bob").contains("wakes you"));
}
