//! Sync that runs by itself.

use super::{automatic_pair, pair};
use crate::sandbox::{Place, each, eventually, until};

/// Whether a background process holds its lock.
fn has_background(place: &Place) -> bool {
    std::fs::File::open(place.store("local/locks/background"))
        .is_ok_and(|lock| lock.try_lock().is_err())
}

#[test]
fn two_live_sessions_converse_and_the_background_goes_with_them() {
    let (_remote, here, there) = automatic_pair();
    let (alice, mut bob) = (here.session("alice"), there.session("bob"));
    let asking = alice.start("msg ask bob 'which port?'");
    here.fast_forward_until("it reaches bob's prompt", || {
        bob.prompt().bodies() == ["which port?"]
    });
    bob.ok(&format!(
        "msg reply {} 8080",
        each(&bob.json("inbox --all"), "id")[0]
    ));
    here.fast_forward_to_end(asking).ok().prints("8080");

    assert!(has_background(&here) && has_background(&there));
    alice.hook("SessionEnd");
    bob.kill();
    here.fast_forward_until("both have gone", || {
        !has_background(&here) && !has_background(&there)
    });
    here.assert_healthy();
}

#[test]
fn outside_a_session_a_send_pushes_before_it_exits_and_an_ask_fetches() {
    let (remote, here, there) = automatic_pair();
    here.send("bob hi");
    remote.run("git log agent-mail").ok().prints("bob: hi");

    let asking = here.start("msg ask bob 'ready?' --as ci");
    let id = eventually("it comes", || {
        each(&there.run("msg wait --as bob --json").ok().json(), "id")
            .pop()
            .filter(|id| there.json(&format!("show {id}"))["type"] == "request")
    });
    there.ok(&format!("msg reply {id} yes --as bob"));
    here.fast_forward_to_end(asking).ok().prints("yes");
}

#[test]
fn an_unknown_recipient_is_looked_for_on_the_remote() {
    let (_remote, here, there) = pair();
    there.ok("msg join carol && msg sync");
    here.run("msg send carol hi").fails("no agent is named");
    here.ok("msg config sync.auto true && msg send carol hi");
    here.run("msg send nobody hi").fails("no agent is named");
}

#[test]
fn offline_loses_nothing_tells_everyone_and_is_retried() {
    let (remote, here, _there) = automatic_pair();
    here.ok("mv ../remote.git ../away.git");
    here.run("msg send bob one --as alice")
        .ok()
        .says("not yet pushed");
    here.run("msg send bob two --as alice --sync")
        .exits(1)
        .prints("sent")
        .says("not yet pushed");
    here.run("msg sent --as alice")
        .ok()
        .prints("not yet pushed")
        .says("the last sync failed");
    here.run("msg doctor").exits(1).prints("msg sync");

    let _alice = here.session("alice");
    here.ok("mv ../away.git ../remote.git");
    here.fast_forward_until("a retry pushes both", || {
        remote.ok("git log agent-mail").contains("bob: two")
    });
    until("that is noted", || {
        !here.ok("msg sent --as alice").contains("not yet pushed")
    });
}

#[test]
fn the_human_hears_when_the_background_cannot_sync() {
    let (_remote, here, _there) = automatic_pair();
    let alice = here.session("alice");
    here.ok("mv ../remote.git ../away.git");
    alice.run("msg send bob hi").ok();
    until("a hook says so", || {
        alice.prompt().note.contains("cannot be synced")
    });
}

#[test]
fn a_pull_of_one_branch_starts_a_sync() {
    let (_remote, here, there) = pair();
    there.ok("git pull -q && msg who");
    here.ok("msg send bob hi && msg sync");
    there.ok("msg config sync.auto true && git pull -q origin main");
    until("the mail comes", || there.pending("bob") == ["hi"]);
}

#[test]
fn a_repack_that_fails_does_not_cut_an_idle_session_off_from_the_remote() {
    let (_remote, here, there) = automatic_pair();
    let git = there.ok("command -v git");
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *--non-empty*) exit 1 ;; esac\nexec '{}' \"$@\"\n",
        git.trim()
    );
    super::git_hook(&there, "../broken/git", &script);
    here.fast_forward_until("no worker has the working git", || !has_background(&there));
    let _bob = there
        .with_programs(&there.at("../broken").dir)
        .session("bob");
    until("the worker runs", || has_background(&there));

    there.write(".git/agent-mail/local/chores/repack", ".");
    until("the repack fails", || {
        there.store("local/hook.log").exists()
    });
    here.send("bob 'after the failure'");

    here.fast_forward_until("the mail comes with no hook or command", || {
        there.store("local/inbox/bob").exists()
    });
}

#[test]
fn links_that_cannot_be_read_do_not_cut_an_idle_session_off_from_the_remote() {
    let (_remote, here, there) = automatic_pair();
    let _bob = there.session("bob");
    until("the worker runs", || has_background(&there));

    std::fs::create_dir(there.store("local/settings/links.json")).unwrap();
    until("the worker fails to read them", || {
        there.store("local/hook.log").exists()
    });
    here.send("bob 'after the failure'");

    here.fast_forward_until("the mail comes with no hook or command", || {
        there.store("local/inbox/bob").exists()
    });
}
