//! What the product assumes of the clients, checked with shell scripts in its place.
//!
//! A failure here means that a client or the harness has changed, not the product.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::harness::hooks::Hook;
use crate::harness::{Lab, Step, assert_contains, wait_for};

fn add_context(lab: &Lab, event: &str, text: &str) -> Hook {
    Hook::adding_context(lab, event, text).install(lab, lab.claude_settings(), event)
}

/// A file that wakes the session when it is written, and the hook that does the waking.
fn doorbell(lab: &Lab) -> (PathBuf, Hook) {
    let dir = lab.root.join("doorbell");
    fs::create_dir(&dir).unwrap();
    let watch = json!({"hookEventName": "SessionStart", "watchPaths": [dir]});
    Hook::printing(lab, &json!({"hookSpecificOutput": watch})).install(
        lab,
        lab.claude_settings(),
        "SessionStart",
    );
    let mut wake = Hook::running(lab, "echo knock-knock >&2; exit 2");
    wake.handler["asyncRewake"] = json!(true);
    (
        dir.join("ring"),
        wake.install(lab, lab.claude_settings(), "FileChanged"),
    )
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn hook_context_reaches_the_model() {
    let lab = Lab::new();
    add_context(&lab, "SessionStart", "at the start");
    add_context(&lab, "UserPromptSubmit", "with the prompt");
    let batch = add_context(&lab, "PostToolBatch", "after the tools");
    lab.api.script([
        Step::parallel([
            Step::bash("echo one-$((0+1))"),
            Step::bash("echo two-$((1+1))"),
        ]),
        Step::say("finished").after(Duration::from_millis(50)),
    ]);

    assert_eq!(lab.headless("hello").success().trim(), "finished");

    let turns = lab.api.turns();
    assert_contains(&turns[0].new_text(), "at the start");
    assert_contains(&turns[0].new_text(), "with the prompt");
    for text in ["one-1", "two-2", "after the tools"] {
        assert_contains(&turns[1].new_text(), text);
    }
    assert!(!turns[1].new_text().contains("with the prompt"));
    assert_contains(&turns[1].text(), "with the prompt");
    assert_eq!(batch.inputs().len(), 1);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_doorbell_wakes_an_idle_terminal() {
    let lab = Lab::new();
    let (bell, _) = doorbell(&lab);
    let prompts = add_context(&lab, "UserPromptSubmit", "the mail");
    let terminal = lab.terminal_in(&lab.add_worktree("side"), &[]);
    terminal.submit("hello");
    terminal.expect("reply 0");

    fs::write(bell, "").unwrap();

    assert_contains(&lab.api.wait_for_text("knock-knock").new_text(), "the mail");
    let wake = &prompts.inputs()[1]["prompt"];
    assert!(wake.as_str().unwrap().starts_with("<task-notification>"));
    terminal.expect("reply 1");
    terminal.exit();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn blocking_a_wake_does_not_end_the_running_turn() {
    let lab = Lab::new();
    let (bell, wake) = doorbell(&lab);
    let block = r#"case $input in *task-notification*) echo '{"decision":"block"}' ;; esac"#;
    let prompts =
        Hook::running(&lab, block).install(&lab, lab.claude_settings(), "UserPromptSubmit");
    lab.api.script([
        Step::bash("until [ -e go ]; do sleep 0.1; done"),
        Step::say("carried on"),
    ]);
    let terminal = lab.terminal();
    terminal.submit("hello");
    lab.api.wait_for_turn(0);

    fs::write(bell, "").unwrap();
    wait_for("the doorbell", || wake.inputs().pop());
    lab.write("go", "");

    terminal.expect("carried on");
    wait_for("the wake", || prompts.inputs().into_iter().nth(1));
    assert!(!lab.api.wait_for_turn(1).text().contains("knock-knock"));
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_sandboxed_command_cannot_write_to_the_home() {
    let lab = Lab::new();
    lab.enable_sandbox();
    lab.api.script([Step::bash(
        "touch inside ~/outside; echo sandbox=$SANDBOX_RUNTIME",
    )]);

    lab.headless("hello").success();

    assert_contains(&lab.api.turns()[1].new_text(), "sandbox=1");
    assert!(lab.project.join("inside").exists());
    assert!(!lab.home.join("outside").exists());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_shell_and_the_hooks_agree_on_the_session_id() {
    const ID: &str = "11111111-2222-4333-8444-555555555555";
    let lab = Lab::new();
    let hook = add_context(&lab, "UserPromptSubmit", "noted");
    lab.api
        .script_session("another", [Step::say("misdirected")]);
    lab.api.script_session(
        ID,
        [
            Step::bash("printenv CLAUDE_CODE_SESSION_ID"),
            Step::with(|request| Step::say(&request.new_text())),
        ],
    );
    let clone = lab.add_clone(&lab.project, "clone");
    let mut session = lab.stream_in(&clone, &["--session-id", ID]);

    assert_contains(session.ask("hello")["result"].as_str().unwrap(), ID);
    assert_eq!(hook.inputs()[0]["session_id"], ID);
    session.close().success();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn hooks_can_tell_a_subagent_from_its_parent() {
    let lab = Lab::new();
    let hook = add_context(&lab, "PostToolBatch", "noted");
    let task = json!({"description": "look", "prompt": "look", "run_in_background": false});
    lab.api.script([Step::tool("Agent", task)]);
    lab.api.script_subagent([Step::bash("true")]);

    lab.headless("hello").success();

    let inputs = hook.inputs();
    let marked: Vec<_> = inputs
        .iter()
        .map(|input| input["agent_id"].is_string())
        .collect();
    assert_eq!(marked, [true, false]);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_api_error_ends_the_turn_without_stop() {
    let lab = Lab::new();
    let [stop, failure] = ["Stop", "StopFailure"]
        .map(|event| Hook::running(&lab, "").install(&lab, lab.claude_settings(), event));
    lab.api.script([400; 100].map(Step::error));
    let mut session = lab.stream();

    assert_eq!(session.ask("hello")["is_error"], true);

    wait_for("StopFailure", || failure.inputs().pop());
    assert!(stop.inputs().is_empty());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_runs_a_command_and_passes_context_on() {
    let lab = Lab::new();
    let hook = Hook::adding_context(&lab, "PostToolUse", "after the tool").install(
        &lab,
        ".codex/hooks.json",
        "PostToolUse",
    );
    lab.api.script([Step::bash("echo id=$CODEX_THREAD_ID")]);

    lab.codex("hello").success();

    let turn = &lab.api.turns()[1];
    assert_contains(&turn.new_text(), "after the tool");
    let session = turn.session.as_deref().unwrap();
    assert_contains(&turn.new_text(), &format!("id={session}"));
    assert_eq!(hook.inputs()[0]["session_id"], session);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn gemini_runs_a_command_and_passes_context_on() {
    let lab = Lab::new();
    Hook::adding_context(&lab, "AfterTool", "after the tool").install(
        &lab,
        ".gemini/settings.json",
        "AfterTool",
    );
    lab.api.script([Step::bash("echo gemini=$GEMINI_CLI")]);

    lab.gemini("hello").success();

    let text = lab.api.turns()[1].new_text();
    assert_contains(&text, "gemini=1");
    assert_contains(&text, "after the tool");
}
