//! Codex and Gemini CLI: the same hook, in each one's own shapes.

use std::fs;

use serde_json::json;

use crate::harness::process::Finished;
use crate::harness::terminal::Terminal;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once};

/// Installs for all three clients, and does what `msg init` tells a Codex user to do.
pub fn lab() -> Lab {
    let lab = Lab::with_mail();
    let advice = lab.sh("msg init --client codex,gemini").stderr;
    let lines: String = advice.split_inclusive('\n').filter(|line| line.starts_with("    ")).collect();
    lab.write(lab.codex_config(), &(lines + &fs::read_to_string(lab.codex_config()).unwrap()));
    lab
}

pub fn run_as_bob(lab: &mut Lab, client: &str) -> Finished {
    lab.set_env("AGENT_MAIL_NAME", "bob");
    if client == "codex" { lab.codex_in(&lab.project, "work", &[]) } else { lab.gemini("work") }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_mails_claude_code_and_gemini_gets_the_answer() {
    let lab = lab();
    let _bob = lab.idle_bob();
    lab.sh("msg join gem").success();
    let bob = lab.api.turns()[0].session.clone().unwrap();
    lab.api.script_session(&bob, [Step::bash("msg send gem \"the answer is $((6*7))\"")]);
    lab.api.script([Step::bash("msg join cody && msg send bob <<'EOF'\nPlease tell gem the `answer`\nEOF")]);

    lab.codex_in(&lab.project, "ask bob", &[]).success();
    assert_contains(&lab.api.wait_for_text("Please tell gem the `answer`").new_text(), "from=\"cody\" by=\"agent\"");
    lab.expect_state("bob", "idle");
    lab.api.script([Step::bash("msg join gem"), Step::bash("msg send cody 'got it'")]);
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
    lab.sh("msg init --client codex --shared && git add .codex && git commit -qm Hooks").success();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    lab.api.script([Step::bash("msg send alice refused")]);
    lab.codex("without the profile").success();
    assert_contains(&lab.api.turns()[1].new_text(), "Read-only file system");

    for dir in [lab.project.clone(), lab.add_worktree("side"), lab.write("sub/file", "").with_file_name("")] {
        lab.api.script([Step::bash("msg send alice allowed"), Step::bash("msg config wake.budget 7")]);
        lab.codex_in(&dir, "with the profile", &[]).success();

        assert_once(&lab.conversation(), "is \"bob\"");
        assert_contains(&lab.api.turns().last().unwrap().new_text(), "Read-only file system");
        assert_eq!(lab.msg("inbox --as alice")[0]["body"], "allowed");
    }
}

fn mail_arrives_mid_turn_and_at_the_finish(client: &str) {
    let mut lab = lab();
    lab.sh("msg config wake.unattended true").success();
    lab.send("bob 'from before'");
    lab.api.script([
        lab.meanwhile("msg --as alice send bob 'in the middle'", Step::bash("true")),
        lab.meanwhile("msg --as alice send bob 'at the finish'", Step::say("done")),
    ]);

    run_as_bob(&mut lab, client).success();

    let turns = lab.api.turns();
    assert_eq!(turns.len(), 3);
    for (turn, text) in turns.iter().zip(["\nfrom before\n", "\nin the middle\n", "\nat the finish\n"]) {
        assert_contains(&turn.new_text(), text);
        assert_once(&lab.conversation(), text);
    }
    lab.expect_state("bob", "gone");
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_gets_mail_mid_turn_and_at_the_finish() {
    mail_arrives_mid_turn_and_at_the_finish("codex");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn gemini_gets_mail_mid_turn_and_at_the_finish() {
    mail_arrives_mid_turn_and_at_the_finish("gemini");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_is_told_of_a_reservation_and_denied_every_tool_after_an_abort() {
    let mut lab = lab();
    lab.sh("msg --as alice reserve 'src/**'").success();
    let patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: src/new\n+x\n*** End Patch\nEOF";
    lab.api.script([
        Step::bash(patch),
        lab.meanwhile("msg config reserve.mode deny", Step::bash(&patch.replace("new", "denied"))),
        lab.meanwhile("msg --as alice signal bob abort 'wrong branch'", Step::bash("touch one")),
        Step::bash("touch two"),
    ]);

    run_as_bob(&mut lab, "codex").success();

    let turns = lab.api.turns();
    assert_contains(&turns[1].new_text(), "src/new is reserved");
    assert!(lab.project.join("src/new").exists() && !lab.project.join("src/denied").exists());
    assert_contains(&turns[3].new_text(), "wrong branch");
    assert!(!lab.project.join("one").exists() && !lab.project.join("two").exists());
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn gemini_is_told_of_a_reservation_and_stopped_by_an_abort() {
    let mut lab = lab();
    lab.sh("msg --as alice reserve 'src/**'").success();
    let write = |file: &str| Step::tool("write_file", json!({"file_path": file, "content": "x"}));
    lab.api.script([
        write("src/warned"),
        lab.meanwhile("msg config reserve.mode deny", write("src/denied")),
        lab.meanwhile("msg --as alice signal bob abort 'wrong branch'", Step::bash("touch aborted")),
    ]);

    let ran = run_as_bob(&mut lab, "gemini");

    let turns = lab.api.turns();
    assert_contains(&turns[1].new_text(), "src/warned is reserved");
    assert_contains(&turns[2].new_text(), "src/denied is reserved");
    assert_eq!(turns.len(), 3);
    assert_contains(&ran.stderr, "wrong branch");
    assert_lacks(&ran.stdout, "reply");
    assert_eq!(lab.sh("git ls-files --others --exclude-standard").success(), "src/warned\n");
}

fn a_terminal_session_is_continued_and_then_gone(lab: &Lab, bob: Terminal) {
    lab.api.script([lab.meanwhile("msg --as alice send bob late", Step::say("done")), Step::say("really done")]);

    bob.submit("work");

    bob.expect("really done");
    bob.expect("alice → bob: late");
    assert_once(&lab.conversation(), "\nlate\n");
    lab.expect_state("bob", "idle");
    drop(bob);
    lab.expect_state("bob", "gone");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn codex_in_a_terminal_runs_the_hooks_once_its_user_trusts_them() {
    let mut lab = lab();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    let bob = lab.codex_terminal();
    bob.expect("Trust all and continue");
    bob.press("2");
    bob.expect("› 2.");
    bob.press("Enter");
    bob.expect("Ask Codex");
    a_terminal_session_is_continued_and_then_gone(&lab, bob);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn gemini_in_a_terminal_is_continued_without_an_opt_in() {
    let mut lab = lab();
    lab.set_env("AGENT_MAIL_NAME", "bob");
    let bob = lab.gemini_terminal();
    lab.expect_state("bob", "idle");
    a_terminal_session_is_continued_and_then_gone(&lab, bob);
}
