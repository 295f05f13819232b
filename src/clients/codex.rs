//! Codex.

use super::Payload;
use super::client::{Client, Install, Launch, Lookup, SandboxPaths, Variables};
use super::dialect::{Dialect, has_flag, strings};
use crate::model::{HookCall, HookEvent, Mode};

pub static CLIENT: Client = Client {
    name: "codex",
    title: "Codex",
    install: Install {
        program: "codex",
        oldest: [0, 145, 0],
        oldest_to_accept: [0, 0, 0],
        hooks: include_str!("../../hooks/codex.json"),
        settings: ".codex/hooks.json",
        shared_settings: ".codex/hooks.json",
        allows_comments: false,
        off_switch: None,
        additions: |_| Vec::new(),
        skill: None,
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
        pid: None,
        project: None,
        attended: None,
        job: None,
        sandbox: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"],
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("SessionEnd", HookEvent::End),
    ],
    read,
    output: |payload| strings(&payload["tool_response"]),
    render: |answer, event| Dialect { continues_by_blocking: true, denies_by_decision: false }.render(answer, event),
    mode: |arguments, _| if has_flag(arguments, &["exec", "e"]) { Mode::OneShot } else { Mode::Attended },
    cap: 9_000,
    measure: str::len,
    can_end_turn: false,
    warns_at: HookEvent::BeforeTool,
    wake_code: None,
    transcript: None,
};

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    const NAMES_A_FILE: [&str; 4] = ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];
    call.is_shell = payload.tool_name.is("Bash");
    let patch = payload.tool_argument("command").filter(|_| payload.tool_name.is("apply_patch")).unwrap_or_default();
    call.edits.extend(
        patch.lines().filter_map(|line| NAMES_A_FILE.iter().find_map(|it| line.strip_prefix(it))).map(Into::into),
    );
}

/// We do not write the permission profile: choosing one replaces the user's own choice of sandbox. Its keys are
/// dotted, so that they can go at the top of any file, beside those of another project.
fn steps_left(paths: &SandboxPaths) -> Vec<String> {
    let access = [(&paths.writable, "write")].into_iter().chain(paths.read_only.iter().map(|path| (path, "read")));
    let lines: String = access
        .map(|(path, access)| {
            format!("\n    permissions.agent-mail.filesystem.{} = \"{access}\"", serde_json::json!(path))
        })
        .collect();
    vec![
        "Codex runs no hook until you start it here, trust the folder, and trust the hooks when it asks, or in /hooks"
            .into(),
        format!(
            "in Codex's sandbox, mail arrives but cannot be sent, since the store is read-only. To allow it, put these \
             lines at the top of ~/.codex/config.toml, and use no `sandbox_mode` or `--sandbox`:\n    \
             default_permissions = \"agent-mail\"\n    permissions.agent-mail.extends = \":workspace\"{lines}"
        ),
    ]
}
