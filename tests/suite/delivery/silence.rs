//! Whoever counts on a message is told when it goes nowhere.

use super::harness::alice_and_bob;
use crate::sandbox::{MINUTE, REMINDER_INTERVAL, Shell, assert_contains, pluck, wait_until};

#[test]
fn the_sender_of_a_command_or_request_is_told_that_it_expired_with_its_first_words() {
    let project = Shell::project();
    let alice = project.session("alice");
    alice.ok("msg send bob --ttl 1m 'just a note'");
    for kind in ["command", "request"] {
        alice
            .run(&format!(
                "msg send bob --type {kind} --ttl 1m 'run the {kind}'"
            ))
            .ok()
            .stderr_has("it expires in 60s");
        alice.pass_time(MINUTE);
        wait_until("alice is told", || {
            project.is_told("alice", &format!("is alice's \"run the {kind}\""))
        });
    }
    let notices = project.pending("alice");
    assert_eq!(notices.len(), 2, "{notices:?}");
    assert!(
        notices
            .iter()
            .all(|notice| notice.contains("expired before bob saw it")),
        "{notices:?}"
    );
}

#[test]
fn a_send_says_when_it_wakes_nobody_and_the_roster_shows_who_can_be_woken() {
    let (alice, _bob) = alice_and_bob();
    let script = alice.named("carol").start_client(&["-p"]);
    script.hook("SessionStart");
    assert_eq!(alice.run("msg send bob hello").ok().stderr, "");
    alice
        .run("msg send bob hello --priority low")
        .ok()
        .stderr_has("wakes nobody");
    alice
        .run("msg send carol hello")
        .ok()
        .stderr_has("waits for the next prompt of carol");
    assert_eq!(
        pluck(&alice.json("who"), "wakeable")[..2],
        ["true", "false"]
    );
}

#[test]
fn a_request_that_is_never_shown_escalates() {
    for (has_session, set_up) in [(false, "true"), (true, "msg signal bob pause")] {
        let alice = Shell::project().named("alice");
        let _bob = if has_session {
            Some(alice.session("bob"))
        } else {
            None
        };
        alice.ok(set_up);
        let id = alice.send("bob --type request 'review this'");
        alice.pass_time(3 * REMINDER_INTERVAL);
        wait_until("alice is told", || {
            alice.is_told("alice", "bob has not answered")
        });
        assert_eq!(alice.statuses(&id), ["pending"]);
    }
}

#[test]
fn an_acked_request_escalates_once_its_holder_sits_idle() {
    let (alice, bob) = alice_and_bob();
    let id = alice.send("bob --type request 'review this'");
    bob.prompt();
    bob.ok(&format!("msg ack {id}"));
    alice.pass_time(REMINDER_INTERVAL);
    assert!(bob.hook("PostToolBatch").is_silent(), "it is at work");
    bob.hook("Stop");
    bob.hook("Stop");
    for again in ["retry", "urgent"] {
        alice.pass_time(REMINDER_INTERVAL);
        wait_until("it is woken", || bob.bell_wakes());
        assert_contains(&bob.wake().context, again);
        bob.hook("Stop");
    }
    alice.pass_time(REMINDER_INTERVAL);
    wait_until("alice is told", || {
        alice.is_told("alice", "bob has not answered")
    });
}

#[test]
fn asking_a_dead_session_ends_at_once_and_the_stall_clears_when_the_name_is_back() {
    let (alice, mut bob) = alice_and_bob();
    bob.kill();
    alice
        .run("msg ask bob there --timeout 10m")
        .exits(3)
        .stderr_has("bob's session ended");
    let reason = || alice.json("sent")[0]["recipients"][0]["reason"].clone();
    assert_eq!(reason(), "stalled: gone");
    let mut bob = alice.session("bob");
    assert!(reason().is_null());
    bob.kill();
    wait_until("it is gone again", || reason() == "stalled: gone");
}

#[test]
fn who_flags_a_working_session_with_no_sign_of_life() {
    let (alice, bob) = alice_and_bob();
    bob.before_tool();
    assert_eq!(alice.json("who")[0]["silent"], false);
    alice.pass_time(20 * MINUTE);
    alice
        .run("msg who")
        .ok()
        .stdout_has("working, silent for 20m");
}

#[test]
fn text_beside_a_pipe_always_gets_a_note_and_leaves_the_pipe_unread() {
    let alice = Shell::project().named("alice");
    alice
        .run("{ sleep 1; echo late; } | { msg send bob hello; cat; }")
        .ok()
        .stderr_has("stdin")
        .stdout_has("late");
}
