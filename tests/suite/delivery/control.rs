//! Pause, resume and abort.

use std::thread;

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{Session, Shell, assert_contains, wait_until};

/// As [`alice_and_bob`], but nobody is at bob's terminal.
fn alice_and_headless_bob() -> (Shell, Session) {
    let alice = Shell::project().named("alice");
    let bob = alice.named("bob").start_client(&["-p"]);
    bob.hook("SessionStart");
    (alice, bob)
}

#[test]
fn a_pause_denies_every_call_and_costs_nothing_until_a_resume_wakes() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause 'the schema changes'");
    for _ in 0..2 {
        let answer = bob.before_tool();
        assert_contains(answer.denial().unwrap(), "the schema changes");
        assert_eq!(answer.json["continue"], false);
        assert_eq!(
            answer.json["stopReason"],
            "agent-mail: alice has paused bob: the schema changes"
        );
    }
    alice.send("bob meanwhile");
    assert!(!bob.bell_wakes());
    assert!(bob.hook("Stop").is_silent());
    assert_eq!(state_of(&alice, "bob"), "paused");

    alice.ok("msg signal bob resume 'go on'");

    assert!(bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["go on", "meanwhile"]);
    assert!(
        bob.before_tool().is_silent(),
        "a call is let through by saying nothing"
    );
}

#[test]
fn a_persons_prompt_overrides_a_pause_and_a_background_result_does_not() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause");
    bob.hook_with(
        "UserPromptSubmit",
        json!({ "prompt": "<task-notification>\n</task-notification>" }),
    );
    assert!(bob.before_tool().denial().is_some());
    assert_contains(&bob.prompt().system_message, "Your prompt overrides that");
    assert!(bob.before_tool().is_silent());
}

#[test]
fn the_later_of_a_pause_and_a_resume_holds() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause && msg signal bob resume");
    assert!(bob.before_tool().is_silent());
    alice.ok("msg signal bob pause");
    assert!(bob.before_tool().denial().is_some());
}

#[test]
fn a_pause_holds_even_when_it_is_read_by_hand_or_the_inbox_is_busy() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause");
    bob.ok("msg inbox");
    let lock = std::fs::File::open(alice.store_path("local/locks/inbox-bob")).unwrap();
    lock.lock().unwrap();
    assert!(bob.before_tool().denial().is_some());
}

#[test]
fn an_abort_denies_the_whole_batch_and_no_later_turn() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob abort 'wrong branch'");
    assert!(bob.hook("PostToolBatch").is_silent());
    for _ in 0..2 {
        let answer = bob.before_tool();
        assert_contains(answer.denial().unwrap(), "wrong branch");
        assert_eq!(answer.json["continue"], false);
    }
    assert_eq!(state_of(&alice, "bob"), "idle");
    alice.send("bob 'do this instead'");
    assert!(bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["do this instead"]);
    assert!(bob.before_tool().is_silent());
}

#[test]
fn a_signal_stops_a_subagent_and_stays_for_its_parent() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob abort");
    assert!(
        bob.hook_with(
            "PreToolUse",
            json!({ "agent_id": "a1", "tool_name": "Bash" })
        )
        .denial()
        .is_some()
    );
    assert!(bob.before_tool().denial().is_some());
    alice.send("bob later");
    bob.ok("msg inbox");
    assert!(
        alice.pending("bob").is_empty(),
        "the denied subagent is not taken to be running"
    );
}

#[test]
fn an_unattended_run_waits_in_the_hook_for_a_resume_or_an_abort() {
    for (signal, is_denied) in [("resume", false), ("abort", true)] {
        let (alice, bob) = alice_and_headless_bob();
        let id = alice.id_from("signal bob pause");
        thread::scope(|scope| {
            let call = scope.spawn(|| bob.before_tool());
            wait_until("the hook has the pause", || {
                alice.statuses(&id) == ["delivered"]
            });
            assert!(!call.is_finished());
            alice.ok(&format!("msg signal bob {signal}"));
            assert_eq!(
                call.join().unwrap().denial().is_some(),
                is_denied,
                "{signal}"
            );
        });
    }
}

#[test]
fn an_unattended_pause_ends_the_turn_before_the_hook_could_time_out() {
    let (alice, bob) = alice_and_headless_bob();
    alice.ok("msg config pause.wait 30s && msg signal bob pause");
    bob.prompt();
    thread::scope(|scope| {
        let call = scope.spawn(|| bob.before_tool());
        alice.fast_forward_until("the hook gives up", || call.is_finished());
        assert_eq!(call.join().unwrap().json["continue"], false);
    });
}

#[test]
fn retracting_a_pause_ends_it() {
    let (alice, bob) = alice_and_bob();
    let pause = alice.id_from("signal bob pause");
    assert!(bob.before_tool().denial().is_some());
    alice.ok(&format!("msg retract {pause}"));
    assert!(bob.bell_wakes());
    assert_contains(&bob.wake().context, "no longer applies");
    assert!(bob.before_tool().is_silent());
}

#[test]
fn a_sender_is_told_of_a_pause_as_who_shows_it() {
    let (alice, bob) = alice_and_bob();
    alice
        .run("msg signal bob pause")
        .ok()
        .stdout_has("bob (live, but paused)");
    bob.before_tool();
    alice
        .run("msg signal bob resume")
        .ok()
        .stdout_has("bob (live)");
}
