//! Claude Code, the default client.
//!
//! Our hooks go into its JSON settings, beside permissions for the everyday `msg` commands. The
//! client watches the session's bell itself, and the bell's hook wakes the session by its exit
//! code. `claude_transcript.rs` reads from the transcript what no hook tells us.

use serde_json::{Value, json};

use super::claude_transcript;
use super::client::{AtFinish, Client, Lookup, Transcript, Variables, Waker};
use super::command_line::{Background, Invocation, Launch, Opening, has_flag};
use super::dialect::Dialect;
use super::install::{Addition, Install, OwnFile, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions;
use super::tokens;
use super::tools::{batched_calls, join_strings};
use super::version::{Version, version_in};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, PromptSource};
use crate::{limits, text};

pub static CLIENT: Client = DEFINITION;

/// A constant, unlike a static, can be the base of another client's definition.
pub(super) const DEFINITION: Client = Client {
    name: "claude",
    title: "Claude Code",
    install: Install {
        program: "claude",
        oldest: [2, 1, 274],
        oldest_to_accept: [2, 1, 101],
        settings: Some(Settings {
            hooks: HOOKS,
            own: ".claude/settings.local.json",
            shared: ".claude/settings.json",
            allows_comments: false,
            off_switch: Some("disableAllHooks"),
            additions: settings_additions,
        }),
        files: &[
            OwnFile {
                path: ".claude/skills/agent-mail/SKILL.md",
                text: include_str!("../../skills/agent-mail/SKILL.md"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/.claude-plugin/plugin.json",
                text: include_str!("../../hooks/mod/plugin.json"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/hooks/hooks.json",
                text: include_str!("../../hooks/mod/hooks.json"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/hooks/register.js",
                text: include_str!("../../hooks/js/claude.js"),
            },
        ],
        is_per_worktree: false,
        steps_left: |_| Vec::new(),
    },
    launch: Launch {
        arguments: launch_arguments,
        permissions: permissions::claude::SCHEME,
        private: &[
            "AI_AGENT",
            "CLAUDECODE",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_MESSAGING_",
            "CLAUDE_CODE_SESSION_",
            "CLAUDE_ENV_FILE",
            "CLAUDE_JOB_DIR",
            "CLAUDE_PID",
            "CLAUDE_PLUGIN_",
            "CLAUDE_PROJECT_DIR",
        ],
        is_restricted_mode: |mode| mode == "plan",
        background: Some(Background {
            find_id: find_background_id,
            stop_arguments: |id| vec!["stop".to_owned(), id.to_owned()],
        }),
    },
    variables: Variables {
        marker: "CLAUDECODE",
        session: Some("CLAUDE_CODE_SESSION_ID"),
        pid: Some("CLAUDE_PID"),
        project: Some("CLAUDE_PROJECT_DIR"),
        attended: Some("CLAUDE_CODE_SESSION_ATTENDED"),
        job: Some("CLAUDE_JOB_DIR"),
        sandbox: &["SANDBOX_RUNTIME"],
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PermissionRequest", HookEvent::PermissionRequest),
        ("PostToolBatch", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("StopFailure", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
        ("FileChanged", HookEvent::Bell),
        ("CwdChanged", HookEvent::ChangedFolder),
        ("SessionEnd", HookEvent::End),
    ],
    refine_call,
    extract_tool_output,
    render,
    mode,
    cap: limits::HOOK_OUTPUT,
    measure: text::utf16_length,
    can_end_turn: true,
    warns_at: HookEvent::BeforeTool,
    batches_tools: true,
    at_finish: AtFinish::Continues,
    wake_code: Some(2),
    waker: Some(Waker::Script),
    is_server: None,
    tokens: Some(tokens::CLAUDE),
    transcript: Some(Transcript {
        ends_in_interruption: claude_transcript::ends_in_interruption,
        ends_in_login_error: claude_transcript::ends_in_login_error,
        is_unused: claude_transcript::is_unused,
        limit_reset: claude_transcript::limit_reset,
    }),
};

const HOOKS: &str = include_str!("../../hooks/hooks.json");

const DIALECT: Dialect = Dialect {
    continues_by_blocking: false,
    denies_by_decision: false,
};

/// The `rewakeSummary` in `hooks/hooks.json`, as the client puts it in the wake's prompt.
const WAKE_SUMMARY: &str = "<summary>agent-mail: new mail</summary>";

/// The words that are common to the prompts with which the client goes on after a usage limit.
const CONTINUE_AFTER_LIMIT: &str = "Continue the task you were working on when the";

/// How the prompts start that the client passes on from a task, a channel or another agent.
const CLIENT_TAGS: [&str; 6] = [
    "<agent-message",
    "<channel",
    "<cross-session-message",
    "<scheduled-task",
    "<task-notification",
    "<teammate-message",
];

/// The first version that passes a Stop hook's context on to the model.
const FIRST_WITH_CONTEXT_AT_STOP: Version = [2, 1, 163];

const EDIT_TOOLS: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];

/// The arguments in which an editing tool names its file.
const PATH_ARGUMENTS: [&str; 2] = ["file_path", "notebook_path"];

/// Starts a background session, which stays after its turn and which mail can wake.
fn launch_arguments(opening: &Opening) -> Vec<String> {
    // Every background session gets the environment of the first, so ours go in a setting.
    let variables = json!({
        "AGENT_MAIL_NAME": opening.name,
        "AGENT_MAIL_LEAD": opening.lead.unwrap_or_default(),
        "AGENT_MAIL_START": opening.token,
    });
    let settings = json!({ "env": variables }).to_string();
    let mode = opening.mode_argument("--permission-mode");

    let mut ours = vec!["--bg", "--name", opening.name, "--settings", &settings];
    ours.extend(mode.as_deref());
    if let Some(id) = opening.resume {
        ours.extend(["--resume", id]);
    }

    // The prompt precedes the user's arguments, whose last flag could take it for one more value.
    ours.push(opening.prompt);
    opening.with_extra_after(&ours)
}

/// `--bg` prints the commands that manage the new session, and `claude stop ID` is among them.
fn find_background_id(output: &str) -> Option<String> {
    let (_, rest) = output.split_once("claude stop ")?;
    let id: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
    if id.is_empty() { None } else { Some(id) }
}

/// Lists the permissions and sandbox paths that let an agent use `msg` without being asked.
fn settings_additions(paths: Option<&SandboxPaths>) -> Vec<Addition> {
    let mut additions = Vec::new();
    for command in permissions::MAIL_COMMANDS {
        additions.push(Addition {
            keys: &["permissions", "allow"],
            value: format!("Bash(msg {command} *)"),
        });
    }

    let Some(paths) = paths else {
        return additions;
    };

    // From a linked worktree, the store is outside what the client reads without asking. In a
    // permission, an absolute path starts with two slashes.
    additions.push(Addition {
        keys: &["permissions", "allow"],
        value: format!("Read(/{}/local/attachments/**)", paths.writable),
    });
    additions.push(Addition {
        keys: &["sandbox", "filesystem", "allowWrite"],
        value: paths.writable.clone(),
    });
    for path in &paths.read_only {
        additions.push(Addition {
            keys: &["sandbox", "filesystem", "denyWrite"],
            value: path.clone(),
        });
    }
    additions
}

fn refine_call(payload: &Payload, variable: Lookup, call: &mut HookCall) {
    if let Some(prompt) = payload.prompt.get() {
        if is_only_our_wake(prompt) {
            call.prompt = PromptSource::Wake;
        } else if call.prompt != PromptSource::Wake && is_written_by_client(prompt, payload) {
            call.prompt = PromptSource::Client;
        }
    }

    call.may_lose_answer = call.event == HookEvent::Stop && drops_context_at_stop(variable);
    call.is_shell = payload.tool_name.is("Bash");
    if payload.tool_name.is_any(&EDIT_TOOLS) {
        call.edits.extend(payload.tool_paths(&PATH_ARGUMENTS));
    }
}

/// Whether the client made the prompt itself, or passes it on from a task or another agent.
fn is_written_by_client(prompt: &str, payload: &Payload) -> bool {
    // The client declares this member, but does not always send it.
    if let Some(source) = payload.source.get() {
        return source != "user";
    }
    prompt.contains(CONTINUE_AFTER_LIMIT) || CLIENT_TAGS.iter().any(|tag| prompt.starts_with(tag))
}

/// Whether the prompt is one task notification, which is our wake.
fn is_only_our_wake(prompt: &str) -> bool {
    prompt.starts_with("<task-notification>")
        && prompt.contains(WAKE_SUMMARY)
        && prompt.matches("<task-notification>").count() == 1
        && prompt.trim_end().ends_with("</system-reminder>")
}

/// Whether the client is too old to pass a Stop hook's context on to the model.
fn drops_context_at_stop(variable: Lookup) -> bool {
    // A real client always sets this variable.
    if variable("CLAUDE_CODE_ENTRYPOINT").is_none() {
        return false;
    }

    // The oldest clients do not give their version.
    let version = variable("AI_AGENT").and_then(|agent| version_in(&agent));
    version.is_none_or(|version| version < FIRST_WITH_CONTEXT_AT_STOP)
}

fn extract_tool_output(payload: &Value) -> String {
    batched_calls(payload)
        .iter()
        .map(|call| join_strings(&call["tool_response"]))
        .collect()
}

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    DIALECT.render(answer, event_name, call.event)
}

fn mode(invocation: &Invocation) -> Mode {
    let prints_result = has_flag(&invocation.arguments, &["-p", "--print"]);
    if prints_result && !has_flag(&invocation.arguments, &["--input-format"]) {
        Mode::OneShot
    } else if prints_result || invocation.is_unattended {
        Mode::Streaming
    } else {
        Mode::Attended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_summary_is_the_one_we_look_for() {
        let summary = WAKE_SUMMARY
            .trim_start_matches("<summary>")
            .trim_end_matches("</summary>");
        assert!(HOOKS.contains(&format!("\"rewakeSummary\": \"{summary}\"")));
    }
}
