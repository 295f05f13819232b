//! Mail is not used up on a path that does not reach its model.

use serde_json::{Value, json};

use crate::harness::process::run;
use crate::harness::{Lab, Step, assert_contains, assert_once, wait_for, wait_until};
use crate::other_clients::{self, run_as_bob};

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn copilot_running_claudes_hooks_is_told_that_mail_waits_and_takes_none() {
    let mut lab = Lab::with_mail();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    let id = lab.send("bob 'from before'");
    lab.api
        .script([Step::bash("touch allowed"), Step::say("done")]);

    lab.copilot("work").success();

    assert_eq!(lab.status_of(&id), "pending");
    let turns = lab.api.turns();
    assert_contains(&turns[0].text(), "`msg inbox`");
    assert_eq!(turns.len(), 2);
    // Copilot CLI denies a tool call whose hook fails.
    assert!(lab.project.join("allowed").exists());
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn gemini_gets_the_mail_that_was_waiting_when_a_tool_failed() {
    let mut lab = other_clients::lab();
    let failing = Step::tool("read_file", json!({"file_path": "missing"}));
    lab.api.script([
        lab.meanwhile("msg --as alice send bob 'despite the failure'", failing),
        Step::bash("true"),
    ]);

    run_as_bob(&mut lab, "gemini").success();

    assert_contains(&lab.api.turns()[1].new_text(), "File not found");
    assert_once(&lab.conversation(), "\ndespite the failure\n");
    assert_eq!(lab.msg("inbox --as bob"), json!([]));
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_gets_a_late_answer_without_polling_the_command_that_asked() {
    let mut lab = other_clients::lab();
    let mut inbox = lab.command("msg");
    let mut reply = lab.command("msg");
    inbox.args(["--as", "alice", "inbox", "--json"]);
    let answered = lab.project.join("answered");
    lab.api.script([
        Step::bash("msg ask alice 'which port?' && touch answered"),
        // Codex asks for this reply when it has stopped waiting for the command.
        Step::with(move |_| {
            let question = wait_for("the question", || {
                let mail: Value = serde_json::from_str(&run(&mut inbox).success()).unwrap();
                mail[0]["id"].as_str().map(str::to_owned)
            });
            run(reply.args(["--as", "alice", "reply", &question, "use port 4242"])).success();
            wait_until("`msg ask` to print the answer", || answered.exists());
            Step::bash("true")
        }),
    ]);

    run_as_bob(&mut lab, "codex").success();

    assert_contains(&lab.api.turns()[1].new_text(), "Process running");
    assert_once(&lab.conversation(), "use port 4242");
    assert_eq!(lab.msg("inbox --as bob"), json!([]));
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn what_head_cut_off_the_inbox_still_reaches_the_model() {
    let mut lab = Lab::with_mail();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    let send = "{ seq 5; echo the last line; } | msg --as alice send bob && msg --as alice send bob 'the second one'";
    lab.api.script([
        lab.meanwhile(send, Step::bash("msg inbox | head -3")),
        Step::bash("true"),
    ]);

    lab.headless("work").success();

    assert_contains(&lab.api.turns()[1].new_text(), "alice");
    assert_once(&lab.conversation(), "the last line");
    assert_once(&lab.conversation(), "the second one");
    assert_eq!(lab.msg("inbox --as bob"), json!([]));
    lab.assert_no_failures();
}

/// That version has no PostToolBatch, and ignores context from Stop.
#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn an_old_claude_code_uses_up_no_mail_that_its_model_did_not_get() {
    let mut lab = Lab::with_mail();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    lab.send("bob 'from before'");
    lab.api.script([
        lab.meanwhile(
            "msg --as alice send bob 'in the middle'",
            Step::bash("true"),
        ),
        lab.meanwhile("msg --as alice send bob 'at the finish'", Step::say("done")),
    ]);

    run(lab.client("old-claude").args(["-p", "work"])).success();

    let seen = lab.conversation();
    let pending = lab.msg("inbox --as bob");
    for text in ["from before", "in the middle", "at the finish"] {
        let is_pending = pending
            .as_array()
            .unwrap()
            .iter()
            .any(|message| message["body"] == text);
        assert!(
            is_pending || seen.contains(&format!("\n{text}\n")),
            "{text:?} is used up, and not in:\n{seen}"
        );
    }
    let first = lab.api.turns()[0].text();
    assert!(
        first.contains("\nfrom before\n") || first.contains("`msg inbox`"),
        "no mention of the mail in:\n{first}"
    );
    lab.assert_no_failures();
}

/// Every background session gets the environment of the first.
#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_background_session_has_the_name_it_was_given_and_not_the_first_ones() {
    let lab = Lab::with_mail();
    lab.sh("msg join carol").success();
    lab.send("carol 'for carol'");
    let background = lab.background();
    background.start(&[("AGENT_MAIL_NAME", "bob")], &["the first job"]);
    lab.api.wait_for_text("the first job");
    lab.expect_state("bob", "idle");
    lab.api.script([Step::bash(
        "msg send alice hello; echo \"inherited $AGENT_MAIL_NAME\"",
    )]);

    background.start(&[], &["--name", "carol", "the second job"]);

    let carol = lab.api.wait_for_text("inherited bob");
    assert_eq!(lab.msg("inbox --as alice")[0]["from"], "carol");
    assert_once(&carol.text(), "\nfor carol\n");
    lab.expect_state("carol", "idle");
    lab.expect_state("bob", "idle");
    lab.assert_no_failures();
}
