//! Gemini CLI.

use serde_json::Value;

use super::Payload;
use super::client::{AtFinish, Client, Install, Launch, Lookup, Settings, Variables, Waker};
use super::dialect::{Dialect, has_flag, strings};
use crate::model::{HookCall, HookEvent, Mode};
use crate::{limits, text};

pub static CLIENT: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    install: Install {
        program: "gemini",
        oldest: [0, 26, 0],
        oldest_to_accept: [0, 0, 0],
        settings: Some(Settings {
            allows_comments: true,
            ..Settings::plain(
                ".gemini/settings.json",
                include_str!("../../hooks/gemini.json"),
            )
        }),
        files: &[],
        is_per_worktree: true,
        steps_left: |_| {
            vec!["Gemini CLI runs no hook until you start it in the project's top folder, and trust that folder".into(),
"mail wakes Gemini CLI only with its model's help. To allow that, run `msg config wake.assisted true`, and in its \
 settings set tools.shell.backgroundCompletionBehavior to \"inject\" and experimental.modelSteering to true".into()]
        },
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["--resume", id, "-p", it.prompt], 4),
            None => it.around(&["-p", it.prompt], 2),
        },
        private: &[
            "GEMINI_CLI=",
            "GEMINI_CWD",
            "GEMINI_PROJECT_DIR",
            "GEMINI_SESSION_ID",
        ],
    },
    variables: Variables {
        marker: "GEMINI_CLI",
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("BeforeAgent", HookEvent::Prompt),
        ("BeforeTool", HookEvent::BeforeTool),
        ("AfterTool", HookEvent::AfterTools),
        ("AfterAgent", HookEvent::Stop),
        ("SessionEnd", HookEvent::End),
    ],
    read,
    output,
    render: |answer, event| {
        Dialect {
            continues_by_blocking: true,
            denies_by_decision: true,
        }
        .render(answer, event)
    },
    mode: |arguments, _| {
        if has_flag(arguments, &["-p", "--prompt"]) {
            Mode::OneShot
        } else {
            Mode::Attended
        }
    },
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    can_end_turn: true,
    warns_at: HookEvent::AfterTools,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Model),
    is_server: None,
    transcript: None,
};

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    // It drops what we add to a tool that failed. A payload too large to keep may be of one.
    let has_failed = || {
        !serde_json::from_str::<Value>(&payload.whole)
            .is_ok_and(|it| it["tool_response"]["error"].is_null())
    };
    call.may_lose_answer = call.event == HookEvent::AfterTools && has_failed();
    call.delegates = Some(payload.tool_name.is("invoke_agent"));
    call.is_shell = payload.tool_name.is("run_shell_command");
    if payload.tool_name.is("write_file") || payload.tool_name.is("replace") {
        call.edits
            .extend(payload.tool_argument("file_path").map(Into::into));
    }
}

/// The hook is told all of a long result, but the model gets only its two ends.
fn output(payload: &Value) -> String {
    const ENDS: (usize, usize) = (8_000, 32_000);
    let text: Vec<char> = strings(&payload["tool_response"]["llmContent"])
        .chars()
        .collect();
    let start = ENDS.0.min(text.len());
    text[..start]
        .iter()
        .chain(&text[text.len().saturating_sub(ENDS.1).max(start)..])
        .collect()
}
