//! One task through its life: retries, changes of holder and of owner, and what each party is told.

use super::harness::{as_lead, idle_workers, wait_until_told};
use crate::sandbox::{MINUTE, pluck};

#[test]
fn a_retry_keeps_the_id_and_frees_what_comes_after() {
    let lead = as_lead();
    let alice = lead.named("alice");
    let bob = lead.named("bob");
    let first = lead.assign("alice --task T1 build");
    let second = lead.assign("bob --after T1 test");
    alice.ok(&format!("msg reply {first} --failed broken"));
    assert_eq!(pluck(&lead.json("board"), "state").len(), 2);
    assert!(lead.state_and_holder(&second).starts_with("stuck"));

    lead.ok("msg retry T1");
    assert_eq!(lead.state_and_holder(&first), "ready alice");
    assert!(bob.pending("bob").is_empty());
    assert!(!lead.is_told("lead", "cannot start"));

    alice.ok("msg inbox");

    alice.ok(&format!("msg reply {first} built"));
    assert_eq!(lead.state_and_holder(&first), "done alice");
    assert_eq!(lead.pending("bob"), ["test"]);
    assert_eq!(pluck(&lead.json("board"), "state").len(), 2);
    lead.assert_healthy();
}

#[test]
fn reopening_a_done_task_makes_the_open_ones_after_it_wait_again() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 build");
    let second = lead.assign("bob --after T1 test");
    lead.named("alice").ok(&format!("msg reply {first} built"));
    assert_eq!(lead.state_and_holder(&second), "ready bob");

    lead.ok("msg retry T1");
    assert!(lead.state_and_holder(&second).starts_with("waiting"));
    assert!(lead.pending("bob").is_empty());
}

#[test]
fn a_forwarded_task_is_one_row_and_only_its_new_holder_closes_it() {
    let lead = as_lead();
    let alice = lead.named("alice");
    let bob = lead.named("bob");
    let id = lead.assign("alice --task T1 build");
    alice.ok("msg inbox");
    lead.ok("msg forward T1 bob");
    wait_until_told(&lead, "alice", "bob");

    alice.ok(&format!("msg reply {id} late"));
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    bob.ok(&format!("msg reply {id} built"));
    assert_eq!(pluck(&lead.json("board"), "state"), ["done"]);
}

#[test]
fn an_open_reply_leaves_the_task_with_its_holder() {
    let lead = as_lead();
    let alice = lead.named("alice");
    let id = lead.assign("alice build");
    alice.ok("msg inbox");
    alice.ok(&format!("msg reply {id} --open 'which target?'"));
    assert_eq!(lead.state_and_holder(&id), "working alice");
    assert_eq!(lead.pending("lead"), ["which target?"]);
}

#[test]
fn the_heir_of_a_lead_gets_the_answers() {
    let lead = as_lead();
    let id = lead.assign("alice build");
    lead.ok("msg handover lead bob");
    assert_eq!(pluck(&lead.json("board"), "owner"), ["bob"]);

    lead.named("alice").ok(&format!("msg reply {id} built"));
    assert!(lead.is_told("bob", "built"));
    assert!(!lead.is_told("lead", "built"));
}

#[test]
fn an_agent_that_joins_a_group_later_can_take_its_offer() {
    let lead = as_lead();
    let [first] = idle_workers(&lead, ["first"]);
    lead.assign("workers --one one");
    first.prompt();
    let id = lead.assign("workers --one two");

    let late = lead.named("late");
    late.ok("msg join late --group workers");
    late.run("msg inbox").ok().stdout_has("two");
    assert_eq!(lead.state_and_holder(&id), "working late");
}

#[test]
fn an_answer_records_the_commit_that_the_next_task_needs() {
    let lead = as_lead();
    let id = lead.assign("alice --task T1 build");
    lead.assign("bob --after T1 test");
    lead.ok("git commit --allow-empty --message work");
    lead.named("alice").ok(&format!("msg reply {id} built"));

    let row = &lead.json("board T1")[0];
    let commit = row["commit"].as_str().expect("the row has a commit");
    lead.named("bob")
        .run("msg inbox")
        .ok()
        .stdout_has(&commit[..7]);
}

#[test]
fn a_due_time_runs_from_when_the_task_is_ready() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 build");
    let second = lead.assign("bob --due 1m --after T1 test");
    lead.pass_time(2 * MINUTE);
    lead.named("alice").ok(&format!("msg reply {first} built"));
    assert_eq!(lead.task(&second)["overdue"], false);

    lead.pass_time(2 * MINUTE);
    assert_eq!(lead.task(&second)["overdue"], true);
}

#[test]
fn a_new_try_does_not_wait_for_a_cancelled_prerequisite() {
    let lead = as_lead();
    lead.assign("alice --task T1 build");
    let kept = lead.assign("alice --task T2 lint");
    let id = lead.assign("bob --task T3 --after T1 --after T2 test");
    lead.ok("msg retract T1");

    lead.run("msg assign bob --task T3 again")
        .ok()
        .stderr_has("does not wait for it");
    let row = lead.task(&id);
    assert_eq!(row["state"], "waiting");
    assert_eq!(row["after"], serde_json::json!([lead.task(&kept)["id"]]));
}

#[test]
fn the_holder_of_an_offer_releases_it_by_its_label() {
    let lead = as_lead();
    let alice = lead.named("alice");
    let id = lead.assign("alice,bob --one --task T1 build");
    alice.ok("msg inbox && msg release T1");
    lead.named("bob").ok("msg inbox");
    assert_eq!(lead.state_and_holder(&id), "working bob");
}

#[test]
fn a_person_may_reassign_cancel_and_retry_an_agents_task_and_its_owner_is_told() {
    let lead = as_lead();
    let person = lead.named("pat");
    let id = lead.assign("alice,bob --one --task T1 build");
    lead.run("msg retract T1 --as alice").fails("belongs to");

    person.on_terminal("msg forward T1 bob", "").ok();
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    assert!(lead.is_told("lead", "pat gave your task T1"));

    lead.ok("msg inbox --as bob");
    person.on_terminal("msg retract T1", "").ok();
    assert_eq!(lead.task(&id)["state"], "cancelled");
    assert!(lead.is_told("lead", "pat cancelled your task T1"));
    assert!(lead.is_told("bob", "pat retracted"));

    person.on_terminal("msg retry T1 --to alice", "").ok();
    assert_eq!(lead.state_and_holder(&id), "ready alice");
    assert_eq!(lead.task(&id)["owner"], "lead");
    assert!(lead.is_told("lead", "pat started a new try"));
    assert_eq!(lead.pending("lead").len(), 1);
}

#[test]
fn a_retraction_gives_each_name_one_notice_with_the_lines_that_concern_it() {
    let lead = as_lead();
    lead.assign("alice,bob --task T1 build");
    lead.ok("msg inbox --as alice && msg inbox --as bob");
    lead.named("bob").assign("lead --after T1 test");
    lead.ok("msg retract T1");

    let [to_alice, to_bob] = ["alice", "bob"].map(|name| lead.pending(name));
    assert_eq!([to_alice.len(), to_bob.len()], [1, 1], "{to_bob:?}");
    assert!(!to_alice[0].contains("cannot start"), "{to_alice:?}");
    lead.run("msg inbox --as bob")
        .ok()
        .stdout_has("lead retracted")
        .stdout_has("cannot start");
}
