//! Stopping an agent: by a signal, and by the budget.

use std::thread;

use crate::harness::api::Request;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, wait_until};

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_pause_ends_the_turn_until_a_resume_and_an_abort_ends_it_for_good() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    let batch = Step::parallel([Step::bash("touch one"), Step::bash("touch two")]);
    lab.api.script([lab.meanwhile(
        "msg --as alice signal bob pause 'the schema changes'",
        batch,
    )]);

    bob.submit("work");

    bob.expect("alice has paused bob: the schema changes");
    lab.expect_state("bob", "paused");
    let id = lab.send("bob 'for later'");
    assert_eq!(lab.api.turns().len(), 2);
    assert_eq!(lab.status_of(&id), "pending");

    lab.api.script([
        Step::bash("touch resumed"),
        lab.meanwhile(
            "msg --as alice signal bob abort 'wrong branch'",
            Step::bash("touch aborted"),
        ),
    ]);
    lab.msg("--as alice signal bob resume");
    bob.expect("alice has aborted the work of bob: wrong branch");
    lab.expect_state("bob", "idle");
    for text in ["the schema changes", "signal=\"resume\"", "for later"] {
        assert_contains(&lab.api.turns()[2].new_text(), text);
    }

    lab.api.script([Step::bash("touch afterwards")]);
    lab.chat(&bob, "bob", "what happened?");
    assert_contains(&lab.api.turns()[4].new_text(), "wrong branch");
    assert_contains(&lab.api.turns()[4].new_text(), "what happened?");
    assert_eq!(
        lab.sh("git ls-files --others --exclude-standard").success(),
        "afterwards\nresumed\n"
    );
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_unattended_run_waits_in_the_hook_for_its_resume() {
    let lab = Lab::with_mail();
    lab.api.script([
        lab.meanwhile("msg --as alice signal bob pause", Step::bash("touch ran")),
        Step::say("finished"),
    ]);

    thread::scope(|scope| {
        let run = scope.spawn(|| lab.headless_in(&lab.project, "work", &["--name", "bob"]));
        wait_until("the hook to take the pause", || {
            lab.msg("sent --as alice")[0]["recipients"][0]["status"] == "delivered"
        });
        lab.expect_state("bob", "paused");
        assert!(!lab.project.join("ran").exists() && lab.api.turns().len() == 1);

        lab.msg("--as alice signal bob resume");

        assert_eq!(run.join().unwrap().success().trim(), "finished");
    });
    assert!(lab.project.join("ran").exists());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_unattended_run_that_is_never_resumed_ends_without_running_the_tool() {
    let lab = Lab::with_mail();
    lab.sh("msg config pause.wait 1s").success();
    lab.api
        .script([lab.meanwhile("msg --as alice signal bob pause", Step::bash("touch ran"))]);

    lab.headless_in(&lab.project, "work", &["--name", "bob"])
        .success();

    assert!(!lab.project.join("ran").exists());
    assert_eq!(lab.api.turns().len(), 1);
}

fn has_ping(turn: &Request) -> bool {
    turn.new_text().contains("\nping\n</agent-mail>")
}

fn count_pings(lab: &Lab) -> usize {
    lab.api.turns().into_iter().filter(has_ping).count()
}

/// A reply that sends a ping to the other agent, if a ping has just come.
fn answer_ping(other: &'static str) -> Step {
    Step::with(move |request| {
        if has_ping(request) {
            Step::bash(&format!("msg send {other} ping"))
        } else {
            Step::say("waiting")
        }
    })
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_budget_stops_two_agents_that_answer_each_other_for_ever() {
    const IDS: [&str; 2] = [
        "aaaaaaaa-2222-4333-8444-555555555555",
        "bbbbbbbb-2222-4333-8444-555555555555",
    ];
    let lab = Lab::with_mail();
    lab.sh("msg config wake.budget 2 && msg config wake.refill 1h")
        .success();
    for (id, other) in IDS.into_iter().zip(["bob", "alice"]) {
        lab.api
            .script_session(id, (0..100).map(|_| answer_ping(other)));
    }
    let alice = lab.terminal_in(&lab.project, &["--name", "alice", "--session-id", IDS[0]]);
    let bob = lab.terminal_in(&lab.project, &["--name", "bob", "--session-id", IDS[1]]);
    lab.chat(&alice, "alice", "hello alice");
    lab.chat(&bob, "bob", "hello bob");

    lab.send("bob ping");

    let screens = || alice.screen() + &bob.screen();
    wait_until("the human to be told", || {
        screens().contains("has used up its wake budget")
    });
    lab.expect_state("alice", "idle");
    lab.expect_state("bob", "idle");
    let waiting = lab
        .sh("msg inbox --peek --as alice; msg inbox --peek --as bob")
        .success();
    assert_contains(&waiting, "\nping\n");
    assert_lacks(&screens(), "error");
    let before = count_pings(&lab);
    assert!(before >= 4, "{before}");

    alice.submit("carry on");
    wait_until("the held mail to arrive", || count_pings(&lab) > before);
}
