//! What one machine knows of the sessions on another.

use serde_json::{Value, json};

use super::{automatic_pair, count_pushes, pair};
use crate::sandbox::Place;

fn seen_from(place: &Place, name: &str) -> Value {
    place.ok("msg sync");
    place
        .json("who")
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .cloned()
        .unwrap_or_default()
}

#[test]
fn who_shows_each_state_with_its_age_and_the_audit_trail_gets_no_commit() {
    let (remote, here, there) = pair();
    let bob = seen_from(&here, "bob");
    assert_eq!(
        (&bob["live"], &bob["state"], &bob["as_of"]),
        (&json!(null), &json!("remote"), &json!(null))
    );

    let mut bob = there.session("bob");
    there.ok("msg sync");
    let trail = remote.ok("git rev-parse agent-mail");
    let expect = |state: &str, is_live: bool| {
        there.ok("msg sync");
        let bob = seen_from(&here, "bob");
        assert_eq!(
            (&bob["state"], &bob["live"], &bob["machine"]),
            (&json!(state), &json!(is_live), &json!("there"))
        );
        assert!(bob["as_of"].is_string() && bob["remote"] == true, "{bob}");
        here.run("msg who").ok().prints(&format!("{state}, as of "));
    };
    expect("idle", true);
    bob.prompt();
    expect("working", true);
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    expect("blocked", true);
    bob.kill();
    expect("gone", false);
    assert_eq!(remote.ok("git rev-parse agent-mail"), trail);
    here.run("msg send bob hi")
        .ok()
        .prints("bob (queued for there)");
}

#[test]
fn it_travels_by_itself_even_for_a_killed_session_and_nothing_is_pushed_while_nothing_changes() {
    let (_remote, here, there) = automatic_pair();
    let mut bob = there.session("bob");
    there.fast_forward_until("bob is idle", || seen_from(&here, "bob")["state"] == "idle");
    let pushes = count_pushes(&there);
    there.ok("git config remote.origin.uploadpack \"echo >>$PWD/.git/fetches; git-upload-pack\" && : >.git/fetches");
    there.fast_forward_until("it has polled a few times", || {
        there.read(".git/fetches").len() >= 4
    });
    there.ok("msg sync");
    assert_eq!(pushes(), 0);
    bob.kill();
    there.fast_forward_until("bob has gone", || {
        seen_from(&here, "bob")["state"] == "gone"
    });
}

#[test]
fn a_presence_that_is_not_signed_by_its_machine_is_not_believed() {
    let (remote, here, there) = pair();
    let _bob = there.session("bob");
    there.ok("msg sync");
    remote.ok(
        "for ref in $(git for-each-ref --format='%(refname)' refs/agent-mail-machines); do
                   git log -1 --format=%B $ref | sed s/idle/working/ >text
                   git update-ref $ref $(git commit-tree -F text -p $ref^ $ref^{tree})
               done",
    );
    assert_eq!(seen_from(&here, "bob")["state"], "remote");
}

#[test]
fn an_uninstall_takes_back_what_was_said() {
    let (_remote, here, there) = pair();
    let _bob = there.session("bob");
    there.ok("msg sync");
    assert_eq!(seen_from(&here, "bob")["live"], true);
    there.ok("msg uninstall");
    assert_ne!(seen_from(&here, "bob")["live"], true);
}
