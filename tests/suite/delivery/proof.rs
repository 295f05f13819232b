//! Offering mail once more when the transcript shows that the model never got it.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::{assert_contains, with_bob};
use crate::sandbox::{Answer, Place, Session};

fn write(session: &Session, records: &[Value]) {
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(session.home().join(&session.id))
        .unwrap();
    records
        .iter()
        .for_each(|record| writeln!(file, "{record}").unwrap());
}

fn record(kind: &str, uuid: &str, parent: &str) -> Value {
    json!({ "type": kind, "uuid": uuid, "parentUuid": parent })
}

fn context(answer: &Answer) -> Value {
    let attachment = json!({ "type": "hook_additional_context", "content": [answer.context] });
    json!({ "type": "attachment", "uuid": "ours", "parentUuid": "first", "attachment": attachment })
}

fn call(session: &Session, event: &str) -> Answer {
    session.hook_with(
        event,
        json!({ "prompt": "go on", "transcript_path": session.home().join(&session.id) }),
    )
}

/// Bob has been offered one message with these arguments, in a transcript that is a real one.
fn offered(arguments: &str) -> (Place, Session, String, Answer) {
    let (alice, bob) = with_bob();
    write(&bob, &[record("user", "first", "")]);
    let id = alice.send(&format!("bob {arguments} hello"));
    let answer = call(&bob, "UserPromptSubmit");
    assert_eq!(answer.bodies(), ["hello"]);
    (alice, bob, id, answer)
}

#[test]
fn mail_that_the_model_answered_after_is_not_repeated() {
    let (_, bob, _, answer) = offered("");
    write(
        &bob,
        &[
            context(&answer),
            record("attachment", "other", "ours"),
            record("assistant", "reply", "other"),
        ],
    );
    assert!(call(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn mail_in_a_blocked_prompt_is_offered_once_more_and_no_more() {
    let (_, bob, id, _) = offered("");
    let again = call(&bob, "UserPromptSubmit");
    assert_contains(&again.context, "again=\"repeat\">\nhello");
    assert_contains(&again.note, &id[..8]);
    assert!(call(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn neither_a_reply_on_another_branch_nor_an_api_error_is_proof() {
    let mut error = record("assistant", "reply", "ours");
    error["isApiErrorMessage"] = json!(true);
    for last in [record("assistant", "reply", "first"), error] {
        let (_, bob, _, answer) = offered("");
        write(&bob, &[context(&answer), last]);
        assert_eq!(call(&bob, "UserPromptSubmit").bodies(), ["hello"]);
    }
}

#[test]
fn a_record_that_lags_behind_the_turns_end_causes_no_repeat() {
    let (_, bob, _, answer) = offered("");
    assert!(call(&bob, "PostToolBatch").is_silent() && call(&bob, "Stop").is_silent());
    write(
        &bob,
        &[context(&answer), record("assistant", "reply", "ours")],
    );
    assert!(call(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn a_missing_empty_or_unrecognised_transcript_counts_as_delivered() {
    let (alice, bob) = with_bob();
    for make in [
        "true",
        ": >",
        "echo 'not JSON' >",
        "echo '{\"kind\":1}' >",
        "mkfifo",
        "mkdir",
    ] {
        alice.ok(&format!("rm -rf ~/{0}; {make} ~/{0}", bob.id));
        alice.send("bob hello");
        assert_eq!(call(&bob, "UserPromptSubmit").bodies(), ["hello"], "{make}");
        assert!(call(&bob, "UserPromptSubmit").is_silent(), "{make}");
    }
}

#[test]
fn what_was_read_by_hand_since_is_not_repeated() {
    let (_, bob, id, _) = offered("");
    let shown = bob.ok(&format!("msg show {id}"));
    assert!(
        bob.hook_with(
            "PostToolBatch",
            json!({ "tool_calls": [{ "tool_response": shown }] })
        )
        .is_silent()
    );
    assert!(call(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn a_repeat_is_not_lost_to_a_wake_that_finds_the_session_paused() {
    let (alice, mut bob, _, _) = offered("");
    bob.hook_with("SessionEnd", json!({ "reason": "other" }));
    alice.ok("msg signal bob pause");
    bob.take_id("next");
    bob.hook("PostToolBatch");
    bob.wake();
    alice.ok("msg signal bob resume");
    assert_contains(&bob.wake().context, "again=\"repeat\">\nhello");
}

#[test]
fn the_next_session_is_shown_an_unproven_request_once() {
    let (_, mut bob, _, _) = offered("--type request");
    assert_eq!(bob.clear().bodies(), ["hello"]);
}

#[test]
fn mail_for_a_session_that_ended_before_any_prompt_goes_to_the_next() {
    let project = Place::project();
    project.send("bob hello");
    let mut first = project.named("bob").client(&[]);
    assert_eq!(call(&first, "SessionStart").bodies(), ["hello"]);
    first.kill();
    assert_contains(
        &call(&project.named("bob").client(&[]), "SessionStart").context,
        "again=\"repeat\">\nhello",
    );
}
