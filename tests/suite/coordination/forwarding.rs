//! When a worker dies, gets stuck, or passes a request on.

use serde_json::json;

use crate::sandbox::{Shell, pluck, wait_until};

#[test]
fn a_worker_dies_its_asker_is_told_once_and_its_replacement_finishes() {
    let project = Shell::project();
    let lead = project.session("lead");
    let mut worker = project.session("worker");
    let asking = lead.start("msg ask worker 'migrate the schema'");
    wait_until("the worker has it", || {
        worker.prompt().bodies() == ["migrate the schema"]
    });
    worker.kill();
    asking
        .finish()
        .exits(3)
        .stderr_has("worker's session ended");

    let task = pluck(&lead.json("sent"), "id").remove(0);
    let waiting = lead.start(&format!("msg wait {task} --timeout 30s"));
    project
        .fast_forward_to_end(waiting)
        .exits(3)
        .stderr_has("timed out");
    let replacement = project.named("worker").start_client(&[]);
    let briefing = replacement.hook("SessionStart");
    assert!(briefing.context.contains("still owe"), "{briefing:?}");
    assert_eq!(briefing.bodies(), ["migrate the schema"], "{briefing:?}");
    replacement.ok(&format!("msg reply {task} migrated"));
    assert_eq!(lead.prompt().bodies(), ["migrated"]);
}

#[test]
fn an_asker_hears_that_a_worker_waits_for_a_permission() {
    let project = Shell::project();
    let worker = project.session("worker");
    let asking = project.start("msg ask worker deploy --as lead");
    wait_until("the worker has it", || {
        worker.prompt().bodies() == ["deploy"]
    });
    worker.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    asking
        .finish()
        .exits(3)
        .stderr_has("waiting for a permission");
}

#[test]
fn the_answer_to_a_forwarded_request_goes_to_the_first_asker() {
    let project = Shell::project();
    project.ok("msg join carol");
    let asking = project.start("msg ask alice 'which port?' --as lead --json");
    for (from, to) in [("alice", "bob"), ("bob", "carol")] {
        project.ok(&format!(
            "msg forward {} {to} --as {from}",
            project.named(from).next_id()
        ));
    }
    assert_eq!(
        project.json("inbox --peek --as carol")[0]["forwarded_from"],
        "lead"
    );
    project.ok(&format!(
        "msg reply {} 8080 --as carol",
        project.named("carol").next_id()
    ));
    let answer = asking.finish().ok().json();
    assert_eq!(answer["from"], "carol");
    assert_eq!(answer["to"], json!(["lead"]));
    assert_eq!(answer["body"], "8080");
    assert!(
        !project
            .ok("msg inbox --as alice")
            .contains("waiting for your answer")
    );
}

#[test]
fn an_asker_can_take_a_request_from_one_worker_to_another() {
    let project = Shell::project();
    let id = project.send("alice task -t request --as lead");
    project.ok(&format!("msg forward {id} bob --as lead"));
    assert!(project.pending("alice").is_empty());
    project.ok(&format!(
        "msg reply {} done --as bob",
        project.named("bob").next_id()
    ));
    project
        .run(&format!("msg wait {id} --as lead"))
        .ok()
        .stdout_has("done");
}

#[test]
fn a_request_can_be_forwarded_again_and_answered_by_its_first_id() {
    let project = Shell::project();
    project.ok("msg join carol");
    let id = project.send("alice task -t request --as lead");
    project.ok(&format!(
        "msg forward {id} bob --as alice && msg forward {id} carol --as alice"
    ));
    assert!(project.pending("bob").is_empty());
    project
        .run(&format!("msg wait {id} --as lead --timeout 0s"))
        .exits(3)
        .stderr_has("nothing yet from carol");
    project.ok(&format!("msg reply {id} done --as carol"));
    project
        .run(&format!("msg wait {id} --as lead"))
        .ok()
        .stdout_has("done");
}

#[test]
fn retracting_a_request_stops_its_forwarded_copy() {
    let project = Shell::project();
    let id = project.send("alice 'drop the table' -t request --as lead");
    project.ok(&format!(
        "msg forward {id} bob,carol --new --as alice && msg inbox --as carol && \
         msg retract {id} --as lead"
    ));
    assert!(project.pending("bob").is_empty());
    assert!(project.pending("carol")[0].starts_with("lead retracted"));
}

#[test]
fn a_session_that_changes_its_name_keeps_its_files_and_everyone_hears_of_the_mail() {
    let project = Shell::project();
    let session = project.session("zed");
    project.send("zed task -t request --as lead");
    session
        .run("msg reserve a.rs && msg join worker")
        .ok()
        .stderr_has("msg inbox --as zed");
    assert_eq!(pluck(&project.json("reserve"), "holder"), ["worker"]);
    assert!(project.pending("lead")[0].contains("zed's session ended"));
    project.send("bob hi");
    session
        .run("msg join pat")
        .ok()
        .stderr_has("a person's address")
        .stdout_has("pat-2");
}

#[test]
fn an_ack_of_a_forwarded_copy_ends_the_wait_for_it() {
    let project = Shell::project();
    let id = project.send("bob --ack 'take note' --as alice");
    project.ok(&format!("msg forward {id} carol --new --as bob"));
    project
        .run(&format!("msg wait {id} --timeout 10ms --as alice"))
        .exits(3)
        .stderr_has("nothing yet from carol");
    project.ok("msg inbox --clear --as carol");
    project
        .run(&format!("msg wait {id} --as alice"))
        .ok()
        .stdout_has("acked by carol");
}

#[test]
fn each_copy_says_whether_it_is_open() {
    let project = Shell::project();
    let id = project.send("alice,bob --type request question --as lead");
    project.ok(&format!("msg reply {id} answer --as alice"));
    assert_eq!(
        pluck(&project.json(&format!("show {id}"))["recipients"], "open"),
        ["false", "true"]
    );
    project
        .run(&format!("msg ack {id} --as bob"))
        .ok()
        .stdout_has("stays open");
    project.ok(&format!("msg retract {id} --as lead"));
    assert!(
        !project
            .ok(&format!("msg ack {id} --as bob"))
            .contains("stays open")
    );
}
