//! Claude Code.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::Deserialize;

use super::Payload;
use super::client::{
    Addition, AtFinish, Client, Install, Launch, Lookup, Opening, OwnFile, SandboxPaths, Settings,
    Transcript, Variables, Version, Waker, version_in,
};
use super::dialect::{Dialect, has_flag, strings};
use crate::model::{HookCall, HookEvent, Mode, PromptSource};
use crate::{files, limits, text};

pub static CLIENT: Client = DEFINITION;

pub(super) const DEFINITION: Client = Client {
    name: "claude",
    title: "Claude Code",
    install: Install {
        program: "claude",
        oldest: [2, 1, 274],
        oldest_to_accept: [2, 1, 101],
        settings: Some(Settings {
            hooks: HOOKS,
            own: ".claude/settings.local.json",
            shared: ".claude/settings.json",
            allows_comments: false,
            off_switch: Some("disableAllHooks"),
            additions,
        }),
        files: &[
            OwnFile {
                path: ".claude/skills/agent-mail/SKILL.md",
                text: include_str!("../../skills/agent-mail/SKILL.md"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/.claude-plugin/plugin.json",
                text: include_str!("../../hooks/mod/plugin.json"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/hooks/hooks.json",
                text: include_str!("../../hooks/mod/hooks.json"),
            },
            OwnFile {
                path: ".claude/skills/agent-mail-wake/hooks/register.js",
                text: include_str!("../../hooks/js/claude.js"),
            },
        ],
        is_per_worktree: false,
        steps_left: |_| Vec::new(),
    },
    launch: Launch {
        arguments,
        private: &[
            "AI_AGENT",
            "CLAUDECODE",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_MESSAGING_",
            "CLAUDE_CODE_SESSION_",
            "CLAUDE_ENV_FILE",
            "CLAUDE_JOB_DIR",
            "CLAUDE_PID",
            "CLAUDE_PLUGIN_",
            "CLAUDE_PROJECT_DIR",
        ],
    },
    variables: Variables {
        marker: "CLAUDECODE",
        session: Some("CLAUDE_CODE_SESSION_ID"),
        pid: Some("CLAUDE_PID"),
        project: Some("CLAUDE_PROJECT_DIR"),
        attended: Some("CLAUDE_CODE_SESSION_ATTENDED"),
        job: Some("CLAUDE_JOB_DIR"),
        sandbox: &["SANDBOX_RUNTIME"],
    },
    events: &[
        ("SessionStart", HookEvent::Start),
        ("UserPromptSubmit", HookEvent::Prompt),
        ("PreToolUse", HookEvent::BeforeTool),
        ("PostToolBatch", HookEvent::AfterTools),
        ("Stop", HookEvent::Stop),
        ("StopFailure", HookEvent::ApiError),
        ("Notification", HookEvent::Notification),
        ("FileChanged", HookEvent::Bell),
        ("CwdChanged", HookEvent::ChangedFolder),
        ("SessionEnd", HookEvent::End),
    ],
    read,
    output: |payload| {
        payload["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| strings(&it["tool_response"]))
            .collect()
    },
    render: |answer, event| {
        Dialect {
            continues_by_blocking: false,
            denies_by_decision: false,
        }
        .render(answer, event)
    },
    mode: |arguments, is_unattended| match is_unattended || has_flag(arguments, &["-p", "--print"])
    {
        false => Mode::Attended,
        true if has_flag(arguments, &["-p", "--print"])
            && !has_flag(arguments, &["--input-format"]) =>
        {
            Mode::OneShot
        }
        true => Mode::Streaming,
    },
    cap: limits::HOOK_OUTPUT,
    measure: text::units,
    can_end_turn: true,
    warns_at: HookEvent::BeforeTool,
    at_finish: AtFinish::Continues,
    wake_code: Some(2),
    waker: Some(Waker::Script),
    is_server: None,
    transcript: Some(Transcript {
        lacks_proof,
        ends_in_interruption,
    }),
};

const HOOKS: &str = include_str!("../../hooks/hooks.json");

/// The commands that an agent may run unasked. None of them changes settings, trust or the remote, or starts an agent.
const EVERYDAY: [&str; 26] = [
    "send",
    "assign",
    "board",
    "handover",
    "reply",
    "forward",
    "ask",
    "wait",
    "ack",
    "mark-read",
    "retract",
    "signal",
    "status",
    "inbox",
    "show",
    "thread",
    "sent",
    "search",
    "log",
    "who",
    "whoami",
    "join",
    "leave",
    "reserve",
    "release",
    "sync",
];

/// The `rewakeSummary` in `hooks/hooks.json`, as the client puts it in the wake's prompt.
const SUMMARY: &str = "<summary>agent-mail: new mail</summary>";

const TAKES_CONTEXT_AT_STOP: Version = [2, 1, 163];

/// A background session stays, and mail wakes it. Each gets the environment of the first, so the name is a setting.
fn arguments(opening: &Opening) -> Vec<String> {
    let settings = serde_json::json!({ "env": { "AGENT_MAIL_NAME": opening.name } }).to_string();
    let mut ours = vec!["--bg", "--name", opening.name, "--settings", &settings];
    ours.extend(opening.resume.iter().flat_map(|id| ["--resume", id]));
    // The user's last flag could take the prompt for one more value.
    ours.push(opening.prompt);
    opening.around(&ours, ours.len())
}

fn additions(paths: Option<&SandboxPaths>) -> Vec<Addition> {
    let mut items: Vec<Addition> = EVERYDAY
        .map(|command| {
            (
                &["permissions", "allow"][..],
                format!("Bash(msg {command} *)"),
            )
        })
        .into();
    if let Some(SandboxPaths {
        writable,
        read_only,
    }) = paths
    {
        // From a linked worktree, the store is outside what it reads unasked. Two slashes start a whole path.
        items.push((
            &["permissions", "allow"],
            format!("Read(/{writable}/local/attachments/**)"),
        ));
        items.push((&["sandbox", "filesystem", "allowWrite"], writable.clone()));
        items.extend(
            read_only
                .clone()
                .map(|path| (&["sandbox", "filesystem", "denyWrite"][..], path)),
        );
    }
    items
}

fn read(payload: &Payload, variable: Lookup, call: &mut HookCall) {
    if let Some(prompt) = payload
        .prompt
        .get()
        .filter(|prompt| prompt.starts_with("<task-notification>"))
    {
        let is_our_wake_alone = prompt.contains(SUMMARY)
            && prompt.matches("<task-notification>").count() == 1
            && prompt.trim_end().ends_with("</system-reminder>");
        call.prompt = if is_our_wake_alone {
            PromptSource::Wake
        } else {
            PromptSource::Client
        };
    }
    // A real client sets the first variable. The oldest ones set no second.
    let is_too_old = || {
        variable("CLAUDE_CODE_ENTRYPOINT").is_some()
            && variable("AI_AGENT").and_then(|it| version_in(&it)) < Some(TAKES_CONTEXT_AT_STOP)
    };
    call.may_lose_answer = call.event == HookEvent::Stop && is_too_old();

    call.is_shell = payload.tool_name.is("Bash");
    if ["Edit", "Write", "MultiEdit", "NotebookEdit"]
        .iter()
        .any(|tool| payload.tool_name.is(tool))
    {
        call.edits.extend(
            ["file_path", "notebook_path"]
                .iter()
                .filter_map(|key| payload.tool_argument(key))
                .map(Into::into),
        );
    }
}

// The rest reads the transcript, for what no hook tells us. Its format is the client's own, and may change.

/// The proof lies within the first few records. If this much has been written since, the session has moved on.
const MOST_READ: u64 = 4 << 20;

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    #[serde(rename = "parentUuid")]
    parent: Option<String>,
    #[serde(rename = "isApiErrorMessage", default)]
    is_api_error: bool,
    attachment: Option<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
}

fn read_from(path: &Path, offset: u64, most: u64) -> Option<String> {
    // Opening a pipe would wait for ever.
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.take(most).read_to_end(&mut bytes))
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a reply of the model's descends from a hook's context that holds `mark`.
pub fn model_got(records: &str, mark: &str) -> bool {
    let mut after_ours = HashSet::new();
    for line in records.lines() {
        let Ok(record) = serde_json::from_str::<Record>(line) else {
            continue;
        };
        let is_ours = record
            .attachment
            .is_some_and(|it| it.kind == "hook_additional_context")
            && line.contains(mark);
        let descends = record
            .parent
            .is_some_and(|parent| after_ours.contains(&parent));
        if descends && record.kind == "assistant" && !record.is_api_error {
            return true;
        }
        after_ours.extend(record.uuid.filter(|_| is_ours || descends));
    }
    false
}

/// Whether it reads as the client's transcript at all.
fn is_recognised(records: &str) -> bool {
    let kinds = ["user", "assistant", "attachment", "system"];
    records
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
        .any(|it| it.uuid.is_some() && kinds.contains(&it.kind.as_str()))
}

/// Whether it shows that context holding `mark`, given when it had this size, has not reached the model.
fn lacks_proof(path: &Path, offset: u64, mark: &str) -> bool {
    let Some(tail) = read_from(path, offset, MOST_READ) else {
        return false;
    };
    let is_known = || {
        is_recognised(&tail)
            || read_from(path, 0, 256 << 10).is_some_and(|start| is_recognised(&start))
    };
    (offset..offset + MOST_READ).contains(&files::size(path))
        && !model_got(&tail, mark)
        && is_known()
}

/// Whether the last thing said in the session is the user's Esc.
fn ends_in_interruption(path: &Path) -> bool {
    let tail =
        read_from(path, files::size(path).saturating_sub(64 << 10), 64 << 10).unwrap_or_default();
    let is_speech = |line: &&str| {
        serde_json::from_str::<Record>(line)
            .is_ok_and(|it| it.kind == "user" || it.kind == "assistant")
    };
    tail.lines()
        .rev()
        .find(is_speech)
        .is_some_and(|line| line.contains("[Request interrupted by user"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_summary_is_the_one_we_look_for() {
        let summary = SUMMARY
            .trim_start_matches("<summary>")
            .trim_end_matches("</summary>");
        assert!(HOOKS.contains(&format!("\"rewakeSummary\": \"{summary}\"")));
    }
}
