//! Qwen Code.
//!
//! Our hooks go into `.qwen/settings.json`. The client's events do not always mean what their names
//! say, so this file corrects them. A listener wakes a session through the session's inbox socket,
//! as `sockets.rs` describes.

use std::path::PathBuf;

use serde_json::Value;

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::Dialect;
use super::install::{ANY_VERSION, Install, Settings};
use super::payload::Payload;
use super::tools::{batched_calls, join_strings};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, PromptSource, WaitsFor};
use crate::{limits, text};

/// The variable in which the client gives its hooks the path of the session's inbox socket.
pub(super) const SOCKET_VARIABLE: &str = "QWEN_CODE_MESSAGING_SOCKET";

/// The variable that holds the token which the inbox socket requires.
pub(super) const TOKEN_VARIABLE: &str = "QWEN_CODE_MESSAGING_TOKEN";

pub static CLIENT: Client = Client {
    name: "qwen",
    title: "Qwen Code",
    install: Install {
        program: "qwen",
        oldest: [0, 24, 4],
        oldest_to_accept: ANY_VERSION,
        settings: Some(Settings {
            allows_comments: true,
            ..Settings::hooks_only(".qwen/settings.json", include_str!("../../hooks/qwen.json"))
        }),
        files: &[],
        is_per_worktree: true,
        steps_left: |_| Vec::new(),
    },
    launch: Launch {
        arguments: launch_arguments,
        private: &[
            "QWEN_CODE=",
            "QWEN_CODE_AGENT_ID",
            "QWEN_CODE_MESSAGING_",
            "QWEN_CODE_PROJECT_DIR",
            "QWEN_CODE_PROMPT_ID",
            "QWEN_CODE_SESSION_ID",
            "QWEN_PROJECT_DIR",
        ],
    },
    variables: Variables {
        marker: "QWEN_CODE",
        session: Some("QWEN_CODE_SESSION_ID"),
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolBatch", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("StopFailure", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
        ("SessionEnd", HookEvent::End),
    ],
    refine_call,
    extract_tool_output,
    render,
    mode,
    cap: limits::HOOK_OUTPUT,
    measure: text::utf16_length,
    can_end_turn: false,
    warns_at: HookEvent::AfterTools,
    at_finish: AtFinish::ContinuesFewTimes,
    wake_code: None,
    waker: Some(Waker::Inbox),
    is_server: None,
    transcript: None,
};

const DIALECT: Dialect = Dialect {
    continues_by_blocking: true,
    denies_by_decision: false,
};

const EDIT_TOOLS: [&str; 3] = ["write_file", "edit", "notebook_edit"];

/// The arguments in which an editing tool names its file.
const PATH_ARGUMENTS: [&str; 2] = ["file_path", "notebook_path"];

fn launch_arguments(opening: &Opening) -> Vec<String> {
    match opening.resume {
        Some(id) => opening.with_extra_after(&["--resume", id, "-p", opening.prompt]),
        None => opening.with_extra_after(&["-p", opening.prompt]),
    }
}

fn refine_call(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_system_prompt = call.event == HookEvent::Start;

    match call.event {
        HookEvent::Prompt if payload.submitted_prompt.get().is_none() => {
            if payload.prompt.get().is_none() {
                // The client also reports each batch of tool results as an empty prompt.
                call.event = HookEvent::Notification;
            } else if call.prompt == PromptSource::User {
                call.prompt = PromptSource::Client;
            }
        }
        // The client reports at once that it waits for a prompt, whatever ended the turn.
        HookEvent::Notification if call.waits_for == Some(WaitsFor::Prompt) => {
            call.event = HookEvent::Interrupted;
        }
        HookEvent::AfterTools => call.edits.extend(files_edited_by_batch(payload)),
        _ => {}
    }

    call.is_shell = payload.tool_name.is("run_shell_command");
    if payload.tool_name.is_any(&EDIT_TOOLS) {
        call.edits.extend(payload.tool_paths(&PATH_ARGUMENTS));
    }
}

fn files_edited_by_batch(payload: &Payload) -> Vec<PathBuf> {
    // Most batches edit nothing, and need not be parsed again.
    if !PATH_ARGUMENTS
        .iter()
        .any(|key| payload.raw_json.contains(key))
    {
        return Vec::new();
    }

    let json: Value = serde_json::from_str(&payload.raw_json).unwrap_or_default();
    let mut files = Vec::new();
    for tool_call in batched_calls(&json) {
        if !is_successful_edit(tool_call) {
            continue;
        }
        for key in PATH_ARGUMENTS {
            if let Some(path) = tool_call["tool_input"][key].as_str() {
                files.push(PathBuf::from(path));
            }
        }
    }
    files
}

fn is_successful_edit(tool_call: &Value) -> bool {
    tool_call["status"] == "success"
        && EDIT_TOOLS
            .iter()
            .any(|tool| tool_call["tool_name"] == *tool)
}

fn extract_tool_output(payload: &Value) -> String {
    batched_calls(payload)
        .iter()
        .map(|call| join_strings(&call["tool_response"]["response_parts"]))
        .collect()
}

fn render(answer: &HookAnswer, event_name: &str, event: HookEvent) -> Value {
    DIALECT.render(answer, event_name, event)
}

fn mode(invocation: &Invocation) -> Mode {
    if has_flag(invocation.arguments, &["--acp", "--input-format"]) {
        Mode::Streaming
    } else if has_flag(invocation.arguments, &["-p", "--prompt"]) {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}
