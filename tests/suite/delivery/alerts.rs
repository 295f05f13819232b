//! Getting the person's attention.

use serde_json::{Value, json};

use super::{assert_contains, with_bob};
use crate::sandbox::{Answer, Session, eventually, until};

fn idle_screen(session: &Session) -> Answer {
    session.call_hook(&["--alerts"], &session.payload("FileChanged", json!({})))
}

#[test]
fn mail_to_human_shows_on_one_screen_and_costs_no_tokens() {
    let (alice, bob) = with_bob();
    let (carol, headless) = (alice.session("carol"), alice.named("dave").client(&["-p"]));
    headless.hook("SessionStart");
    alice.send("human 'which database?'");

    assert!(headless.prompt().is_silent() && !bob.bell());
    let answer = bob.prompt();
    assert_contains(&answer.note, "mail for you from alice: which database?");
    assert_eq!(answer.context, "");
    assert!(carol.prompt().is_silent());
}

#[test]
fn an_alert_that_an_idle_screen_only_flashed_is_shown_again_at_the_next_turn() {
    let (alice, bob) = with_bob();
    alice.send("human first");
    until("the idle session is rung", || {
        alice
            .store(&format!("local/bells/{}/ring", bob.id))
            .exists()
    });
    alice.send("human second");

    let flashed = idle_screen(&bob);
    assert!(
        flashed.code == 0 && flashed.note.lines().count() == 1,
        "{flashed:?}"
    );
    assert_contains(&flashed.note, "and 1 more");
    assert_eq!(bob.prompt().note.lines().count(), 2);
    assert!(idle_screen(&bob).is_silent());
}

#[test]
fn an_alert_for_mail_that_is_read_already_is_dropped() {
    let (alice, bob) = with_bob();
    alice.send("human 'which database?'");
    alice
        .with_env("CLAUDECODE", "")
        .with_env("CLAUDE_CODE_SESSION_ID", "")
        .ok("msg inbox --as human");
    assert!(bob.prompt().is_silent());
}

#[test]
fn the_notify_command_gets_the_message_as_data() {
    let (alice, _bob) = with_bob();
    alice.ok("msg config notify.command 'tee \"../an alert\"'");
    let body = "$(touch pwned); `touch pwned` \" ; touch pwned";
    alice.feed("msg send human", body).ok();

    let alert: Value = eventually("the command has run", || {
        serde_json::from_slice(&std::fs::read(alice.path("../an alert")).ok()?).ok()
    });

    assert_eq!(
        (&alert["message"]["body"], &alert["message"]["from"]),
        (&json!(body), &json!("alice"))
    );
    assert_contains(alert["text"].as_str().unwrap(), "mail for you");
    assert!(!alice.path("pwned").exists());
}

#[test]
fn a_notify_command_that_fails_is_logged_and_harms_nothing() {
    let (alice, bob) = with_bob();
    alice.ok("msg config notify.command no-such-program && msg send human hello");
    let log = || std::fs::read_to_string(alice.store("local/hook.log")).unwrap_or_default();
    until("the failure is logged", || log().contains("notify.command"));
    assert_contains(&bob.prompt().note, "hello");
}
