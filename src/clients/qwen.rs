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
use super::payload::{Payload, describe_call};
use super::permissions;
use super::tokens;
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
        permissions: permissions::qwen::SCHEME,
        private: &[
            "QWEN_CODE=",
            "QWEN_CODE_AGENT_ID",
            "QWEN_CODE_MESSAGING_",
            "QWEN_CODE_PROJECT_DIR",
            "QWEN_CODE_PROMPT_ID",
            "QWEN_CODE_SESSION_ID",
            "QWEN_PROJECT_DIR",
        ],
        is_restricted_mode: |mode| mode == "plan",
        ..Launch::PLAIN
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
        ("PermissionRequest", HookEvent::PermissionRequest),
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
    batches_tools: true,
    at_finish: AtFinish::ContinuesFewTimes,
    wake_code: None,
    waker: Some(Waker::Inbox),
    is_server: None,
    transcript: None,
    tokens: Some(tokens::QWEN),
};

const DIALECT: Dialect = Dialect {
    continues_by_blocking: true,
    denies_by_decision: false,
};

/// The type of the error of a tool call that was not allowed.
const DENIED: &str = "execution_denied";

const EDIT_TOOLS: [&str; 3] = ["write_file", "edit", "notebook_edit"];

/// The arguments in which an editing tool names its file.
const PATH_ARGUMENTS: [&str; 2] = ["file_path", "notebook_path"];

/// The flags that take no value. Any other flag takes the word that follows it.
const SWITCHES: &[&str] = &[
    "--",
    "--bare",
    "--chat-recording",
    "--continue",
    "--debug",
    "--experimental-lsp",
    "--fork-session",
    "--include-partial-messages",
    "--insecure",
    "--openai-logging",
    "--safe-mode",
    "--sandbox",
    "--screen-reader",
    "--telemetry",
    "--telemetry-log-prompts",
    "--yolo",
    "-c",
    "-d",
    "-s",
    "-y",
];

/// The flags that take all the words up to the next flag.
const LIST_FLAGS: &[&str] = &[
    "--add-dir",
    "--allowed-mcp-server-names",
    "--allowed-tools",
    "--core-tools",
    "--disabled-slash-commands",
    "--exclude-tools",
    "--extensions",
    "--fallback-model",
    "--include-directories",
    "-e",
];

fn launch_arguments(opening: &Opening) -> Vec<String> {
    let mode = opening.mode_argument("--approval-mode");

    let mut ours = Vec::from_iter(mode.as_deref());
    if let Some(id) = opening.resume {
        ours.extend(["--resume", id]);
    }
    ours.extend(["-p", opening.prompt]);
    opening.with_extra_after(&ours)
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
        HookEvent::AfterTools => {
            call.edits.extend(files_edited_by_batch(payload));
            call.denied_calls = calls_denied_in_batch(payload);
        }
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

fn calls_denied_in_batch(payload: &Payload) -> Vec<String> {
    if !payload.raw_json.contains(DENIED) {
        return Vec::new();
    }

    let json: Value = serde_json::from_str(&payload.raw_json).unwrap_or_default();
    let mut calls = Vec::new();
    for tool_call in batched_calls(&json) {
        if tool_call["tool_response"]["error_type"] == DENIED {
            let tool = tool_call["tool_name"].as_str().unwrap_or_default();
            calls.push(describe_call(tool, &tool_call["tool_input"].to_string()));
        }
    }
    calls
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

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    DIALECT.render(answer, event_name, call.event)
}

fn mode(invocation: &Invocation) -> Mode {
    let arguments = &invocation.arguments;
    if has_flag(arguments, &["--acp", "--input-format"]) {
        Mode::Streaming
    } else if invocation.is_input_redirected || has_flag(arguments, &["-p", "--prompt"]) {
        Mode::OneShot
    } else if has_flag(arguments, &["-i", "--prompt-interactive"]) {
        Mode::Attended
    } else if has_positional_prompt(arguments) {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}

/// Whether the command line has a word that is neither a flag nor a flag's value.
fn has_positional_prompt(command_line: &[String]) -> bool {
    // Node and its own options come before the client's script.
    let script = command_line.iter().position(|word| is_client_script(word));
    let arguments = command_line.iter().skip(script.unwrap_or(0) + 1);

    let mut last_flag: Option<&str> = None;
    for word in arguments {
        if word.starts_with('-') {
            let takes_value = !word.contains('=') && !SWITCHES.contains(&word.as_str());
            last_flag = if takes_value { Some(word) } else { None };
            continue;
        }
        match last_flag {
            None => return true,
            Some(flag) if LIST_FLAGS.contains(&flag) => {}
            Some(_) => last_flag = None,
        }
    }
    false
}

fn is_client_script(word: &str) -> bool {
    let file_name = word.rsplit('/').next().unwrap_or(word);
    file_name == CLIENT.install.program || (!word.starts_with('-') && word.ends_with(".js"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode_of(command_line: &str) -> Mode {
        mode(&Invocation {
            arguments: command_line.split(' ').map(str::to_owned).collect(),
            ..Invocation::default()
        })
    }

    #[test]
    fn a_prompt_among_the_arguments_makes_a_headless_run_and_a_flags_value_does_not() {
        for program in ["qwen", "node /bin/qwen", "node --expose-gc /qwen/cli.js"] {
            for headless in [
                "task",
                "-y task",
                "-m big task",
                "--model=big task",
                "-- task",
            ] {
                let line = format!("{program} {headless}");
                assert_eq!(mode_of(&line), Mode::OneShot, "{line}");
            }
            for attended in ["-y", "-m big", "-r id", "-i task", "--add-dir one two -c"] {
                let line = format!("{program} {attended}");
                assert_eq!(mode_of(&line), Mode::Attended, "{line}");
            }
        }
    }
}
