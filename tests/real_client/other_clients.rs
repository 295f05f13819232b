//! What is particular to one of the other clients. `scenes/` has what all do alike.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::harness::hooks::Hook;
use crate::harness::kinds::{CLAUDE, CODEX, COPILOT, OPENCODE, OPENCODE_2, QWEN};
use crate::harness::process::Finished;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once, wait_until};

/// Installs for all three clients, and does what `msg init` tells a Codex user to do.
pub fn lab() -> Lab {
    let lab = Lab::with_mail();
    let advice = lab.sh("msg init --client codex,gemini").stderr;
    let lines: String = advice
        .split_inclusive('\n')
        .filter(|line| line.starts_with("    "))
        .collect();
    lab.write(
        lab.codex_config(),
        &(lines + &fs::read_to_string(lab.codex_config()).unwrap()),
    );
    lab
}

pub fn run_as_bob(lab: &mut Lab, client: &str) -> Finished {
    lab.set_env("AGENT_MAIL_NAME", "bob");
    if client == "codex" {
        lab.codex_in(&lab.project, "work", &[])
    } else {
        lab.gemini("work")
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_mails_claude_code_and_gemini_gets_the_answer() {
    let lab = lab();
    let _bob = lab.idle_bob();
    lab.sh("msg join gem").success();
    let bob = lab.api.turns()[0].session.clone().unwrap();
    lab.api.script_session(
        &bob,
        [Step::bash("msg send gem \"the answer is $((6*7))\"")],
    );
    lab.api.script([Step::bash(
        "msg join cody && msg send bob <<'EOF'\nPlease tell gem the `answer`\nEOF",
    )]);

    lab.codex_in(&lab.project, "ask bob", &[]).success();
    assert_contains(
        &lab.api
            .wait_for_text("Please tell gem the `answer`")
            .new_text(),
        "from=\"cody\" by=\"agent\"",
    );
    lab.expect_state("bob", "idle");
    lab.api.script([
        Step::bash("msg join gem"),
        Step::bash("msg send cody 'got it'"),
    ]);
    lab.gemini("any news?").success();

    assert_once(&lab.conversation(), "the answer is 42");
    assert_contains(&lab.conversation(), "from=\"bob\"");
    assert_eq!(lab.msg("inbox --as cody")[0]["from"], "gem");
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_profile_that_init_prints_lets_codex_send_and_not_change_settings() {
    let mut lab = lab();
    lab.sh("msg init --client codex --shared && git add .codex && git commit -qm Hooks")
        .success();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    lab.api.script([Step::bash("msg send alice refused")]);
    lab.codex("without the profile").success();
    assert_contains(&lab.api.turns()[1].new_text(), "Read-only file system");

    for dir in [
        lab.project.clone(),
        lab.add_worktree("side"),
        lab.write("sub/file", "").with_file_name(""),
    ] {
        lab.api.script([
            Step::bash("msg send alice allowed"),
            Step::bash("msg config wake.budget 7"),
        ]);
        lab.codex_in(&dir, "with the profile", &[]).success();

        assert_once(&lab.conversation(), "is \"bob\"");
        assert_contains(
            &lab.api.turns().last().unwrap().new_text(),
            "Read-only file system",
        );
        assert_eq!(lab.msg("inbox --as alice")[0]["body"], "allowed");
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn two_terminals_of_one_shared_server_keep_their_own_names_and_lives() {
    for kind in [CODEX, OPENCODE_2] {
        let lab = kind.lab();
        let bob = kind.open(&lab, "bob", &[]);
        let carol = kind.open(&lab, "carol", &[]);
        // The kernel's record of a terminal's last keystroke is this coarse.
        std::thread::sleep(Duration::from_secs(9));
        lab.chat(&bob, "bob", "the first");
        lab.chat(&carol, "carol", "the second");

        drop(bob);

        lab.expect_state("bob", "gone");
        let unseen = lab.send("bob 'for bob'");
        lab.send("carol 'for carol'");
        assert_contains(&lab.api.wait_for_text("for carol").text(), "the second");
        assert_eq!(lab.status_of(&unseen), "pending");
        lab.assert_no_failures();
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_with_no_daemon_is_woken_through_its_queue() {
    let lab = CODEX.lab();
    let bob = CODEX.open(&lab, "bob", &["--no-daemon"]);
    lab.chat(&bob, "bob", "hello");
    lab.send("bob queued");
    assert_once(
        &lab.api.wait_for_text("\nqueued\n").text(),
        "agent-mail: new mail",
    );
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_exec_runs_the_mcp_tools() {
    let lab = CODEX.lab();
    lab.sh("codex mcp add mail -- msg mcp --as cody").success();
    lab.api.script([Step::tool(
        "mcp__mail.send",
        json!({ "to": "alice", "body": "by a tool" }),
    )]);
    CODEX.run(&lab, &lab.project).success();
    assert_eq!(
        lab.msg("inbox --as alice")[0]["body"],
        "by a tool",
        "{}",
        lab.conversation()
    );
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_wake_leaves_an_opencode_plan_a_plan() {
    for (kind, key) in [(OPENCODE, "Tab"), (OPENCODE_2, "BTab")] {
        let lab = kind.lab();
        let bob = kind.open(&lab, "bob", &[]);
        bob.press(key);
        bob.expect("Plan");
        lab.chat(&bob, "bob", "weigh the options");
        lab.api.script([(kind.write)(&lab.project.join("built"))]);

        lab.send("bob 'build it'");

        lab.api.wait_for_turn(2);
        assert!(!lab.project.join("built").exists());
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_stays_pending_if_qwen_refuses_the_wake_and_its_token_is_written_nowhere() {
    let lab = QWEN.lab();
    lab.edit_json(lab.home.join(".qwen/settings.json"), |settings| {
        settings["agents"]["crossSessionInbound"] = json!("refuse")
    });
    let bob = QWEN.idle(&lab, "bob");

    let id = lab.send("bob refused");

    wait_until("the refusal", || {
        lab.sh("msg doctor").stdout.contains("inbox answered")
    });
    assert_eq!(lab.status_of(&id), "pending");
    lab.expect_state("bob", "idle");
    let token = lab.processes().into_iter().find_map(|pid| {
        let all = fs::read_to_string(format!("/proc/{pid}/environ")).ok()?;
        all.split('\0')
            .find_map(|variable| variable.strip_prefix("QWEN_CODE_MESSAGING_TOKEN="))
            .map(str::to_owned)
    });
    assert_eq!(
        lab.sh(&format!("grep -rl {} .", token.unwrap())).code,
        Some(1)
    );
    bob.submit("any news?");
    assert_once(&lab.api.wait_for_text("any news?").text(), "\nrefused\n");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn copilot_with_hooks_of_its_own_is_told_nothing_by_claude_codes() {
    let lab = COPILOT.lab();
    CLAUDE.install(&lab);
    lab.send("bob 'from before'");
    COPILOT.run(&lab, &lab.project).success();
    assert_once(&lab.conversation(), "\nfrom before\n");
    assert_lacks(&lab.conversation(), "unread message");
}

/// Adds a file of hooks for Copilot CLI. Of two hooks' answers, it keeps that of the file whose name
/// sorts first.
fn add_copilot_hook(lab: &Lab, file: &str, event: &str, script: &str) {
    let hook = Hook::running(lab, script);
    let settings = json!({ "version": 1, "hooks": { event: [hook.handler] } });
    lab.write(format!(".github/hooks/{file}"), &settings.to_string());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn copilot_gets_mail_and_the_text_of_a_hook_that_rewrites_the_prompt() {
    let extend = r#"printf %s "$input" |
        sed 's/.*"transformedPrompt":"/{"modifiedTransformedPrompt":"House rules. /'"#;
    let replace = r#"echo '{"modifiedTransformedPrompt": "House rules."}'"#;

    for (file, script) in [("a.json", extend), ("z.json", extend), ("a.json", replace)] {
        let lab = COPILOT.lab();
        add_copilot_hook(&lab, file, "userPromptTransformed", script);
        lab.send("bob 'from before'");
        // The client writes its log a moment late.
        lab.api.script([Step::bash("sleep 3")]);

        COPILOT.run(&lab, &lab.project).success();

        assert_once(&lab.conversation(), "\nfrom before\n");
        assert_once(&lab.conversation(), "House rules.");
        lab.assert_no_failures();
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn copilot_gets_mail_and_the_reason_of_a_hook_that_continues_the_turn() {
    let lab = COPILOT.lab();
    lab.sh("msg config wake.unattended true").success();
    let script = r#"case $input in *'"stop_hook_active":false'*)
        echo '{"decision": "block", "reason": "Run the tests"}'
    esac"#;
    add_copilot_hook(&lab, "z.json", "Stop", script);
    lab.api
        .script([lab.meanwhile("msg --as alice send bob late", Step::say("done"))]);

    COPILOT
        .run(&lab, &lab.write("sub/file", "").with_file_name(""))
        .success();

    assert_once(&lab.conversation(), "\nlate\n");
    assert_once(&lab.conversation(), "Run the tests");
    lab.assert_no_failures();
}
