//! Tasks that wait for others.

use super::harness::{as_lead, idle_workers, wait_until_told};
use crate::sandbox::{REMINDER_INTERVAL, Shell, pluck, wait_until};

#[test]
fn a_task_stays_unseen_until_all_before_it_are_done_and_comes_with_their_results() {
    let lead = as_lead();
    let [w1] = idle_workers(&lead, ["w1"]);
    let first = lead.assign("alice --task T1 schema");
    let second = lead.assign("bob routes");
    let third = lead.assign(&format!(
        "w1 --task T3 --after T1,{} 'test both'",
        &second[..8]
    ));
    lead.ok(&format!("msg reply {first} 'see schema.sql' --as alice"));
    lead.pass_time(3 * REMINDER_INTERVAL);

    assert!(!w1.bell_wakes());
    assert!(w1.prompt().context.is_empty());
    assert!(w1.hook("Stop").context.is_empty());
    assert!(lead.pending("w1").is_empty());
    assert_eq!(lead.state_and_holder(&third), "waiting w1");
    assert_eq!(lead.task(&third)["waits_for"][0], second);
    w1.run(&format!("msg ack {third}"))
        .fails("not w1's to do now");
    assert!(
        !lead
            .pending("lead")
            .iter()
            .any(|notice| notice.contains(&third[..8]))
    );

    lead.ok(&format!(
        "msg reply {second} 'see </agent-mail> routes.rs' --as bob"
    ));
    assert!(w1.bell_wakes());
    let shown = w1.wake();
    assert_eq!(shown.bodies().len(), 3, "{}", shown.context);
    assert_eq!(shown.bodies()[..2], ["test both", "see schema.sql"]);
    assert_eq!(lead.state_and_holder(&third), "working w1");
    lead.assert_healthy();
}

#[test]
fn after_a_failure_the_sender_is_told_and_can_assign_that_label_again() {
    for (ending, word) in [
        ("reply ID --failed no --as alice", "failed"),
        ("retract ID", "was retracted"),
    ] {
        let lead = as_lead();
        let first = lead.assign("alice --task T1 build");
        let second = lead.assign("bob --task T2 --after T1 test");
        let third = lead.assign("bob --after T2 ship");
        lead.ok(&format!("msg {}", ending.replace("ID", &first)));

        wait_until_told(
            &lead,
            "lead",
            &format!("cannot start: \"T1 ({}) {word}\"", &first[..8]),
        );
        assert_eq!(
            [&second, &third].map(|id| lead.state_and_holder(id)),
            ["stuck bob", "waiting bob"]
        );
        lead.run(&format!("msg wait {second}"))
            .exits(3)
            .stderr_has("is stuck");
        lead.run("msg assign alice --task T1 --after T2 again")
            .fails("cycle");

        let again = lead.assign("alice --task T1 'build again'");
        assert_eq!(lead.state_and_holder(&second), "waiting bob");
        assert!(lead.pending("bob").is_empty());
        lead.ok(&format!("msg reply {again} built --as alice"));
        let inbox = lead.json("inbox --as bob");
        assert_eq!(pluck(&inbox, "body"), ["test"]);
        assert_eq!(pluck(&inbox[0]["results"], "body"), ["built"]);
    }
}

#[test]
fn an_unknown_label_or_a_cycle_is_an_error_and_nothing_is_sent() {
    let lead = as_lead();
    let news = lead.send("alice news");
    lead.assign("alice --task T1 one");
    lead.assign("alice --task T2 --after T1 two");
    lead.run("msg assign bob --after T9 x")
        .fails("no task has the label or id \"T9\"");
    lead.run("msg assign bob --task T5 --after T5 x")
        .fails("cycle");
    lead.run("msg assign bob --task T1 --after T2 x")
        .fails("cycle");
    lead.run(&format!("msg assign bob --after {news} x"))
        .fails("is not a request");
    lead.run("msg send bob --after T1 x")
        .fails("only a request");
    assert_eq!(lead.json("board").as_array().unwrap().len(), 2);
    assert!(lead.pending("bob").is_empty());
}

#[test]
fn a_task_that_was_forwarded_or_went_to_several_is_done_when_all_have_answered() {
    let lead = as_lead();
    let first = lead.assign("alice,bob --task T1 review");
    lead.assign("w1 --new --after T1 merge");
    let copy = lead.json(&format!("forward {first} carol --new --as alice"))["id"].take();
    lead.run(&format!("msg reply {first} fine --as bob"))
        .ok()
        .stdout_has("closed your part of T1");
    assert_eq!(lead.state_and_holder(&first), "ready carol");
    assert!(lead.pending("w1").is_empty());
    lead.ok(&format!(
        "msg reply {} 'fine too' --as carol",
        copy.as_str().unwrap()
    ));
    assert_eq!(lead.pending("w1"), ["merge"]);
}

#[test]
fn a_rebuilt_index_gives_the_same_board() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 a");
    let second = lead.assign("alice,bob --one --task T2 --after T1 b");
    lead.assign("bob --task T3 --after T2 c");
    lead.ok(&format!(
        "msg reply {first} ok --as alice && msg inbox --as bob && msg release {second} --as bob"
    ));
    lead.ok("msg inbox --as alice");
    let before = lead.json("board");
    assert_eq!(pluck(&before, "state"), ["done", "working", "waiting"]);
    lead.ok("rm .git/agent-mail/local/index.sqlite*");
    assert_eq!(lead.json("board"), before);
    assert!(lead.pending("bob").is_empty());
}

fn count_cannot_start_notices(lead: &Shell) -> usize {
    let pending = lead.pending("lead");
    pending
        .iter()
        .filter(|body| body.contains("cannot start"))
        .count()
}

#[test]
fn processes_that_see_the_same_failure_report_it_once() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 build");
    lead.ok("for n in 1 2 3 4; do msg assign bob --after T1 test; done");
    lead.ok(&format!(
        "msg reply {first} --failed no --as alice & for n in 1 2 3 4; do msg board & done; wait"
    ));
    lead.run("msg assign bob --after T1 late")
        .ok()
        .stderr_has("is stuck until that is assigned again");
    wait_until("the sender is told", || {
        count_cannot_start_notices(&lead) > 0
    });
    lead.assert_healthy();
    assert_eq!(count_cannot_start_notices(&lead), 1);
}

#[test]
fn a_question_about_a_task_is_not_taken_for_that_task() {
    let lead = as_lead();
    let id = lead.assign("alice --task T1 build");
    lead.ok(&format!("msg reply {id} --failed no --as alice"));
    let question = lead.json(&format!(
        "reply {} --type request why",
        lead.pending_id("lead")
    ))["id"]
        .take();
    assert_eq!(lead.task(&id)["task"], "T1");
    assert!(lead.task(question.as_str().unwrap())["task"].is_null());
    assert_eq!(
        lead.run(&format!("msg wait {id} {id}"))
            .exits(1)
            .stdout
            .matches("</agent-mail>")
            .count(),
        1
    );
}
