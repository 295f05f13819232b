//! Getting the person's attention.

use serde_json::{Value, json};

use super::harness::alice_and_bob;
use crate::sandbox::{HookAnswer, Session, assert_contains, wait_for, wait_until};

/// The call that an idle client makes when its bell rings, to show alerts for a moment.
fn flash_alerts(session: &Session) -> HookAnswer {
    session.call_hook(&["--alerts"], &session.payload("FileChanged", json!({})))
}

#[test]
fn mail_to_human_shows_on_one_screen_and_costs_no_tokens() {
    let (alice, bob) = alice_and_bob();
    let carol = alice.session("carol");
    let headless = alice.named("dave").start_client(&["-p"]);
    headless.hook("SessionStart");
    alice.send("human 'which database?'");

    assert!(headless.prompt().is_silent());
    assert!(!bob.bell_wakes());
    let answer = bob.prompt();
    assert_contains(
        &answer.system_message,
        "mail for you from alice: which database?",
    );
    assert_eq!(answer.context, "");
    assert!(carol.prompt().is_silent());
}

#[test]
fn an_alert_that_an_idle_screen_only_flashed_is_shown_again_at_the_next_turn() {
    let (alice, bob) = alice_and_bob();
    alice.send("human first");
    wait_until("the idle session is rung", || {
        alice
            .store_path(&format!("local/bells/{}/ring", bob.id))
            .exists()
    });
    alice.send("human second");

    let flashed = flash_alerts(&bob);
    assert_eq!(flashed.code, 0, "{flashed:?}");
    assert_eq!(flashed.system_message.lines().count(), 1, "{flashed:?}");
    assert_contains(&flashed.system_message, "and 1 more");
    assert_eq!(bob.prompt().system_message.lines().count(), 2);
    assert!(flash_alerts(&bob).is_silent());
}

#[test]
fn an_alert_for_mail_that_is_read_already_is_dropped() {
    let (alice, bob) = alice_and_bob();
    alice.send("human 'which database?'");
    alice
        .with_env("CLAUDECODE", "")
        .with_env("CLAUDE_CODE_SESSION_ID", "")
        .ok("msg inbox --as human");
    assert!(bob.prompt().is_silent());
}

#[test]
fn the_notify_command_gets_the_message_as_data() {
    let (alice, _bob) = alice_and_bob();
    alice.ok("msg config notify.command 'tee \"../an alert\"'");
    let body = "$(touch pwned); `touch pwned` \" ; touch pwned";
    alice.run_with_stdin("msg send human", body).ok();

    let alert: Value = wait_for("the command has run", || {
        serde_json::from_slice(&std::fs::read(alice.path("../an alert")).ok()?).ok()
    });

    assert_eq!(alert["message"]["body"], json!(body));
    assert_eq!(alert["message"]["from"], "alice");
    assert_contains(alert["text"].as_str().unwrap(), "mail for you");
    assert!(!alice.path("pwned").exists());
}

#[test]
fn a_notify_command_that_fails_is_logged_and_harms_nothing() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg config notify.command no-such-program && msg send human hello");
    let log = || std::fs::read_to_string(alice.store_path("local/hook.log")).unwrap_or_default();
    wait_until("the failure is logged", || log().contains("notify.command"));
    assert_contains(&bob.prompt().system_message, "hello");
}
