//! Limits on what mail may cost.

use super::harness::alice_and_bob;
use crate::sandbox::{MINUTE, Session, Shell, assert_contains, wait_until};

/// Bob has used a budget of two, on a wake and on a continued turn, and one message is held.
fn with_spent_budget() -> (Shell, Session) {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg config wake.budget 2 && msg config wake.refill 1h && msg send bob one");
    assert!(bob.bell_wakes());
    bob.wake();
    alice.send("bob two");
    assert_eq!(bob.hook("Stop").bodies(), ["two"]);
    alice.send("bob held");
    let stop = bob.hook("Stop");
    assert_eq!(stop.context, "");
    assert_contains(&stop.system_message, "bob has used up its wake budget");
    assert!(!bob.bell_wakes());
    (alice, bob)
}

#[test]
fn held_mail_is_kept_and_its_sender_is_told_once_without_being_woken() {
    let (alice, bob) = with_spent_budget();
    let sender = alice.session("carol");
    sender.send("bob 'held too'");
    assert!(!bob.bell_wakes());
    assert!(!bob.bell_wakes());
    wait_until("carol is told", || alice.is_told("carol", "is held"));
    assert!(!sender.bell_wakes());
    assert_eq!(alice.pending("carol").len(), 1);
    assert_contains(&bob.ok("msg statusline"), "2 held");
    assert_eq!(bob.prompt().bodies(), ["held", "held too"]);
}

#[test]
fn a_prompt_in_any_session_refills_the_budget_and_rings_for_held_mail() {
    let (alice, bob) = with_spent_budget();
    let bell = alice.store_path(&format!("local/bells/{}/ring", bob.id));
    let headless = alice.named("dave").start_client(&["-p"]);
    headless.prompt();
    assert!(!bob.bell_wakes());
    std::fs::remove_file(&bell).unwrap();

    alice.session("carol").prompt();

    wait_until("the bell rings", || bell.exists());
    assert!(bob.bell_wakes());
}

#[test]
fn time_refills_the_budget_of_a_worker_that_nobody_types_to() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg config wake.budget 1 && msg config wake.refill 1m");
    for _ in 0..3 {
        alice.send("bob task");
        wait_until("bob is woken", || bob.bell_wakes());
        assert_eq!(bob.wake().bodies(), ["task"]);
        bob.hook("Stop");
        alice.pass_time(MINUTE);
    }
}

#[test]
fn a_spent_budget_holds_back_neither_a_person_nor_a_resume_nor_mail_mid_turn() {
    let (alice, bob) = with_spent_budget();
    assert_eq!(bob.hook("PostToolBatch").bodies(), ["held"]);
    bob.hook("Stop");

    alice.on_terminal("msg send bob 'from a person'", "").ok();
    assert!(bob.bell_wakes());
    bob.wake();

    alice.ok("msg signal bob pause");
    bob.before_tool();
    alice.ok("msg signal bob resume");
    assert!(bob.bell_wakes());
}

#[test]
fn receipts_cost_the_sender_nothing() {
    let (project, bob) = alice_and_bob();
    let alice = project.session("alice");
    let id = alice.send("bob --ack hello");
    bob.prompt();
    bob.ok(&format!("msg ack {id}"));
    assert_eq!(project.statuses(&id), ["acked"]);
    assert!(!alice.bell_wakes());
    assert!(alice.prompt().is_silent());
}

#[test]
fn a_session_over_its_rate_is_told_when_to_try_again_and_a_script_has_no_limit() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg config send.rate 1");
    bob.send("alice one");
    bob.run("msg send alice two")
        .fails("over its limit of 1 message a minute")
        .stderr_has("try again in ");
    bob.run("msg send alice two --as other")
        .fails("over its limit");
    assert_eq!(alice.pending("alice"), ["one"]);
    alice.ok("msg send bob one && msg send bob two");
}

#[test]
fn mail_that_joins_a_running_turn_is_neither_charged_nor_reported_as_held() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg config wake.budget 1 && msg config wake.refill 1h");
    bob.prompt();
    for _ in 0..3 {
        alice.send("bob 'while the model thinks'");
        assert!(bob.bell_wakes());
        bob.hook("PostToolBatch");
        assert_eq!(bob.wake().bodies().len(), 1);
    }
    alice.send("bob 'at the finish'");
    assert_eq!(bob.hook("Stop").bodies().len(), 1);

    alice.send("bob 'with no budget left'");
    assert!(!bob.bell_wakes());
    assert_eq!(
        bob.hook("PostToolBatch").system_message,
        "agent-mail: alice → bob: with no budget left"
    );
    assert!(alice.pending("alice").is_empty());
}
