//! When a worker dies, gets stuck, or passes a request on.

use serde_json::json;

use super::next_id;
use crate::sandbox::{Place, each, until};

#[test]
fn a_worker_dies_its_asker_is_told_once_and_its_replacement_finishes() {
    let project = Place::project();
    let (lead, mut worker) = (project.session("lead"), project.session("worker"));
    let asking = lead.start("msg ask worker 'migrate the schema'");
    until("the worker has it", || {
        worker.prompt().bodies() == ["migrate the schema"]
    });
    worker.kill();
    asking.finish().exits(3).says("worker's session ended");

    let task = each(&lead.json("sent"), "id").remove(0);
    let waiting = lead.start(&format!("msg wait {task} --timeout 30s"));
    project
        .fast_forward_to_end(waiting)
        .exits(3)
        .says("timed out");
    let replacement = project.named("worker").client(&[]);
    let briefing = replacement.hook("SessionStart");
    assert!(
        briefing.context.contains("still owe") && briefing.bodies() == ["migrate the schema"],
        "{briefing:?}"
    );
    replacement.ok(&format!("msg reply {task} migrated"));
    assert_eq!(lead.prompt().bodies(), ["migrated"]);
}

#[test]
fn an_asker_hears_that_a_worker_waits_for_a_permission() {
    let project = Place::project();
    let worker = project.session("worker");
    let asking = project.start("msg ask worker deploy --as lead");
    until("the worker has it", || {
        worker.prompt().bodies() == ["deploy"]
    });
    worker.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    asking.finish().exits(3).says("waiting for a permission");
}

#[test]
fn the_answer_to_a_forwarded_request_goes_to_the_first_asker() {
    let project = Place::project();
    project.ok("msg join carol");
    let asking = project.start("msg ask alice 'which port?' --as lead --json");
    for (from, to) in [("alice", "bob"), ("bob", "carol")] {
        project.ok(&format!(
            "msg forward {} {to} --as {from}",
            next_id(&project.named(from))
        ));
    }
    assert_eq!(
        project.json("inbox --peek --as carol")[0]["forwarded_from"],
        "lead"
    );
    project.ok(&format!(
        "msg reply {} 8080 --as carol",
        next_id(&project.named("carol"))
    ));
    let answer = asking.finish().ok().json();
    assert_eq!(
        (&answer["from"], &answer["to"], &answer["body"]),
        (&json!("carol"), &json!(["lead"]), &json!("8080"))
    );
    assert!(
        !project
            .ok("msg inbox --as alice")
            .contains("waiting for your answer")
    );
}

#[test]
fn an_asker_can_take_a_request_from_one_worker_to_another() {
    let project = Place::project();
    let id = project.send("alice task -t request --as lead");
    project.ok(&format!("msg forward {id} bob --as lead"));
    assert!(project.pending("alice").is_empty());
    project.ok(&format!(
        "msg reply {} done --as bob",
        next_id(&project.named("bob"))
    ));
    project
        .run(&format!("msg wait {id} --as lead"))
        .ok()
        .prints("done");
}

#[test]
fn a_request_can_be_forwarded_again_and_answered_by_its_first_id() {
    let project = Place::project();
    project.ok("msg join carol");
    let id = project.send("alice task -t request --as lead");
    project.ok(&format!(
        "msg forward {id} bob --as alice && msg forward {id} carol --as alice"
    ));
    assert!(project.pending("bob").is_empty());
    project
        .run(&format!("msg wait {id} --as lead --timeout 0s"))
        .exits(3)
        .says("nothing yet from carol");
    project.ok(&format!("msg reply {id} done --as carol"));
    project
        .run(&format!("msg wait {id} --as lead"))
        .ok()
        .prints("done");
}

#[test]
fn retracting_a_request_stops_its_forwarded_copy() {
    let project = Place::project();
    let id = project.send("alice 'drop the table' -t request --as lead");
    project.ok(&format!(
        "msg forward {id} bob,carol --new --as alice && msg inbox --as carol && msg retract {id} --as lead"
    ));
    assert!(project.pending("bob").is_empty());
    assert!(project.pending("carol")[0].starts_with("lead retracted"));
}

#[test]
fn a_session_that_changes_its_name_keeps_its_files_and_everyone_hears_of_the_mail() {
    let project = Place::project();
    let session = project.session("zed");
    project.send("zed task -t request --as lead");
    session
        .run("msg reserve a.rs && msg join worker")
        .ok()
        .says("msg inbox --as zed");
    assert_eq!(each(&project.json("reserve"), "holder"), ["worker"]);
    assert!(project.pending("lead")[0].contains("zed's session ended"));
    project.send("bob hi");
    session
        .run("msg join pat")
        .ok()
        .says("a person's address")
        .prints("pat-2");
}

#[test]
fn an_ack_of_a_forwarded_copy_ends_the_wait_for_it() {
    let project = Place::project();
    let id = project.send("bob --ack 'take note' --as alice");
    project.ok(&format!("msg forward {id} carol --new --as bob"));
    project
        .run(&format!("msg wait {id} --timeout 10ms --as alice"))
        .exits(3)
        .says("nothing yet from carol");
    project.ok("msg inbox --clear --as carol");
    project
        .run(&format!("msg wait {id} --as alice"))
        .ok()
        .prints("acked by carol");
}

#[test]
fn each_copy_says_whether_it_is_open() {
    let project = Place::project();
    let id = project.send("alice,bob --type request question --as lead");
    project.ok(&format!("msg reply {id} answer --as alice"));
    assert_eq!(
        each(&project.json(&format!("show {id}"))["recipients"], "open"),
        ["false", "true"]
    );
    project
        .run(&format!("msg ack {id} --as bob"))
        .ok()
        .prints("stays open");
    project.ok(&format!("msg retract {id} --as lead"));
    assert!(
        !project
            .ok(&format!("msg ack {id} --as bob"))
            .contains("stays open")
    );
}
