//! What one machine knows of the sessions on another.

use serde_json::{Value, json};

use crate::sandbox::Shell;
use crate::sharing::harness::{Pair, PushCounter, automatic_pair, pair};

/// Syncs, and returns a name's row of `msg who`, or null.
fn seen_from(shell: &Shell, name: &str) -> Value {
    shell.ok("msg sync");
    shell
        .json("who")
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .cloned()
        .unwrap_or_default()
}

/// Syncs bob's machine, `there`, and asserts what `here` then shows of bob.
#[track_caller]
fn assert_bob_is_reported(here: &Shell, there: &Shell, state: &str, is_live: bool) {
    there.ok("msg sync");
    let bob = seen_from(here, "bob");
    assert_eq!(bob["state"], state);
    assert_eq!(bob["live"], is_live);
    assert_eq!(bob["machine"], "there");
    assert!(bob["as_of"].is_string(), "{bob}");
    assert_eq!(bob["remote"], true, "{bob}");
    here.run("msg who")
        .ok()
        .stdout_has(&format!("{state}, as of "));
}

#[test]
fn who_shows_each_state_with_its_age_and_the_audit_trail_gets_no_commit() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let bob = seen_from(&here, "bob");
    assert_eq!(bob["live"], json!(null));
    assert_eq!(bob["state"], "remote");
    assert_eq!(bob["as_of"], json!(null));

    let mut bob = there.session("bob");
    there.ok("msg sync");
    let trail = remote.ok("git rev-parse agent-mail");
    assert_bob_is_reported(&here, &there, "idle", true);
    bob.prompt();
    assert_bob_is_reported(&here, &there, "working", true);
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    assert_bob_is_reported(&here, &there, "blocked", true);
    bob.kill();
    assert_bob_is_reported(&here, &there, "gone", false);
    assert_eq!(remote.ok("git rev-parse agent-mail"), trail);
    here.run("msg send bob hi")
        .ok()
        .stdout_has("bob (queued for there)");
}

#[test]
fn presence_is_pushed_by_itself_even_for_a_killed_session_and_only_when_it_changes() {
    let Pair { here, there, .. } = automatic_pair();
    let mut bob = there.session("bob");
    there.fast_forward_until("bob is idle", || seen_from(&here, "bob")["state"] == "idle");
    // The first report may have left before the last event of the session's start.
    there.ok("msg sync");
    let pushes = PushCounter::start(&there);
    there.ok(
        "git config remote.origin.uploadpack \"echo >>$PWD/.git/fetches; git-upload-pack\" && \
         : >.git/fetches",
    );
    there.fast_forward_until("it has polled a few times", || {
        there.read(".git/fetches").len() >= 4
    });
    there.ok("msg sync");
    assert_eq!(pushes.count(), 0);
    bob.kill();
    there.fast_forward_until("bob has gone", || {
        seen_from(&here, "bob")["state"] == "gone"
    });
}

#[test]
fn a_presence_that_is_not_signed_by_its_machine_is_not_believed() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let _bob = there.session("bob");
    there.ok("msg sync");
    remote.ok(
        "for ref in $(git for-each-ref --format='%(refname)' refs/agent-mail-machines/heads); do
                   git log -1 --format=%B $ref | sed s/idle/working/ >text
                   git update-ref $ref $(git commit-tree -F text -p $ref^ $ref^{tree})
               done",
    );
    assert_eq!(seen_from(&here, "bob")["state"], "remote");
}

#[test]
fn an_uninstall_withdraws_the_machines_presence() {
    let Pair { here, there, .. } = pair();
    let _bob = there.session("bob");
    there.ok("msg sync");
    assert_eq!(seen_from(&here, "bob")["live"], true);
    there.ok("msg uninstall");
    assert_ne!(seen_from(&here, "bob")["live"], true);
}
