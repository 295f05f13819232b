//! What a started agent is allowed and denied, and the alert about a session at a prompt.
//! `tests/real_client/overnight` shows that the real clients take these arguments as they are meant.

use serde_json::{Value, json};

use super::harness::{alice_and_bob, state_of};
use crate::sandbox::{HookAnswer, REMINDER_INTERVAL, Shell, assert_contains, wait_for, wait_until};

/// Bob, as `msg start` has started him in a stand-in for a client. The test makes the hook calls.
struct StartedAgent {
    project: Shell,
    client: &'static str,
    /// The environment of the client's hooks.
    hooks: Shell,
    pid: u32,
    arguments: String,
}

impl StartedAgent {
    fn in_client(client: &'static str) -> Self {
        let project = Shell::project();
        project.write_script(
            &format!("../clients/{client}"),
            "#!/bin/sh\n\
             echo \"$*\" >../arguments\n\
             echo \"$$ $AGENT_MAIL_START\" >../started\n\
             while test -e ../started; do sleep 0.2; done\n",
        );
        let starting = project
            .with_programs(&project.path("../clients"))
            .start(&format!("msg start bob --client {client}"));

        let started = wait_for("the client runs", || {
            let line = std::fs::read_to_string(project.path("../started")).ok()?;
            Some(line.strip_suffix('\n')?.to_owned())
        });
        let (pid, token) = started.split_once(' ').unwrap();
        let mut hooks = project.named("bob").with_env("AGENT_MAIL_START", token);
        if client == "claude" {
            hooks = hooks
                .with_env("CLAUDE_CODE_SESSION_ID", client)
                .with_env("CLAUDE_PID", pid)
                .with_env("CLAUDE_CODE_SESSION_ATTENDED", "0");
        }

        let agent = Self {
            client,
            hooks,
            pid: pid.parse().unwrap(),
            arguments: project.read("../arguments"),
            project,
        };
        agent.hook("SessionStart", json!({}));
        starting.finish().ok();
        agent
    }

    fn hook(&self, event: &str, mut payload: Value) -> HookAnswer {
        payload["hook_event_name"] = json!(event);
        payload["session_id"] = json!(self.client);
        payload["client_pid"] = json!(self.pid);
        self.hooks.call_hook(&["--client", self.client], &payload)
    }

    /// The board, which lists the denials.
    fn denials(&self) -> String {
        self.project.ok("msg board")
    }
}

fn shell_call(tool: &str, command: &str) -> Value {
    json!({ "tool_name": tool, "tool_input": { "command": command } })
}

#[test]
fn a_started_agents_prompt_is_denied_with_a_reason_and_a_persons_is_left_alone() {
    let bob = StartedAgent::in_client("claude");
    assert!(
        !bob.arguments.contains("--allowedTools"),
        "{}",
        bob.arguments
    );

    let answer = bob.hook("PermissionRequest", shell_call("Bash", "make\n  deploy"));
    let decision = &answer.json["hookSpecificOutput"]["decision"];
    assert_eq!(decision["behavior"], "deny");
    assert_contains(decision["message"].as_str().unwrap(), "nobody is here");
    assert_ne!(state_of(&bob.project, "bob"), "blocked");

    let alice = bob.project.session("alice");
    let answer = alice.hook_with("PermissionRequest", shell_call("Bash", "make clean"));
    assert!(answer.is_silent());

    let denials = bob.denials();
    assert_contains(&denials, "make deploy");
    assert!(!denials.contains("make clean"), "{denials}");
    assert!(!bob.project.ok("msg log --json").contains("deploy"));
}

#[test]
fn a_plain_start_allows_the_mail_commands_and_a_call_that_never_finishes_was_denied() {
    let bob = StartedAgent::in_client("gemini");
    assert_contains(&bob.arguments, "run_shell_command(msg reply)");
    for guarded in ["(msg)", "(msg config", "(msg start", "(git", "auto_edit"] {
        assert!(!bob.arguments.contains(guarded), "{}", bob.arguments);
    }

    bob.hook("BeforeTool", shell_call("run_shell_command", "msg who"));
    bob.hook("BeforeTool", shell_call("run_shell_command", "make"));
    bob.hook("AfterTool", shell_call("run_shell_command", "msg who"));
    bob.hook("AfterAgent", json!({}));

    let denials = bob.denials();
    assert_contains(&denials, " make\n");
    assert!(!denials.contains("msg who"), "{denials}");
}

#[test]
fn where_a_rule_must_allow_all_of_msg_the_hook_denies_what_is_not_for_every_day() {
    let bob = StartedAgent::in_client("copilot");
    assert_contains(&bob.arguments, "--allow-tool=shell(msg:*)");

    let guarded = bob.hook(
        "PreToolUse",
        shell_call("Bash", "msg who; msg trust only all"),
    );
    assert_contains(guarded.denial().unwrap(), "nobody is here");
    let everyday = bob.hook("PreToolUse", shell_call("Bash", "msg send al 'msg trust'"));
    assert!(everyday.is_silent());

    let prompt =
        json!({ "notification_type": "permission_prompt", "message": "Run command: make" });
    bob.hook("Notification", prompt);
    assert_ne!(state_of(&bob.project, "bob"), "blocked");
    let denials = bob.denials();
    assert_contains(&denials, "msg trust only all");
    assert_contains(&denials, " make\n");
}

#[test]
fn a_session_that_sits_at_a_prompt_alerts_the_person_once_and_the_alert_names_the_command() {
    let (alice, bob) = alice_and_bob();
    alice.write("../pages", "");
    alice.write("../pager", "cat >>../pages\n");
    alice.ok("msg config notify.command 'sh ../pager'");
    let prompt = json!({ "notification_type": "permission_prompt" });

    bob.before_tool();
    bob.hook_with("Notification", prompt.clone());
    alice.wait_for_worker_rounds();
    assert_eq!(alice.read("../pages"), "");
    alice.pass_time(REMINDER_INTERVAL);
    wait_until("the person is paged", || {
        alice
            .read("../pages")
            .contains("bob is blocked at a permission prompt, for: make")
    });

    // Nobody is at this session's terminal, so the alert does not wait.
    let carol = alice.named("carol").start_client(&["-p"]);
    carol.hook("SessionStart");
    let command = "git push https://pat:hunter2hunter2@example.invalid/app";
    carol.hook_with("PreToolUse", shell_call("Bash", command));
    carol.hook_with("Notification", prompt);
    wait_until("the person is paged again", || {
        alice.read("../pages").contains("carol is blocked")
    });

    let pages = alice.read("../pages");
    assert_eq!(pages.matches("bob is blocked").count(), 1, "{pages}");
    assert!(!pages.contains("hunter2"), "{pages}");
}
