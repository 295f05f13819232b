//! Hooks that have gone are put back, and a pause is not reported while they cannot be.

use serde_json::json;

use crate::sandbox::Shell;

const SETTINGS: &str = ".claude/settings.local.json";

#[test]
fn the_next_command_puts_back_what_git_clean_took_and_uninstall_still_takes_all() {
    let project = Shell::project();
    let settings = project.read(SETTINGS);
    let _bob = project.session("bob");

    project.ok("git clean -qxfd");
    project
        .run("msg signal bob pause")
        .ok()
        .stdout_has("paused")
        .stderr_has("added the clients' hooks");
    assert_eq!(project.read(SETTINGS), settings);
    assert_eq!(project.run("msg who").ok().stderr, "");
    assert_eq!(project.ok("git status --porcelain"), "");

    // The client makes its settings anew before any command runs.
    project.write(SETTINGS, "{\"model\": \"small\"}\n");
    project.ok("msg who");
    assert!(project.read(SETTINGS).contains("hook-prompt"));

    project.ok("msg uninstall && msg who");
    assert_eq!(project.ok("find .claude -type f"), format!("{SETTINGS}\n"));
    assert!(project.read(SETTINGS).contains("small"));
    assert!(!project.read(SETTINGS).contains("hook-prompt"));
}

#[test]
fn a_live_session_is_made_to_notice_its_hooks_and_the_users_settings_stay_as_they_are() {
    let project = Shell::project();
    let transcript = project.home().join(".claude/projects/project/bob.jsonl");
    project.ok("mkdir -p ~/.claude/projects/project");
    let bob = project.named("bob").start_client(&[]);
    bob.hook_with("SessionStart", json!({ "transcript_path": transcript }));

    project.ok("git clean -qxfd && msg who");
    assert_eq!(project.ok("cat ~/.claude/settings.json"), "{}\n");

    project.ok("cd ~/.claude && echo mine >settings.json && touch -t 200001010000 settings.json");
    project.ok("git clean -qxfd && msg who");
    assert_eq!(
        project.ok("cat $(find ~/.claude -type f -mtime -1) </dev/null"),
        "mine\n"
    );
}

#[test]
fn a_new_worktree_gets_the_hooks_but_nothing_is_written_through_a_link() {
    let project = Shell::repository();
    project.ok("msg init --client codex");
    project.ok("git worktree add -q ../new && git worktree add -q ../linked");
    project.ok("mkdir ../outside && ln -s ../outside ../linked/.codex && msg who");

    let new = project.at("../new");
    let hooks = ".codex/hooks.json";
    assert_eq!(new.read(hooks), project.read(hooks));
    assert_eq!(new.ok("git status --porcelain"), "");
    assert_eq!(project.ok("ls -A ../outside"), "");

    project.ok("msg uninstall");
    assert_eq!(new.ok("ls -A"), ".git\nREADME\n");
}

#[test]
fn a_pause_fails_while_the_hooks_cannot_be_put_back_and_holds_afterwards() {
    let project = Shell::project();
    let bob = project.session("bob");

    project.ok("git stash -qa");
    let refused = project
        .run("msg signal bob pause")
        .fails("bob is not stopped")
        .stderr_has("git stash pop");
    assert_eq!(refused.stdout, "");

    project.ok("git stash pop -q");
    assert!(bob.before_tool().denial().is_some());
}
