//! The hook never harms a turn, and never loses mail.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread;

use serde_json::json;

use super::harness::alice_and_bob;
use crate::sandbox::{Running, Session, Shell, assert_contains, wait_until};

/// Inputs that are not JSON, have the wrong shape, or have a strange value in one member.
fn malformed_inputs(session: &Session) -> Vec<Vec<u8>> {
    let mut inputs: Vec<Vec<u8>> = [
        "",
        "{",
        "[]",
        "null",
        "7",
        "{}{}",
        "\u{feff}{}",
        r#"{"prompt":"\ud83d"}"#,
    ]
    .map(Into::into)
    .into();
    inputs.extend([
        vec![0xff, 0, 0xfe],
        vec![b'['; 1 << 20],
        format!("{{\"a\":{}", "[".repeat(1 << 20)).into(),
    ]);
    for key in [
        "session_id",
        "cwd",
        "hook_event_name",
        "transcript_path",
        "tool_input",
        "session_title",
        "agent_id",
    ] {
        let values = [
            json!(null),
            json!(7),
            json!({}),
            json!("../../x\0"),
            json!("é".repeat(5000)),
        ];
        for value in values {
            let payload = session.payload("UserPromptSubmit", json!({ key: value }));
            inputs.push(payload.to_string().into_bytes());
        }
    }
    inputs
}

#[test]
fn any_input_at_all_exits_0_with_json_or_nothing() {
    let (alice, bob) = alice_and_bob();
    let nowhere = Shell::empty();
    for input in malformed_inputs(&bob) {
        for shell in [&*bob, &nowhere] {
            let output = shell
                .run_with_stdin("hook-prompt --no-such-flag", input.clone())
                .ok();
            assert!(output.stderr.is_empty(), "{output:?}");
            assert!(
                output.stdout.is_empty() || output.json().is_object(),
                "{output:?}"
            );
        }
    }
    assert!(
        !alice
            .read(".git/agent-mail/local/hook.log")
            .contains("panicked")
    );
    assert_eq!(
        nowhere.ok("find . -type f ! -name 'clock-*'"),
        "./home/.gitconfig\n"
    );
}

#[test]
fn a_broken_store_is_logged_and_fails_no_turn() {
    let (alice, bob) = alice_and_bob();
    alice
        .ok("msg send bob hello && cd .git/agent-mail/local && mv sessions kept && touch sessions");
    for event in [
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolBatch",
        "Stop",
        "FileChanged",
    ] {
        assert!(bob.hook(event).is_silent(), "{event}");
    }
    assert_contains(&alice.read(".git/agent-mail/local/hook.log"), "sessions");
    alice.ok("cd .git/agent-mail/local && rm sessions && mv kept sessions");
    assert_eq!(bob.prompt().bodies(), ["hello"]);
}

#[test]
fn the_log_of_failures_is_bounded() {
    let project = Shell::project();
    for _ in 0..3 {
        project.ok(
            "head -c 140000 /dev/zero >>.git/agent-mail/local/hook.log && echo junk | hook-prompt",
        );
    }
    assert_eq!(
        project
            .read(".git/agent-mail/local/hook.log")
            .lines()
            .count(),
        1
    );
    assert!(project.ok("cat .git/agent-mail/local/hook.log*").len() < 150_000);
}

#[test]
fn it_can_be_tried_by_hand_and_explains_itself() {
    let project = Shell::project();
    project.send("bob hello");
    project
        .run_with_stdin("hook-prompt --explain", "{}")
        .ok()
        .stderr_has("nobody to deliver to");
    project
        .named("bob")
        .run_with_stdin("hook-prompt --explain", "{}")
        .ok()
        .stdout_has("hello")
        .stderr_has("delivering 1 message");
}

#[test]
fn racing_hooks_show_each_message_once() {
    let (alice, bob) = alice_and_bob();
    for round in 0..5 {
        alice.send(&format!("bob 'round {round}'"));
        let answers: Vec<_> = thread::scope(|scope| {
            let racers: Vec<_> = (0..6)
                .map(|_| scope.spawn(|| bob.hook("PostToolBatch")))
                .collect();
            racers
                .into_iter()
                .map(|racer| racer.join().unwrap())
                .collect()
        });
        assert_eq!(
            answers
                .iter()
                .flat_map(|answer| answer.bodies())
                .collect::<Vec<_>>(),
            [format!("round {round}")]
        );
    }
}

