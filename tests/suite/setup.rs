//! `msg init` and `msg uninstall`.

use serde_json::Value;

use crate::sandbox::Shell;

const SETTINGS: &str = ".claude/settings.local.json";

fn settings(shell: &Shell) -> Value {
    serde_json::from_str(shell.read(SETTINGS).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn init_leaves_git_status_clean_and_says_what_is_next() {
    let project = Shell::repository();
    project
        .run("msg init")
        .ok()
        .stdout_has("git -C .agent-mail log")
        .stdout_has("msg init --remote origin");
    project.send("bob --new hi");
    assert_eq!(project.ok("git status --porcelain"), "");
    assert_eq!(project.ok("git log --oneline --all").lines().count(), 1);
    project.assert_healthy();
}

#[test]
fn a_second_init_changes_nothing() {
    let project = Shell::project();
    let state = format!(
        "ls -i {SETTINGS} .git/info/exclude; cat {SETTINGS} .git/config; git -C .agent-mail log"
    );
    let before = project.ok(&state);
    project.run("msg init").ok().stdout_has("Already set up");
    assert_eq!(project.ok(&state), before);
}

#[test]
fn agents_may_mail_unasked_but_not_loosen_their_guards() {
    let project = Shell::project();
    let settings = settings(&project);
    let allowed = settings["permissions"]["allow"].to_string();
    assert!(allowed.contains("Bash(msg send *)"));
    assert!(allowed.contains("Bash(msg reply *)"));
    for guarded in [
        "*",
        "config",
        "trust",
        "init",
        "uninstall",
        "purge",
        "serve",
        "doctor",
    ] {
        assert!(
            !allowed.contains(&format!("Bash(msg {guarded}")),
            "{guarded}"
        );
    }
    assert_eq!(
        settings["sandbox"]["filesystem"]["allowWrite"][0],
        project.path(".git/agent-mail").to_str().unwrap()
    );
}

#[test]
fn settings_keep_their_form_and_come_back_byte_for_byte() {
    let theirs = "{\n\t\"zeta\": 1.50,\n\t\"hooks\": {\"Stop\": [{\"hooks\": \
                  [{\"type\": \"command\", \"command\": \"say é\"}]}]},\n\
                  \t\"permissions\": {\n\t\t\"allow\": [\n\t\t\t\"Bash(msg send *)\"\n\t\t]\n\t},\n\
                  \t\"alpha\": null\n}\n";
    for original in [
        theirs.to_owned(),
        format!("\u{feff}{}", theirs.replace('\n', "\r\n")),
        "{}".into(),
        "".into(),
    ] {
        let project = Shell::repository();
        project.write(SETTINGS, &original);
        project.ok("msg init");
        let edited = project.read(SETTINGS);
        if original.len() > 2 {
            assert!(
                edited.starts_with(&original[..original.find("\"hooks\"").unwrap()]),
                "{edited}"
            );
            assert_eq!(
                settings(&project)["hooks"]["Stop"][0]["hooks"][0]["command"],
                "say é"
            );
            assert_eq!(edited.matches("Bash(msg send *)").count(), 1);
        }
        if original.contains('\r') {
            assert_eq!(edited.matches('\n').count(), edited.matches("\r\n").count());
        }
        project.ok("msg uninstall");
        assert_eq!(project.read(SETTINGS), original);
    }
}

#[test]
fn uninstall_keeps_what_the_user_added_since_and_the_mail() {
    let project = Shell::project();
    project.send("bob hi");
    let mut edited = settings(&project);
    edited["permissions"]["allow"]
        .as_array_mut()
        .unwrap()
        .push("Bash(ls *)".into());
    edited["model"] = "mine".into();
    project.write(SETTINGS, format!("{edited:#}"));
    project.ok("msg uninstall");
    assert_eq!(
        settings(&project),
        serde_json::json!({ "permissions": { "allow": ["Bash(ls *)"] }, "model": "mine" })
    );
    assert_eq!(project.pending("bob"), ["hi"]);
}

#[test]
fn uninstall_removes_a_file_that_init_made() {
    let project = Shell::project();
    project.ok("msg uninstall");
    assert!(!project.path(".claude").exists());
    assert_eq!(project.ok("git status --porcelain"), "");
}

#[test]
fn settings_that_cannot_be_parsed_are_refused_before_anything_is_made() {
    for broken in ["{\"a\": ", "[]", "{\"hooks\": 3}", "{\"a\": 1,}"] {
        let project = Shell::repository();
        project.write(SETTINGS, broken);
        project.run("msg init").fails("settings.local.json");
        assert_eq!(project.read(SETTINGS), broken);
        assert!(!project.path(".agent-mail").exists());
        assert!(!project.store_path("").exists());
    }
}

#[test]
fn another_tools_folder_is_left_alone() {
    let project = Shell::repository();
    project.write(".agent-mail/agents/bob/new/1.md", "theirs");
    project.run("msg init").fails("belongs to another tool");
    assert_eq!(
        project.ok("find .agent-mail -type f"),
        ".agent-mail/agents/bob/new/1.md\n"
    );
    assert!(!project.path(".claude").exists());
    assert!(!project.store_path("").exists());
}

#[test]
fn init_in_a_worktree_sets_up_the_main_checkout() {
    let project = Shell::repository();
    project.ok("git worktree add -q ../side");
    project.at("../side/deep").ok("msg init");
    assert!(project.path(SETTINGS).exists());
    assert!(project.path(".agent-mail/.git").exists());
}

#[test]
fn a_command_before_init_points_to_it() {
    Shell::repository()
        .run("msg send bob hi")
        .fails("no mail store")
        .stderr_has("msg init");
}

#[test]
fn a_folder_outside_git_works_too() {
    let folder = Shell::empty().at("plain");
    folder.ok("msg init && msg send bob --new hi");
    assert_eq!(folder.at("below").pending("bob"), ["hi"]);
    folder
        .run("git -C .agent-mail log --oneline")
        .ok()
        .stdout_has("pat -> bob: hi");
    folder.ok("git init -q");
    assert_eq!(folder.pending("bob"), ["hi"]);
}

#[test]
fn a_folder_that_became_a_repository_keeps_its_mail_in_every_worktree() {
    let folder = Shell::empty().at("plain");
    folder.ok("msg init && msg send bob --new old && git init -q && msg init");
    folder.ok(
        "git commit -q --allow-empty -m start && git worktree add -q ../side && \
         msg -C ../side init",
    );
    assert_eq!(folder.pending("bob"), ["old"]);
    assert_eq!(folder.at("../side").pending("bob"), ["old"]);
    assert_eq!(folder.ok("git status --porcelain"), "");
}

#[test]
fn a_submodule_shares_the_outer_mailbox_until_init_gives_it_its_own() {
    let project = Shell::project();
    project.ok("git clone -q --bare . ../inner.git && \
         git -c protocol.file.allow=always submodule add -q ../inner.git sub");
    let inner = project.at("sub");
    inner.send("bob private");
    inner.ok("msg init --remote origin");
    assert!(inner.pending("bob").is_empty());
    assert!(
        !project
            .ok("git -C ../inner.git log --all")
            .contains("private")
    );
    assert_eq!(project.pending("bob"), ["private"]);
    assert_eq!(project.ok("msg config sync.remote"), "\n");
}

#[test]
fn worktrees_of_a_bare_repository_share_one_mailbox() {
    let bare = Shell::remote();
    bare.run("msg init").fails("bare repository");
    bare.ok("git worktree add -q ../one && git worktree add -q ../two");
    bare.run("msg -C ../one init")
        .ok()
        .stderr_has("in each worktree");
    bare.ok("msg -C ../two init && msg -C ../one send bob --new hi");
    assert_eq!(bare.at("../two").pending("bob"), ["hi"]);
    bare.at("../one").assert_healthy();
}

#[test]
fn init_switches_between_the_routes_and_uninstall_ends_both() {
    let remote = Shell::remote();
    let clone = remote.clone_as("here");
    let code_branch_log = || clone.ok("git log --format=%s");
    clone.ok("msg init --track && msg join bob && msg send bob one");
    clone
        .at("below")
        .ok("msg init --remote ../../remote.git && msg send bob two");
    let code = code_branch_log();
    let branch = remote.ok("git log --all --format=%s");
    assert!(code.contains("one"));
    assert!(!code.contains("two"));
    assert!(branch.contains("two"));
    for route in ["--remote origin", "--track"] {
        clone.ok(&format!(
            "msg init {route} && msg uninstall && msg send bob three"
        ));
        assert_eq!(code_branch_log(), code);
        assert_eq!(remote.ok("git log --all").matches("bob: three").count(), 0);
        clone.ok("msg config --user sync.auto false");
    }
}
