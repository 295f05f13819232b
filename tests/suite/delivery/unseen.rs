//! Mail is used up only on a path that reaches the model.

use serde_json::{Value, json};

use super::harness::{alice_and_bob, hook_of_client, with_bob_in_client};
use crate::sandbox::{HookAnswer, Session, Shell, assert_contains, wait_until};

/// Runs a command as the session's shell tool does, with the hook after it.
fn run_tool(session: &Session, command: &str) -> HookAnswer {
    let call = json!({
        "tool_name": "Bash",
        "tool_input": { "command": command },
        "tool_response": session.ok(command),
    });
    session.hook_with("PostToolBatch", json!({ "tool_calls": [call] }))
}

#[test]
fn what_a_pipe_cut_from_a_commands_output_is_shown_again_and_the_rest_is_not() {
    for (command, again) in [
        ("msg inbox", vec![]),
        ("msg inbox --json", vec![]),
        ("msg inbox | head -6", vec!["two\nlines"]),
        ("msg inbox | tail -4", vec!["first\nmessage"]),
        ("msg wait >/dev/null", vec!["first\nmessage", "two\nlines"]),
    ] {
        let (alice, bob) = alice_and_bob();
        alice.ok("msg send bob 'first\nmessage' && msg send bob 'two\nlines'");
        assert_eq!(run_tool(&bob, command).bodies(), again, "{command}");
        assert!(bob.hook("Stop").is_silent(), "{command}");
        assert!(bob.prompt().is_silent(), "{command}");
    }
}

#[test]
fn an_answer_that_is_printed_after_its_tool_call_has_ended_is_shown_again() {
    let (alice, bob) = alice_and_bob();
    bob.before_tool();
    let asking = bob.start("msg ask alice 'which port?'");
    let question = alice.json("wait");
    bob.hook_with(
        "PostToolBatch",
        json!({ "tool_calls": [{ "tool_response": "still running" }] }),
    );
    bob.hook("Stop");
    alice.ok(&format!(
        "msg reply {} 8080",
        question[0]["id"].as_str().unwrap()
    ));
    asking.finish().ok();
    assert_eq!(bob.prompt().bodies(), ["8080"]);
}

#[test]
fn mail_that_a_background_command_takes_still_wakes_the_session() {
    let alice = Shell::project().named("alice");
    let bob = alice.named("bob").start_client(&[]);
    alice.write("../transcript", "{}\n");
    bob.hook_with(
        "SessionStart",
        json!({ "transcript_path": alice.path("../transcript") }),
    );
    alice.send("bob hello");
    bob.ok("msg wait >/dev/null");
    assert!(bob.bell_wakes());
    assert_eq!(bob.wake().bodies(), ["hello"]);
}

fn with_member(payload: &Value, key: &str) -> Value {
    let mut payload = payload.clone();
    payload[key] = json!("x");
    payload
}

#[test]
fn a_foreign_client_is_told_only_that_mail_waits_and_is_still_paused() {
    let prompt = json!({ "hook_event_name": "UserPromptSubmit", "session_id": "theirs" });
    let project = Shell::project();
    let id = project.send("bob secret-word");
    let bob = project.named("bob");
    let callers: [(Shell, &[&str], Value); 4] = [
        (bob.clone(), &["--client", "nonesuch"], prompt.clone()),
        (bob.with_env("COPILOT_CLI", "1"), &[], prompt.clone()),
        (bob.clone(), &[], with_member(&prompt, "conversation_id")),
        (bob.clone(), &[], with_member(&prompt, "timestamp")),
    ];
    for (shell, arguments, payload) in &callers {
        let answer = shell.call_hook(arguments, payload);
        assert_eq!(
            answer.context,
            "agent-mail: 1 unread message for bob. `msg inbox` shows the mail."
        );
        assert_eq!(project.statuses(&id), ["pending"]);
    }
    project.ok("msg signal bob pause");
    assert!(
        bob.call_hook(
            &["--client", "nonesuch"],
            &json!({ "hook_event_name": "PreToolUse" })
        )
        .denial()
        .is_some()
    );
    assert_eq!(
        bob.with_env("COPILOT_CLI", "1")
            .call_hook(&[], &json!({}))
            .bodies()
            .last(),
        Some(&"secret-word")
    );
}

/// A payload in the shape that Cursor's documentation gives.
fn cursor_payload(project: &Shell, event: &str) -> Value {
    json!({
        "hook_event_name": event,
        "conversation_id": "c",
        "workspace_roots": [project.path("")],
    })
}

/// A payload in the shape that VS Code's documentation gives.
fn vs_code_payload(event: &str) -> Value {
    json!({ "hook_event_name": event, "session_id": "v", "timestamp": "2026-01-01T00:00:00Z" })
}

