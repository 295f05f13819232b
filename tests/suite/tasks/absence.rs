//! Tasks that will not get done as they stand: the holder has left or changed its name, or the task
//! has expired.

use super::harness::{as_lead, idle_workers, wait_until_told};
use crate::sandbox::{MINUTE, assert_contains};

#[test]
fn the_task_of_a_holder_that_has_left_is_stuck_at_once_and_its_owner_is_told() {
    let lead = as_lead();
    let id = lead.assign("alice --task T1 build");
    lead.named("alice").ok("msg inbox && msg leave");
    assert_eq!(lead.state_and_holder(&id), "stuck alice");
    assert_eq!(lead.task(&id)["why"], "alice has left");
    assert_eq!(lead.pending("lead").len(), 1);

    // The notice was never shown, and stops being true.
    lead.ok("msg retry T1 --to bob");
    assert_eq!(lead.state_and_holder(&id), "ready bob");
    assert!(lead.pending("lead").is_empty());
}

#[test]
fn an_expired_task_fails_at_once_and_gives_one_notice_with_the_tasks_after_it() {
    let lead = as_lead();
    let first = lead.assign("alice --task T1 --ttl 1m build");
    let second = lead.assign("bob --after T1 test");
    lead.pass_time(2 * MINUTE);
    assert_eq!(lead.task(&first)["state"], "failed");
    assert_eq!(lead.task(&second)["state"], "stuck");

    lead.run("msg inbox --as alice")
        .ok()
        .stdout_has("no new mail");
    wait_until_told(&lead, "lead", "expired");
    let notices = lead.pending("lead");
    assert_eq!(notices.len(), 1, "{notices:?}");
    assert_contains(&notices[0], "cannot start");

    lead.ok("msg retry T1");
    assert_eq!(lead.pending("alice"), ["build"]);
    assert_eq!(lead.task(&second)["state"], "waiting");
}

#[test]
fn a_session_that_changes_its_name_is_told_to_stop_and_its_answer_closes_nothing() {
    let lead = as_lead();
    let [worker] = idle_workers(&lead, ["w1"]);
    let id = lead.assign("w1 build");
    assert_eq!(worker.prompt().bodies(), ["build"]);

    worker.ok("msg join w2");
    let told = worker.prompt().context;
    assert_contains(&told, &format!("stop work on {}", &id[..8]));
    worker
        .run(&format!("msg reply {id} built"))
        .ok()
        .stderr_has("does not close it");
    assert_eq!(lead.state_and_holder(&id), "stuck w1");
    assert!(lead.is_told("lead", "w1's session ended"));
}
