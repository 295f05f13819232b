//! A start runs as the person defined it, whoever causes it.

use super::harness::{runs, script, wait_for_runs, wait_for_state, with_client, written};
use crate::sandbox::{assert_contains, bin_dir, wait_for, wait_until};

#[test]
fn a_start_takes_nothing_from_the_sender_and_keeps_no_secret_in_the_project() {
    let boss = with_client();
    script(
        &boss,
        "w1",
        "env >$own.env; msg reply $task done; hook Stop",
    );
    boss.ok("git worktree add -q ../w1");
    boss.at("../w1")
        .with_env("AGENT_MAIL_LEAD", "boss")
        .with_env("API_KEY", "the-persons-key")
        .ok("msg start w1 --on-mail -- --model small");
    wait_until("the worker has gone", || !boss.has_worker());

    // The sender's PATH has no client.
    let id = boss
        .with_env("PATH", &format!("{}:/usr/bin:/bin", bin_dir().display()))
        .with_env("GIT_DIR", boss.path(".git").to_str().unwrap())
        .with_env("AGENT_MAIL_LEAD", "stranger")
        .with_env("SENDERS_OWN", "1")
        .assign("w1 work");
    wait_until("it is done", || boss.task(&id)["state"] == "done");

    let worktree = boss.at("../w1").ok("pwd -P");
    assert_eq!(runs(&boss, "w1"), [worktree.trim()]);
    let environment = written(&boss, "w1", "env");
    assert_contains(&environment, "API_KEY=the-persons-key\n");
    assert_contains(&environment, "AGENT_MAIL_LEAD=boss\n");
    assert!(!environment.contains("GIT_DIR="));
    assert!(!environment.contains("SENDERS_OWN"));
    assert_contains(&written(&boss, "w1", "arguments"), "--model small");

    // Hooks and the worker are still at work, and grep exits 2 if a file goes while it searches.
    let search = wait_for("a search reads every file", || {
        let search = boss.run("grep -rq the-persons-key .git .agent-mail");
        (search.code != 2).then_some(search)
    });
    search.exits(1);
}

#[test]
fn a_resume_keeps_the_mode_and_the_entered_worktree_and_never_falls_back_to_main() {
    let boss = with_client();
    boss.ok("git worktree add -q ../side");
    let enter = r#"cd ../side; hook PreToolUse '"permission_mode":"plan"'; hook Stop"#;
    script(&boss, "bob", enter);
    boss.ok("msg start bob");
    wait_for_state(&boss, "bob", "gone");
    boss.run("msg who --json").ok().stdout_has("/side\"");

    boss.run("msg start bob").ok().stdout_has("resumed bob");
    wait_for_runs(&boss, "bob", 2);
    wait_for_state(&boss, "bob", "gone");
    assert!(runs(&boss, "bob")[1].ends_with("/side"));
    assert_contains(
        &written(&boss, "bob", "arguments"),
        "--permission-mode=plan",
    );

    boss.ok("git worktree move ../side ../moved");
    script(&boss, "bob", "hook Stop");
    boss.run("msg start bob").fails("side is missing");
    boss.at("../moved").ok("msg start bob --here");
    wait_for_runs(&boss, "bob", 3);
    assert!(runs(&boss, "bob")[2].ends_with("/moved"));
}

#[test]
fn a_client_that_exits_without_a_hook_fails_at_once_with_the_likely_cause() {
    let boss = with_client();
    boss.write_script("../bin/codex", "echo 'this folder is not trusted'");
    boss.ok("msg config agents.wait 1h");
    boss.run("msg start bob --client codex")
        .fails("hooks are probably not installed")
        .stderr_has("this folder is not trusted")
        .stderr_has("msg init --client codex");
}

#[test]
fn work_starts_an_agent_with_its_last_arguments_and_in_the_worktree_that_it_was_given() {
    let boss = with_client();
    script(&boss, "w1", "msg reply $task done; hook Stop");
    boss.ok("git worktree add -q ../side");
    boss.at("../side")
        .ok("msg start w1 --on-mail -- --model dear");
    boss.ok("msg start w1 --on-mail");
    boss.ok("msg start w1 -- --permission-mode plan --model cheap");
    wait_for_state(&boss, "w1", "gone");

    boss.assign("w1 work");
    wait_for_runs(&boss, "w1", 2);

    let arguments = written(&boss, "w1", "arguments");
    assert_contains(&arguments, "--permission-mode plan --model cheap");
    assert!(!arguments.contains("dear"));
    assert!(runs(&boss, "w1").iter().all(|run| run.ends_with("/side")));
}

#[test]
fn an_environment_goes_with_a_project_that_moves_and_not_with_a_copy() {
    let boss = with_client();
    let person = boss.with_env("API_KEY", "the-persons-key");
    person.ok("msg start w1 --on-mail && msg config start.w2 true");
    // A worker that has just been spawned holds no lock yet, and would change files under `cp`.
    let job = boss.store_path("local/chores/oversee");
    wait_until("the worker has taken its job", || !job.exists());
    wait_until("the worker has gone", || !boss.has_worker());
    let count_keys = "grep -rl the-persons-key $HOME | grep -c environments/ || true";
    assert_eq!(boss.ok(count_keys).trim(), "2");

    boss.ok("cp -a . ../copy && cd ../copy && msg uninstall");
    assert_eq!(boss.ok(count_keys).trim(), "2");

    let move_and_uninstall = r#"here=$PWD; mv "$here" ../moved && cd ../moved && msg uninstall"#;
    boss.ok(&format!(r#"{move_and_uninstall} && mv ../moved "$here""#));
    assert_eq!(boss.ok(count_keys).trim(), "0");
}
