//! Which name a session has, and for how long.

use serde_json::json;

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{Session, Shell, assert_contains, pluck};

#[track_caller]
fn whoami(shell: &Shell) -> String {
    shell.json("whoami")["name"].as_str().unwrap().to_owned()
}

/// A new session, whose first hook call has these members added to its payload.
fn start_session(shell: &Shell, more: serde_json::Value) -> Session {
    let session = shell.start_client(&[]);
    session.hook_with("SessionStart", more);
    session
}

#[test]
fn a_new_session_is_named_by_the_variable_or_else_by_its_title_or_else_at_random() {
    let project = Shell::project();
    let titled = json!({ "session_title": "Code Reviewer" });
    assert_eq!(
        whoami(&start_session(&project.named("Bob"), titled.clone())),
        "bob"
    );
    assert_eq!(whoami(&start_session(&project, titled)), "code-reviewer");
    let one = start_session(&project, json!({}));
    let two = start_session(&project, json!({ "session_title": "all" }));
    assert!(whoami(&one) != whoami(&two));
    assert!(whoami(&two) != "all");
    assert_eq!(whoami(&one.named("other")), "other");
    assert_eq!(whoami(&project), "pat");
}

#[test]
fn a_bad_name_in_the_variable_is_reported_and_the_session_still_works() {
    let project = Shell::project();
    for bad in ["../x", "human"] {
        let session = project.named(bad).start_client(&[]);
        let answer = session.hook("SessionStart");
        assert_contains(&answer.system_message, "AGENT_MAIL_NAME was not used");
        assert_contains(&answer.context, &format!("is \"{}\"", whoami(&session)));
    }
}

#[test]
fn a_name_survives_compaction_clear_and_resume() {
    let project = Shell::project();
    for join in ["true", "msg join carol"] {
        let mut session = start_session(&project, json!({}));
        session.ok(join);
        let before = whoami(&session);
        session.hook_with("SessionStart", json!({ "source": "compact" }));
        session.clear();
        session.clear();
        assert_eq!(whoami(&session), before);
        session.kill();

        let mut resumed = project.start_client(&[]);
        resumed.set_id(&session.id);
        resumed.hook_with("SessionStart", json!({ "source": "resume" }));
        project.send(&format!("{before} hello"));
        assert_eq!(resumed.prompt().bodies(), ["hello"]);
    }
}

#[test]
fn clear_in_one_session_does_not_take_the_name_of_another() {
    let project = Shell::project();
    let mut one = start_session(&project, json!({}));
    let two = start_session(&project, json!({}));
    let before = whoami(&one);
    two.hook_with("SessionEnd", json!({ "reason": "clear" }));
    one.clear();
    assert_eq!(whoami(&one), before);
}

#[test]
fn a_name_in_use_gives_a_variant_and_take_overrides() {
    let (alice, bob) = alice_and_bob();
    let fork = alice.named("bob").start_client(&[]);
    let answer = fork.hook_with("SessionStart", json!({ "source": "fork" }));
    assert_contains(&answer.system_message, "this session is \"bob-2\"");
    alice.send("bob first");
    assert!(fork.prompt().is_silent());

    fork.ok("msg join bob --take");

    assert_eq!(fork.prompt().bodies(), ["first"]);
    alice.send("bob second");
    let displaced = bob.prompt();
    assert_contains(&displaced.context, "Another session took the name \"bob\"");
    assert!(displaced.bodies().is_empty());
    assert!(whoami(&bob) != "bob");
}

#[test]
fn a_resumed_session_does_not_drain_the_inbox_of_its_names_new_holder() {
    let (alice, mut first) = alice_and_bob();
    first.kill();
    let second = alice.session("bob");
    alice.send("bob hello");
    let mut resumed = alice.start_client(&[]);
    resumed.set_id(&first.id);
    assert!(
        resumed
            .hook_with("SessionStart", json!({ "source": "resume" }))
            .bodies()
            .is_empty()
    );
    assert_eq!(second.prompt().bodies(), ["hello"]);
}

#[test]
fn whoever_takes_a_name_is_shown_its_mail_open_requests_and_reservations() {
    let (alice, mut first) = alice_and_bob();
    alice.send("bob --type request open");
    first.prompt();
    first.ok("msg reserve 'src/**'");
    first.kill();
    alice.send("bob waiting");

    let answer = alice.named("bob").start_client(&[]).hook("SessionStart");

    assert_eq!(answer.bodies(), ["open", "waiting"]);
    assert_contains(&answer.context, "reservations on src/**");
}

#[test]
fn a_generated_name_leaves_no_trace_until_it_sends() {
    let project = Shell::project();
    let history = || project.ok("msg who >/dev/null && git -C .agent-mail log --format=%s");
    let before = history();
    let mut session = start_session(&project, json!({}));
    session.prompt();
    session.ok("msg inbox && msg who");
    session.clear();
    assert_eq!(history(), before);
    session.send("bob hello");
    assert_contains(&history(), &format!("{} joined", whoami(&session)));

    let throw_away = start_session(&project, json!({}));
    let gone = whoami(&throw_away);
    throw_away.hook("SessionEnd");
    assert!(!pluck(&project.json("who"), "name").contains(&gone));
}

#[test]
fn a_run_with_agent_mail_off_stays_out_altogether() {
    let project = Shell::project();
    project.send("bob hello");
    let off = project
        .named("bob")
        .with_env("AGENT_MAIL", "off")
        .start_client(&[]);
    assert!(off.hook("SessionStart").is_silent());
    assert!(off.prompt().is_silent());
    off.run("msg inbox").fails("off");
    assert_eq!(state_of(&project, "bob").as_str(), "offline");
    assert_eq!(project.pending("bob").len(), 1);
}

#[test]
fn a_session_that_has_left_gets_no_mail_until_it_joins_again() {
    let (alice, mut bob) = alice_and_bob();
    bob.ok("msg leave");
    alice.send("bob hello");
    assert!(!bob.bell_wakes());
    assert!(bob.prompt().is_silent());
    assert!(bob.clear().context.is_empty());
    bob.ok("msg join bob");
    assert_eq!(bob.prompt().bodies(), ["hello"]);
}

#[test]
fn an_inherited_pid_is_not_taken_for_a_nested_clients_own() {
    let (alice, mut outer) = alice_and_bob();
    let payload =
        json!({ "hook_event_name": "SessionStart", "session_id": "inner", "cwd": alice.dir });
    outer.named("inner").call_hook(&[], &payload);
    outer.kill();
    assert_eq!(
        [state_of(&alice, "bob"), state_of(&alice, "inner")],
        ["gone", "idle"]
    );
}

#[test]
fn an_agent_on_a_terminal_is_still_no_person() {
    let (alice, bob) = alice_and_bob();
    bob.on_terminal("msg send alice --as pat hello", "").ok();
    assert_eq!(alice.json("inbox")[0]["by"], "agent");
}

#[test]
fn the_primer_names_the_lead_and_is_for_sessions_only() {
    let project = Shell::project()
        .with_env("AGENT_MAIL_LEAD", "alice")
        .named("bob");
    assert_eq!(
        project
            .run_with_stdin("hook-prompt", r#"{"hook_event_name":"SessionStart"}"#)
            .ok()
            .stdout,
        ""
    );
    assert_contains(
        &project.start_client(&[]).hook("SessionStart").context,
        "take tasks from \"alice\"",
    );
}
