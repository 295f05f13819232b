//! Mail that was printed but never reached the model, or reached it and got no answer.

use std::sync::mpsc;

use crate::harness::hooks::Hook;
use crate::harness::{Lab, Step, assert_contains, assert_once, wait_for, wait_until};

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_in_a_blocked_prompt_is_shown_once_more() {
    let lab = Lab::with_mail();
    let block = r#"case $input in *forbidden*) echo '{"decision":"block","reason":"not that one"}' ;; esac"#;
    Hook::running(&lab, block).install(&lab, lab.claude_settings(), "UserPromptSubmit");
    let bob = lab.idle_bob();
    let id = lab.send("bob --priority low 'easily lost'");

    bob.submit("a forbidden prompt");
    bob.expect("not that one");
    assert_eq!(lab.status_of(&id), "delivered");
    bob.press("C-u");
    lab.chat(&bob, "bob", "a better prompt");
    lab.chat(&bob, "bob", "a third prompt");

    assert_contains(
        &lab.api.turns()[1].new_text(),
        "again=\"repeat\">\neasily lost",
    );
    assert_once(&lab.conversation(), "easily lost");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_in_a_prompt_that_esc_took_back_is_shown_once_more() {
    let lab = Lab::with_mail();
    let bob = lab.idle_bob();
    let (release, held) = mpsc::channel::<()>();
    lab.api.script([Step::with(move |_| {
        Step::say(&format!("{:?}", held.recv()))
    })]);
    lab.send("bob --priority low 'easily lost'");
    bob.submit("never mind");
    lab.api.wait_for_text("easily lost");

    bob.press("Escape");
    wait_until("the reply to be given up", || {
        !bob.screen().contains("esc to interrupt")
    });
    bob.press("C-u");
    lab.chat(&bob, "bob", "a better prompt");

    assert_contains(
        &lab.api.turns()[2].new_text(),
        "again=\"repeat\">\neasily lost",
    );
    assert_once(&lab.conversation(), "easily lost");
    drop(release);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_ignored_request_is_retried_then_urgent_then_the_humans_to_see() {
    let lab = Lab::with_mail();
    lab.sh("msg config escalate.after 3s && msg config notify.command 'tee ../alert.json'")
        .success();
    let bob = lab.idle_bob();

    let id = lab.send("bob --type request 'is it ready?'");

    bob.expect(&format!("bob has not answered {}", &id[..8]));
    let text = lab.conversation();
    let [retry, urgent] = ["retry", "urgent"].map(|mark| {
        text.find(&format!("again=\"{mark}\""))
            .unwrap_or_else(|| panic!("no {mark} in {text}"))
    });
    assert!(retry < urgent);
    assert_once(&text, "again=\"urgent\"");
    let alert = wait_for("the notify command", || {
        let bytes = std::fs::read(lab.root.join("alert.json")).ok()?;
        serde_json::from_slice::<serde_json::Value>(&bytes).ok()
    });
    assert_eq!(alert["message"]["id"], id);
    assert_contains(&lab.msg("inbox --as alice").to_string(), "has not answered");

    wait_until("the idle client to drop the line", || {
        !bob.screen().contains("has not answered")
    });
    lab.send("human 'which database?'");
    bob.expect("mail for you from alice: which database?");
    lab.chat(&bob, "bob", "carry on");
    bob.expect("has not answered");
    assert_eq!(
        lab.conversation().matches("again=").count(),
        text.matches("again=").count()
    );
    lab.assert_no_failures();
}
