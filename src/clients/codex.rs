//! Codex.
//!
//! Our hooks go into `.codex/hooks.json`. A listener wakes a session by asking Codex for a turn, as
//! `sockets.rs` describes. Its sandbox makes the store read-only until `sandbox_profile.rs` adds
//! the store's paths.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::Dialect;
use super::install::{ANY_VERSION, Install, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions;
use super::tokens;
use super::tools::{join_strings, patched_files};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode};

pub static CLIENT: Client = Client {
    name: "codex",
    title: "Codex",
    install: Install {
        program: "codex",
        oldest: [0, 145, 0],
        oldest_to_accept: ANY_VERSION,
        settings: Some(Settings::hooks_only(
            ".codex/hooks.json",
            include_str!("../../hooks/codex.json"),
        )),
        files: &[],
        is_per_worktree: true,
        steps_left,
    },
    launch: Launch {
        arguments: launch_arguments,
        permissions: permissions::codex::SCHEME,
        private: &["CODEX_THREAD_ID", "CODEX_SESSION_ID"],
        ..Launch::PLAIN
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
    refine_call,
    extract_tool_output,
    render,
    mode,
    cap: 9_000,
    measure: str::len,
    can_end_turn: false,
    warns_at: HookEvent::BeforeTool,
    batches_tools: false,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Turn),
    is_server: Some(is_server),
    transcript: None,
    tokens: Some(tokens::CODEX),
};

const DIALECT: Dialect = Dialect {
    continues_by_blocking: true,
    denies_by_decision: false,
};

/// Returns the folder that holds the user's settings for Codex.
pub(super) fn home(variable: Lookup) -> Result<PathBuf> {
    if let Some(folder) = variable("CODEX_HOME") {
        return Ok(PathBuf::from(folder));
    }
    let user_home = variable("HOME").context("HOME is not set")?;
    Ok(PathBuf::from(user_home).join(".codex"))
}

pub(super) fn is_server(arguments: &[String]) -> bool {
    has_flag(arguments, &["app-server"]) && has_flag(arguments, &["--listen", "daemon"])
}

fn launch_arguments(opening: &Opening) -> Vec<String> {
    match opening.resume {
        Some(id) => opening.with_extra_between(&["exec"], &["resume", id, opening.prompt]),
        None => opening.with_extra_between(&["exec"], &[opening.prompt]),
    }
}

fn refine_call(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_shell = payload.tool_name.is("Bash");
    if payload.tool_name.is("apply_patch")
        && let Some(patch) = payload.tool_argument("command")
    {
        call.edits.extend(patched_files(&patch));
    }
}

fn extract_tool_output(payload: &Value) -> String {
    join_strings(&payload["tool_response"])
}

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    DIALECT.render(answer, event_name, call.event)
}

fn mode(invocation: &Invocation) -> Mode {
    if has_flag(&invocation.arguments, &["exec", "e", "review"]) {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}

/// Tells the user how to add our permission profile. We write the profile only on request, because
/// choosing a profile replaces the user's own choice of sandbox.
fn steps_left(paths: &SandboxPaths) -> Vec<String> {
    // Dotted keys can go at the top of any file, beside those of another project.
    let mut lines = String::new();
    for rule in paths.rules() {
        let quoted_path = json!(rule.path);
        let access = rule.access;
        lines += &format!("\n    permissions.agent-mail.filesystem.{quoted_path} = \"{access}\"");
    }

    vec![
        "Codex runs no hook until you start it here, trust the folder, and trust the hooks \
         when it asks, or in /hooks"
            .into(),
        format!(
            "in Codex's sandbox, mail arrives but cannot be sent, since the store is read-only. \
             To allow it, add `--open-sandbox`, or put these lines at the top of \
             ~/.codex/config.toml; then use no `sandbox_mode` or `--sandbox`:\n    \
             default_permissions = \"agent-mail\"\n    \
             permissions.agent-mail.extends = \":workspace\"{lines}"
        ),
    ]
}
