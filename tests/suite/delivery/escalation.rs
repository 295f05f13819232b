//! Following up on mail that wants an answer.

use serde_json::json;

use super::harness::alice_and_bob;
use crate::sandbox::{REMINDER_INTERVAL, assert_contains, wait_until};

#[test]
fn unanswered_mail_is_retried_then_urgent_then_reported_and_then_left_alone() {
    for wants in ["--type request", "--ack"] {
        let (alice, bob) = alice_and_bob();
        let id = alice.send(&format!("bob {wants} {}", "long ".repeat(100)));
        bob.prompt();
        assert!(bob.hook("PostToolBatch").is_silent());
        alice.pass_time(REMINDER_INTERVAL);

        let retry = bob.hook("PostToolBatch");
        assert_contains(&retry.context, "again=\"retry\"");
        assert!(retry.bodies()[0].len() < 250);
        alice.pass_time(REMINDER_INTERVAL);
        assert_contains(&bob.hook("PostToolBatch").context, "again=\"urgent\"");
        alice.pass_time(REMINDER_INTERVAL);
        let alert = format!("bob has not answered {}", &id[..8]);
        wait_until("the human is alerted", || {
            bob.hook("PostToolBatch").system_message.contains(&alert)
        });
        wait_until("the sender is told", || {
            alice.is_told("alice", "has not answered")
        });

        alice.pass_time(REMINDER_INTERVAL);
        assert!(bob.prompt().is_silent());
        assert!(bob.hook("Stop").is_silent());
        assert!(!bob.bell_wakes());
        assert_eq!(alice.pending("alice").len(), 1);
    }
}

#[test]
fn an_idle_session_is_rung_for_a_reminder() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob --ack 'seen this?'");
    bob.prompt();
    bob.hook("Stop");
    assert!(!bob.bell_wakes());
    let bell = alice.store_path(&format!("local/bells/{}/ring", bob.id));
    std::fs::remove_file(&bell).unwrap();

    alice.pass_time(REMINDER_INTERVAL);

    wait_until("the bell rings", || bell.exists());
    assert!(bob.bell_wakes());
    assert_contains(&bob.wake().context, "again=\"retry\"");
}

#[test]
fn a_reply_an_ack_or_a_retraction_stops_the_reminders() {
    for answer in [
        "msg reply ID done",
        "msg ack ID",
        "msg --as alice retract ID",
    ] {
        let (alice, bob) = alice_and_bob();
        let id = alice.send("bob --type request 'is it ready?'");
        bob.prompt();
        bob.ok(&answer.replace("ID", &id));
        alice.pass_time(REMINDER_INTERVAL);
        assert!(!bob.prompt().context.contains("again="), "{answer}");
    }
}

#[test]
fn other_mail_gets_no_reminder() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg send bob one && msg send bob --type command --priority urgent two");
    assert_eq!(bob.prompt().bodies().len(), 2);
    alice.pass_time(REMINDER_INTERVAL);
    assert!(bob.hook("PostToolBatch").is_silent());
    assert!(bob.hook("Stop").is_silent());
    assert!(!bob.bell_wakes());
}

#[test]
fn a_finishing_turn_is_reminded_once_of_an_open_request_and_not_of_an_answered_one() {
    let (alice, bob) = alice_and_bob();
    let answered = alice.send("bob --type request answered");
    alice.send("bob --type request forgotten");
    bob.prompt();
    bob.ok(&format!("msg reply {answered} done"));
    assert_eq!(bob.hook("Stop").bodies(), ["forgotten"]);
    assert!(bob.hook("Stop").is_silent());
}

#[test]
fn after_compaction_and_clear_a_session_is_told_its_name_and_what_it_owes() {
    let (alice, mut bob) = alice_and_bob();
    alice.ok("msg send bob --type request owed && msg send bob 'only news'");
    bob.prompt();
    bob.ok("msg reserve 'src/**'");
    for answer in [
        bob.hook_with("SessionStart", json!({ "source": "compact" })),
        bob.clear(),
    ] {
        assert_contains(&answer.context, "is \"bob\"");
        assert_contains(&answer.context, "reservations on src/**");
        assert_eq!(answer.bodies(), ["owed"]);
    }
}

#[test]
fn the_sender_hears_when_its_request_is_stuck_or_its_recipient_dies() {
    let (alice, mut bob) = alice_and_bob();
    alice.send("bob --type request 'is it ready?'");
    bob.prompt();
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    wait_until("alice hears of the prompt", || {
        alice.is_told("alice", "waiting for a permission")
    });
    bob.hook("StopFailure");
    wait_until("alice hears of the error", || {
        alice.is_told("alice", "API error")
    });
    bob.kill();
    wait_until("alice hears of the end", || {
        alice.pending("alice").len() > 2
    });
    assert_contains(&alice.pending("alice")[2], "session ended");
}

#[test]
fn the_sender_hears_of_a_request_that_no_reminder_can_follow() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob --type request 'is it ready?'");
    bob.prompt();
    assert_eq!(bob.hook("Stop").bodies().len(), 1);
    bob.hook("Stop");

    alice.ok("msg config wake.budget 0");
    alice.pass_time(3 * REMINDER_INTERVAL);

    wait_until("the sender is told", || {
        alice.is_told("alice", "has not answered")
    });
}
