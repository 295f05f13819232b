//! Limits on what mail may cost.

use super::{assert_contains, is_told, with_bob};
use crate::sandbox::{MINUTE, Place, Session, until};

/// Bob has used a budget of two, on a wake and on a continued turn, and one message is held.
fn spent() -> (Place, Session) {
    let (alice, bob) = with_bob();
    alice.ok("msg config wake.budget 2 && msg config wake.refill 1h && msg send bob one");
    assert!(bob.bell());
    bob.wake();
    alice.send("bob two");
    assert_eq!(bob.hook("Stop").bodies(), ["two"]);
    alice.send("bob held");
    let stop = bob.hook("Stop");
    assert_eq!(stop.context, "");
    assert_contains(&stop.note, "bob has used up its wake budget");
    assert!(!bob.bell());
    (alice, bob)
}

#[test]
fn held_mail_is_kept_and_its_sender_is_told_once_without_being_woken() {
    let (alice, bob) = spent();
    let sender = alice.session("carol");
    sender.send("bob 'held too'");
    assert!(!bob.bell() && !bob.bell());
    until("carol is told", || is_told(&alice, "carol", "is held"));
    assert!(!sender.bell());
    assert_eq!(alice.pending("carol").len(), 1);
    assert_contains(&bob.ok("msg statusline"), "2 held");
    assert_eq!(bob.prompt().bodies(), ["held", "held too"]);
}

#[test]
fn a_prompt_in_any_session_refills_the_budget_and_rings_for_held_mail() {
    let (alice, bob) = spent();
    let (bell, headless) = (
        alice.store(&format!("local/bells/{}/ring", bob.id)),
        alice.named("dave").client(&["-p"]),
    );
    headless.prompt();
    assert!(!bob.bell());
    std::fs::remove_file(&bell).unwrap();

    alice.session("carol").prompt();

    until("the bell rings", || bell.exists());
    assert!(bob.bell());
}

#[test]
fn time_refills_the_budget_of_a_worker_that_nobody_types_to() {
    let (alice, bob) = with_bob();
    alice.ok("msg config wake.budget 1 && msg config wake.refill 1m");
    for _ in 0..3 {
        alice.send("bob task");
        until("bob is woken", || bob.bell());
        assert_eq!(bob.wake().bodies(), ["task"]);
        bob.hook("Stop");
        alice.pass_time(MINUTE);
    }
}

#[test]
fn a_spent_budget_holds_back_neither_a_person_nor_a_resume_nor_mail_mid_turn() {
    let (alice, bob) = spent();
    assert_eq!(bob.hook("PostToolBatch").bodies(), ["held"]);
    bob.hook("Stop");

    alice.on_terminal("msg send bob 'from a person'", "").ok();
    assert!(bob.bell());
    bob.wake();

    alice.ok("msg signal bob pause");
    bob.before_tool();
    alice.ok("msg signal bob resume");
    assert!(bob.bell());
}

#[test]
fn receipts_cost_the_sender_nothing() {
    let (project, bob) = with_bob();
    let alice = project.session("alice");
    let id = alice.send("bob --ack hello");
    bob.prompt();
    bob.ok(&format!("msg ack {id}"));
    assert_eq!(project.statuses(&id), ["acked"]);
    assert!(!alice.bell() && alice.prompt().is_silent());
}

#[test]
fn a_session_over_its_rate_is_told_when_to_try_again_and_a_script_has_no_limit() {
    let (alice, bob) = with_bob();
    alice.ok("msg config send.rate 1");
    bob.send("alice one");
    bob.run("msg send alice two")
        .fails("over its limit of 1 message a minute")
        .says("try again in ");
    bob.run("msg send alice two --as other")
        .fails("over its limit");
    assert_eq!(alice.pending("alice"), ["one"]);
    alice.ok("msg send bob one && msg send bob two");
}

#[test]
fn mail_that_joins_a_running_turn_is_neither_charged_nor_reported_as_held() {
    let (alice, bob) = with_bob();
    alice.ok("msg config wake.budget 1 && msg config wake.refill 1h");
    bob.prompt();
    for _ in 0..3 {
        alice.send("bob 'while the model thinks'");
        assert!(bob.bell());
        bob.hook("PostToolBatch");
        assert_eq!(bob.wake().bodies().len(), 1);
    }
    alice.send("bob 'at the finish'");
    assert_eq!(bob.hook("Stop").bodies().len(), 1);

    alice.send("bob 'with no budget left'");
    assert!(!bob.bell());
    assert_eq!(
        bob.hook("PostToolBatch").note,
        "agent-mail: alice → bob: with no budget left"
    );
    assert!(alice.pending("alice").is_empty());
}
