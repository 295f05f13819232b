//! What lands, what goes back to its holder, and what closes with no check.

use serde_json::json;

use super::harness::{CHECK, Gate, commit, judged, project_with_check, rev, worktree};
use crate::sandbox::{NO_WORKER_VARIABLE, Shell, assert_contains, attachment_contents, wait_until};

#[test]
fn a_task_is_done_and_the_next_starts_only_once_its_work_has_landed() {
    let lead = project_with_check(Gate::CHECK);
    let gate = Gate(lead.clone());
    commit(&lead, "tests/old.sh", "true\n");
    let bob = worktree(&lead, "bob");
    let first = lead.assign("bob --task T1 build");
    let second = lead.assign("alice --task T2 --after T1 review");

    bob.write("tests/new.sh", "true\n");
    let work = commit(&bob, "tests/old.sh", "");
    bob.run("msg reply T1 built")
        .ok()
        .stdout_has("is being checked");
    gate.wait_for_run(1);
    let task = lead.task(&first);
    assert_eq!(task["state"], "checking");
    assert_eq!(task["commit"], work);
    assert_eq!(task["landed"], json!(null));
    assert_eq!(lead.task(&second)["state"], "waiting");
    assert_eq!(lead.pending("lead"), [""; 0]);
    assert_eq!(rev(&lead, "landed"), rev(&lead, "main"));

    gate.open();
    lead.run("msg wait T1")
        .ok()
        .stdout_has("landed=\"on landed as");
    let task = lead.task(&first);
    assert_eq!(task["state"], "done");
    assert_eq!(task["landed"], rev(&lead, "landed"));
    assert_eq!(task["check"]["tested"], work);
    assert_eq!(task["check"]["status"], 0);
    assert_eq!(task["touched_tests"], json!(["tests/old.sh"]));
    assert_eq!(
        task["diffstat"],
        json!({"files": 2, "insertions": 1, "deletions": 1})
    );

    for command in ["msg board", "msg board T1", "msg log --task T1"] {
        let output = lead.run(command).ok();
        output
            .stdout_has("2 files, +1 -1")
            .stdout_has("changed or deleted tests: tests/old.sh");
    }
    lead.run("msg inbox --as alice")
        .ok()
        .stdout_has("build-on=\"landed\"");
    lead.assert_healthy();
}

#[test]
fn the_check_runs_on_the_merge_and_keeps_only_ignored_files() {
    let lead = project_with_check(
        "'echo run >> cache; cp cache ~/cache; test ! -e stray && touch stray && ! ls a b'",
    );
    commit(&lead, ".gitignore", "cache\n");
    let alice = worktree(&lead, "alice");
    let bob = worktree(&lead, "bob");
    let first = lead.assign("alice --task T1 a");
    let second = lead.assign("bob --task T2 b");

    commit(&alice, "a", "");
    alice.ok("msg reply T1 done");
    assert_eq!(judged(&lead, &first)["state"], "done");
    commit(&bob, "b", "");
    bob.ok("msg reply T2 done");
    assert_eq!(judged(&lead, &second)["check"]["outcome"], "red");

    bob.ok("git mv b c && git commit -qm rename && msg reply T2 mended");
    assert_eq!(judged(&lead, &second)["state"], "done");
    assert_eq!(rev(&lead, "landed^1"), rev(&alice, "HEAD"));
    assert_eq!(rev(&lead, "landed^2"), rev(&bob, "HEAD"));
    assert_eq!(lead.ok("cat ~/cache"), "run\nrun\nrun\n");
    assert_eq!(lead.pending("lead"), ["done", "mended"]);
}

#[test]
fn what_fails_goes_back_to_its_holder_until_the_third_time() {
    let lead = project_with_check(CHECK);
    let alice = worktree(&lead, "alice");
    let bob = worktree(&lead, "bob");
    let first = lead.assign("alice --task T1 reword");
    let id = lead.assign("bob --task T2 reword");
    commit(&alice, "README", "alice's\n");
    alice.ok("msg reply T1 reworded");
    judged(&lead, &first);
    lead.ok("msg inbox");

    bob.write("README", "bob's\n");
    let reply = bob.run("msg reply T2 done").ok();
    reply.stdout_has("stays open, since there is uncommitted work in README");
    assert_eq!(lead.state_and_holder(&id), "working bob");
    assert!(bob.is_told("bob", "is back with you (return 1 of 3)"));

    bob.ok("git commit -qam work && msg reply T2 done");
    assert_eq!(judged(&lead, &id)["check"]["files"], json!(["README"]));
    assert!(bob.is_told("bob", "it conflicts with landed in README"));
    assert_eq!(lead.pending("lead"), [""; 0]);
    lead.run("msg reply T2 done --as bob").fails("has no work");

    let numbers = lead.ok("seq 1000");
    bob.ok("git merge -q -s ours landed");
    commit(&bob, "broken", &numbers);
    bob.ok("msg reply T2 done");
    assert_eq!(judged(&lead, &id)["state"], "stuck");
    assert_eq!(rev(&lead, "landed"), rev(&alice, "HEAD"));
    assert!(lead.is_told("lead", "came back 3 times"));

    let notice = bob.json(&format!("show {}", bob.pending_id("bob")));
    let body = notice["body"].as_str().unwrap();
    assert_contains(body, "exit status 1");
    assert!(
        body.ends_with("| 999\n| 1000") && !body.contains("| 500\n"),
        "{body}"
    );
    assert_eq!(attachment_contents(&notice), [numbers.into_bytes()]);

    bob.ok("git rm -q broken && git commit -qm mend");
    bob.run("msg reply T2 done")
        .ok()
        .stderr_has("has come back 3 times");
    lead.ok("msg retry T2");
    bob.ok("msg inbox && msg reply T2 done");
    assert_eq!(judged(&lead, &id)["state"], "done");
}