#[test]
fn a_hook_that_cannot_write_its_output_loses_nothing() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let payload = bob.payload("UserPromptSubmit", json!({})).to_string();
    for redirection in [">&-", "1</dev/null"] {
        bob.run_with_stdin(&format!("hook-prompt {redirection}"), payload.clone())
            .ok();
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(
        alice
            .named("bob")
            .command("hook-prompt")
            .stdout(writer)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(bob.prompt().bodies(), ["hello"]);
}

#[test]
fn a_hook_that_is_killed_while_it_prints_loses_nothing() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    // A full socket keeps the hook in its write for as long as we like.
    let (_reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(b".").is_ok() {}
    writer.set_nonblocking(false).unwrap();
    let mut command = alice.named("bob").command("hook-prompt");
    command.arg("--explain").stdout(OwnedFd::from(writer));
    let hook = Running::start(command, None);
    wait_until("it is about to print", || {
        hook.stderr().contains("delivering 1 message")
    });

    drop(hook);

    assert_eq!(bob.prompt().bodies(), ["hello"]);
}

#[test]
fn a_backlog_of_200_arrives_whole_and_in_order_within_the_cap() {
    let (alice, bob) = alice_and_bob();
    let padding = "😀".repeat(60);
    alice.ok(&format!(
        "for n in $(seq 200); do msg send bob \"$n {padding}\" || exit; done"
    ));
    let mut seen = Vec::new();
    while seen.len() < 200 {
        let answer = bob.prompt();
        assert!(!answer.bodies().is_empty());
        assert!(answer.context.encode_utf16().count() <= 10_000);
        seen.extend(answer.bodies().into_iter().map(str::to_owned));
        let counted = format!("{} more message", 200 - seen.len());
        assert_eq!(answer.context.contains(&counted), seen.len() < 200);
    }
    assert_eq!(
        seen,
        (1..=200)
            .map(|n| format!("{n} {padding}"))
            .collect::<Vec<_>>()
    );
    assert!(bob.prompt().is_silent());
}

#[test]
fn a_body_too_long_for_any_batch_is_shown_in_part_and_blocks_nothing() {
    let (alice, bob) = alice_and_bob();
    let id = alice
        .run_with_stdin("msg send bob --json", "😀".repeat(200_000))
        .ok()
        .json()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    alice.send("bob next");
    let first = bob.prompt();
    let second = bob.prompt();
    assert!((9000..=10_000).contains(&first.context.encode_utf16().count()));
    assert_contains(&first.context, &format!("msg show {}", &id[..8]));
    assert_eq!([first.bodies(), second.bodies()].concat()[1..], ["next"]);
}

#[test]
fn a_tool_result_of_50_mb_does_not_stop_delivery() {
    let (alice, bob) = alice_and_bob();
    alice.send("bob hello");
    let rest = bob.payload("PostToolBatch", json!({})).to_string();
    let payload = format!(
        "{{\"tool_calls\":[{{\"tool_response\":\"{}\"}}],{}",
        "x".repeat(50 << 20),
        &rest[1..]
    );
    bob.run_with_stdin("hook-prompt", payload)
        .ok()
        .stdout_has("hello");
}

#[test]
fn a_session_that_began_before_init_joins_at_its_next_prompt_and_is_promised_no_wake() {
    let project = Shell::repository();
    let bob = project.named("bob").start_client(&[]);
    assert!(bob.hook("SessionStart").is_silent());
    project.ok("msg init && msg send bob --new welcome");
    assert!(bob.before_tool().is_silent());
    assert!(bob.hook("Stop").is_silent());

    let answer = bob.prompt();

    assert_contains(&answer.context, "is \"bob\". Mail arrives by itself, so");
    assert_contains(
        &answer.system_message,
        "after /reload-plugins, /clear or a restart",
    );
    assert_eq!(answer.bodies(), ["welcome"]);
    assert!(bob.prompt().is_silent());
}
