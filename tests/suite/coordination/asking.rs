//! `msg ask` and `msg wait`.

use serde_json::json;

use crate::sandbox::{Shell, pluck, wait_until};

#[test]
fn an_orchestrator_delegates_and_the_answer_is_not_delivered_again() {
    let project = Shell::project();
    let lead = project.session("lead");
    let worker = project.session("worker");
    let asking = lead.start("msg ask worker 'build it' --json");
    worker.ok(&format!("msg reply {} built", worker.next_id()));
    assert_eq!(asking.finish().ok().json()["body"], "built");
    assert!(lead.prompt().json.is_null());
}

#[test]
fn a_worker_asks_back_and_both_get_their_answers() {
    let project = Shell::project();
    let lead = project.session("lead");
    let worker = project.session("worker");
    let asking = lead.start("msg ask worker 'build it'");
    let task = worker.next_id();
    let asking_back = worker.start("msg ask lead 'for which target?'");
    asking
        .finish()
        .exits(3)
        .stderr_has("worker is asking you too")
        .stderr_has(&format!("msg wait {}", &task[..8]));

    lead.ok(&format!("msg reply {} arm64", lead.next_id()));
    asking_back.finish().ok().stdout_has("arm64");
    let waiting = lead.start(&format!("msg wait {task}"));
    worker.ok(&format!("msg reply {task} built"));
    waiting.finish().ok().stdout_has("built");
}

#[test]
fn two_peers_who_ask_each_other_for_a_review_are_told_and_both_finish() {
    let project = Shell::project();
    let alice = project.named("alice");
    let bob = project.named("bob");
    let mut hers = alice.start("msg ask bob 'review a'");
    let mut his = bob.start("msg ask alice 'review b'");
    wait_until("neither hangs", || !hers.is_running() && !his.is_running());
    hers.finish().exits(3).stderr_has("bob is asking you too");
    his.finish().exits(3).stderr_has("alice is asking you too");

    let for_alice = alice.next_id();
    let for_bob = bob.next_id();
    alice.ok(&format!("msg reply {for_alice} 'b is fine'"));
    bob.ok(&format!("msg reply {for_bob} 'a is fine'"));
    alice
        .run(&format!("msg wait {for_bob}"))
        .ok()
        .stdout_has("a is fine");
    bob.run(&format!("msg wait {for_alice}"))
        .ok()
        .stdout_has("b is fine");
}

#[track_caller]
fn answer_with_own_name(project: &Shell, name: &str) {
    let id = project.named(name).next_id();
    project.ok(&format!("msg reply {id} {name} --as {name}"));
}

#[test]
fn a_group_gives_all_its_answers_or_the_first() {
    let project = Shell::project();
    project.ok("msg join alice --group devs && msg join bob --group devs");
    let asking = project.start("msg ask devs 'ready?' --as lead --json");
    answer_with_own_name(&project, "bob");
    answer_with_own_name(&project, "alice");
    assert_eq!(
        pluck(&asking.finish().ok().json(), "body"),
        ["bob", "alice"]
    );

    let asking = project.start("msg ask devs --any 'who?' --as lead --json");
    answer_with_own_name(&project, "alice");
    assert_eq!(asking.finish().ok().json()["body"], "alice");
    answer_with_own_name(&project, "bob");
    assert_eq!(project.pending("lead"), ["bob"]);
}

#[test]
fn a_time_out_prints_what_came_names_who_is_missing_and_a_late_answer_is_mail() {
    let project = Shell::project();
    let id = project.send("alice,bob 'ready?' -t request --as lead");
    project.ok(&format!(
        "msg reply {id} yes --as alice && msg ack {id} --as bob"
    ));
    let output = project
        .run(&format!("msg wait {id} --timeout 50ms --as lead"))
        .exits(3);
    output
        .stdout_has("yes")
        .stderr_has("nothing yet from bob")
        .stderr_has(&format!("msg wait {}", &id[..8]));
    project.ok(&format!("msg reply {id} late --as bob"));
    assert_eq!(project.pending("lead"), ["late"]);
    project
        .run("msg ask bob again --timeout 0s")
        .exits(3)
        .stderr_has("msg wait");
}

#[test]
fn a_wait_ends_when_no_answer_can_come() {
    let project = Shell::project();
    let asking = project.start("msg ask bob 'quick!' --ttl 10s");
    project.fast_forward_to_end(asking).fails("bob: expired");
}

#[test]
fn a_broadcast_is_acked_by_all() {
    let project = Shell::project();
    project.ok("msg join carol");
    let id = project.send("all freeze --ack --as lead");
    let mut waiting = project.start(&format!("msg wait {id} --as lead"));
    project.ok(&format!(
        "msg ack {id} --as alice && msg inbox --clear --as bob && msg inbox --as carol"
    ));
    assert!(waiting.is_running());
    project.ok(&format!("msg ack {id} --as carol"));
    waiting
        .finish()
        .ok()
        .stdout_has("acked by alice, bob, carol");
    assert!(project.pending("lead").is_empty());
}

#[test]
fn wait_and_watch_take_any_mail() {
    let project = Shell::project();
    assert_eq!(
        project
            .run("msg wait --as bob --timeout 10ms --json")
            .exits(3)
            .json(),
        json!([])
    );
    let waiting = project.start("msg wait --as bob");
    project.send("bob one");
    waiting.finish().ok().stdout_has("one");

    let watching = project.start("msg inbox --watch --json --as bob");
    project.ok("msg send bob two && msg send bob three");
    wait_until("both are printed", || {
        watching.stdout().matches('\n').count() == 2
    });
    wait_until("both are marked", || project.pending("bob").is_empty());
}

#[test]
fn status_shows_in_who_and_only_the_newest_status_mail_is_delivered() {
    let project = Shell::project();
    project.ok("msg status running the suite --phase test --progress 0.8 --as bob");
    project
        .run("msg who")
        .ok()
        .stdout_has("[test 80%] running the suite");
    project.run("msg status --progress 2 --as bob").exits(2);
    project.ok(
        "for n in 1 2 3; do msg send lead --new -t status $n --as bob; done; \
         msg send lead --new -t status a --as alice",
    );
    assert_eq!(project.pending("lead"), ["3", "a"]);
}

#[test]
fn a_session_can_answer_from_a_loop_that_reads_its_inbox() {
    let project = Shell::project();
    let bob = project.session("bob");
    for _ in 0..3 {
        project
            .run_with_stdin("msg send bob", "x".repeat(70_000))
            .ok();
    }
    let _answering =
        bob.start("msg inbox --watch --json | while read -r line; do msg send alice seen; done");
    wait_until("all are answered", || project.pending("alice").len() == 3);
}

#[test]
fn a_person_who_asks_hears_of_a_question_to_human() {
    let project = Shell::project();
    let asking = project.start("msg ask bob 'is it done?'");
    project.named("bob").next_id();
    project.ok("msg send human --type request 'may I deploy?' --as bob");
    asking.finish().exits(3).stderr_has("bob is asking you too");
}
