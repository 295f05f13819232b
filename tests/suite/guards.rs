//! What keeps secrets out of history, and an agent within its bounds.

use crate::sandbox::Shell;

#[test]
fn a_secret_is_refused_wherever_it_is_unless_that_is_overridden() {
    let project = Shell::project();
    let token = format!("ghp_{}", "a1".repeat(18));
    for command in [
        "send bob T",
        "send bob x -s T",
        "send bob --data '[\"T\"]'",
        "ask bob T",
        "signal bob pause T",
        "status T",
    ] {
        let output = project
            .run(&format!("msg {}", command.replace('T', &token)))
            .fails("a GitHub token");
        assert!(!output.stderr.contains(&token));
    }
    assert_eq!(project.run(&format!("grep -r {token} . ")).stdout, "");
    project.ok(&format!("msg send bob {token} --allow-secret"));
}

#[test]
fn in_a_session_a_file_is_read_only_from_the_project_and_the_temporary_directory() {
    let project = Shell::project();
    let alice = project.session("alice");
    project.ok(
        "echo private > ~/notes && ln -s ~/notes link && echo scratch > $TMPDIR/draft && \
         git worktree add -q ../side",
    );
    for allowed in ["README", "$TMPDIR/draft", "../side/README"] {
        alice.ok(&format!("msg send bob --file {allowed}"));
    }
    for refused in [
        "~/notes",
        "link",
        "/etc/passwd",
        ".git/config",
        ".git/agent-mail/local/key",
    ] {
        alice
            .run(&format!("msg send bob --file {refused}"))
            .fails("outside the project");
    }
    project.ok("msg send bob --file ~/notes");
}

#[test]
fn nothing_in_the_checkout_is_a_setting() {
    let project = Shell::project();
    for file in [
        ".agent-mail/config.toml",
        ".agent-mail/local/settings/config.toml",
        "config.toml",
    ] {
        project.write(file, "[notify]\ncommand = \"touch ran\"\n");
    }
    assert_eq!(project.json("config notify.command")["source"], "default");
}

#[test]
fn a_session_can_neither_read_the_humans_mail_nor_escape_reservations_by_leaving() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.ok(
        "msg send human hi --as alice && msg reserve a.rs --as alice && \
         msg config reserve.mode deny",
    );
    bob.run("msg inbox --as human").fails("reserved");
    bob.ok("msg leave");
    let edit = serde_json::json!({ "tool_name": "Edit", "tool_input": { "file_path": "a.rs" } });
    assert_eq!(
        bob.hook_with("PreToolUse", edit).json["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
}

#[test]
fn only_the_stores_own_git_settings_are_read() {
    let remote = Shell::remote();
    let clone = remote.clone_as("here");
    clone.ok("msg init --remote origin && cp -a .git/agent-mail/repo .git/agent-mail/other");
    clone.ok(
        "git config -f .git/agent-mail/other/config url./nowhere/.insteadOf / && \
         echo ../other > .git/agent-mail/repo/commondir",
    );
    clone.ok("msg join alice && msg sync");
    remote
        .run("git log agent-mail")
        .ok()
        .stdout_has("alice joined");
}
