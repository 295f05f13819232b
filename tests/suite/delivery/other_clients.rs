//! The clients other than Claude Code: the shapes of their hook calls, and their settings files.

use serde_json::json;

use super::harness::{hook_of_client, with_bob_in_client};
use crate::sandbox::{MINUTE, Shell, assert_contains, bin_dir, wait_until};

#[test]
fn each_client_gets_mail_under_its_own_event_names_and_a_block_at_the_finish() {
    let events = [
        ("codex", "UserPromptSubmit", "PostToolUse", "Stop"),
        ("gemini", "BeforeAgent", "AfterTool", "AfterAgent"),
    ];
    for (client, prompt, after_tool, stop) in events {
        let project = with_bob_in_client(client);
        for event in [prompt, after_tool] {
            project.send("bob hello");
            let answer = hook_of_client(&project, client, event, json!({}));
            assert_eq!(answer.bodies(), ["hello"]);
            assert_eq!(answer.json["hookSpecificOutput"]["hookEventName"], event);
        }
        project.send("bob late");
        let answer = hook_of_client(&project, client, stop, json!({})).json;
        assert_eq!(answer["decision"], "block", "{answer}");
        assert!(answer["hookSpecificOutput"].is_null(), "{answer}");
        assert_contains(answer["reason"].as_str().unwrap(), "\nlate\n");
    }
}

#[test]
fn each_client_is_denied_a_tool_in_its_own_shape() {
    let project = with_bob_in_client("codex");
    project.ok("msg signal bob abort why");
    let codex = hook_of_client(&project, "codex", "PreToolUse", json!({}));
    assert!(codex.denial().is_some(), "{codex:?}");
    assert!(codex.json["continue"].is_null(), "{codex:?}");

    let project = with_bob_in_client("gemini");
    project.ok("msg signal bob abort why");
    let gemini = hook_of_client(&project, "gemini", "BeforeTool", json!({})).json;
    assert_eq!(gemini["decision"], "deny", "{gemini}");
    assert_eq!(gemini["continue"], false, "{gemini}");
}

#[test]
fn codex_gets_no_more_than_it_would_cut() {
    let project = with_bob_in_client("codex");
    project
        .run_with_stdin("msg send bob", "語".repeat(9000))
        .ok();
    let answer = hook_of_client(&project, "codex", "UserPromptSubmit", json!({}));
    assert_eq!(answer.bodies().len(), 1);
    assert!(answer.context.len() <= 9000);
}

#[test]
fn the_prompt_that_gemini_makes_of_a_continued_turn_does_not_refill_the_budget() {
    let project = with_bob_in_client("gemini");
    project.ok("msg config wake.budget 1 && msg config wake.refill 1h && msg send bob one");
    let reason = hook_of_client(&project, "gemini", "AfterAgent", json!({})).json["reason"].take();
    project.send("bob two");
    project.ok("msg inbox --as bob");
    hook_of_client(
        &project,
        "gemini",
        "BeforeAgent",
        json!({ "prompt": reason }),
    );
    project.send("bob three");
    assert!(hook_of_client(&project, "gemini", "AfterAgent", json!({})).json["decision"].is_null());
}

#[test]
fn init_says_what_is_left_to_the_user_and_uninstall_restores_every_byte() {
    let project = Shell::repository();
    let gemini = "{\n  // my theme\n  \"ui\": {\"theme\": \"dark\"}\n}\n";
    project.write(".gemini/settings.json", gemini);
    let status = project.ok("git status --porcelain");
    let store = project.path(".git/agent-mail");

    let output = project.run("msg init --client codex --client gemini").ok();

    output
        .stderr_has("/hooks")
        .stderr_has(&format!("filesystem.{store:?} = \"write\""))
        .stderr_has("Gemini CLI runs no hook until");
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
        .stdout_has("Already set up");
    project.ok("msg uninstall");
    assert_eq!(project.read(".gemini/settings.json"), gemini);
    assert!(!project.path(".codex").exists());
    assert!(!project.path(".claude").exists());
}

#[test]
fn hooks_that_were_private_can_be_shared_and_then_stay_so() {
    let project = Shell::repository();
    project.ok("msg init --client codex,gemini");
    assert_eq!(project.ok("git status --porcelain"), "");
    project.ok("msg init --client codex,gemini --shared && msg init --client codex,gemini");
    assert_eq!(
        project.ok("git status --porcelain"),
        "?? .codex/\n?? .gemini/\n"
    );
    project
        .run(&format!("grep -rF {:?} .codex .gemini", bin_dir()))
        .exits(1);
}

