//! Without a transcript, mail is unconfirmed until a later hook call shows that the model answered.
//! `rules::unconfirmed` has tests of the many orders of events.

use serde_json::{Value, json};

use super::harness::{alice_and_bob, hook_of_client, with_bob_in_client};
use crate::sandbox::{MINUTE, Shell, assert_contains};

/// Whether a hook's answer shows the message, in whichever member its client reads.
fn shows_mail(answer: &Value) -> bool {
    answer.to_string().contains("\\nhello\\n")
}

#[test]
fn mail_outlasts_two_failed_turns_in_every_client_and_is_then_shown_no_more() {
    let no_text = json!({ "prompt_response": "[no response text]" });
    let model_error = json!({ "error_context": "model_call" });
    for (client, prompt, failure, details, finish) in [
        ("codex", "UserPromptSubmit", "Interrupt", json!({}), "Stop"),
        (
            "copilot",
            "UserPromptSubmit",
            "ErrorOccurred",
            model_error,
            "Stop",
        ),
        ("gemini", "BeforeAgent", "AfterAgent", no_text, "AfterAgent"),
        (
            "opencode",
            "UserPromptSubmit",
            "StopFailure",
            json!({}),
            "Stop",
        ),
        ("pi", "UserPromptSubmit", "StopFailure", json!({}), "Stop"),
        ("qwen", "UserPromptSubmit", "StopFailure", json!({}), "Stop"),
    ] {
        let project = Shell::project();
        let hook = |event, payload| hook_of_client(&project, client, event, payload).json;
        let typed = json!({ "prompt": "go", "submitted_prompt": "go" });
        project.send("bob hello");

        for _ in 0..2 {
            assert!(shows_mail(&hook(prompt, typed.clone())), "{client}");
            assert!(!shows_mail(&hook(failure, details.clone())), "{client}");
        }
        assert!(shows_mail(&hook(prompt, typed.clone())), "{client}");
        hook(finish, json!({}));

        assert!(!shows_mail(&hook(prompt, typed)), "{client}");
    }
}

#[test]
fn a_tool_call_is_proof_only_once_the_model_has_had_time_to_reply() {
    let project = with_bob_in_client("codex");
    let hook = |event| hook_of_client(&project, "codex", event, json!({}));
    project.send("bob first");
    assert_eq!(hook("PostToolUse").bodies(), ["first"]);

    project.pass_time(MINUTE);
    hook("PreToolUse");
    project.send("bob second");
    assert_eq!(hook("PostToolUse").bodies(), ["second"]);
    // The same reply has called two tools, and the second follows at once on any machine.
    project.set_clock_back(MINUTE);
    hook("PreToolUse");
    project.pass_time(2 * MINUTE);

    assert_eq!(hook("UserPromptSubmit").bodies(), ["second"]);
}

#[test]
fn mail_that_a_command_returned_is_shown_again_if_the_next_request_fails() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let tool_call = json!({ "tool_response": bob.ok("msg inbox") });
    let after_tool = bob.hook_with("PostToolBatch", json!({ "tool_calls": [tool_call] }));
    assert!(after_tool.is_silent());

    bob.hook("StopFailure");

    assert_eq!(bob.prompt().bodies(), ["hello"]);
}

#[test]
fn a_subagents_tool_call_proves_nothing_of_its_parents_mail() {
    let (alice, bob) = alice_and_bob();
    let prompt = json!({ "prompt": "go", "transcript_path": null });
    alice.send("bob hello");
    bob.hook_with("UserPromptSubmit", prompt.clone());

    bob.hook_with("PreToolUse", json!({ "agent_id": "helper" }));

    assert_eq!(
        bob.hook_with("UserPromptSubmit", prompt).bodies(),
        ["hello"]
    );
}

#[test]
fn copilot_gets_mail_behind_the_whole_prompt_even_if_another_hook_continued_the_turn() {
    let project = with_bob_in_client("copilot");
    let hook = |event, payload| hook_of_client(&project, "copilot", event, payload).json;
    project.send("bob hello");
    assert!(shows_mail(&hook("Stop", json!({}))));

    let text = "run the tests ".repeat(30_000);
    let answer = hook("UserPromptSubmit", json!({ "prompt": text }));

    let extended = answer["modifiedPrompt"].as_str().unwrap();
    assert_contains(extended.strip_prefix(&text).unwrap(), "\nhello\n");
    assert!(answer["additionalContext"].is_null());
}

#[test]
fn copilots_reply_is_no_proof_if_its_log_shows_a_prompt_without_the_mail() {
    const LOG: &str = "../home/.copilot/session-state/copilot/events.jsonl";
    let project = with_bob_in_client("copilot");
    let hook = |event| hook_of_client(&project, "copilot", event, json!({ "prompt": "go" })).json;
    project.write(LOG, "{\"type\":\"session.start\"}\n");
    let log_prompt = |text: &Value| {
        let record = json!({ "type": "user.message", "data": { "transformedContent": text } });
        project.write(LOG, format!("{}{record}\n", project.read(LOG)));
    };
    project.send("bob hello");

    // Another hook replaces our answer at each prompt.
    assert!(shows_mail(&hook("UserPromptSubmit")));
    log_prompt(&json!("the other hook's text"));
    hook("PreToolUse");
    assert!(shows_mail(&hook("PostToolUse")));
    assert!(!shows_mail(&hook("Stop")));

    project.send("bob hello");
    log_prompt(&hook("UserPromptSubmit")["modifiedPrompt"]);
    assert!(!shows_mail(&hook("Stop")));
    assert!(!shows_mail(&hook("UserPromptSubmit")));
}

#[test]
fn mail_does_not_continue_a_turn_of_copilots_that_a_hook_of_the_users_may_continue() {
    let project = with_bob_in_client("copilot");
    let payload = json!({ "prompt": "run the tests", "cwd": project.path(".") });
    let hook = |event| hook_of_client(&project, "copilot", event, payload.clone()).json;

    for file in [".github/hooks/tests.json", "../home/.copilot/settings.json"] {
        project.write(file, r#"{"hooks": {"agentStop": []}}"#);
        project.send("bob hello");

        assert!(hook("Stop").is_null(), "{file}");
        assert!(shows_mail(&hook("UserPromptSubmit")), "{file}");
        project.write(file, "{}");
    }
}

#[test]
fn mail_whose_repeats_are_used_up_is_pending_again_until_the_model_answers() {
    let (alice, bob) = alice_and_bob();
    let prompt = json!({ "prompt": "go", "transcript_path": null });
    let submit = || bob.hook_with("UserPromptSubmit", prompt.clone());
    let news = alice.send("bob news");
    let task = alice.assign("bob work");

    for _ in 0..4 {
        assert_eq!(submit().bodies(), ["news", "work"]);
    }
    assert!(submit().bodies().is_empty());

    assert_eq!(alice.statuses(&news), ["pending"]);
    assert_eq!(alice.statuses(&task), ["pending"]);
    assert_contains(
        &alice.ok(&format!("msg show {news}")),
        "no sign that the model",
    );
    assert!(submit().bodies().is_empty());
    assert!(!bob.bell_wakes());

    // The mail is in the history, and needs nothing that this machine remembers.
    assert_eq!(alice.pending("bob"), ["news", "work"]);

    // The new receipts count, though they seem older than those that were taken back.
    alice.set_clock_back(60 * MINUTE);
    bob.before_tool();
    assert_eq!(bob.hook("PostToolBatch").bodies(), ["news", "work"]);
    assert_eq!(alice.statuses(&news), ["delivered"]);
    assert_eq!(alice.statuses(&task), ["delivered"]);
}
