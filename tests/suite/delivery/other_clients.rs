//! The clients other than Claude Code: their shapes, and their settings.

use serde_json::{Value, json};

use super::assert_contains;
use crate::sandbox::{Answer, MINUTE, Place};

/// A hook call of bob's session in that client. The test's own process stands in for the client's.
#[track_caller]
pub fn call(project: &Place, client: &str, event: &str, mut payload: Value) -> Answer {
    payload["hook_event_name"] = json!(event);
    payload["session_id"] = json!(client);
    project
        .named("bob")
        .call_hook(&["--client", client], &payload)
}

pub fn started(client: &str) -> Place {
    let project = Place::project();
    let start = call(&project, client, "SessionStart", json!({}));
    assert_contains(&start.context, "is \"bob\". Mail arrives by itself, so");
    assert!(start.json["hookSpecificOutput"]["watchPaths"].is_null());
    project
}

#[test]
fn each_client_gets_mail_under_its_own_event_names_and_a_block_at_the_finish() {
    let events = [
        ("codex", "UserPromptSubmit", "PostToolUse", "Stop"),
        ("gemini", "BeforeAgent", "AfterTool", "AfterAgent"),
    ];
    for (client, prompt, after_tool, stop) in events {
        let project = started(client);
        for event in [prompt, after_tool] {
            project.send("bob hello");
            let answer = call(&project, client, event, json!({}));
            assert_eq!(answer.bodies(), ["hello"]);
            assert_eq!(answer.json["hookSpecificOutput"]["hookEventName"], event);
        }
        project.send("bob late");
        let answer = call(&project, client, stop, json!({})).json;
        assert!(
            answer["decision"] == "block" && answer["hookSpecificOutput"].is_null(),
            "{answer}"
        );
        assert_contains(answer["reason"].as_str().unwrap(), "\nlate\n");
    }
}

#[test]
fn each_client_is_denied_a_tool_in_its_own_shape() {
    let project = started("codex");
    project.ok("msg signal bob abort why");
    let codex = call(&project, "codex", "PreToolUse", json!({}));
    assert!(
        codex.denial().is_some() && codex.json["continue"].is_null(),
        "{codex:?}"
    );

    let project = started("gemini");
    project.ok("msg signal bob abort why");
    let gemini = call(&project, "gemini", "BeforeTool", json!({})).json;
    assert!(
        gemini["decision"] == "deny" && gemini["continue"] == false,
        "{gemini}"
    );
}

#[test]
fn codex_gets_no_more_than_it_would_cut() {
    let project = started("codex");
    project.feed("msg send bob", "語".repeat(9000)).ok();
    let answer = call(&project, "codex", "UserPromptSubmit", json!({}));
    assert!(answer.bodies().len() == 1 && answer.context.len() <= 9000);
}

#[test]
fn the_prompt_that_gemini_makes_of_a_continued_turn_does_not_refill_the_budget() {
    let project = started("gemini");
    project.ok("msg config wake.budget 1 && msg config wake.refill 1h && msg send bob one");
    let reason = call(&project, "gemini", "AfterAgent", json!({})).json["reason"].take();
    project.send("bob two");
    project.ok("msg inbox --as bob");
    call(
        &project,
        "gemini",
        "BeforeAgent",
        json!({ "prompt": reason }),
    );
    project.send("bob three");
    assert!(call(&project, "gemini", "AfterAgent", json!({})).json["decision"].is_null());
}

#[test]
fn init_says_what_is_left_to_the_user_and_uninstall_restores_every_byte() {
    let project = Place::repository();
    let gemini = "{\n  // my theme\n  \"ui\": {\"theme\": \"dark\"}\n}\n";
    project.write(".gemini/settings.json", gemini);
    let (status, store) = (
        project.ok("git status --porcelain"),
        project.path(".git/agent-mail"),
    );

    let ran = project.run("msg init --client codex --client gemini").ok();

    ran.says("/hooks")
        .says(&format!("filesystem.{store:?} = \"write\""))
        .says("Gemini CLI runs no hook until");
    assert_contains(&project.read(".gemini/settings.json"), "// my theme");
    assert_contains(
        &project.read(".codex/hooks.json"),
        "hook-prompt --client codex",
    );
    assert_eq!(
        project.ok("git status --porcelain; ls -A ~"),
        status + ".gitconfig\n"
    );
    project
        .run("msg init --client codex --client gemini")
        .ok()
        .prints("Already set up");
    project.ok("msg uninstall");
    assert_eq!(project.read(".gemini/settings.json"), gemini);
    assert!(!project.path(".codex").exists() && !project.path(".claude").exists());
}

#[test]
fn hooks_that_were_private_can_be_shared_and_then_stay_so() {
    let project = Place::repository();
    project.ok("msg init --client codex,gemini");
    assert_eq!(project.ok("git status --porcelain"), "");
    project.ok("msg init --client codex,gemini --shared && msg init --client codex,gemini");
    assert_eq!(
        project.ok("git status --porcelain"),
        "?? .codex/\n?? .gemini/\n"
    );
    project
        .run(&format!(
            "grep -rF {:?} .codex .gemini",
            crate::sandbox::bin_dir()
        ))
        .exits(1);
}

