//! Following up on mail that wants an answer.

use serde_json::json;

use super::{assert_contains, is_told, with_bob};
use crate::sandbox::{REMINDER_GAP, eventually, until};

#[test]
fn unanswered_mail_is_retried_then_urgent_then_reported_and_then_left_alone() {
    for wants in ["--type request", "--ack"] {
        let (alice, bob) = with_bob();
        let id = alice.send(&format!("bob {wants} {}", "long ".repeat(100)));
        bob.prompt();
        assert!(bob.hook("PostToolBatch").is_silent());
        alice.pass_time(REMINDER_GAP);

        let retry = bob.hook("PostToolBatch");
        assert_contains(&retry.context, "again=\"retry\"");
        assert!(retry.bodies()[0].len() < 250);
        alice.pass_time(REMINDER_GAP);
        assert_contains(&bob.hook("PostToolBatch").context, "again=\"urgent\"");
        alice.pass_time(REMINDER_GAP);
        let alert = format!("bob has not answered {}", &id[..8]);
        until("the human is alerted", || {
            bob.hook("PostToolBatch").note.contains(&alert)
        });
        until("the sender is told", || {
            is_told(&alice, "alice", "has not answered")
        });

        alice.pass_time(REMINDER_GAP);
        assert!(bob.prompt().is_silent() && bob.hook("Stop").is_silent() && !bob.bell());
        assert_eq!(alice.pending("alice").len(), 1);
    }
}

#[test]
fn an_idle_session_is_rung_for_a_reminder() {
    let (alice, bob) = with_bob();
    alice.send("bob --ack 'seen this?'");
    bob.prompt();
    bob.hook("Stop");
    assert!(!bob.bell());
    let bell = alice.store(&format!("local/bells/{}/ring", bob.id));
    std::fs::remove_file(&bell).unwrap();

    alice.pass_time(REMINDER_GAP);

    until("the bell rings", || bell.exists());
    assert!(bob.bell());
    assert_contains(&bob.wake().context, "again=\"retry\"");
}

#[test]
fn a_reply_an_ack_or_a_retraction_stops_the_reminders() {
    for answer in [
        "msg reply ID done",
        "msg ack ID",
        "msg --as alice retract ID",
    ] {
        let (alice, bob) = with_bob();
        let id = alice.send("bob --type request 'is it ready?'");
        bob.prompt();
        bob.ok(&answer.replace("ID", &id));
        alice.pass_time(REMINDER_GAP);
        assert!(!bob.prompt().context.contains("again="), "{answer}");
    }
}

#[test]
fn other_mail_is_never_nagged_about() {
    let (alice, bob) = with_bob();
    alice.ok("msg send bob one && msg send bob --type command --priority urgent two");
    assert_eq!(bob.prompt().bodies().len(), 2);
    alice.pass_time(REMINDER_GAP);
    assert!(bob.hook("PostToolBatch").is_silent() && bob.hook("Stop").is_silent() && !bob.bell());
}

#[test]
fn a_finishing_turn_is_reminded_once_of_an_open_request_and_not_of_an_answered_one() {
    let (alice, bob) = with_bob();
    let answered = alice.send("bob --type request answered");
    alice.send("bob --type request forgotten");
    bob.prompt();
    bob.ok(&format!("msg reply {answered} done"));
    assert_eq!(bob.hook("Stop").bodies(), ["forgotten"]);
    assert!(bob.hook("Stop").is_silent());
}

#[test]
fn after_compaction_and_clear_a_session_is_told_its_name_and_what_it_owes() {
    let (alice, mut bob) = with_bob();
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
    let (alice, mut bob) = with_bob();
    alice.send("bob --type request 'is it ready?'");
    bob.prompt();
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    until("alice hears of the prompt", || {
        is_told(&alice, "alice", "waiting for a permission")
    });
    bob.hook("StopFailure");
    until("alice hears of the error", || {
        is_told(&alice, "alice", "API error")
    });
    bob.kill();
    let told = eventually("alice hears of the end", || {
        Some(alice.pending("alice")).filter(|it| it.len() > 2)
    });
    assert_contains(&told[2], "session ended");
}

#[test]
fn the_sender_hears_of_a_request_that_no_reminder_can_follow() {
    let (alice, bob) = with_bob();
    alice.send("bob --type request 'is it ready?'");
    bob.prompt();
    assert_eq!(bob.hook("Stop").bodies().len(), 1);
    bob.hook("Stop");

    alice.ok("msg config wake.budget 0");
    alice.pass_time(3 * REMINDER_GAP);

    until("the sender is told", || {
        is_told(&alice, "alice", "has not answered")
    });
}
