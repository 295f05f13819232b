//! Pi and OpenCode, which have no command hooks. A script of ours runs inside each, and calls the hook in our own terms.

use serde_json::{Value, json};

use super::Payload;
use super::client::{AtFinish, Client, Install, Launch, Lookup, OwnFile, Variables, Waker};
use super::dialect::{has_flag, patched_files, strings};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, Verdict};
use crate::{limits, text};

pub static PI: Client = PI_DEFINITION;

const PI_DEFINITION: Client = Client {
    name: "pi",
    title: "Pi",
    install: Install {
        program: "pi",
        oldest: [1, 10, 0],
        oldest_to_accept: [0, 0, 0],
        settings: None,
        files: &[OwnFile {
            path: ".pi/extensions/agent-mail.js",
            text: include_str!("../../hooks/js/pi.js"),
        }],
        is_per_worktree: true,
        steps_left: |_| {
            vec![
                "Pi loads no extension until you trust the project when it asks, or pass --approve"
                    .into(),
            ]
        },
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["--session-id", id, "-p", it.prompt], 4),
            None => it.around(&["-p", it.prompt], 2),
        },
        private: &["AGENT_MAIL_ATTENDED", "PI_CODING_AGENT=", "PI_SESSION_"],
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
    read,
    output: |payload| strings(&payload["tool_response"]),
    render,
    // It overwrites its command line.
    mode: |_, is_unattended| {
        if is_unattended {
            Mode::OneShot
        } else {
            Mode::Attended
        }
    },
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    can_end_turn: true,
    warns_at: HookEvent::BeforeTool,
    at_finish: AtFinish::Continues,
    wake_code: None,
    waker: Some(Waker::Script),
    is_server: None,
    transcript: None,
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
        arguments: |it| match it.resume {
            Some(id) => it.around(&["run", "--session", id, it.prompt], 4),
            None => it.around(&["run", it.prompt], 2),
        },
        private: &["OPENCODE=", "OPENCODE_PID", "OPENCODE_SESSION_ID"],
    },
    variables: Variables {
        marker: "OPENCODE",
        session: Some("OPENCODE_SESSION_ID"),
        ..Variables::NONE
    },
    read: |payload, variable, call| {
        read(payload, variable, call);
        // A terminal has many conversations, and its name goes with the one that is prompted.
        call.is_clear =
            matches!(call.event, HookEvent::Start | HookEvent::Prompt) && !call.is_compaction;
    },
    mode: |arguments, _| {
        if has_flag(arguments, &["run"]) {
            Mode::OneShot
        } else {
            Mode::Attended
        }
    },
    can_end_turn: false,
    at_finish: AtFinish::Waits,
    is_server: Some(|arguments| has_flag(arguments, &["serve"])),
    ..PI_DEFINITION
};

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    call.is_shell = payload.tool_name.is("bash") || payload.tool_name.is("shell");
    if ["write", "edit", "multiedit"]
        .iter()
        .any(|tool| payload.tool_name.is(tool))
    {
        call.edits.extend(
            ["path", "filePath"]
                .iter()
                .filter_map(|key| payload.tool_argument(key))
                .map(Into::into),
        );
    }
    if payload.tool_name.is("patch") || payload.tool_name.is("apply_patch") {
        call.edits.extend(patched_files(
            &payload.tool_argument("patchText").unwrap_or_default(),
        ));
    }
}

/// The `Answer` of `hooks/js/bridge.js`.
fn render(answer: &HookAnswer, _: (&str, HookEvent)) -> Value {
    let notes: Vec<String> = answer
        .notes
        .iter()
        .map(|note| format!("agent-mail: {note}"))
        .collect();
    let mut value = json!({ "notes": notes });
    if !answer.context.is_empty() {
        value["context"] = json!(answer.context.trim_end());
    }
    if let Verdict::Deny { reason, end_turn } = &answer.verdict {
        (value["deny"], value["end_turn"]) = (json!(reason), json!(end_turn));
    }
    value
}
