//! Gemini CLI.
//!
//! Our hooks go into `.gemini/settings.json`. Nothing can wake a session from outside, so the model
//! itself must start the listener, as a background command whose end wakes the session.

use serde_json::Value;

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::Dialect;
use super::install::{ANY_VERSION, Install, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions;
use super::tokens;
use super::tools::join_strings;
use crate::model::{HookAnswer, HookCall, HookEvent, Mode};
use crate::{limits, text};

pub static CLIENT: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    install: Install {
        program: "gemini",
        oldest: [0, 26, 0],
        oldest_to_accept: ANY_VERSION,
        settings: Some(Settings {
            allows_comments: true,
            ..Settings::hooks_only(
                ".gemini/settings.json",
                include_str!("../../hooks/gemini.json"),
            )
        }),
        files: &[],
        is_per_worktree: true,
        steps_left,
    },
    launch: Launch {
        arguments: launch_arguments,
        permissions: permissions::gemini::SCHEME,
        private: &[
            "GEMINI_CLI=",
            "GEMINI_CWD",
            "GEMINI_PROJECT_DIR",
            "GEMINI_SESSION_ID",
        ],
        ..Launch::PLAIN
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
        ("Notification", HookEvent::Notification),
        ("SessionEnd", HookEvent::End),
    ],
    refine_call,
    extract_tool_output,
    render,
    mode,
    cap: limits::HOOK_OUTPUT,
    measure: text::utf16_length,
    can_end_turn: true,
    warns_at: HookEvent::AfterTools,
    batches_tools: false,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Model),
    is_server: None,
    transcript: None,
    tokens: Some(tokens::GEMINI),
};

const DIALECT: Dialect = Dialect {
    continues_by_blocking: true,
    denies_by_decision: true,
};

/// What the client reports in place of the model's text, if the turn has had none.
const NO_TEXT: &str = "[no response text]";

/// How many characters the model gets from the start of a long tool result.
const RESULT_HEAD_CHARS: usize = 8_000;

/// How many characters the model gets from the end of a long tool result.
const RESULT_TAIL_CHARS: usize = 32_000;

fn steps_left(_: &SandboxPaths) -> Vec<String> {
    let trust = "Gemini CLI runs no hook until you start it in the project's top folder, and trust \
                 that folder";
    let wake = "mail wakes Gemini CLI only with its model's help. To allow that, run \
                `msg config wake.assisted true`, and in its settings set \
                tools.shell.backgroundCompletionBehavior to \"inject\" and \
                experimental.modelSteering to true";
    vec![trust.to_owned(), wake.to_owned()]
}

fn launch_arguments(opening: &Opening) -> Vec<String> {
    match opening.resume {
        Some(id) => opening.with_extra_after(&["--resume", id, "-p", opening.prompt]),
        None => opening.with_extra_after(&["-p", opening.prompt]),
    }
}

fn refine_call(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.may_continue_turn = call.event == HookEvent::Prompt;

    // The client also reports a turn that an API error has ended as a finish.
    if payload.last_assistant_message.is(NO_TEXT) {
        call.last_words = None;
        call.turn_text_length = Some(0);
    } else {
        call.turn_text_length = call.last_words.as_ref().map(String::len);
    }

    // The client drops the context that we add to a tool that failed.
    call.may_lose_answer = call.event == HookEvent::AfterTools && tool_may_have_failed(payload);
    call.delegates = Some(payload.tool_name.is("invoke_agent"));
    call.is_shell = payload.tool_name.is("run_shell_command");
    if payload.tool_name.is_any(&["write_file", "replace"]) {
        call.edits.extend(payload.tool_paths(&["file_path"]));
    }
}

fn tool_may_have_failed(payload: &Payload) -> bool {
    match serde_json::from_str::<Value>(&payload.raw_json) {
        Ok(json) => !json["tool_response"]["error"].is_null(),
        // A payload that was too large to keep may report a failure.
        Err(_) => true,
    }
}

/// The hook is given all of a long result, but the model gets only its two ends.
fn extract_tool_output(payload: &Value) -> String {
    let result = join_strings(&payload["tool_response"]["llmContent"]);
    let characters: Vec<char> = result.chars().collect();

    let head_end = RESULT_HEAD_CHARS.min(characters.len());
    let tail_start = characters
        .len()
        .saturating_sub(RESULT_TAIL_CHARS)
        .max(head_end);
    let head = &characters[..head_end];
    let tail = &characters[tail_start..];
    head.iter().chain(tail).collect()
}

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    DIALECT.render(answer, event_name, call.event)
}

fn mode(invocation: &Invocation) -> Mode {
    let is_redirected = invocation.is_input_redirected || invocation.is_output_redirected;
    if has_flag(&invocation.arguments, &["--acp", "--experimental-acp"]) {
        Mode::Streaming
    } else if is_redirected || has_flag(&invocation.arguments, &["-p", "--prompt"]) {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}
