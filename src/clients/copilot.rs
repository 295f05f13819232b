//! Copilot CLI.

use super::Payload;
use super::client::{
    AtFinish, Client, Install, Launch, Lookup, OwnFile, Settings, Variables, Waker,
};
use super::dialect::{Dialect, also_at_top, has_flag, patched_files, strings};
use crate::model::{HookCall, HookEvent, Mode, PromptSource};

pub(super) const SETTINGS: &str = ".github/hooks/agent-mail.json";

pub static CLIENT: Client = Client {
    name: "copilot",
    title: "Copilot CLI",
    install: Install {
        program: "copilot",
        oldest: [1, 0, 102],
        oldest_to_accept: [0, 0, 0],
        settings: Some(Settings::plain(
            SETTINGS,
            include_str!("../../hooks/copilot.json"),
        )),
        files: &[OwnFile {
            path: ".github/extensions/agent-mail/extension.mjs",
            text: include_str!("../../hooks/js/copilot.js"),
        }],
        is_per_worktree: true,
        steps_left: |_| {
            vec!["Copilot CLI runs no hook until you trust the folder, and mail wakes it only if you start it with --experimental".into()]
        },
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["--no-ask-user", "--session-id", id, "-p", it.prompt], 5),
            None => it.around(&["--no-ask-user", "-p", it.prompt], 3),
        },
        private: &[
            "COPILOT_AGENT_SESSION_ID",
            "COPILOT_CLI=",
            "COPILOT_HOOK_DIR",
            "COPILOT_LOADER_PID",
            "COPILOT_PROJECT_DIR",
        ],
    },
    variables: Variables {
        marker: "COPILOT_CLI",
        session: Some("COPILOT_AGENT_SESSION_ID"),
        ..Variables::NONE
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolUse", HookEvent::AfterTools),
        ("PostToolUseFailure", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("Notification", HookEvent::Notification),
        ("SessionEnd", HookEvent::End),
    ],
    read,
    output: |payload| strings(&payload["tool_result"]),
    render: |answer, event| {
        also_at_top(
            Dialect {
                continues_by_blocking: true,
                denies_by_decision: false,
            }
            .render(answer, event),
        )
    },
    mode: |arguments, _| match has_flag(arguments, &["-p", "--prompt"]) {
        true => Mode::OneShot,
        false if has_flag(arguments, &["--acp", "--headless", "--server"]) => Mode::Streaming,
        false => Mode::Attended,
    },
    cap: 9_000,
    measure: str::len,
    can_end_turn: false,
    warns_at: HookEvent::BeforeTool,
    at_finish: AtFinish::ContinuesFewTimes,
    wake_code: None,
    waker: Some(Waker::Script),
    is_server: None,
    transcript: None,
};

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    (call.hides_notes, call.is_system_prompt) = (true, call.event == HookEvent::Start);
    call.session = call
        .session
        .take()
        .or_else(|| crate::model::SessionId::new(payload.camel_case_session.get()?));
    if payload
        .prompt
        .get()
        .is_some_and(|prompt| prompt.starts_with("<system_notification>"))
    {
        call.prompt = PromptSource::Client;
    }
    call.is_shell = payload.tool_name.is("Bash");
    if payload.tool_name.is("Write") || payload.tool_name.is("Edit") {
        call.edits
            .extend(payload.tool_argument("path").map(Into::into));
        call.edits
            .extend(patched_files(&payload.tool_text().unwrap_or_default()));
    }
}
