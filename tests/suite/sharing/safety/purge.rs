//! Taking a message out of history.

use std::fs::File;

use crate::sandbox::{Shell, pluck, wait_until};
use crate::sharing::harness::{Pair, machine, pair, plant};

const SECRET: &str = "hunter2hunter2";

#[track_caller]
fn assert_no_trace(shell: &Shell) {
    assert!(
        !shell
            .ok("git -C .agent-mail cat-file --batch-all-objects --batch")
            .contains(SECRET)
    );
    assert_eq!(
        shell
            .run(&format!("grep -rl {SECRET} .agent-mail .git/agent-mail"))
            .stdout,
        ""
    );
}

#[test]
fn a_purge_reaches_the_remote_and_other_clones_and_loses_nothing_else() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    here.send("bob before");
    let earlier = here.ok("git -C .agent-mail rev-parse HEAD");
    let id = here.send(&format!("bob {SECRET}"));
    here.ok(&format!("msg search {SECRET} && msg sync"));
    there.ok(&format!(
        "git pull -q && msg forward {id} alice --as bob && msg send alice pushed && msg sync"
    ));
    there.send("alice unpushed");
    here.ok("msg sync && msg send bob after");

    here.on_terminal(&format!("msg purge {id}"), "y\n")
        .ok()
        .stdout_has("replaces refs/heads/agent-mail")
        .stdout_has("cannot reach");
    there.ok("msg sync");
    here.ok("msg sync");
    assert!(!remote.ok("git log -p --all").contains(SECRET));
    remote.run("git rev-list agent-mail").stdout_has(&earlier);
    for machine in [&here, &there, &machine(&remote, "fresh")] {
        assert_eq!(machine.pending("bob"), ["before", "after"]);
        assert_eq!(machine.pending("alice"), ["pushed", "unpushed"]);
        machine.run(&format!("msg show {id}")).fails("was purged");
        machine.run("msg log").ok().stdout_has("pat purged");
        assert_no_trace(machine);
        machine.assert_healthy();
    }
}

#[test]
fn a_purge_is_for_people_who_confirm_it() {
    let project = Shell::project();
    let id = project.send(&format!("bob {SECRET}"));
    let purge = format!("msg purge {id}");
    project
        .run(&format!("{purge} --yes"))
        .fails("only a person");
    project
        .session("alice")
        .on_terminal(&format!("{purge} --yes"), "")
        .exits(1)
        .stdout_has("only a person");
    project
        .on_terminal(&purge, "\n")
        .exits(1)
        .stdout_has("nothing was purged");
    assert_eq!(project.pending("bob"), [SECRET]);
    project.on_terminal(&purge, "y\n").ok();
    assert_no_trace(&project);
}

#[test]
fn a_purge_frees_a_branch_that_the_host_rejects() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    remote.write_script(
        "hooks/update",
        &format!("#!/bin/sh\n! git log -p $3 | grep -q {SECRET}\n"),
    );
    let id = here.send(&format!("bob {SECRET}"));
    here.run("msg send bob later && msg sync")
        .fails("the git host refused");
    here.on_terminal(&format!("msg purge {id} --yes"), "").ok();
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["later"]);
}

#[test]
fn a_purge_that_the_remote_refuses_changes_nothing() {
    let Pair { remote, here, .. } = pair();
    let id = here.send(&format!("bob {SECRET} --sync"));
    remote.ok("git config receive.denyNonFastForwards true");
    here.on_terminal(&format!("msg purge {id} --yes"), "")
        .exits(1);
    assert_eq!(here.pending("bob"), [SECRET]);
    here.ok("msg send bob more --sync");
}

#[test]
fn a_purged_message_is_not_shown_again_or_kept_for_reminders() {
    let project = Shell::project();
    let bob = project.session("bob");
    let id = project.send(&format!("bob,human {SECRET} -t request --as alice"));
    bob.hook_with(
        "UserPromptSubmit",
        serde_json::json!({ "transcript_path": project.path("../transcript") }),
    );
    project
        .on_terminal(&format!("msg purge {id} --yes"), "")
        .ok();
    assert_no_trace(&project);
    assert!(bob.hook("Stop").json.is_null());
    assert!(pluck(&project.json("search hunter2hunter2"), "id").is_empty());
}

#[test]
fn a_purged_answer_keeps_its_request_closed_alike_everywhere() {
    let Pair { remote, here, .. } = pair();
    let question = here.send("bob 'password?' -t request --as alice");
    here.ok("msg inbox --as bob");
    let reply = here.json(&format!("reply {question} {SECRET} --as bob"));
    here.on_terminal(
        &format!("msg purge {} --yes", reply["id"].as_str().unwrap()),
        "",
    )
    .ok();
    let copy = |shell: &Shell| shell.json(&format!("show {question}"))["recipients"][0].clone();
    assert_eq!(copy(&here)["open"], false);
    assert_eq!(copy(&here), copy(&machine(&remote, "fresh")));
}

