//! Copilot CLI.
//!
//! Our hooks go into a file of their own under `.github/hooks`, which VS Code also reads (see
//! `foreign.rs`). An extension of ours starts the listener, but only under `--experimental`.
//!
//! At a prompt the client keeps the context of only one hook. So we leave that event to the user's
//! hooks, and add the mail at the next, which has the prompt as the model is to get it.

use serde_json::{Value, json};

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::{Dialect, copy_to_top_level};
use super::install::{ANY_VERSION, Install, OwnFile, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions;
use super::tools::{join_strings, patched_files};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, PromptSource, SessionId, WaitsFor};

pub(super) const SETTINGS_FILE: &str = ".github/hooks/agent-mail.json";

pub static CLIENT: Client = Client {
    name: "copilot",
    title: "Copilot CLI",
    install: Install {
        program: "copilot",
        oldest: [1, 0, 102],
        oldest_to_accept: ANY_VERSION,
        settings: Some(Settings::hooks_only(
            SETTINGS_FILE,
            include_str!("../../hooks/copilot.json"),
        )),
        files: &[OwnFile {
            path: ".github/extensions/agent-mail/extension.mjs",
            text: include_str!("../../hooks/js/copilot.js"),
        }],
        is_per_worktree: true,
        steps_left,
    },
    launch: Launch {
        arguments: launch_arguments,
        permissions: permissions::copilot::SCHEME,
        private: &[
            "COPILOT_AGENT_SESSION_ID",
            "COPILOT_CLI=",
            "COPILOT_HOOK_DIR",
            "COPILOT_LOADER_PID",
            "COPILOT_PROJECT_DIR",
        ],
        ..Launch::PLAIN
    },
    variables: Variables {
        marker: "COPILOT_CLI",
        session: Some("COPILOT_AGENT_SESSION_ID"),
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        // The payload of this event does not name it, and so is read as a prompt.
        ("userPromptTransformed", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("PostToolUseFailure", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("ErrorOccurred", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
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
    at_finish: AtFinish::ContinuesFewTimes,
    wake_code: None,
    waker: Some(Waker::Script),
    is_server: None,
    transcript: None,
};

const DIALECT: Dialect = Dialect {
    continues_by_blocking: true,
    denies_by_decision: false,
};

fn steps_left(_: &SandboxPaths) -> Vec<String> {
    let step = "Copilot CLI runs no hook until you trust the folder, and mail wakes it only if you \
                start it with --experimental";
    vec![step.to_owned()]
}

fn launch_arguments(opening: &Opening) -> Vec<String> {
    let mut ours = vec!["--no-ask-user"];
    if let Some(id) = opening.resume {
        ours.extend(["--session-id", id]);
    }
    ours.extend(["-p", opening.prompt]);
    opening.with_extra_after(&ours)
}

fn refine_call(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.hides_notes = true;
    call.is_system_prompt = call.event == HookEvent::Start;

    call.may_continue_turn = call.event == HookEvent::Prompt;

    if let Some(json) = &payload.transformed_prompt {
        match serde_json::from_str(json.get()) {
            Ok(prompt) => call.prompt_to_extend = Some(prompt),
            // Text with half a surrogate pair could not be given back as it is.
            Err(_) => call.may_lose_answer = true,
        }
    }

    // The same event reports errors that do not end the turn, such as a tool's.
    if call.event == HookEvent::ApiError && !payload.error_context.is("model_call") {
        call.event = HookEvent::Notification;
    }

    if call.session.is_none() {
        call.session = payload.camel_case_session.get().and_then(SessionId::new);
    }

    if let Some(prompt) = payload.prompt.get()
        && prompt.starts_with("<system_notification>")
    {
        call.prompt = PromptSource::Client;
    }

    // The notification may come after the next tool call has begun, so only its own text is sure.
    if call.waits_for == Some(WaitsFor::Permission)
        && let Some(message) = payload.message.get()
    {
        call.tool_call = Some(message.trim_start_matches("Run command: ").to_owned());
    }

    call.is_shell = payload.tool_name.is("Bash");
    if payload.tool_name.is_any(&["Write", "Edit"]) {
        call.edits.extend(payload.tool_paths(&["path"]));
        if let Some(patch) = payload.tool_text() {
            call.edits.extend(patched_files(&patch));
        }
    }
}

fn extract_tool_output(payload: &Value) -> String {
    join_strings(&payload["tool_result"])
}

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    if let Some(prompt) = &call.prompt_to_extend {
        let context = answer.context.trim_end();
        if context.is_empty() {
            return json!({});
        }
        // The client puts a hook's context in the same frame.
        let extended = format!("{prompt}\n\n<system_reminder>\n{context}\n</system_reminder>");
        return json!({ "modifiedTransformedPrompt": extended });
    }

    let mut output = DIALECT.render(answer, event_name, call.event);
    copy_to_top_level(&mut output);
    output
}

fn mode(invocation: &Invocation) -> Mode {
    if has_flag(&invocation.arguments, &["-p", "--prompt"]) {
        Mode::OneShot
    } else if has_flag(&invocation.arguments, &["--acp", "--headless", "--server"]) {
        Mode::Streaming
    } else if invocation.is_input_redirected {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}
