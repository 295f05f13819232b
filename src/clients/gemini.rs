//! Gemini CLI.

use serde_json::Value;

use super::Payload;
use super::client::{Client, Install, Launch, Lookup, Variables};
use super::dialect::{Dialect, has_flag, strings};
use crate::model::{HookCall, HookEvent, Mode, PromptSource};
use crate::{limits, text};

pub static CLIENT: Client = Client {
    name: "gemini",
    title: "Gemini CLI",
    install: Install {
        program: "gemini",
        oldest: [0, 26, 0],
        oldest_to_accept: [0, 0, 0],
        hooks: include_str!("../../hooks/gemini.json"),
        settings: ".gemini/settings.json",
        shared_settings: ".gemini/settings.json",
        allows_comments: true,
        off_switch: None,
        additions: |_| Vec::new(),
        skill: None,
        steps_left: |_| {
            vec!["Gemini CLI runs no hook until you start it in the project's top folder, and trust that folder".into()]
        },
    },
    launch: Launch {
        arguments: |it| match it.resume {
            Some(id) => it.around(&["--resume", id, "-p", it.prompt], 4),
            None => it.around(&["-p", it.prompt], 2),
        },
        private: &["GEMINI_CLI=", "GEMINI_CWD", "GEMINI_PROJECT_DIR", "GEMINI_SESSION_ID"],
    },
    variables: Variables {
        marker: "GEMINI_CLI",
        session: None,
        pid: None,
        project: None,
        attended: None,
        job: None,
        sandbox: &[],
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
    render: |answer, event| Dialect { continues_by_blocking: true, denies_by_decision: true }.render(answer, event),
    mode: |arguments, _| if has_flag(arguments, &["-p", "--prompt"]) { Mode::OneShot } else { Mode::Attended },
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    can_end_turn: true,
    warns_at: HookEvent::AfterTools,
    wake_code: None,
    transcript: None,
};

fn read(payload: &Payload, _: Lookup, call: &mut HookCall) {
    // It continues a turn by making a prompt of what we answered at the turn's finish.
    if payload.prompt.get().is_some_and(|prompt| prompt.starts_with("<agent-mail ")) {
        call.prompt = PromptSource::Continuation;
    }
    // It drops what we add to a tool that failed. A payload too large to keep may be of one.
    let has_failed =
        || !serde_json::from_str::<Value>(&payload.whole).is_ok_and(|it| it["tool_response"]["error"].is_null());
    call.may_lose_answer = call.event == HookEvent::AfterTools && has_failed();
    call.delegates = Some(payload.tool_name.is("invoke_agent"));
    call.is_shell = payload.tool_name.is("run_shell_command");
    if payload.tool_name.is("write_file") || payload.tool_name.is("replace") {
        call.edits.extend(payload.tool_argument("file_path").map(Into::into));
    }
}

/// The hook is told all of a long result, but the model gets only its two ends.
fn output(payload: &Value) -> String {
    const ENDS: (usize, usize) = (8_000, 32_000);
    let text: Vec<char> = strings(&payload["tool_response"]["llmContent"]).chars().collect();
    let start = ENDS.0.min(text.len());
    text[..start].iter().chain(&text[text.len().saturating_sub(ENDS.1).max(start)..]).collect()
}