#[test]
fn a_purge_reaches_the_subject_of_a_pause_that_is_in_force() {
    let project = Shell::project();
    let bob = project.session("bob");
    let id = project.send(&format!(
        "bob --type signal --subject {SECRET} --task {SECRET} pause --as alice"
    ));
    assert!(bob.before_tool().denial().unwrap().contains(SECRET));
    project
        .on_terminal(&format!("msg purge --yes {id}"), "")
        .ok();
    assert_no_trace(&project);
}

#[test]
fn a_notice_cannot_be_purged_in_place_of_its_cause() {
    let project = Shell::project();
    let id = project.send("bob news --as alice");
    project.ok(&format!(
        "msg inbox --as bob && msg retract {id} --as alice"
    ));
    let notice = pluck(&project.json("inbox --as bob"), "id").remove(0);
    project
        .on_terminal(&format!("msg purge --yes {notice}"), "")
        .exits(1)
        .stdout_has("is a notice");
    assert_eq!(project.json(&format!("show {id}"))["retracted"], true);
}

#[test]
fn a_purge_reaches_git_files_that_were_set_aside() {
    let project = Shell::project();
    let id = project.send(&format!("bob {SECRET}"));
    project.ok(
        "index=.git/agent-mail/repo/objects/pack/raw-$(git -C .agent-mail rev-parse HEAD).idx; \
         rm -f $index; : > $index",
    );
    project
        .run("msg doctor --repair")
        .ok()
        .stderr_has("set aside");
    project
        .on_terminal(&format!("msg purge --yes {id}"), "")
        .ok();
    assert_no_trace(&project);
}

#[test]
fn a_repack_that_a_purge_overtakes_leaves_no_checkpoint_in_the_old_history() {
    let Pair { here, there, .. } = pair();
    let id = here.send(&format!("bob {SECRET} --sync"));
    there.ok("msg sync");
    here.on_terminal(&format!("msg purge --yes {id}"), "").ok();
    // In the middle of the repack, a sync merges the purge and is killed before it can scrub.
    let overtake = r#"#!/bin/sh
        PATH=${PATH#*:}
        case "$*" in *pack-objects*--revs*)
            cd "$THERE" && old=$(git --git-dir=.agent-mail/.git rev-parse HEAD)
            msg sync </dev/null >/dev/null 2>&1 &
            while [ "$(git --git-dir=.agent-mail/.git rev-parse HEAD)" = "$old" ]; do
                sleep 0.05
            done
            kill -9 $! && cd .git/agent-mail/repo
        esac
        exec git "$@""#;
    there.write_script("../shim/git", overtake);
    let alone = there
        .without_worker()
        .with_env("THERE", &there.dir.to_string_lossy());
    alone.ok("PATH=$PWD/../shim:$PATH msg gc");
    assert!(there.store_path("local/chores/scrub").exists());
    assert!(!there.store_path("local/checkpoint").exists());
    there.ok("msg gc");
    assert_no_trace(&there);
}

/// Holds one of the store's locks until the file is dropped.
fn take_lock(shell: &Shell, name: &str) -> File {
    let file = File::create(shell.store_path(&format!("local/locks/{name}"))).unwrap();
    file.lock().unwrap();
    file
}

#[test]
fn a_repack_leaves_the_folders_that_a_fetch_may_be_about_to_write_to() {
    let Pair { here, there, .. } = pair();
    here.send("bob hi --sync");
    let list = |kind: &str| {
        there.ok(&format!(
            "find .git/agent-mail/repo/objects/?? -type {kind} | sort"
        ))
    };
    there.ok("msg sync");
    let folders = list("d");
    let loose = list("f");
    there.ok("msg gc");
    assert!(
        list("f").len() < loose.len(),
        "the fetch's objects were not packed"
    );
    assert_eq!(list("d"), folders);
}

#[test]
fn a_scrub_keeps_a_second_purge_out_until_it_has_taken_its_own_job() {
    let Pair { here, there, .. } = pair();
    let bob = there.session("bob");
    let ids = ["first", SECRET].map(|body| here.send(&format!("bob {body} -t request --sync")));
    there.ok("msg sync");
    assert_eq!(bob.prompt().bodies().len(), 2);
    here.on_terminal(&format!("msg purge --yes {}", ids[0]), "")
        .ok();
    // The scrub's last step waits for this inbox. If the scrub had released the sync lock by then,
    // a second purge could request a scrub, and the first scrub would wrongly mark that job done
    // too.
    let inbox = take_lock(&there, "inbox-bob");
    let first = there.start("msg sync");
    wait_until("the scrub has packed", || {
        there.store_path("local/chores/scrub").exists()
            && there.store_path("local/checkpoint").exists()
    });
    wait_until("the scrub has left the history", || {
        !there.is_locked("maintenance")
    });
    assert!(there.is_locked("sync"));
    assert!(there.is_locked("import"));
    drop(inbox);
    first.finish().ok();
    here.on_terminal(&format!("msg purge --yes {}", ids[1]), "")
        .ok();
    there.ok("msg sync");
    assert_no_trace(&there);
}

