//! File reservations on one machine.

use serde_json::json;

use crate::sandbox::{HookAnswer, MINUTE, Session, Shell, pluck};

/// What the hook answers before the session edits a file.
fn before_edit(session: &Session, path: &str) -> HookAnswer {
    session.hook_with(
        "PreToolUse",
        json!({ "tool_name": "Edit", "tool_input": { "file_path": session.path(path) } }),
    )
}

#[test]
fn an_overlap_is_refused_whole_and_names_the_holder() {
    let project = Shell::project();
    project.ok("msg reserve 'src/auth/**' --ttl 30m --as alice");
    project
        .run("msg reserve docs/x.md 'src/**/*.rs' --as bob")
        .fails("alice")
        .stderr_has("msg send alice");
    project
        .at("src")
        .run("msg reserve auth/login.rs --as bob")
        .fails("alice");
    project
        .run("msg reserve ../elsewhere --as bob")
        .fails("not inside the project");
    project.ok("msg reserve 'src/authz/**' --as bob && msg reserve src/auth/x.rs --as alice");
    assert_eq!(
        pluck(&project.json("reserve"), "pattern"),
        ["src/auth/**", "src/authz/**", "src/auth/x.rs"]
    );
}

#[test]
fn of_racing_claims_one_wins() {
    let project = Shell::project();
    let racers: Vec<_> = (0..8)
        .map(|n| project.start(&format!("msg reserve Cargo.toml --as r{n}")))
        .collect();
    assert_eq!(
        racers
            .into_iter()
            .map(|racer| racer.finish().code)
            .filter(|code| *code == 0)
            .count(),
        1
    );
}

#[test]
fn an_edit_in_another_worktree_is_warned_about_or_denied() {
    let project = Shell::project();
    project.ok("git worktree add -q ../side");
    let alice = project.session("alice");
    let bob = project.at("../side").session("bob");
    alice.ok("msg reserve 'src/auth/**'");
    let warned = before_edit(&bob, "src/auth/login.rs");
    assert!(warned.context.contains("alice has reserved"), "{warned:?}");
    assert!(warned.context.contains("msg send alice"), "{warned:?}");
    assert!(warned.json["hookSpecificOutput"]["permissionDecision"].is_null());
    assert!(before_edit(&bob, "src/main.rs").json.is_null());
    assert!(before_edit(&alice, "src/auth/login.rs").json.is_null());

    project.ok("msg config reserve.mode deny");
    let denied = before_edit(&bob, "src/../src/auth/login.rs");
    assert_eq!(
        denied.json["hookSpecificOutput"]["permissionDecision"],
        "deny"
    );
}

#[test]
fn reservations_end_by_ttl_release_or_leave() {
    let project = Shell::project();
    let is_free = || project.json("reserve") == json!([]);
    project.ok("msg reserve a --ttl 1m --as alice");
    assert!(!is_free());
    project.pass_time(MINUTE);
    assert!(is_free());
    project.ok(
        "msg reserve a b --as bob && msg release a --as bob && msg reserve a --as alice && \
             msg release --as alice",
    );
    assert_eq!(pluck(&project.json("reserve"), "pattern"), ["b/**"]);
    project
        .run("msg release b --as alice")
        .fails("has not reserved");
    project.ok("msg leave --as bob");
    assert!(is_free());
    assert!(!project.store_path("local/claims.json").exists());
}

#[test]
fn a_folder_can_be_reserved_before_it_is_made() {
    let project = Shell::project();
    project.ok("msg reserve feature v1.0 --as alice && mkdir feature v1.0");
    project
        .run("msg reserve feature/x.rs --as bob")
        .fails("alice");
    project.ok("msg release feature v1.0 --as alice && msg reserve feature/x.rs --as bob");
}
