//! Mail from one real session to another: across worktrees, and across clones.

use crate::harness::{Lab, Step, assert_contains, assert_once};

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_sandboxed_session_mails_one_in_another_worktree() {
    let lab = Lab::with_mail();
    lab.enable_sandbox();
    let left = lab.add_worktree("left");
    let right = lab.add_worktree("right");
    let mut bob = lab.stream_in(&right, &["--name", "bob"]);
    bob.ask("hello");
    let send = "echo sandbox=$SANDBOX_RUNTIME; msg send bob --priority low <<'EOF'\nPlease review `src/auth.rs`\nEOF";
    lab.api.script([Step::bash(send)]);

    lab.headless_in(&left, "tell bob", &["--name", "alice"])
        .success();
    assert_contains(&lab.api.turns()[2].new_text(), "sandbox=1");
    bob.ask("anything new?");
    bob.ask("and now?");

    let turns = lab.api.turns();
    assert_contains(&turns[3].new_text(), "from=\"alice\" by=\"agent\"");
    assert_contains(&turns[3].new_text(), "Please review `src/auth.rs`");
    assert_once(&turns[4].text(), "Please review");
    assert_contains(
        &lab.sh("git -C .agent-mail log").success(),
        "alice -> bob: Please review",
    );
    assert_eq!(lab.sh("git status --porcelain").success(), "");
    lab.assert_no_failures();
}

/// Makes the project share its mail, and returns a second clone that has joined.
fn second_clone(lab: &Lab) -> std::path::PathBuf {
    lab.sh("git clone -q --bare . ../remote.git && git remote add origin ../remote.git")
        .success();
    lab.sh("git fetch -q && git branch -qu origin/main && msg init --remote origin && msg sync")
        .success();
    let clone = lab.add_clone(&lab.root.join("remote.git"), "clone");
    lab.sh_in(&clone, "msg init").success();
    clone
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn git_push_and_git_pull_carry_mail_between_sessions_in_two_clones() {
    let lab = Lab::with_mail();
    let clone = second_clone(&lab);
    for dir in [&lab.project, &clone] {
        lab.sh_in(dir, "msg config sync.auto false").success();
    }
    lab.api
        .script([Step::bash("msg send bob 'the schema is final' && git push")]);
    lab.headless_in(&lab.project, "tell bob", &["--name", "alice"])
        .success();

    lab.api
        .script([Step::bash("git pull"), Step::bash("git push")]);
    lab.headless_in(&clone, "catch up", &["--name", "bob"])
        .success();

    assert_contains(
        &lab.api.turns()[3].new_text(),
        "\nthe schema is final\n</agent-mail>",
    );
    assert_once(&lab.conversation(), "the schema is final");
    lab.sh("git pull").success();
    assert_eq!(
        lab.msg("sent --as alice")[0]["recipients"][0]["status"],
        "delivered"
    );
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn mail_that_comes_by_sync_wakes_an_idle_session() {
    let lab = Lab::with_mail();
    let clone = second_clone(&lab);
    let _bob = lab.idle_bob();
    lab.enable_sandbox();
    lab.api
        .script([Step::bash("msg send bob \"from the $(echo other) clone\"")]);

    lab.headless_in(&clone, "tell bob", &["--name", "carol"])
        .success();

    assert_contains(
        &lab.api.wait_for_text("\nfrom the other clone\n").new_text(),
        "from=\"carol\"",
    );
    lab.assert_no_failures();
}