#[test]
fn a_reservation_warning_comes_when_the_client_can_pass_it_on() {
    let patch = json!({
        "tool_name": "apply_patch",
        "tool_input": { "command": "*** Update File: src/a" },
    });
    let write = json!({ "tool_name": "write_file", "tool_input": { "file_path": "src/a" } });
    for (client, tool_call, heard, unheard) in [
        ("codex", patch, "PreToolUse", "PostToolUse"),
        ("gemini", write, "AfterTool", "BeforeTool"),
    ] {
        let project = with_bob_in_client(client);
        project.ok("msg reserve 'src/**' --as alice");
        assert_contains(
            &hook_of_client(&project, client, heard, tool_call.clone()).context,
            "src/a is reserved",
        );
        assert_eq!(
            hook_of_client(&project, client, unheard, tool_call).context,
            ""
        );
    }
}

#[test]
fn a_paused_codex_waits_in_the_hook_since_its_turn_cannot_be_ended() {
    let project = with_bob_in_client("codex");
    let id = project.id_from("signal bob pause");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| hook_of_client(&project, "codex", "PreToolUse", json!({})));
        wait_until("the hook has the pause", || {
            project.statuses(&id) == ["delivered"]
        });
        project.ok("msg signal bob resume");
        assert!(waiting.join().unwrap().is_silent());
    });
}

#[test]
fn plain_init_names_the_other_clients_and_sets_up_a_new_worktree_for_those_that_it_has() {
    let project = Shell::repository();
    project
        .run("msg init")
        .ok()
        .stdout_has("Pi is on PATH: `msg init --client pi` adds it");
    project.ok("msg init --client pi,codex && git worktree add -q ../side");
    project
        .at("../side")
        .run("msg doctor")
        .stdout_has("msg init");

    let output = project.run("msg init").ok().stdout_has("--client qwen");

    assert!(!output.stdout.contains("--client pi"));
    assert!(
        project
            .path("../side/.pi/extensions/agent-mail.js")
            .exists()
    );
    assert!(project.path("../side/.codex/hooks.json").exists());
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
    let project = Shell::repository();
    let config_path = project.home().join(".codex/config.toml");
    let other = project.at("../other");
    let file = config_path.to_str().unwrap();
    let open = "msg init --client codex --open-sandbox";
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
        assert_eq!(project.read(file), text);
        assert!(!project.path(".codex").exists());
    }
}

#[test]
fn our_files_in_a_worktree_follow_its_move_and_make_way_for_shared_ones() {
    let project = Shell::repository();
    let find_our_files =
        "find ../moved -name .git -prune -o -type f -print | grep -e codex -e .pi/ || true";
    project.ok(
        "git worktree add -q ../side && msg init --client codex,pi && \
         git worktree move ../side ../moved",
    );
    project.ok("msg uninstall");
    assert_eq!(project.ok(find_our_files), "");

    project.ok("msg init --client codex,pi && msg init --client codex,pi --shared");
    assert_eq!(project.ok(find_our_files), "");
    project.ok("git add .codex .pi && git commit -qm hooks && git -C ../moved merge -q main");
}

#[test]
fn settings_that_git_tracks_get_hooks_in_the_worktree_that_init_is_run_in() {
    let project = Shell::repository();
    project.write(".gemini/settings.json", "{}\n");
    project.ok(
        "git add .gemini && git commit -qm settings && git worktree add -q ../side && \
         msg init --client gemini",
    );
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
    let project = Shell::project();
    let hook = |event| hook_of_client(&project, "pi", event, json!({ "typed": true }));
    hook("SessionStart");
    hook("UserPromptSubmit");
    let listener = project.start("exec hook-prompt --client pi --listen . pi");
    let wakes = || listener.stdout().matches("agent-mail: new mail").count();
    project.send("bob one");
    hook("StopFailure");
    wait_until("the first wake", || wakes() == 1);

    // After 20 s a wake counts as lost, so only the lack of a hook call holds back the next wake.
    project.pass_time(MINUTE);
    // A listener that decides against a wake leaves no trace, so give it a moment to go wrong.
    project.ok("msg send bob two && sleep 1");
    assert_eq!(wakes(), 1);
    hook("UserPromptSubmit");
    hook("Stop");
    project.send("bob three");
    wait_until("the second wake", || wakes() == 2);
}
