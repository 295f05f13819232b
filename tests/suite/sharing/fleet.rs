//! Machines that do not wait for each other: their own refs, and pushes that carry several things.

use super::{automatic_pair, count_pushes, git_hook, machine, pair, refs};
use crate::sandbox::{Place, until};

const OWN_REFS: &str = "refs/agent-mail-machines";

/// Has the remote turn down every push to the mail branch, while that file is there.
pub fn close_branch_while(remote: &Place, file: &str) {
    git_hook(
        remote,
        "hooks/update",
        &format!("#!/bin/sh\n[ $1 != refs/heads/agent-mail ] || [ ! -e {file} ]\n"),
    );
}

#[test]
fn mail_that_misses_the_branch_arrives_anyway_and_the_next_to_push_takes_it_there() {
    let (remote, here, there) = pair();
    close_branch_while(&remote, "closed");
    remote.write("closed", "");
    here.run("msg send bob one --sync")
        .exits(1)
        .says("not yet pushed");
    there.run("msg sync").fails("declined");
    assert_eq!(there.pending("bob"), ["one"]);
    assert!(!remote.ok("git log agent-mail").contains("bob: one"));

    remote.ok("rm closed");
    there.ok("msg send alice two --sync");
    here.run("msg sync").ok();
    let log = remote.ok("git log --format=%s agent-mail");
    assert_eq!(
        (
            log.matches("bob: one").count(),
            log.matches("alice: two").count()
        ),
        (1, 1),
        "{log}"
    );
    assert_eq!(remote.ok("git rev-list --merges agent-mail"), "");
    assert_eq!(
        refs(&remote, "refs/heads refs/tags"),
        ["refs/heads/agent-mail", "refs/heads/main"]
    );
    assert_eq!(refs(&remote, OWN_REFS).len(), 2);
    [here, there].iter().for_each(Place::assert_healthy);
}

#[test]
fn what_a_vanished_machine_left_in_its_ref_is_put_on_the_branch_by_one_that_only_listens() {
    let (remote, here, there) = pair();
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
        let remote = Place::remote();
        git_hook(
            &remote,
            &format!("hooks/{hook}"),
            &format!("#!/bin/sh\n{script}\n"),
        );
        let (here, there) = (machine(&remote, "here"), machine(&remote, "there"));
        here.ok("msg send bob --new one --sync");
        let pushes = count_pushes(&here);
        here.ok("msg send bob --new two --sync");
        there.ok("msg sync");
        assert_eq!((there.pending("bob").len(), pushes()), (2, 1), "{hook}");
        assert!(refs(&remote, OWN_REFS).is_empty());
        here.assert_healthy();
    }
}

#[test]
fn a_broken_ref_of_one_machine_keeps_nothing_away() {
    let (remote, here, there) = pair();
    let folder = format!("{OWN_REFS}/heads/agent-mail");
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
fn receipts_ride_with_the_next_push_and_an_ack_does_not_wait() {
    let (remote, here, there) = automatic_pair();
    let bob = there.session("bob");
    here.fast_forward_until("bob is known to be live", || {
        here.ok("msg sync >&2 && msg who").contains("as of")
    });
    let pushes = count_pushes(&there);
    let ids: Vec<String> = (0..6)
        .map(|n| here.send(&format!("bob number{n} --as alice")))
        .collect();
    let mut shown = 0;
    here.fast_forward_until("bob has them all", || {
        shown += bob.prompt().bodies().len();
        shown == ids.len()
    });
    bob.ok(&format!("msg ack {}", ids[0]));
    until("the ack is there", || {
        remote
            .ok("git log --format=%s agent-mail")
            .contains("acked")
    });
    here.ok("msg sync");
    assert_eq!(
        (
            here.statuses(&ids[0]).remove(0),
            here.statuses(&ids[5]).remove(0)
        ),
        ("acked".into(), "delivered".into())
    );
    assert!(pushes() <= 2, "{} pushes", pushes());
}

#[test]
fn a_receipt_that_finds_no_ride_goes_by_itself() {
    let (_remote, here, there) = automatic_pair();
    let bob = there.session("bob");
    let id = here.send("bob hi --as alice");
    here.fast_forward_until("bob has it", || bob.prompt().bodies() == ["hi"]);
    here.fast_forward_until("alice knows", || {
        here.run("msg sync").code == 0 && here.statuses(&id) == ["delivered"]
    });
}
