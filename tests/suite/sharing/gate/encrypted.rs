//! Once a team encrypts, nothing of it is written in the clear.

use super::readable::{ever_had, still_has};
use crate::sandbox::Shell;
use crate::sharing::harness::{Pair, SEALED_BRANCH, fingerprint, machine, pair, refs};

const STOPPED: &str = "is encrypted, and this clone's is not";

#[test]
fn a_clone_that_has_not_joined_writes_nothing_on_any_route_and_loses_nothing() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let tracker = remote.clone_as("tracker");
    tracker.ok("msg init --track");
    here.ok("msg send bob quince --sync && msg init --encrypt");
    let before = remote.ok("git for-each-ref 'refs/*/agent-mail*' 'refs/agent-mail*/**'");

    there
        .run("msg send alice marmalade --sync")
        .exits(1)
        .stderr_has(STOPPED);
    there
        .run("git commit -q --allow-empty -m work && git push -q")
        .ok()
        .stderr_has(STOPPED);
    for command in ["commit", "init --track", "init --plain"] {
        there.run(&format!("msg {command}")).fails(STOPPED);
    }

    // In a session, it is the user's own fetch that shows the sealed branch.
    tracker.ok("git pull -q");
    let carol = tracker.session("carol");
    carol
        .run("msg send bob --new marmalade")
        .ok()
        .stderr_has(STOPPED);
    tracker.ok("git push -q");

    assert!(!ever_had(&remote, "marmalade"));
    assert_eq!(
        remote.ok("git for-each-ref 'refs/*/agent-mail*' 'refs/agent-mail*/**'"),
        before
    );

    // A host that hides the sealed branch does not get the plain one back.
    remote.ok(&format!(
        "git branch -q -D agent-mail && git branch -m {SEALED_BRANCH} hidden"
    ));
    there.run("msg sync").fails(STOPPED);
    remote.ok(&format!("git branch -m hidden {SEALED_BRANCH}"));

    there.ok("msg init --remote origin");
    here.ok(&format!("msg trust approve {}", fingerprint(&there)));
    there.ok("msg sync");
    here.ok("msg sync");
    assert!(here.is_told("alice", "marmalade"));
    assert!(!ever_had(&remote, "marmalade"));
    assert!(!still_has(&remote, "quince"));
}

#[test]
fn a_member_deletes_a_machines_ref_that_keeps_the_plain_mail() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    here.ok("msg send bob --new quince --sync && msg init --encrypt");

    // This is what a push leaves that was under way when the team began to encrypt.
    let late_ref = "refs/agent-mail-machines/heads/agent-mail/late";
    remote.ok(&format!(
        "git update-ref {late_ref} agent-mail && git branch -q -D agent-mail"
    ));
    here.ok("msg sync");

    assert!(refs(&remote, late_ref).is_empty());
    assert!(!still_has(&remote, "quince"));
}

/// A project that shares its mail through a remote of its own, and has the name `lead`.
fn shared_project(remote: &Shell, name: &str, init_flags: &str) -> (Shell, Shell) {
    remote.ok(&format!("git clone -q --bare . ../{name}.git"));
    let own_remote = remote.at(&format!("../{name}.git"));
    let project = own_remote.clone_as(name);
    project.ok(&format!(
        "msg config --user sync.auto false && msg init {init_flags} && msg join lead"
    ));
    (own_remote, project)
}

#[test]
fn a_link_carries_nothing_between_an_encrypted_project_and_a_plain_one() {
    let remote = Shell::remote();
    let (web_remote, web) = shared_project(&remote, "web", "--remote origin");
    let (_, api) = shared_project(&remote, "api", "--remote origin");
    web.ok("msg link api ../api && msg assign lead@api question --as lead");
    let question = api.pending_id("lead");

    api.ok("msg init --encrypt");
    api.ok(&format!("msg reply {question} marmalade --as lead"));
    let closed = "nothing crosses";
    web.run("msg sync").fails(closed);
    web.run("msg send lead@api more").fails(closed);
    web.run("msg link again ../api.git").fails(closed);
    api.run("msg link web ../web").fails(closed);
    web.run("msg doctor").exits(1).stdout_has(closed);
    assert!(
        api.read(".git/agent-mail/local/alerts/link-web")
            .contains(closed)
    );
    assert!(!web.is_told("lead", "marmalade"));

    web.ok("msg init --encrypt && msg sync");
    assert!(web.is_told("lead", "marmalade"));
    assert!(!ever_had(&web_remote, "marmalade"));
}

#[test]
fn a_project_that_took_encrypted_mail_while_it_was_local_can_share_only_sealed() {
    let remote = Shell::remote();
    let (web_remote, web) = shared_project(&remote, "web", "");
    let (_, api) = shared_project(&remote, "api", "--encrypt");
    api.ok("msg link web ../web && msg send lead@web marmalade --as lead");
    assert_eq!(web.pending("lead"), ["marmalade"]);

    let reason = "a link has brought encrypted mail";
    for command in ["commit", "init --track", "init --plain"] {
        web.run(&format!("msg {command}")).fails(reason);
    }
    web.run("msg init --remote origin").ok().stderr_has(reason);

    assert!(refs(&web_remote, "refs/heads").contains(&format!("refs/heads/{SEALED_BRANCH}")));
    assert!(!ever_had(&web_remote, "marmalade"));
}
