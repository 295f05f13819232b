//! A landing branch that is shared through a remote.

use super::harness::{Gate, commit, judged, rev, worktree};
use crate::sandbox::{Shell, assert_contains, wait_until};
use crate::sharing::harness::{Pair, pair, refs};

/// Both machines land on the remote's branch `night`. Alice works here, and bob there.
fn pair_with_checks(check_here: &str, check_there: &str) -> Pair {
    let pair = pair();
    pair.here.ok(&format!(
        "msg config task.check {check_here} && msg join lead"
    ));
    pair.there
        .ok(&format!("msg config task.check {check_there}"));
    pair.here.ok("msg config --user task.branch origin/night");
    pair
}

fn files_on_night(remote: &Shell) -> String {
    remote.ok("git ls-tree --name-only night")
}

#[test]
fn each_machine_checks_its_own_work_and_a_lost_race_is_checked_again() {
    let Pair {
        remote,
        here,
        there,
    } = pair_with_checks(Gate::CHECK, "'echo run >> ~/there'");
    let gate = Gate(here.clone());
    let alice = worktree(&here, "alice");
    let bob = worktree(&there, "bob");
    let first = here.assign("alice --task T1 a --as lead");
    let second = here.assign("bob --task T2 b --as lead");
    here.assign("bob --task T3 --after T1 review --as lead");

    commit(&alice, "a", "");
    alice.ok("msg reply T1 built && msg sync");
    gate.wait_for_run(1);
    there.ok("msg sync");
    assert_eq!(there.task(&first)["state"], "checking");

    let bobs_work = commit(&bob, "b", "");
    bob.ok("msg reply T2 built");
    assert_eq!(judged(&there, &second)["landed"], bobs_work);
    gate.open();
    assert_eq!(judged(&here, &first)["check"]["base"], bobs_work);
    assert_eq!(gate.runs().len(), 2);
    assert_eq!(there.ok("cat ~/there"), "run\n");
    assert_eq!(files_on_night(&remote), "README\na\nb\n");

    here.ok("msg sync");
    bob.run("msg sync && msg inbox")
        .ok()
        .stdout_has("build-on=\"origin/night\"");
    assert_eq!(rev(&bob, "origin/night"), rev(&remote, "night"));
}

#[test]
fn a_refused_push_is_reported_and_the_task_is_not_done() {
    let Pair { remote, here, .. } = pair_with_checks("true", "true");
    let hook = "#!/bin/sh\n[ $1 != refs/heads/night ] || { echo night is protected; exit 1; }\n";
    remote.write_script("hooks/update", hook);
    here.write_script(".git/hooks/pre-push", "#!/bin/sh\nls >> ~/seen\n");
    here.ok("git remote set-url origin ../remote.git");
    let alice = worktree(&here, "alice");
    let id = here.assign("alice --task T1 a --as lead");

    commit(&alice, "a", "");
    alice.ok("msg reply T1 built");
    let task = judged(&here, &id);
    assert_eq!(task["state"], "stuck");
    assert!(task["landed"].is_null());
    assert_contains(
        task["why"].as_str().unwrap(),
        "the push to origin was refused",
    );
    assert!(here.is_told("lead", "night is protected"));
    assert!(here.ok("cat ~/seen").starts_with("README\na\n"));

    remote.ok("rm hooks/update");
    here.fast_forward_until("it lands", || here.task(&id)["state"] == "done");
    assert_eq!(files_on_night(&remote), "README\na\n");
}

#[test]
fn code_stays_here_unless_the_setting_names_a_remote() {
    let Pair { remote, here, .. } = pair_with_checks("true", "true");
    here.ok("msg config task.branch team/night");
    let alice = worktree(&here, "alice");
    let id = here.assign("alice --task T1 a --as lead");

    let work = commit(&alice, "a", "");
    alice.ok("msg reply T1 built");
    judged(&here, &id);
    here.ok("msg sync");

    assert_eq!(rev(&here, "refs/heads/team/night"), work);
    assert_eq!(
        refs(&remote, "refs/heads"),
        ["refs/heads/agent-mail", "refs/heads/main"]
    );
}

#[test]
fn a_cancellation_from_another_machine_is_heard_before_the_push() {
    let Pair {
        remote,
        here,
        there,
    } = pair_with_checks("true", Gate::CHECK);
    let gate = Gate(there.clone());
    let bob = worktree(&there, "bob");
    let id = here.assign("bob --task T1 b --as lead --sync");
    commit(&bob, "b", "");
    bob.ok("msg sync && msg reply T1 built");

    gate.wait_for_run(1);
    here.ok("msg retract T1 --as lead && msg sync");
    gate.open();

    assert_eq!(judged(&there, &id)["state"], "cancelled");
    assert_eq!(refs(&remote, "refs/heads/night"), [""; 0]);
}

#[test]
fn work_that_lands_as_its_task_is_cancelled_is_done_and_its_owner_is_told() {
    let Pair { here, .. } = pair_with_checks("true", "true");
    let cancel = format!(
        "#!/bin/sh\nmsg -C {} retract T1 --as lead\n",
        here.dir.display()
    );
    here.write_script(".git/hooks/pre-push", &cancel);
    let alice = worktree(&here, "alice");
    let id = here.assign("alice --task T1 a --as lead");

    let work = commit(&alice, "a", "");
    alice.ok("msg reply T1 built");

    wait_until("it is done", || here.task(&id)["state"] == "done");
    assert_eq!(here.task(&id)["landed"], work);
    assert!(here.is_told("lead", "too late to stop its work"));
}

#[test]
fn a_machine_with_other_settings_says_so_and_starts_its_branch_before_the_work() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    here.ok("msg config task.check true && msg config task.branch origin/night");
    let id = here.assign("bob --task T1 b --as alice --sync");
    there.ok("msg sync");
    commit(&there, "b", "");

    there.ok("msg reply T1 built --as bob");
    assert_contains(
        judged(&there, &id)["why"].as_str().unwrap(),
        "no check is set on there",
    );
    assert_eq!(rev(&there, "landed"), rev(&here, "main"));

    there.ok("msg config task.check true && msg reply T1 built --as bob");
    assert_contains(
        judged(&there, &id)["why"].as_str().unwrap(),
        "the remote's branch night",
    );

    there.ok("msg config task.branch origin/night");
    there.fast_forward_until("it lands", || there.task(&id)["state"] == "done");
    assert_eq!(there.task(&id)["diffstat"]["files"], 1);
    assert_eq!(files_on_night(&remote), "README\nb\n");
}
