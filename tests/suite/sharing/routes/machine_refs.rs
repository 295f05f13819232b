//! Machines do not wait for each other. Each has a ref of its own on the remote, beside the mail
//! branch, and receipts are batched with later pushes.

use crate::sandbox::{Shell, wait_until};
use crate::sharing::harness::{
    Pair, PushCounter, automatic_pair, close_branch_while, machine, pair, refs,
};

const OWN_REFS: &str = "refs/agent-mail-machines/heads";

#[test]
fn mail_that_misses_the_branch_arrives_anyway_and_the_next_to_push_takes_it_there() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    close_branch_while(&remote, "closed");
    remote.write("closed", "");
    here.run("msg send bob one --sync")
        .exits(1)
        .stderr_has("not yet pushed");
    there.run("msg sync").fails("declined");
    assert_eq!(there.pending("bob"), ["one"]);
    assert!(!remote.ok("git log agent-mail").contains("bob: one"));

    remote.ok("rm closed");
    there.ok("msg send alice two --sync");
    here.run("msg sync").ok();
    let log = remote.ok("git log --format=%s agent-mail");
    assert_eq!(log.matches("bob: one").count(), 1, "{log}");
    assert_eq!(log.matches("alice: two").count(), 1, "{log}");
    assert_eq!(remote.ok("git rev-list --merges agent-mail"), "");
    assert_eq!(
        refs(&remote, "refs/heads refs/tags"),
        ["refs/heads/agent-mail", "refs/heads/main"]
    );
    assert_eq!(refs(&remote, OWN_REFS).len(), 2);
    here.assert_healthy();
    there.assert_healthy();
}

#[test]
fn what_a_vanished_machine_left_in_its_ref_is_put_on_the_branch_by_one_that_sends_nothing() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    close_branch_while(&remote, "closed");
    remote.write("closed", "");
    here.run("msg send alice orphan --sync").exits(1);
    remote.ok("rm closed");
    there.ok("msg config sync.auto true");
    let _bob = there.session("bob");
    here.fast_forward_until("it is in the audit trail", || {
        remote.ok("git log agent-mail").contains("alice: orphan")
    });
}

#[test]
fn a_host_that_allows_only_the_branch_works_and_is_not_asked_each_time() {
    for (hook, script) in [
        ("update", "case $1 in refs/heads/*) ;; *) exit 1 ;; esac"),
        ("pre-receive", "! grep -qv ' refs/heads/'"),
    ] {
        let remote = Shell::remote();
        remote.write_script(&format!("hooks/{hook}"), &format!("#!/bin/sh\n{script}\n"));
        let here = machine(&remote, "here");
        let there = machine(&remote, "there");
        here.ok("msg send bob --new one --sync");
        let pushes = PushCounter::start(&here);
        here.ok("msg send bob --new two --sync");
        there.ok("msg sync");
        assert_eq!(there.pending("bob").len(), 2, "{hook}");
        assert_eq!(pushes.count(), 1, "{hook}");
        assert!(refs(&remote, OWN_REFS).is_empty());
        here.assert_healthy();
    }
}

#[test]
fn a_broken_ref_of_one_machine_holds_up_no_mail() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let folder = format!("{OWN_REFS}/agent-mail");
    remote.ok(&format!(
        "git update-ref {folder}/code main && git update-ref {folder}/blob main:README"
    ));
    remote.ok(&format!("git update-ref {folder}/deep/er main"));
    here.ok("msg send bob hi --sync");
    there.ok("msg sync && msg who");
    assert_eq!(there.pending("bob"), ["hi"]);
    assert_eq!(remote.ok("git ls-tree --name-only agent-mail"), "events\n");
}

#[test]
fn receipts_go_with_the_next_push_and_an_ack_does_not_wait() {
    let Pair {
        remote,
        here,
        there,
    } = automatic_pair();
    let bob = there.session("bob");
    here.fast_forward_until("bob is known to be live", || {
        here.ok("msg sync >&2 && msg who").contains("as of")
    });
    let pushes = PushCounter::start(&there);
    let ids: Vec<String> = (0..6)
        .map(|n| here.send(&format!("bob number{n} --as alice")))
        .collect();
    let mut shown = 0;
    here.fast_forward_until("bob has them all", || {
        shown += bob.prompt().bodies().len();
        shown == ids.len()
    });
    bob.ok(&format!("msg ack {}", ids[0]));
    wait_until("the ack is there", || {
        remote
            .ok("git log --format=%s agent-mail")
            .contains("acked")
    });
    here.ok("msg sync");
    assert_eq!(here.statuses(&ids[0]).remove(0), "acked");
    assert_eq!(here.statuses(&ids[5]).remove(0), "delivered");
    assert!(pushes.count() <= 2, "{} pushes", pushes.count());
}

#[test]
fn a_receipt_is_pushed_by_itself_when_no_other_push_comes() {
    let Pair { here, there, .. } = automatic_pair();
    let bob = there.session("bob");
    let id = here.send("bob hi --as alice");
    here.fast_forward_until("bob has it", || bob.prompt().bodies() == ["hi"]);
    here.fast_forward_until("alice knows", || {
        here.run("msg sync").code == 0 && here.statuses(&id) == ["delivered"]
    });
}
