//! Mail that reached the model and got no answer.

use crate::harness::{Lab, assert_once, wait_for, wait_until};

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
    wait_until("alice to be told", || {
        let inbox = lab.msg("inbox --as alice").to_string();
        inbox.contains("has not answered")
    });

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
