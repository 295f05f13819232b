//! We push when someone is waiting, and otherwise at most once a minute.

use crate::sandbox::{Session, Shell, wait_until};
use crate::sharing::harness::{Pair, PushCounter, automatic_pair, machine};

fn is_on_branch(remote: &Shell, text: &str) -> bool {
    remote.ok("git log --format=%s agent-mail").contains(text)
}

fn headless_session(shell: &Shell, name: &str) -> Session {
    let session = shell.named(name).start_client(&["-p"]);
    session.hook("SessionStart");
    session
}

#[test]
fn the_talk_of_one_machine_shares_a_push_and_mail_for_another_leaves_at_once() {
    let Pair { remote, here, .. } = automatic_pair();
    let alice = here.session("alice");
    let carol = headless_session(&here, "carol");
    carol.ok("msg join carol");
    here.ok("msg sync");
    let pushes = PushCounter::start(&here);

    alice.ok("msg status busy");
    let id = alice.assign("carol question");
    assert_eq!(carol.prompt().bodies(), ["question"]);
    carol.ok(&format!("msg ack {id} && msg reply {id} answer"));
    here.send("alice 'from a script' --as carol");
    here.wait_for_worker_rounds();
    assert_eq!(pushes.count(), 0);

    here.fast_forward_until("it leaves", || is_on_branch(&remote, "from a script"));
    assert_eq!(pushes.count(), 1);

    alice.send("bob far");
    wait_until("that leaves with no time passing", || {
        is_on_branch(&remote, "bob: far")
    });
}

#[test]
fn a_machine_that_works_alone_does_not_push_for_reservations_or_absent_names() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    here.ok("msg join alice && msg join bob && msg config sync.auto true");
    let alice = here.session("alice");
    here.ok("msg sync");
    let pushes = PushCounter::start(&here);

    alice.ok("msg reserve README && msg send bob later");
    here.wait_for_worker_rounds();
    assert_eq!(pushes.count(), 0);
    here.fast_forward_until("it leaves", || is_on_branch(&remote, "bob: later"));
}

#[test]
fn a_headless_send_returns_only_once_the_remote_has_the_mail_even_from_a_sandbox() {
    let Pair { remote, here, .. } = automatic_pair();
    remote.write_script("hooks/pre-receive", "#!/bin/sh\nsleep 0.3\n");
    let carol = headless_session(&here, "carol");

    carol.send("alice result");
    assert!(is_on_branch(&remote, "alice: result"));

    wait_until("the worker runs", || here.has_worker());
    carol.without_worker().send("alice sandboxed");
    assert!(is_on_branch(&remote, "alice: sandboxed"));
}

#[test]
fn a_headless_runs_mail_to_an_agent_here_leaves_when_the_run_ends() {
    let Pair { remote, here, .. } = automatic_pair();
    let _alice = here.session("alice");
    let carol = headless_session(&here, "carol");
    carol.ok("msg join carol");
    here.ok("msg sync");

    carol.send("alice result");
    here.wait_for_worker_rounds();
    assert!(!is_on_branch(&remote, "alice: result"));

    carol.hook("Stop");
    wait_until("it leaves with no time passing", || {
        is_on_branch(&remote, "alice: result")
    });
}

#[test]
fn a_sync_that_is_requested_soon_after_a_failure_is_made_when_the_retry_is_due() {
    let Pair { here, there, .. } = automatic_pair();
    there.ok("msg send alice news --sync");
    here.ok("git config remote.origin.uploadpack false && \
         for n in 1 2 3 4 5 6; do ! msg sync; done && \
         git config --unset remote.origin.uploadpack");

    // This is the request that a waiting command or a `git pull` makes.
    here.write(".git/agent-mail/local/chores/sync", "");
    here.ok("msg who");
    here.wait_for_worker_rounds();
    here.fast_forward_until("the mail comes with no further command", || {
        here.store_path("local/inbox/alice").exists()
    });
}
