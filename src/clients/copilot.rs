//! Copilot CLI.
//!
//! Our hooks go into a file of their own under `.github/hooks`, which VS Code also reads (see
//! `foreign.rs`). An extension of ours starts the listener, but only under `--experimental`.
//!
//! At a prompt and at the finish, the client keeps each member of only one hook's answer. So at a
//! prompt we leave `additionalContext` and the later `userPromptTransformed` to the user's hooks, and
//! extend the prompt itself. The client's log of the session shows whether that reached the model. At
//! the finish only one `reason` can continue the turn, so we give none beside a hook of the user's.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::client::{AtFinish, Client, Lookup, Variables, Waker};
use super::command_line::{Invocation, Launch, Opening, has_flag};
use super::dialect::{Dialect, copy_to_top_level};
use super::install::{ANY_VERSION, Install, OwnFile, SandboxPaths, Settings};
use super::payload::Payload;
use super::permissions;
use super::tools::{join_strings, patched_files};
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, SessionId, WaitsFor};
use crate::{files, limits};

pub(super) const SETTINGS_FILE: &str = ".github/hooks/agent-mail.json";

/// The hooks that an administrator has set for the whole machine.
const POLICY_HOOKS_FOLDER: &str = "/etc/github-copilot/policy.d";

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
        ("UserPromptSubmit", HookEvent::Prompt),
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
    tokens: None,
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

fn refine_call(payload: &Payload, variable: Lookup, call: &mut HookCall) {
    call.hides_notes = true;
    call.is_system_prompt = call.event == HookEvent::Start;

    // A notification spells the session's id in its own way.
    if call.session.is_none() {
        call.session = payload.camel_case_session.get().and_then(SessionId::new);
    }

    match call.event {
        HookEvent::Prompt => refine_prompt(payload, variable, call),
        HookEvent::Stop => call.must_not_continue = has_other_finish_hook(payload, variable),
        // The same event reports errors that do not end the turn, such as a tool's.
        HookEvent::ApiError if !payload.error_context.is("model_call") => {
            call.event = HookEvent::Notification;
        }
        _ => {}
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

fn refine_prompt(payload: &Payload, variable: Lookup, call: &mut HookCall) {
    let prompt = payload.prompt.get().unwrap_or_default();
    // The client's own report, as of a background task, is no prompt that a hook can extend.
    if prompt.starts_with("<system_notification>") {
        call.event = HookEvent::Notification;
        return;
    }

    // A text that was cut, or had half a surrogate pair, could not be given back as it came.
    if prompt.len() >= limits::BODY || prompt.contains(char::REPLACEMENT_CHARACTER) {
        call.may_lose_answer = true;
    } else {
        call.prompt_to_extend = Some(prompt.to_owned());
    }

    call.may_continue_turn = true;
    if let Some(folder) = user_folder(variable)
        && let Some(session) = &call.session
    {
        let session_folder = folder.join("session-state").join(session.as_str());
        call.prompt_log = Some(session_folder.join("events.jsonl"));
    }
}

fn user_folder(variable: Lookup) -> Option<PathBuf> {
    match variable("COPILOT_HOME") {
        Some(folder) => Some(PathBuf::from(folder)),
        None => Some(Path::new(&variable("HOME")?).join(".copilot")),
    }
}

/// Whether the finish has a hook whose `reason` ours could replace. The project's settings and plugins
/// need no look: their hooks run after ours, and the mail then joins the prompt that they make.
fn has_other_finish_hook(payload: &Payload, variable: Lookup) -> bool {
    let mut candidates = hook_files(Path::new(POLICY_HOOKS_FOLDER));
    if let Some(folder) = user_folder(variable) {
        candidates.extend(hook_files(&folder.join("hooks")));
        candidates.push(folder.join("settings.json"));
    }
    if let Some(project) = variable("COPILOT_PROJECT_DIR")
        .as_deref()
        .or(payload.cwd.get())
    {
        candidates.extend(hook_files(&Path::new(project).join(".github/hooks")));
    }

    candidates
        .iter()
        .any(|path| !path.ends_with(SETTINGS_FILE) && names_finish_event(path))
}

fn hook_files(folder: &Path) -> Vec<PathBuf> {
    let names = files::list(folder).unwrap_or_default();
    let json_names = names.iter().filter(|name| name.ends_with(".json"));
    json_names.map(|name| folder.join(name)).collect()
}

fn names_finish_event(path: &Path) -> bool {
    // Reading a pipe would wait for ever.
    if !path.is_file() {
        return false;
    }
    let text = fs::read_to_string(path).unwrap_or_default();
    text.contains("\"Stop\"") || text.contains("\"agentStop\"")
}

fn extract_tool_output(payload: &Value) -> String {
    join_strings(&payload["tool_result"])
}

fn render(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value {
    let context = answer.context.trim_end();
    if let Some(prompt) = &call.prompt_to_extend
        && !context.is_empty()
    {
        // The client puts a hook's context in the same frame.
        let extended = format!("{prompt}\n\n<system_reminder>\n{context}\n</system_reminder>");
        return json!({ "modifiedPrompt": extended });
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
