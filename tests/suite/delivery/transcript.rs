//! Mail is unconfirmed until the session's transcript shows that the model answered after it. Mail
//! that the model never got is shown once more.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use super::harness::alice_and_bob;
use crate::sandbox::{HookAnswer, Session, Shell, assert_contains};

fn append_to_transcript(session: &Session, records: &[Value]) {
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(session.home().join(&session.id))
        .unwrap();
    for record in records {
        writeln!(file, "{record}").unwrap();
    }
}

fn record(kind: &str, uuid: &str, parent: &str) -> Value {
    json!({ "type": kind, "uuid": uuid, "parentUuid": parent })
}

/// The record in which the client saves a hook's output.
fn hook_record(answer: &HookAnswer) -> Value {
    let attachment = json!({ "type": "hook_additional_context", "content": [answer.context] });
    json!({ "type": "attachment", "uuid": "ours", "parentUuid": "first", "attachment": attachment })
}

fn hook_with_transcript(session: &Session, event: &str) -> HookAnswer {
    session.hook_with(
        event,
        json!({ "prompt": "go on", "transcript_path": session.home().join(&session.id) }),
    )
}

/// One message that a hook has printed for bob, whose transcript does not show it yet.
struct Unconfirmed {
    alice: Shell,
    bob: Session,
    id: String,
    answer: HookAnswer,
}

/// Sends the message with these arguments. The transcript gets a first record, so that the hook
/// recognises its format.
fn unconfirmed(arguments: &str) -> Unconfirmed {
    let (alice, bob) = alice_and_bob();
    append_to_transcript(&bob, &[record("user", "first", "")]);
    let id = alice.send(&format!("bob {arguments} hello"));
    let answer = hook_with_transcript(&bob, "UserPromptSubmit");
    assert_eq!(answer.bodies(), ["hello"]);
    Unconfirmed {
        alice,
        bob,
        id,
        answer,
    }
}

#[test]
fn mail_that_the_model_answered_after_is_not_repeated() {
    let Unconfirmed { bob, answer, .. } = unconfirmed("");
    append_to_transcript(
        &bob,
        &[
            hook_record(&answer),
            record("attachment", "other", "ours"),
            record("assistant", "reply", "other"),
        ],
    );
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn mail_in_a_blocked_prompt_is_shown_once_more_and_no_more() {
    let Unconfirmed { bob, id, .. } = unconfirmed("");
    let again = hook_with_transcript(&bob, "UserPromptSubmit");
    assert_contains(&again.context, "again=\"repeat\">\nhello");
    assert_contains(&again.system_message, &id[..8]);
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn neither_a_reply_on_another_branch_nor_an_api_error_is_proof() {
    let mut error = record("assistant", "reply", "ours");
    error["isApiErrorMessage"] = json!(true);
    for last in [record("assistant", "reply", "first"), error] {
        let Unconfirmed { bob, answer, .. } = unconfirmed("");
        append_to_transcript(&bob, &[hook_record(&answer), last]);
        assert_eq!(
            hook_with_transcript(&bob, "UserPromptSubmit").bodies(),
            ["hello"]
        );
    }
}

#[test]
fn a_record_that_lags_behind_the_turns_end_causes_no_repeat() {
    let Unconfirmed { bob, answer, .. } = unconfirmed("");
    assert!(hook_with_transcript(&bob, "PostToolBatch").is_silent());
    assert!(hook_with_transcript(&bob, "Stop").is_silent());
    append_to_transcript(
        &bob,
        &[hook_record(&answer), record("assistant", "reply", "ours")],
    );
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn a_missing_empty_or_unrecognised_transcript_counts_as_delivered() {
    let (alice, bob) = alice_and_bob();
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
        assert_eq!(
            hook_with_transcript(&bob, "UserPromptSubmit").bodies(),
            ["hello"],
            "{make}"
        );
        assert!(
            hook_with_transcript(&bob, "UserPromptSubmit").is_silent(),
            "{make}"
        );
    }
}

#[test]
fn what_was_read_by_hand_since_is_not_repeated() {
    let Unconfirmed { bob, id, .. } = unconfirmed("");
    let shown = bob.ok(&format!("msg show {id}"));
    assert!(
        bob.hook_with(
            "PostToolBatch",
            json!({ "tool_calls": [{ "tool_response": shown }] })
        )
        .is_silent()
    );
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn a_repeat_is_not_lost_to_a_wake_that_finds_the_session_paused() {
    let Unconfirmed { alice, mut bob, .. } = unconfirmed("");
    bob.hook_with("SessionEnd", json!({ "reason": "other" }));
    alice.ok("msg signal bob pause");
    bob.set_id("next");
    bob.hook("PostToolBatch");
    bob.wake();
    alice.ok("msg signal bob resume");
    assert_contains(&bob.wake().context, "again=\"repeat\">\nhello");
}

#[test]
fn the_next_session_is_shown_an_unconfirmed_request_once() {
    let Unconfirmed { mut bob, .. } = unconfirmed("--type request");
    assert_eq!(bob.clear().bodies(), ["hello"]);
}

#[test]
fn mail_for_a_session_that_ended_before_any_prompt_goes_to_the_next() {
    let project = Shell::project();
    project.send("bob hello");
    let mut first = project.named("bob").start_client(&[]);
    assert_eq!(
        hook_with_transcript(&first, "SessionStart").bodies(),
        ["hello"]
    );
    first.kill();
    assert_contains(
        &hook_with_transcript(&project.named("bob").start_client(&[]), "SessionStart").context,
        "again=\"repeat\">\nhello",
    );
}