#[test]
fn a_question_a_failure_or_a_task_with_no_code_closes_at_once() {
    let lead = project_with_check("false");
    lead.ok("echo mine > notes && touch -t 202001010000 notes");
    let bob = worktree(&lead, "bob");

    let no_code = lead.assign("alice,bob --task T1 think");
    bob.ok("msg reply T1 thought");
    lead.ok("msg reply T1 thought --as alice");
    assert_eq!(lead.task(&no_code)["state"], "done");
    assert_eq!(lead.task(&no_code)["check"], json!(null));

    commit(&bob, "half", "");
    bob.write("done", "");
    let asking = lead.start("msg ask bob 'how far are you?'");
    bob.ok(&format!("msg reply {} halfway", bob.next_id()));
    asking.finish().ok().stdout_has("halfway");

    let failed = lead.assign("bob --task T2 build");
    bob.ok("msg reply T2 --open 'which one?'");
    bob.ok("msg reply T2 --failed 'it cannot be done'");
    assert_eq!(lead.task(&failed)["state"], "failed");

    let for_person = lead.assign("human --task T3 decide");
    let person = bob.with_env("AGENT_MAIL_NAME", "");
    person.on_terminal("msg reply T3 yes", "").ok();
    assert_eq!(lead.task(&for_person)["state"], "done");
}

#[test]
fn each_of_several_holders_lands_its_own_part() {
    let lead = project_with_check(CHECK);
    let alice = worktree(&lead, "alice");
    let bob = worktree(&lead, "bob");
    let id = lead.assign("alice,bob --task T1 build");

    commit(&alice, "a", "");
    alice.ok("msg reply T1 mine");
    wait_until("her part lands", || lead.is_told("lead", "mine"));
    assert_eq!(lead.state_and_holder(&id), "ready bob");

    commit(&bob, "b", "");
    bob.ok("msg reply T1 his");
    assert_eq!(judged(&lead, &id)["landed"], rev(&lead, "landed"));
    assert_eq!(lead.ok("git ls-tree --name-only landed"), "README\na\nb\n");
}

#[test]
fn an_offer_stays_with_a_holder_that_ends_during_its_check() {
    let lead = project_with_check(Gate::CHECK);
    let gate = Gate(lead.clone());
    let folder = worktree(&lead, "bob");
    let mut bob = folder.session("bob");
    let id = lead.assign("alice,bob --one --task T1 build");
    bob.run("msg inbox").ok().stdout_has("build");

    // The session's shell may stand in the main checkout, which is not where its work is.
    let work = commit(&folder, "a", "");
    bob.ok("cd ../project && msg reply T1 built");
    gate.wait_for_run(1);
    bob.kill();
    lead.wait_for_worker_rounds();
    assert_eq!(lead.state_and_holder(&id), "checking bob");

    gate.open();
    assert_eq!(judged(&lead, &id)["landed"], work);
    assert_eq!(lead.pending("lead"), ["built"]);
}

#[test]
fn an_answer_from_a_sandbox_is_checked_once_a_process_outside_comes_by() {
    let lead = project_with_check(CHECK).without_worker();
    let bob = worktree(&lead, "bob");
    let id = lead.assign("bob --task T1 build");
    let work = commit(&bob, "a", "");
    bob.ok("msg reply T1 built");

    // As after a power cut, nothing but the mail itself says that a check is owed.
    wait_until("no worker runs", || !lead.has_worker());
    lead.ok("rm -rf .git/agent-mail/local/chores");
    let outside = lead.with_env(NO_WORKER_VARIABLE, "");
    assert_eq!(judged(&outside, &id)["landed"], work);
}

#[test]
fn the_primer_speaks_of_landing_only_where_it_is_on() {
    let project = Shell::project();
    assert!(!primer(&project, "alice").contains("landed"));

    project.ok("msg config task.check true && msg config task.branch night");
    assert_contains(&primer(&project, "bob"), "`git merge night`");
}

fn primer(project: &Shell, name: &str) -> String {
    let payload = json!({"hook_event_name": "SessionStart", "session_id": name});
    let hook = project
        .named(name)
        .run_with_stdin("hook-prompt", payload.to_string());
    hook.ok().stdout
}

#[test]
fn a_done_from_elsewhere_does_not_get_work_past_the_check() {
    let lead = project_with_check("false");
    let bob = worktree(&lead, "bob");
    let id = lead.assign("bob --task T1 build");
    commit(&bob, "a", "");

    lead.run("msg reply T1 built --as bob")
        .fails("has not landed");
    bob.run("git checkout -q --detach main && msg reply T1 built")
        .fails("has not landed");

    lead.ok("git merge -q bob");
    bob.ok("git checkout -q bob && msg reply T1 built");
    assert_eq!(judged(&lead, &id)["check"]["outcome"], "red");

    let follow_up = lead.id_from("reply T1 --type request 'build more'");
    bob.ok("git checkout -q landed");
    commit(&bob, "b", "");
    bob.ok(&format!(
        "git checkout -q --detach && msg reply {follow_up} built"
    ));
    assert_eq!(judged(&lead, &follow_up)["check"]["outcome"], "red");
}
