//! Qwen Code.

use serde_json::Value;

use super::Payload;
use super::client::{AtFinish, Client, Install, Launch, Lookup, Settings, Variables, Waker};
use super::dialect::{Dialect, has_flag, strings};
use crate::model::{HookCall, HookEvent, Mode, PromptSource, WaitsFor};
use crate::{limits, text};

/// The variables in which it gives its hooks the session's inbox.
pub(super) const SOCKET: &str = "QWEN_CODE_MESSAGING_SOCKET";
pub(super) const TOKEN: &str = "QWEN_CODE_MESSAGING_TOKEN";

pub static CLIENT: Client = Client {
    name: "qwen",
    title: "Qwen Code",
    install: Install {
        program: "qwen",
        oldest: [0, 24, 4],
        oldest_to_accept: [0, 0, 0],
        settings: Some(Settings {
            allows_comments: true,
            ..Settings::plain(".qwen/settings.json", include_str!("../../hooks/qwen.json"))
        }),
        files: &[],
        is_per_worktree: true,
        steps_left: |_| Vec::new(),
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["--resume", id, "-p", it.prompt], 4),
            None => it.around(&["-p", it.prompt], 2),
        },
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
    read,
    output: |payload| {
        calls(payload)
            .map(|it| strings(&it["tool_response"]["response_parts"]))
            .collect()
    },
    render: |answer, event| {
        Dialect {
            continues_by_blocking: true,
            denies_by_decision: false,
        }
        .render(answer, event)
    },
    mode,
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    can_end_turn: false,
    warns_at: HookEvent::AfterTools,
    at_finish: AtFinish::ContinuesFewTimes,
    wake_code: None,
    waker: Some(Waker::Inbox),
    is_server: None,
    transcript: None,
};

const EDITORS: [&str; 3] = ["write_file", "edit", "notebook_edit"];
const PATHS: [&str; 2] = ["file_path", "notebook_path"];

fn calls(payload: &Value) -> impl Iterator<Item = &Value> {
    payload["tool_calls"].as_array().into_iter().flatten()
}

fn mode(arguments: &[String], _: bool) -> Mode {
    match has_flag(arguments, &["--acp", "--input-format"]) {
        true => Mode::Streaming,
        false if has_flag(arguments, &["-p", "--prompt"]) => Mode::OneShot,
        false => Mode::Attended,
    }
}

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_system_prompt = call.event == HookEvent::Start;
    match call.event {
        // It also reports each batch of tool results as an empty prompt.
        HookEvent::Prompt
            if payload.prompt.get().is_none() && payload.submitted_prompt.get().is_none() =>
        {
            call.event = HookEvent::Notification
        }
        HookEvent::Prompt
            if payload.submitted_prompt.get().is_none() && call.prompt == PromptSource::User =>
        {
            call.prompt = PromptSource::Client
        }
        // It says so at once, whatever ended the turn.
        HookEvent::Notification if call.waits_for == Some(WaitsFor::Prompt) => {
            call.event = HookEvent::Interrupted
        }
        // Most batches edit nothing, and need not be parsed again.
        HookEvent::AfterTools if PATHS.iter().any(|key| payload.whole.contains(key)) => {
            let whole: Value = serde_json::from_str(&payload.whole).unwrap_or_default();
            let edits = calls(&whole).filter(|it| {
                it["status"] == "success" && EDITORS.iter().any(|tool| it["tool_name"] == *tool)
            });
            call.edits.extend(
                edits
                    .flat_map(|it| {
                        PATHS
                            .iter()
                            .filter_map(|key| it["tool_input"][key].as_str())
                    })
                    .map(Into::into),
            );
        }
        _ => {}
    }
    call.is_shell = payload.tool_name.is("run_shell_command");
    if EDITORS.iter().any(|tool| payload.tool_name.is(tool)) {
        call.edits.extend(
            PATHS
                .iter()
                .filter_map(|key| payload.tool_argument(key))
                .map(Into::into),
        );
    }
}
