//! Who has the key to encrypted mail: asking to join, approval, and blocking.

use crate::sharing::harness::{
    Pair, SEALED_BRANCH, fingerprint, key_id, member, newcomer, sealed_pair,
};

#[test]
fn a_newcomer_reads_and_sends_nothing_until_it_is_approved_and_then_has_the_history() {
    let Pair { remote, here, .. } = sealed_pair();
    here.ok("msg send carol --new 'from before' && msg sync");
    let third = newcomer(&remote, "third");
    let third_fingerprint = fingerprint(&third);
    third
        .run("msg send alice --new early && msg sync")
        .fails("is not a member");
    here.run("msg sync && msg trust").ok().stdout_has("asking");
    assert!(third.pending("carol").is_empty());
    assert!(here.pending("alice").is_empty());

    here.run(&format!("msg trust approve {}", &third_fingerprint[..8]))
        .fails("whole fingerprint");
    here.run(&format!("msg trust approve {}", "0".repeat(20)))
        .fails("has not asked");
    here.session("alice")
        .run(&format!("msg trust approve {third_fingerprint}"))
        .fails("only a person");
    let approved = here
        .run(&format!("msg trust approve {third_fingerprint}"))
        .ok();

    third.ok("msg sync");
    approved.stderr_has(&key_id(&third));
    here.ok("msg sync");
    assert_eq!(third.pending("carol"), ["from before"]);
    assert_eq!(here.pending("alice"), ["early"]);
}

#[test]
fn a_blocked_machine_reads_no_new_mail_and_sends_none_whatever_the_remote_shows() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let third = member(&remote, &here, "third");
    third.ok("msg send bob 'as a member' && msg sync && cp -a ../remote.git ../before.git");
    here.run(&format!("msg trust block {}", fingerprint(&third)))
        .ok()
        .stderr_has("can still read all the mail");
    here.ok("msg send bob after && msg sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["as a member", "after"]);

    // The remote is rolled back to before the block, and accepts a push under the old key.
    third.ok(
        "rm -rf ../remote.git && mv ../before.git ../remote.git && msg send bob 'as none' && \
         msg sync",
    );
    there.ok("msg sync && msg send alice latest && msg sync");
    here.ok("msg sync");
    third.run("msg sync").fails("is not a member");

    assert_eq!(there.pending("bob"), ["as a member", "after"]);
    assert_eq!(here.pending("alice"), ["latest"]);
    assert!(
        !third
            .ok("git -C .agent-mail log -p --all")
            .contains("latest")
    );
}

#[test]
fn of_two_machines_that_change_the_key_at_once_both_get_their_way() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let third = member(&remote, &here, "third");
    let fourth = newcomer(&remote, "fourth");
    // The second change lands between the first one's fetch and its push.
    let block = format!(
        "unset GIT_DIR GIT_COMMON_DIR GIT_CONFIG_PARAMETERS; cd ../there && msg trust block {}",
        fingerprint(&third)
    );
    here.write_script(
        ".git/first",
        &format!(
            "#!/bin/sh\nmkdir ../once 2>/dev/null && ({block}) >&2\nexec git-receive-pack \"$@\"\n"
        ),
    );
    here.ok("git config remote.origin.receivepack $PWD/.git/first");

    here.ok(&format!(
        "msg trust approve {} && msg send bob both && msg sync",
        fingerprint(&fourth)
    ));

    third.run("msg sync").fails("is not a member");
    for clone in [&there, &fourth] {
        clone.ok("msg sync");
        assert_eq!(clone.pending("bob"), ["both"]);
    }
}

#[test]
fn a_job_and_a_recovery_need_only_a_key_that_was_approved_once() {
    let Pair { remote, here, .. } = sealed_pair();
    let key = here.ok("msg trust new-key --approve");
    let job = |name| remote.clone_as(name).with_env("AGENT_MAIL_KEY", key.trim());
    job("first").ok("msg init && msg send alice built --as ci --sync");

    let fresh = newcomer(&remote, "fresh");
    job("rescue").ok(&format!(
        "msg init && msg trust approve {}",
        fingerprint(&fresh)
    ));

    fresh.ok("msg sync");
    assert_eq!(fresh.pending("alice"), ["built"]);
}

#[test]
fn a_removed_machine_that_starts_a_rival_history_gets_no_mail_from_a_job() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let key = here.ok("msg trust new-key --approve");
    there.ok("msg sync");
    here.ok(&format!("msg trust block {}", fingerprint(&there)));
    there.ok(&format!(
        "git push -q origin :{SEALED_BRANCH} && msg sync && msg trust new-key --approve"
    ));
    let job = |name| remote.clone_as(name).with_env("AGENT_MAIL_KEY", key.trim());
    let pinned = job("pinned");
    let send = "msg send alice --new marmalade --as ci --sync";

    pinned
        .run(&format!("msg init --encrypt={} && {send}", key_id(&here)))
        .exits(1)
        .stderr_has("does not hold the key");
    here.ok(&format!("msg init --encrypt={} && msg sync", key_id(&here)));
    job("unpinned")
        .run(&format!("msg init && {send}"))
        .exits(1)
        .stderr_has("two rival lines");
    pinned.ok("msg sync");

    assert!(
        here.ok("msg sync && msg inbox --as alice")
            .contains("marmalade")
    );
    assert!(
        !there
            .ok("msg sync; git -C .agent-mail log --all")
            .contains("marmalade")
    );
}

#[test]
fn forgetting_a_machine_takes_its_key_and_those_that_it_made_and_names_whom_it_let_in() {
    let Pair {
        remote,
        here,
        there,
    } = sealed_pair();
    let leaver = fingerprint(&there);
    let spare = there.json("trust new-key --approve");
    let friend = member(&remote, &there, "friend");
    let listing = here.ok("msg sync >&2 && msg trust");
    assert_eq!(
        listing
            .matches(&format!("has the key from {leaver}"))
            .count(),
        2
    );

    here.run(&format!("msg trust forget {leaver}"))
        .ok()
        .stderr_has(&format!(
            "have ended too: {}",
            spare["fingerprint"].as_str().unwrap()
        ))
        .stderr_has(&format!("still have the key: {}", fingerprint(&friend)));

    there.run("msg sync").fails("is not a member");
    there
        .with_env("AGENT_MAIL_KEY", spare["key"].as_str().unwrap())
        .run("msg sync")
        .fails("is not a member");
    friend.ok("msg sync");
}

#[test]
fn a_machine_that_is_let_in_starts_no_agent_until_that_is_allowed_too() {
    let Pair { here, there, .. } = sealed_pair();
    here.ok("msg config start.alice 'touch started'");
    there.ok("msg assign alice job --as bob && msg sync");
    here.ok("msg sync");
    here.wait_for_worker_rounds();
    assert!(!here.path("started").exists());

    here.run(&format!(
        "msg trust approve {} --start-agents",
        fingerprint(&there)
    ))
    .ok()
    .stdout_has("starts agents");
    there.ok("msg assign alice 'another job' --as bob && msg sync");
    here.ok("msg sync");
    here.fast_forward_until("alice is started", || here.path("started").exists());
}
