//! Mail is unconfirmed until the session's transcript shows that the model answered after it. Mail
//! that the model never got is shown again.

use serde_json::{Value, json};

use super::harness::alice_and_bob;
use crate::sandbox::{HookAnswer, Session, Shell, assert_contains};

fn record(kind: &str, uuid: &str, parent: &str) -> Value {
    json!({ "type": kind, "uuid": uuid, "parentUuid": parent })
}

fn hook_with_transcript(session: &Session, event: &str) -> HookAnswer {
    session.hook_with(
        event,
        json!({ "prompt": "go on", "transcript_path": session.transcript() }),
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
    bob.append_to_transcript(&[record("user", "first", "")]);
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
    bob.append_to_transcript(&[
        answer.as_record(),
        record("attachment", "other", "ours"),
        record("assistant", "reply", "other"),
    ]);
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn mail_in_a_blocked_prompt_is_shown_again_until_the_model_has_answered_after_it() {
    let Unconfirmed { bob, id, .. } = unconfirmed("");
    let again = hook_with_transcript(&bob, "UserPromptSubmit");
    assert_contains(&again.context, "again=\"repeat\">\nhello");
    assert_contains(&again.system_message, &id[..8]);

    let third = hook_with_transcript(&bob, "UserPromptSubmit");
    assert_eq!(third.bodies(), ["hello"]);

    bob.append_to_transcript(&[third.as_record(), record("assistant", "reply", "ours")]);
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn neither_a_reply_on_another_branch_nor_an_api_error_is_proof() {
    let mut error = record("assistant", "reply", "ours");
    error["isApiErrorMessage"] = json!(true);
    for last in [record("assistant", "reply", "first"), error] {
        let Unconfirmed { bob, answer, .. } = unconfirmed("");
        bob.append_to_transcript(&[answer.as_record(), last]);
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
    bob.append_to_transcript(&[answer.as_record(), record("assistant", "reply", "ours")]);
    assert!(hook_with_transcript(&bob, "UserPromptSubmit").is_silent());
}

#[test]
fn a_missing_empty_or_unrecognised_transcript_leaves_the_proof_to_the_turn() {
    let (alice, bob) = alice_and_bob();
    for make in [
        "true",
        ": >",
        "echo 'not JSON' >",
        "echo '{\"kind\":1}' >",
        "mkfifo",
        "mkdir",
    ] {
        alice.ok(&format!("rm -rf ~/{0}.jsonl; {make} ~/{0}.jsonl", bob.id));
        alice.send("bob hello");
        for turn_end in ["StopFailure", "Stop"] {
            let answer = hook_with_transcript(&bob, "UserPromptSubmit");
            assert_eq!(answer.bodies(), ["hello"], "{make}");
            hook_with_transcript(&bob, turn_end);
        }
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
    bob.hook("Stop");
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
