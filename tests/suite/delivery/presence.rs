//! What `msg who` and the status line show of a session.

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::Shell;

#[test]
fn who_follows_a_session_through_every_state() {
    let (alice, mut bob) = alice_and_bob();
    let notice = |kind| json!({ "notification_type": kind });
    let steps = [
        ("UserPromptSubmit", json!({}), "working"),
        ("SessionStart", json!({ "source": "compact" }), "working"),
        ("Notification", notice("permission_prompt"), "blocked"),
        ("PostToolBatch", json!({}), "working"),
        ("Notification", notice("idle_prompt"), "idle"),
        ("StopFailure", json!({}), "failed"),
        ("Notification", notice("idle_prompt"), "failed"),
        ("PreToolUse", json!({}), "working"),
        ("Stop", json!({}), "idle"),
        ("SessionEnd", json!({}), "gone"),
        ("SessionStart", json!({ "source": "resume" }), "idle"),
    ];
    for (event, more, wanted) in steps {
        bob.hook_with(event, more);
        assert_eq!(state_of(&alice, "bob"), wanted, "after {event}");
    }
    bob.kill();
    assert_eq!(state_of(&alice, "bob"), "gone");
}

#[test]
fn a_subagents_permission_prompt_blocks_its_parent_only_until_it_is_answered() {
    let (alice, bob) = alice_and_bob();
    bob.before_tool();
    bob.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    assert_eq!(state_of(&alice, "bob"), "blocked");
    bob.hook_with("PostToolBatch", json!({ "agent_id": "a1" }));
    assert_eq!(state_of(&alice, "bob"), "working");
}

#[test]
fn the_end_of_an_older_process_with_the_same_id_does_not_end_the_session() {
    let (alice, older) = alice_and_bob();
    let mut newer = alice.named("bob").start_client(&[]);
    newer.set_id(&older.id);
    newer.hook_with("SessionStart", json!({ "source": "resume" }));
    older.hook("SessionEnd");
    assert_eq!(state_of(&alice, "bob"), "idle");
}

#[test]
fn the_status_line_shows_the_name_and_what_waits_and_takes_nothing() {
    let project = Shell::project();
    let bob = project.session("bob");
    let line = |payload: String| {
        project
            .run_with_stdin("cd / && msg statusline", payload)
            .ok()
            .stdout
    };
    let payload = bob.payload("", json!({})).to_string();
    assert_eq!(line(payload.clone()), "✉ bob\n");

    project.ok("msg send bob hello && msg signal bob pause && msg send human help --as alice");
    assert_eq!(line(payload), "✉ bob · 2 unread · paused · 1 for you\n");
    assert_eq!(project.pending("bob").len(), 2);

    for silent in [
        json!({ "session_id": "unknown", "cwd": project.dir }).to_string(),
        "{}".into(),
        "junk".into(),
    ] {
        assert_eq!(line(silent), "");
    }
}