#[test]
fn cursor_and_vs_code_are_told_once_that_mail_waits_each_in_its_own_shape() {
    let project = Shell::project();
    project.ok("msg init --client cursor,copilot");
    let id = project.send("bob secret-word");
    let bob = project.named("bob");
    for (client, payload, member) in [
        (
            "cursor",
            cursor_payload(&project, "sessionStart"),
            "/additional_context",
        ),
        (
            "cursor",
            cursor_payload(&project, "postToolUse"),
            "/additional_context",
        ),
        (
            "copilot",
            vs_code_payload("SessionStart"),
            "/hookSpecificOutput/additionalContext",
        ),
        (
            "copilot",
            vs_code_payload("PostToolUse"),
            "/hookSpecificOutput/additionalContext",
        ),
    ] {
        let answer = bob.call_hook(&["--client", client], &payload).json;
        assert_contains(
            answer.pointer(member).unwrap().as_str().unwrap(),
            "1 unread message for bob",
        );
        // Both also run the hooks in Claude Code's settings.
        assert!(bob.call_hook(&[], &payload).is_silent());
    }
    assert_eq!(project.statuses(&id), ["pending"]);
    project.ok("msg signal bob pause");
    assert_eq!(
        bob.call_hook(
            &["--client", "cursor"],
            &cursor_payload(&project, "preToolUse")
        )
        .json["permission"],
        "deny"
    );
    assert!(
        bob.call_hook(&["--client", "copilot"], &vs_code_payload("PreToolUse"))
            .denial()
            .is_some()
    );
}

#[test]
fn gemini_gets_no_mail_after_a_failed_tool_or_inside_a_subagent() {
    let project = with_bob_in_client("gemini");
    let after = |payload| hook_of_client(&project, "gemini", "AfterTool", payload);
    project.send("bob hello");
    assert!(
        after(json!({ "tool_response": { "error": { "message": "no such file" } } }))
            .bodies()
            .is_empty()
    );
    hook_of_client(
        &project,
        "gemini",
        "BeforeTool",
        json!({ "tool_name": "invoke_agent" }),
    );
    assert!(after(json!({ "tool_name": "read_file" })).is_silent());
    assert_eq!(
        after(json!({ "tool_name": "invoke_agent" })).bodies(),
        ["hello"]
    );
}

#[test]
fn a_claude_code_that_ignores_context_at_the_finish_is_given_none() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let client = bob.with_env("CLAUDE_CODE_ENTRYPOINT", "cli");
    let payload = bob.payload("Stop", json!({}));
    let stop = |version| {
        client
            .with_env("AI_AGENT", version)
            .call_hook(&[], &payload)
    };
    assert!(stop("").is_silent());
    assert!(stop("claude-code_2-1-162_harness").is_silent());
    assert_eq!(stop("claude-code_2-1-163_harness").bodies(), ["hello"]);
}

#[test]
fn init_and_doctor_check_the_clients_version() {
    let project = Shell::repository();
    let version = |text| project.with_env("STAND_IN_VERSION", text);
    version("2.1.100 (Claude Code)")
        .run("msg init")
        .fails("would ignore a settings file");
    assert!(!project.path(".claude").exists());
    assert!(!project.store_path("").exists());
    version("2.1.205 (Claude Code)")
        .run("msg init")
        .ok()
        .stderr_has("update it to 2.1.274");
    version("2.1.205 (Claude Code)")
        .run("msg doctor")
        .ok()
        .stdout_has("update it to 2.1.274");
    version("2.0.9 (Claude Code)").run("msg doctor").exits(1);
    version("codex-cli 0.144.1")
        .run("msg init --client codex")
        .ok()
        .stderr_has("update it to 0.145.0");
    assert!(
        !version("2.1.358 (Claude Code)")
            .ok("msg doctor")
            .contains("update it")
    );
}

#[test]
fn a_person_who_looks_at_an_agents_mail_marks_it_only_on_request() {
    let (alice, _bob) = alice_and_bob();
    let id = alice.send("bob hello");
    let person = alice.named("");
    for command in ["inbox", "inbox | cat", "wait", &format!("show {id}")] {
        assert_contains(
            &person
                .on_terminal(&format!("msg --as bob {command}"), "")
                .ok()
                .stdout,
            "hello",
        );
        assert_eq!(alice.statuses(&id), ["pending"], "{command}");
    }
    person
        .on_terminal("msg inbox --as bob --mark-read", "")
        .ok();
    assert_eq!(alice.statuses(&id), ["read"]);
}

#[test]
fn a_watcher_can_mark_mail_once_it_has_dealt_with_it() {
    let project = Shell::project();
    let id = project.send("bob hello");
    let bob = project.named("bob");
    let watcher = bob.start("msg inbox --watch --peek --json");
    wait_until("it prints", || watcher.stdout().contains("hello"));
    assert_eq!(project.statuses(&id), ["pending"]);
    bob.ok(&format!("msg mark-read {id}"));
    assert_eq!(project.statuses(&id), ["read"]);
    project
        .run(&format!("msg mark-read {id} --as alice"))
        .fails("was not sent to alice");
}
