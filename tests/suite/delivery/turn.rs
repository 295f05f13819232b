//! Mail for a session that is working, or about to finish.

use std::fs;

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{Shell, assert_contains, wait_until};

#[test]
fn every_delivering_event_names_itself_and_tells_the_human_in_one_line() {
    let (alice, bob) = alice_and_bob();
    for event in ["SessionStart", "UserPromptSubmit", "PostToolBatch", "Stop"] {
        alice.send(&format!("bob 'for {event}\nand a second line'"));
        let answer = bob.hook(event);
        assert_eq!(answer.json["hookSpecificOutput"]["hookEventName"], event);
        assert_eq!(answer.bodies(), [format!("for {event}\nand a second line")]);
        assert_eq!(
            answer.system_message,
            format!("agent-mail: alice → bob: for {event}")
        );
        assert_eq!(answer.code, 0);
        assert!(answer.json["decision"].is_null());
        assert!(answer.json["continue"].is_null());
    }
}

#[test]
fn with_no_mail_no_event_prints_or_commits_anything() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg who");
    let before = alice.ok("git -C .agent-mail rev-parse HEAD");
    let events = [
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolBatch",
        "Stop",
        "StopFailure",
        "FileChanged",
        "SessionEnd",
    ];
    for event in events {
        assert!(bob.hook(event).is_silent(), "{event}");
    }
    assert_eq!(
        alice.ok("msg who >/dev/null && git -C .agent-mail rev-parse HEAD"),
        before
    );
}

#[test]
fn stop_hook_active_is_no_reason_to_skip_mail() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob late");
    assert_eq!(
        bob.hook_with("Stop", json!({ "stop_hook_active": true }))
            .bodies(),
        ["late"]
    );
    assert_eq!(state_of(&alice, "bob"), "working");
}

#[test]
fn a_turn_is_continued_no_more_often_than_the_client_honours() {
    let (alice, bob) = alice_and_bob();
    for _ in 0..7 {
        alice.send("bob more");
        assert_eq!(bob.hook("Stop").bodies(), ["more"]);
    }
    alice.send("bob last");
    assert!(bob.hook("Stop").is_silent());
    assert!(bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["last"]);
}

#[test]
fn low_priority_mail_is_counted_once_for_each_change_and_waits_for_a_prompt() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob --priority low one");
    assert_contains(&bob.hook("PostToolBatch").context, "1 message unread");
    assert!(bob.hook("PostToolBatch").is_silent());
    alice.send("bob --type status two");
    assert!(bob.hook("Stop").is_silent());
    assert_contains(&bob.hook("PostToolBatch").context, "2 messages unread");
    assert_eq!(bob.prompt().bodies(), ["one", "two"]);
}

#[test]
fn a_headless_run_is_continued_only_if_the_user_opts_in() {
    let alice = Shell::project().named("alice");
    let bob = alice.named("bob").start_client(&["-p", "work"]);
    let start = bob.hook("SessionStart");
    assert!(start.json["hookSpecificOutput"]["watchPaths"].is_null());
    assert!(!start.context.contains("wakes you"));
    alice.send("bob late");
    assert!(bob.hook("Stop").is_silent());
    assert!(!bob.bell_wakes());
    alice.ok("msg config wake.unattended true");
    assert_eq!(bob.hook("Stop").bodies(), ["late"]);
}

#[test]
fn a_subagent_takes_nothing_by_hook_or_by_hand() {
    let (alice, bob) = alice_and_bob();
    let id = alice.send("bob 'for the parent'");
    let inside = json!({ "agent_id": "a1", "tool_name": "Bash" });
    assert!(bob.hook_with("PreToolUse", inside.clone()).is_silent());
    bob.run("msg inbox")
        .ok()
        .stderr_has("nothing is marked read");
    bob.ok(&format!("msg show {id}"));
    for event in ["PostToolBatch", "UserPromptSubmit", "Stop"] {
        assert!(bob.hook_with(event, inside.clone()).is_silent(), "{event}");
    }
    assert_eq!(bob.hook("PostToolBatch").bodies(), ["for the parent"]);
}

#[test]
fn the_hook_and_the_command_share_one_read_state() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob 'by hand'");
    assert_contains(&bob.ok("msg inbox"), "by hand");
    assert!(bob.prompt().is_silent());
    alice.send("bob 'by hook'");
    assert_eq!(bob.prompt().bodies(), ["by hook"]);
    assert_eq!(bob.ok("msg inbox --quiet"), "");
}

#[test]
fn a_session_keeps_its_mail_after_cd_into_another_project() {
    let (alice, bob) = alice_and_bob();
    let other = alice.at("../other");
    other.ok("git init -q && msg init");
    alice.send("bob 'still here'");
    let hook = bob.with_env("CLAUDE_PROJECT_DIR", alice.dir.to_str().unwrap());
    assert_eq!(
        hook.call_hook(
            &[],
            &bob.payload("PostToolBatch", json!({ "cwd": other.dir }))
        )
        .bodies(),
        ["still here"]
    );
}

#[test]
fn only_one_of_several_installed_hooks_answers() {
    let project = Shell::project();
    let bob = project.named("bob").start_client(&[]);
    let call = |via, event| bob.call_hook(&["--via", via], &bob.payload(event, json!({})));
    assert_contains(&call("plugin", "SessionStart").context, "\"bob\"");
    project.send("bob once");
    for event in ["SessionStart", "FileChanged", "UserPromptSubmit"] {
        assert!(call("init", event).is_silent(), "{event}");
        assert!(call("shared", event).is_silent(), "{event}");
    }
    assert_eq!(call("plugin", "UserPromptSubmit").bodies(), ["once"]);
}

#[test]
fn the_receipts_of_a_turn_start_no_worker_until_it_ends() {
    let project = Shell::repository();
    let quiet = project.without_worker();
    quiet.ok("msg init && msg join alice && msg join bob");
    let bob = project.session("bob");
    bob.prompt();
    let count_files = |folder| fs::read_dir(project.store_path(folder)).map_or(0, Iterator::count);
    let spooled = || count_files("spool/new");
    wait_until("the session's start has left nothing to do", || {
        spooled() == 0 && count_files("local/chores") == 0 && !project.has_worker()
    });
    quiet.send("bob first --as alice");

    assert_eq!(bob.hook("PostToolBatch").bodies(), ["first"]);
    bob.before_tool();
    bob.hook("PostToolBatch");
    assert!(!project.has_worker());
    assert_eq!(spooled(), 1);

    bob.hook("Stop");
    wait_until("the receipt is committed", || spooled() == 0);
    assert_contains(&project.ok("git -C .agent-mail log -1"), "delivered");
}

#[test]
fn a_command_that_follows_the_log_shows_a_receipt_in_the_middle_of_a_turn() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.send("bob first --as alice");
    let following = project.start("msg log --follow");
    wait_until("it follows", || following.stdout().contains("first"));

    bob.prompt();
    wait_until("it shows the receipt", || {
        following.stdout().contains("delivered")
    });
}
