//! Pi and OpenCode, which have no command hooks.
//!
//! A script of ours runs inside each client. The script calls the hook with our own event names,
//! reads an answer in our own form, and starts the listener. So the two clients share most of their
//! definition.

use serde_json::{Value, json};

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::labelled_notes;
use super::install::{ANY_VERSION, Install, OwnFile, SandboxPaths};
use super::payload::Payload;
use super::permissions;
use super::tools::{join_strings, patched_files};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, Verdict};
use crate::{limits, text};

pub static PI: Client = PI_DEFINITION;

const PI_DEFINITION: Client = Client {
    name: "pi",
    title: "Pi",
    install: Install {
        program: "pi",
        oldest: [1, 10, 0],
        oldest_to_accept: ANY_VERSION,
        settings: None,
        files: &[OwnFile {
            path: ".pi/extensions/agent-mail.js",
            text: include_str!("../../hooks/js/pi.js"),
        }],
        is_per_worktree: true,
        steps_left: pi_steps_left,
    },
    launch: Launch {
        arguments: pi_launch_arguments,
        private: &["AGENT_MAIL_ATTENDED", "PI_CODING_AGENT=", "PI_SESSION_"],
        ..Launch::PLAIN
    },
    variables: Variables {
        marker: "PI_CODING_AGENT",
        session: Some("PI_SESSION_ID"),
        attended: Some("AGENT_MAIL_ATTENDED"),
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("StopFailure", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
        ("SessionEnd", HookEvent::End),
    ],
    refine_call,
    extract_tool_output,
    render,
    mode: pi_mode,
    cap: limits::HOOK_OUTPUT,
    measure: text::utf16_length,
    can_end_turn: true,
    warns_at: HookEvent::BeforeTool,
    batches_tools: true,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Script),
    is_server: None,
    transcript: None,
    tokens: None,
};

pub static OPENCODE: Client = Client {
    name: "opencode",
    title: "OpenCode",
    install: Install {
        program: "opencode",
        oldest: [1, 19, 5],
        files: &[OwnFile {
            path: ".opencode/plugins/agent-mail.js",
            text: include_str!("../../hooks/js/opencode.js"),
        }],
        steps_left: |_| Vec::new(),
        ..PI_DEFINITION.install
    },
    launch: Launch {
        arguments: opencode_launch_arguments,
        permissions: permissions::opencode::SCHEME,
        private: &["OPENCODE=", "OPENCODE_PID", "OPENCODE_SESSION_ID"],
        // Any agent but the default one may have fewer tools.
        is_restricted_mode: |agent| agent != "build",
        ..Launch::PLAIN
    },
    variables: Variables {
        marker: "OPENCODE",
        session: Some("OPENCODE_SESSION_ID"),
        ..Variables::NONE
    },
    refine_call: refine_opencode_call,
    mode: opencode_mode,
    can_end_turn: false,
    batches_tools: false,
    at_finish: AtFinish::Waits,
    is_server: Some(|arguments| has_flag(arguments, &["serve"])),
    ..PI_DEFINITION
};

fn pi_steps_left(_: &SandboxPaths) -> Vec<String> {
    let step = "Pi loads no extension until you trust the project when it asks, or pass --approve";
    vec![step.to_owned()]
}

fn pi_launch_arguments(opening: &Opening) -> Vec<String> {
    match opening.resume {
        Some(id) => opening.with_extra_after(&["--session-id", id, "-p", opening.prompt]),
        None => opening.with_extra_after(&["-p", opening.prompt]),
    }
}

/// Pi overwrites its command line, so only the environment tells how it runs.
fn pi_mode(invocation: &Invocation) -> Mode {
    if invocation.is_unattended {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}

fn opencode_launch_arguments(opening: &Opening) -> Vec<String> {
    let mode = opening.mode_argument("--agent");

    let mut ours = vec!["run"];
    ours.extend(mode.as_deref());
    if let Some(id) = opening.resume {
        ours.extend(["--session", id]);
    }
    ours.push(opening.prompt);
    opening.with_extra_after(&ours)
}

fn opencode_mode(invocation: &Invocation) -> Mode {
    if has_flag(&invocation.arguments, &["run"]) {
        Mode::OneShot
    } else {
        Mode::Attended
    }
}

fn refine_opencode_call(payload: &Payload, variable: Lookup, call: &mut HookCall) {
    refine_call(payload, variable, call);

    if payload.hook_event_name.is("ToolDenied") {
        call.denied_calls.extend(call.tool_call.clone());
    }

    // One terminal has many sessions, and the agent's name moves to the session that is prompted.
    let is_start_or_prompt = matches!(call.event, HookEvent::Start | HookEvent::Prompt);
    call.is_clear = is_start_or_prompt && !call.is_compaction;
}

fn refine_call(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_shell = payload.tool_name.is_any(&["bash", "shell"]);

    if payload.tool_name.is_any(&["write", "edit", "multiedit"]) {
        call.edits.extend(payload.tool_paths(&["path", "filePath"]));
    }

    if payload.tool_name.is_any(&["patch", "apply_patch"])
        && let Some(patch) = payload.tool_argument("patchText")
    {
        call.edits.extend(patched_files(&patch));
    }
}

fn extract_tool_output(payload: &Value) -> String {
    join_strings(&payload["tool_response"])
}

/// Builds the `Answer` of `hooks/js/bridge.js`, which has the same form for every event.
fn render(answer: &HookAnswer, _event_name: &str, _call: &HookCall) -> Value {
    let mut output = json!({ "notes": labelled_notes(answer) });
    if !answer.context.is_empty() {
        output["context"] = json!(answer.context.trim_end());
    }
    if let Verdict::Deny { reason, end_turn } = &answer.verdict {
        output["deny"] = json!(reason);
        output["end_turn"] = json!(end_turn);
    }
    output
}
