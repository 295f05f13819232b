//! What `msg init` and the plugin put in the client's settings, as the client reads it.

use std::fs;
use std::path::Path;

use crate::harness::process::run;
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once, product_dir};

fn has_text(program: &[u8], text: &str) -> bool {
    program
        .windows(text.len())
        .any(|bytes| bytes == text.as_bytes())
}

/// A copy of the plugin's files, since the client may write beside them.
fn plugin(lab: &Lab) -> String {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let copy = lab.root.join("plugin");
    fs::create_dir(&copy).unwrap();
    let parts = [".claude-plugin", "hooks", "skills"].map(|part| source.join(part));
    run(lab.command("cp").arg("-R").args(parts).arg(&copy)).success();
    copy.to_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_plugin_is_valid_and_installs_from_its_marketplace() {
    let lab = Lab::with_mail();
    let plugin = plugin(&lab);
    let manifest = format!("{plugin}/.claude-plugin/plugin.json");
    for arguments in [
        ["validate", "--strict", &plugin].as_slice(),
        &["validate", "--strict", &manifest],
        &["marketplace", "add", &plugin],
        &["install", "agent-mail@agent-mail"],
    ] {
        run(lab.client("claude").arg("plugin").args(arguments)).success();
    }
    lab.sh("msg uninstall").success();

    let _bob = lab.idle_bob();
    lab.send("bob 'by the plugin alone'");

    let turn = lab.api.wait_for_text("by the plugin alone");
    assert_contains(&turn.body.to_string(), "Coordinate with other agents");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_plugin_and_both_settings_files_together_show_nothing_twice() {
    let lab = Lab::with_mail();
    lab.sh("msg init --shared").success();
    lab.send("bob 'from before'");
    lab.api.script([Step::bash(
        "msg --as alice send bob \"mid-$((1+1))\" >/dev/null",
    )]);
    let bob = lab.terminal_in(
        &lab.project,
        &["--name", "bob", "--plugin-dir", &plugin(&lab)],
    );
    lab.chat(&bob, "bob", "hello");

    lab.send("bob 'while idle'");
    lab.api.wait_for_text("while idle");
    lab.expect_state("bob", "idle");
    lab.chat(&bob, "bob", "anything else?");

    for text in [
        "Your name in agent-mail",
        "from before",
        "mid-2",
        "while idle",
        "agent-mail: new mail",
    ] {
        assert_once(&lab.conversation(), text);
    }
    assert_once(&bob.screen(), "alice → bob: while idle");
    assert_eq!(lab.api.turns().len(), 4);
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn shared_hooks_do_nothing_where_the_binary_is_missing() {
    let mut lab = Lab::with_mail();
    lab.sh("msg init --shared && git add .claude/settings.json && git commit -qm Hooks")
        .success();
    let clone = lab.add_clone(&lab.project, "clone");
    lab.set_env("PATH", "/usr/bin:/bin");
    lab.api.script([
        Step::bash("command -v hook-prompt || echo not-$((1+1))"),
        Step::say("finished"),
    ]);

    let terminal = lab.terminal_in(&clone, &[]);
    terminal.submit("hello");

    terminal.expect("finished");
    assert_contains(&lab.conversation(), "not-2");
    assert_lacks(&lab.conversation(), "agent-mail");
    assert_lacks(&terminal.screen(), "error");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn hooks_that_look_the_binary_up_ring_the_bell() {
    let lab = Lab::with_mail();
    lab.init_in_a_container();
    lab.sh("rm -r .claude/skills/agent-mail-wake").success();
    let _bob = lab.idle_bob();

    lab.send("bob 'by the bell'");

    lab.api.wait_for_text("by the bell");
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_session_that_began_before_init_joins_at_its_next_prompt() {
    let lab = Lab::new();
    let bob = lab.terminal_in(
        &lab.project,
        &["--name", "bob", "--plugin-dir", &plugin(&lab)],
    );
    bob.submit("hello");
    bob.expect("reply 0");

    lab.sh("msg init").success();
    lab.send("bob --new 'welcome aboard'");
    lab.chat(&bob, "bob", "anything new?");

    assert_once(&lab.conversation(), "is \"bob\"");
    assert_once(&lab.conversation(), "welcome aboard");
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn everyday_commands_run_unasked_and_those_that_change_settings_do_not() {
    let lab = Lab::with_mail();
    lab.allow(&[]);
    let allowed = [
        "msg inbox",
        "msg who",
        "msg send alice <<'EOF'\nuse `make` and $HOME\nEOF",
    ];
    let asked = [
        "msg config wake.budget 7",
        "msg trust",
        "msg init --remote origin",
        "msg uninstall",
    ];
    lab.api
        .script(allowed.into_iter().chain(asked).map(Step::bash));
    let mut bob = lab.stream_in(&lab.project, &["--name", "bob"]);

    let result = bob.ask("work");

    let denials = result["permission_denials"].as_array().unwrap();
    let denied: Vec<_> = denials
        .iter()
        .map(|denial| &denial["tool_input"]["command"])
        .collect();
    assert_eq!(denied, asked);
    assert_contains(&lab.api.turns()[1].new_text(), "no new mail for bob");
    assert_eq!(
        lab.msg("inbox --as alice")[0]["body"]
            .as_str()
            .unwrap()
            .trim(),
        "use `make` and $HOME"
    );
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_sandbox_lets_mail_through_and_keeps_the_settings_read_only() {
    let lab = Lab::with_mail();
    lab.enable_sandbox();
    let worktree = lab.add_worktree("side");
    let subfolder = lab.write("sub/file", "").with_file_name("");
    let git_settings = lab.project.join(".git/agent-mail/repo/config");
    let before = fs::read(&git_settings).unwrap();

    for (number, dir) in [&lab.project, &worktree, &subfolder]
        .into_iter()
        .enumerate()
    {
        lab.api.script([
            Step::bash(&format!(
                "msg config wake.budget 7; echo '# more' >>{}",
                git_settings.display()
            )),
            Step::bash(&format!(
                "msg send alice 'number {number}' && msg who && msg inbox"
            )),
        ]);
        lab.headless_in(dir, "work", &["--name", "bob"]).success();

        let output = lab.api.turns().last().unwrap().new_text();
        assert_contains(&output, "no new mail for bob");
        assert_lacks(&output, "note:");
        assert_eq!(
            lab.msg("inbox --as alice")[0]["body"],
            format!("number {number}")
        );
    }

    assert_contains(&lab.sh("msg config wake.budget").success(), "30");
    assert_eq!(fs::read(&git_settings).unwrap(), before);
    lab.assert_no_failures();
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn the_installed_hook_is_small_and_has_neither_libgit2_nor_sqlite() {
    let hook = fs::read(product_dir().join("hook-prompt")).unwrap();
    let msg = fs::read(product_dir().join("msg")).unwrap();
    for text in ["SQLite format 3", "core.repositoryformatversion"] {
        assert!(!has_text(&hook, text), "{text}");
        assert!(has_text(&msg, text), "{text}");
    }
    // The Linux packages have a hook that is built with musl, and `install.sh` builds one with glibc.
    let has_glibc = has_text(&hook, "GLIBC_TUNABLES");
    let limit = if has_glibc { 3_100_000 } else { 2_550_000 };
    assert!(hook.len() <= limit, "it has {} bytes", hook.len());
}