#[test]
fn the_worker_starts_no_sync_that_would_time_out_behind_its_own_scrub() {
    let Pair { remote, here, .. } = pair();
    let alice = here.session("alice");
    here.ok("msg config sync.timeout 5s");
    let maintenance = take_lock(&here, "maintenance");
    here.write(".git/agent-mail/local/chores/scrub", "");
    alice.send("bob first");
    wait_until("the scrub holds the sync lock", || here.is_locked("import"));
    here.ok("msg config sync.timeout 1ms && msg config sync.auto true");
    // In each round the worker could have begun a sync.
    here.wait_for_worker_rounds();
    here.ok("msg config sync.timeout 30s");
    drop(maintenance);
    wait_until("it is pushed after the scrub", || {
        remote.ok("git log agent-mail").contains("first")
    });
    here.assert_healthy();
}

#[test]
fn a_purge_follows_forwards_and_leaves_another_message_with_the_same_text() {
    let alice = Shell::project().named("alice");
    let first = alice.send("bob same");
    let twin = alice.id_from(&format!("reply {first} same --as bob"));
    let copy = alice.id_from(&format!("forward {first} carol --new --as bob"));
    alice
        .named("")
        .on_terminal(&format!("msg purge {copy} --yes"), "")
        .ok();
    let is_kept = |id: &String| alice.run(&format!("msg show {id}")).code == 0;
    assert_eq!([&first, &copy, &twin].map(is_kept), [false, false, true]);
}

/// Pushes a commit that is not mail to the mail branch, as by mistake, and lets both machines fetch
/// it. Returns the commit's short hash.
fn spread_foreign_commit(remote: &Shell, here: &Shell, there: &Shell) -> String {
    plant(remote, "agent-mail", |top| top.write(".env", SECRET));
    let commit = remote
        .ok("git rev-parse --short=10 agent-mail")
        .trim()
        .to_owned();
    here.ok("msg send bob later --sync");
    there.ok("msg sync");
    commit
}

#[test]
fn a_foreign_commit_can_be_purged_and_no_clone_puts_it_back() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let commit = spread_foreign_commit(&remote, &here, &there);
    there.send("alice unpushed");
    here.run(&format!("msg purge {commit} --yes"))
        .fails("only a person");
    here.on_terminal("msg purge $(git -C .agent-mail rev-parse HEAD) --yes", "")
        .exits(1)
        .stdout_has("agent-mail's own");
    here.on_terminal(&format!("msg purge {commit} --yes"), "")
        .ok();
    there.ok("msg sync");
    here.ok("msg sync");
    assert!(!remote.ok("git log -p --all").contains(SECRET));
    for machine in [&here, &there] {
        assert_eq!(
            [machine.pending("bob"), machine.pending("alice")],
            [["later"], ["unpushed"]]
        );
        assert_no_trace(machine);
        machine.assert_healthy();
    }
}

#[test]
fn a_foreign_commit_that_is_forced_off_the_branch_stays_off_and_the_mail_after_it_comes_back() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let commit = spread_foreign_commit(&remote, &here, &there);
    remote.ok(&format!("git branch -f agent-mail {commit}~"));
    there.ok("msg send alice more --sync");
    here.ok("msg sync");
    let log = remote.ok("git log -p agent-mail");
    assert!(!log.contains(SECRET), "{log}");
    assert!(log.contains("bob: later"), "{log}");
    assert!(log.contains("alice: more"), "{log}");
}

#[test]
fn a_purge_holds_after_a_refused_push_of_our_ref_and_a_git_pull_of_the_message() {
    let Pair { remote, here, .. } = pair();
    let id = here.send(&format!("bob {SECRET} --sync"));
    here.ok("git pull -q");
    remote.write_script(
        "hooks/pre-receive",
        "#!/bin/sh\nrm hooks/pre-receive; exit 1\n",
    );
    here.ok("msg send bob more --sync");
    here.on_terminal(&format!("msg purge {id} --yes"), "").ok();
    assert!(!remote.ok("git log -p --all").contains(SECRET));
    here.ok("git fetch -q origin main && msg sync && msg gc");
    assert_no_trace(&here);
}
