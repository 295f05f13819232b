//! Sync that runs by itself.

use crate::sandbox::{MINUTE, Shell, pluck, wait_for, wait_until};
use crate::sharing::harness::{Pair, automatic_pair, pair};

#[test]
fn a_worker_with_a_reason_to_stay_does_so_however_long_it_is_held_up() {
    let Pair { here, .. } = automatic_pair();
    let alice = here.session("alice");
    alice.send("bob hello");
    here.wait_for_worker_rounds();

    here.race_the_clock();
    here.wait_for_worker_rounds();
    assert!(here.has_worker());
}

/// Makes every round of the worker fail. Each removes the file of a job, and cannot remove a folder.
fn break_rounds(project: &Shell) {
    project.wait_for_worker_rounds();
    wait_until("the job is a folder", || {
        std::fs::create_dir(project.store_path("local/chores/oversee")).is_ok()
    });
}

fn count_failed_rounds(project: &Shell) -> usize {
    let log = std::fs::read_to_string(project.store_path("local/hook.log")).unwrap_or_default();
    log.matches("worker: cannot remove").count()
}

#[test]
fn a_worker_with_nothing_to_watch_gives_up_only_after_several_failed_rounds() {
    let Pair { here, .. } = automatic_pair();
    let _alice = here.session("alice");
    break_rounds(&here);

    here.fast_forward_until("it gives up", || {
        count_failed_rounds(&here) >= 5 && !here.has_worker()
    });
}

#[test]
fn a_worker_that_watches_a_task_outlasts_any_run_of_failed_rounds() {
    let project = Shell::project();
    let _bob = project.session("bob");
    project.assign("bob --due 1h --as alice review");
    break_rounds(&project);

    project.fast_forward_until("many have failed", || count_failed_rounds(&project) >= 7);
    std::fs::remove_dir(project.store_path("local/chores/oversee")).unwrap();
    project.pass_time(MINUTE);
    project.wait_for_worker_rounds();
    assert!(project.has_worker());
}

#[test]
fn two_live_sessions_converse_and_the_workers_exit_with_them() {
    let Pair { here, there, .. } = automatic_pair();
    let alice = here.session("alice");
    let mut bob = there.session("bob");
    let asking = alice.start("msg ask bob 'which port?' --timeout 10m");
    here.fast_forward_until("it reaches bob's prompt", || {
        bob.prompt().bodies() == ["which port?"]
    });
    bob.ok(&format!(
        "msg reply {} 8080",
        pluck(&bob.json("inbox --all"), "id")[0]
    ));
    here.fast_forward_to_end(asking).ok().stdout_has("8080");

    assert!(here.has_worker());
    assert!(there.has_worker());
    alice.hook("SessionEnd");
    bob.kill();
    here.fast_forward_until("both have gone", || {
        !here.has_worker() && !there.has_worker()
    });
    here.assert_healthy();
}

#[test]
fn outside_a_session_a_send_pushes_before_it_exits_and_an_ask_fetches() {
    let Pair {
        remote,
        here,
        there,
    } = automatic_pair();
    here.send("bob hi");
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");

    let asking = here.start("msg ask bob 'ready?' --as ci --timeout 10m");
    let id = wait_for("the request comes", || {
        let mail = there.run("msg wait --as bob --json").ok().json();
        pluck(&mail, "id")
            .pop()
            .filter(|id| there.json(&format!("show {id}"))["type"] == "request")
    });
    there.ok(&format!("msg reply {id} yes --as bob"));
    here.fast_forward_to_end(asking).ok().stdout_has("yes");
}

#[test]
fn an_unknown_recipient_is_looked_for_on_the_remote() {
    let Pair { here, there, .. } = pair();
    there.ok("msg join carol && msg sync");
    here.run("msg send carol hi").fails("no agent is named");
    here.ok("msg config sync.auto true && msg send carol hi");
    here.run("msg send nobody hi").fails("no agent is named");
}

#[test]
fn offline_loses_nothing_tells_everyone_and_is_retried() {
    let Pair { remote, here, .. } = automatic_pair();
    here.ok("mv ../remote.git ../away.git");
    here.run("msg send bob one --as alice")
        .ok()
        .stderr_has("not yet pushed");
    here.run("msg send bob two --as alice --sync")
        .exits(1)
        .stdout_has("sent")
        .stderr_has("not yet pushed");
    here.run("msg sent --as alice")
        .ok()
        .stdout_has("not yet pushed")
        .stderr_has("the last sync failed");
    here.run("msg doctor").exits(1).stdout_has("msg sync");

    let _alice = here.session("alice");
    here.ok("mv ../away.git ../remote.git");
    here.fast_forward_until("a retry pushes both", || {
        remote.ok("git log agent-mail").contains("bob: two")
    });
    wait_until("that is noted", || {
        !here.ok("msg sent --as alice").contains("not yet pushed")
    });
}

#[test]
fn the_human_hears_when_the_worker_cannot_sync() {
    let Pair { here, .. } = automatic_pair();
    let alice = here.session("alice");
    here.ok("mv ../remote.git ../away.git");
    alice.run("msg send bob hi").ok();
    wait_until("a hook says so", || {
        alice.prompt().system_message.contains("cannot be synced")
    });
}

#[test]
fn a_pull_of_one_branch_starts_a_sync() {
    let Pair { here, there, .. } = pair();
    there.ok("git pull -q && msg who");
    here.ok("msg send bob hi && msg sync");
    there.ok("msg config sync.auto true && git pull -q origin main");
    wait_until("the mail comes", || there.pending("bob") == ["hi"]);
}

#[test]
fn a_repack_that_fails_does_not_cut_an_idle_session_off_from_the_remote() {
    let Pair { here, there, .. } = automatic_pair();
    let git = there.ok("command -v git");
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *--non-empty*) exit 1 ;; esac\nexec '{}' \"$@\"\n",
        git.trim()
    );
    there.write_script("../broken/git", &script);
    here.fast_forward_until("no worker has the working git", || !there.has_worker());
    let _bob = there
        .with_programs(&there.at("../broken").dir)
        .session("bob");
    wait_until("the worker runs", || there.has_worker());

    there.write(".git/agent-mail/local/chores/repack", ".");
    wait_until("the repack fails", || {
        there.store_path("local/hook.log").exists()
    });
    here.send("bob 'after the failure'");

    here.fast_forward_until("the mail comes with no hook or command", || {
        there.store_path("local/inbox/bob").exists()
    });
}

#[test]
fn links_that_cannot_be_read_do_not_cut_an_idle_session_off_from_the_remote() {
    let Pair { here, there, .. } = automatic_pair();
    let _bob = there.session("bob");
    wait_until("the worker runs", || there.has_worker());

    std::fs::create_dir(there.store_path("local/settings/links.json")).unwrap();
    wait_until("the worker fails to read them", || {
        there.store_path("local/hook.log").exists()
    });
    here.send("bob 'after the failure'");

    here.fast_forward_until("the mail comes with no hook or command", || {
        there.store_path("local/inbox/bob").exists()
    });
}
