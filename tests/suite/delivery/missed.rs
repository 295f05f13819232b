//! Mail with no proof may have been seen, or not. So its reader is told when it stops holding, and
//! is not shown it again once it is out of date.

use serde_json::json;

use super::harness::alice_and_bob;
use crate::sandbox::{MINUTE, Session, assert_contains};
use crate::sharing::harness::{Pair, pair};

/// Submits a prompt that the model never answers, and returns the context that came with it.
fn unanswered_prompt(session: &Session) -> String {
    let prompt = json!({ "prompt": "go", "transcript_path": null });
    session.hook_with("UserPromptSubmit", prompt).context
}

fn use_up_repeats(session: &Session) {
    for _ in 0..5 {
        unanswered_prompt(session);
    }
}

#[test]
fn whoever_has_missed_mail_is_told_when_it_is_retracted_or_forwarded() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg join carol --as carol");
    let news = alice.send("bob news");
    let cancelled = alice.assign("bob first");
    let forwarded = alice.assign("bob second");
    use_up_repeats(&bob);
    assert_eq!(alice.statuses(&news), ["pending"]);

    for id in [news, cancelled] {
        let confirmation = alice.ok(&format!("msg retract {id}"));
        assert_contains(&confirmation, "bob may have seen it, and will be told");
    }
    alice.ok(&format!("msg forward {forwarded} carol"));

    let context = unanswered_prompt(&bob);
    assert_eq!(context.matches("alice retracted").count(), 2, "{context}");
    assert_contains(&context, "Stop work on it");
}

#[test]
fn mail_that_has_expired_or_been_replaced_is_not_repeated() {
    let (alice, bob) = alice_and_bob();
    let command = alice.send("bob --type command --ttl 10m deploy");
    let status = alice.send("bob --type status building");
    assert_contains(&unanswered_prompt(&bob), "deploy");

    alice.pass_time(11 * MINUTE);
    alice.send("bob --type status built");

    let context = unanswered_prompt(&bob);
    assert_contains(&context, "built");
    assert!(!context.contains("deploy"), "{context}");
    assert!(!context.contains("building"), "{context}");
    assert_eq!(alice.statuses(&command), ["expired"]);
    assert_eq!(alice.statuses(&status), ["expired"]);
}

#[test]
fn mail_that_has_been_read_on_another_machine_does_not_come_back() {
    let Pair { here, there, .. } = pair();
    let bob = here.session("bob");
    here.send("--as alice bob put-back");
    use_up_repeats(&bob);
    let unconfirmed = here.send("--as alice bob unconfirmed");
    assert_contains(&unanswered_prompt(&bob), "unconfirmed");

    here.ok("msg sync");
    assert_contains(&there.ok("msg sync && msg inbox --as bob"), "put-back");
    there.ok(&format!("msg show {unconfirmed} --as bob && msg sync"));
    here.ok("msg sync");

    assert_eq!(unanswered_prompt(&bob), "");
    bob.before_tool();
    assert!(bob.hook("PostToolBatch").bodies().is_empty());
    assert_eq!(here.statuses(&unconfirmed), ["read"]);
}