#[test]
fn a_reservation_warning_comes_when_the_client_can_pass_it_on() {
    let patch = json!({ "tool_name": "apply_patch", "tool_input": { "command": "*** Update File: src/a" } });
    let write = json!({ "tool_name": "write_file", "tool_input": { "file_path": "src/a" } });
    for (client, call_of, heard, unheard) in [
        ("codex", patch, "PreToolUse", "PostToolUse"),
        ("gemini", write, "AfterTool", "BeforeTool"),
    ] {
        let project = started(client);
        project.ok("msg reserve 'src/**' --as alice");
        assert_contains(
            &call(&project, client, heard, call_of.clone()).context,
            "src/a is reserved",
        );
        assert_eq!(call(&project, client, unheard, call_of).context, "");
    }
}

#[test]
fn a_paused_codex_waits_in_the_hook_since_its_turn_cannot_be_ended() {
    let project = started("codex");
    let id = project.json("signal bob pause")["id"]
        .as_str()
        .unwrap()
        .to_owned();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| call(&project, "codex", "PreToolUse", json!({})));
        crate::sandbox::until("the hook has the pause", || {
            project.statuses(&id) == ["delivered"]
        });
        project.ok("msg signal bob resume");
        assert!(waiting.join().unwrap().is_silent());
    });
}

#[test]
fn plain_init_names_the_other_clients_and_sets_up_a_new_worktree_for_those_that_it_has() {
    let project = Place::repository();
    project
        .run("msg init")
        .ok()
        .prints("Pi is on PATH: `msg init --client pi` adds it");
    project.ok("msg init --client pi,codex && git worktree add -q ../side");
    project.at("../side").run("msg doctor").prints("msg init");

    let ran = project.run("msg init").ok().prints("--client qwen");

    assert!(!ran.stdout.contains("--client pi"));
    assert!(
        project
            .path("../side/.pi/extensions/agent-mail.js")
            .exists()
            && project.path("../side/.codex/hooks.json").exists()
    );
    assert_eq!(project.ok("git -C ../side status --porcelain"), "");
    assert_eq!(
        project.ok(
            "msg uninstall >/dev/null; ls -A ../side | grep -v -e .agent-mail -e .git$ || true"
        ),
        project.ok("git ls-files")
    );
}

#[test]
fn the_sandbox_is_opened_for_each_project_and_closed_with_the_last() {
    let project = Place::repository();
    let (file, other) = (
        project.home().join(".codex/config.toml"),
        project.at("../other"),
    );
    let (file, open) = (
        file.to_str().unwrap(),
        "msg init --client codex --open-sandbox",
    );
    project.ok("git init -q ../other");
    for original in [
        "# mine\nmodel = \"m\"\n\n[tui]\ntheme = \"dark\"\n",
        "default_permissions = \"mine\"\n\n[permissions.mine]\nextends = \":workspace\"\n",
        "\u{feff}# mine\r\nmodel = \"m\"\r\n",
    ] {
        project.write(file, original);
        project.ok(open);
        let with_one = project.read(file);
        assert_contains(
            &with_one,
            &format!("{:?} = \"write\"", project.path(".git/agent-mail")),
        );
        other.ok(&format!(
            "{open} && grep other/.git {file} && msg uninstall"
        ));
        assert_eq!(project.read(file), with_one);
        project.ok("msg uninstall");
        assert_eq!(project.read(file), original);
    }
    for (text, cause) in [
        ("sandbox_mode = \"read-only\"\n", "cannot take more paths"),
        ("model =\n", "config.toml"),
    ] {
        project.write(file, text);
        project.run(open).fails(cause);
        assert!(project.read(file) == text && !project.path(".codex").exists());
    }
}

#[test]
fn our_files_in_a_worktree_follow_its_move_and_make_way_for_shared_ones() {
    let project = Place::repository();
    let left = "find ../moved -name .git -prune -o -type f -print | grep -e codex -e .pi/ || true";
    project.ok("git worktree add -q ../side && msg init --client codex,pi && git worktree move ../side ../moved");
    project.ok("msg uninstall");
    assert_eq!(project.ok(left), "");

    project.ok("msg init --client codex,pi && msg init --client codex,pi --shared");
    assert_eq!(project.ok(left), "");
    project.ok("git add .codex .pi && git commit -qm hooks && git -C ../moved merge -q main");
}

#[test]
fn settings_that_git_tracks_get_hooks_in_the_worktree_that_init_is_run_in() {
    let project = Place::repository();
    project.write(".gemini/settings.json", "{}\n");
    project.ok("git add .gemini && git commit -qm settings && git worktree add -q ../side && msg init --client gemini");
    let side = project.at("../side");
    side.ok("msg init");
    assert_contains(
        &side.read(".gemini/settings.json"),
        "--client gemini) || true",
    );
    assert_eq!(
        side.ok("msg uninstall >/dev/null && git status --porcelain"),
        ""
    );
}

#[test]
fn a_listener_wakes_after_an_api_error_and_not_again_until_a_hook_has_run() {
    let project = Place::project();
    let hook = |event| {
        call(
            &project,
            "pi",
            event,
            json!({ "client_pid": std::process::id(), "typed": true }),
        )
    };
    hook("SessionStart");
    hook("UserPromptSubmit");
    let listener = project.start("exec hook-prompt --client pi --listen . pi");
    let wakes = || listener.stdout().matches("agent-mail: new mail").count();
    project.send("bob one");
    hook("StopFailure");
    crate::sandbox::until("the first wake", || wakes() == 1);

    // It takes a wake for lost after 20 s.
    project.pass_time(MINUTE);
    project.ok("msg send bob two && sleep 1");
    assert_eq!(wakes(), 1);
    hook("UserPromptSubmit");
    hook("Stop");
    project.send("bob three");
    crate::sandbox::until("the second wake", || wakes() == 2);
}
