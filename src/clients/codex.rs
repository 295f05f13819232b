//! Codex.

use std::path::PathBuf;

use anyhow::Context;

use super::Payload;
use super::client::{
    AtFinish, Client, Install, Launch, Lookup, SandboxPaths, Settings, Variables, Waker,
};
use super::dialect::{Dialect, has_flag, patched_files, strings};
use crate::model::{HookCall, HookEvent, Mode};

pub static CLIENT: Client = Client {
    name: "codex",
    title: "Codex",
    install: Install {
        program: "codex",
        oldest: [0, 145, 0],
        oldest_to_accept: [0, 0, 0],
        settings: Some(Settings::plain(
            ".codex/hooks.json",
            include_str!("../../hooks/codex.json"),
        )),
        files: &[],
        is_per_worktree: true,
        steps_left,
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["exec", "resume", id, it.prompt], 1),
            None => it.around(&["exec", it.prompt], 1),
        },
        private: &["CODEX_THREAD_ID", "CODEX_SESSION_ID"],
    },
    variables: Variables {
        marker: "CODEX_THREAD_ID",
        session: Some("CODEX_THREAD_ID"),

        sandbox: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"],
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("Interrupt", HookEvent::Interrupted),
        ("SessionEnd", HookEvent::End),
    ],
    read,
    output: |payload| strings(&payload["tool_response"]),
    render: |answer, event| {
        Dialect {
            continues_by_blocking: true,
            denies_by_decision: false,
        }
        .render(answer, event)
    },
    mode: |arguments, _| {
        if has_flag(arguments, &["exec", "e"]) {
            Mode::OneShot
        } else {
            Mode::Attended
        }
    },
    cap: 9_000,
    measure: str::len,
    can_end_turn: false,
    warns_at: HookEvent::BeforeTool,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Turn),
    is_server: Some(is_server),
    transcript: None,
};

/// The folder of its user's settings.
pub(super) fn home(variable: Lookup) -> anyhow::Result<PathBuf> {
    let usual = || Some(PathBuf::from(variable("HOME")?).join(".codex"));
    variable("CODEX_HOME")
        .map(PathBuf::from)
        .or_else(usual)
        .context("HOME is not set")
}

pub(super) fn is_server(arguments: &[String]) -> bool {
    has_flag(arguments, &["app-server"]) && has_flag(arguments, &["--listen", "daemon"])
}

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_shell = payload.tool_name.is("Bash");
    let patch = payload
        .tool_argument("command")
        .filter(|_| payload.tool_name.is("apply_patch"))
        .unwrap_or_default();
    call.edits.extend(patched_files(&patch));
}

/// The permission profile is written only on request: choosing one replaces the user's own choice of sandbox. Its keys are
/// dotted, so that they can go at the top of any file, beside those of another project.
fn steps_left(paths: &SandboxPaths) -> Vec<String> {
    let lines: String = paths
        .access()
        .map(|(path, access)| {
            format!(
                "\n    permissions.agent-mail.filesystem.{} = \"{access}\"",
                serde_json::json!(path)
            )
        })
        .collect();
    vec![
        "Codex runs no hook until you start it here, trust the folder, and trust the hooks when it asks, or in /hooks"
            .into(),
        format!(
            "in Codex's sandbox, mail arrives but cannot be sent, since the store is read-only. To allow it, add \
             `--open-sandbox`, or put these lines at the top of ~/.codex/config.toml; then use no `sandbox_mode` or \
             `--sandbox`:\n    \
             default_permissions = \"agent-mail\"\n    permissions.agent-mail.extends = \":workspace\"{lines}"
        ),
    ]
}
