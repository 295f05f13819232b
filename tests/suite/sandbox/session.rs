//! A stand-in for a Claude Code session: a live process, its environment, and its hook calls.
//!
//! The process does nothing but stay alive, so that the product sees a live session. No hook runs
//! unless the test calls it, and nothing watches the bell. `tests/real_client` checks that the real
//! clients make the calls that are imitated here.

use std::fs::File;
use std::io::Write;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::output::Output;
use super::process::Running;
use super::shell::Shell;

/// The exit code by which the bell's hook asks the client for a wake.
const WAKE_EXIT_CODE: i32 = 2;

/// The prompt that the client submits when it is woken.
const WAKE_PROMPT: &str = "\
<task-notification>
<summary>agent-mail: new mail</summary>
</task-notification>
<system-reminder>
Mail has arrived.
</system-reminder>";

/// A session derefs to the shell that its tools run in, so `session.ok("msg inbox")` is a command
/// that the agent runs. Dropping a session kills it.
pub struct Session {
    pub id: String,
    shell: Shell,
    client: Child,
}

#[derive(Debug)]
pub struct HookAnswer {
    pub code: i32,
    /// Null if the hook printed nothing.
    pub json: Value,
    /// The text for the model.
    pub context: String,
    /// The text for the person.
    pub system_message: String,
    pub stderr: String,
}

impl HookAnswer {
    #[track_caller]
    fn parse(output: Output) -> Self {
        let json = if output.stdout.is_empty() {
            Value::Null
        } else {
            output.json()
        };
        Self {
            code: output.code,
            context: text_or_empty(&json["hookSpecificOutput"]["additionalContext"]),
            system_message: text_or_empty(&json["systemMessage"]),
            json,
            stderr: output.stderr,
        }
    }

    pub fn is_silent(&self) -> bool {
        self.code == 0 && self.json.is_null()
    }

    /// The reason, if the hook denies the tool call.
    pub fn denial(&self) -> Option<&str> {
        let decision = &self.json["hookSpecificOutput"];
        if decision["permissionDecision"] != "deny" {
            return None;
        }
        decision["permissionDecisionReason"].as_str()
    }

    /// The record in which the client saves the context in its transcript. Its id is `ours`.
    pub fn as_record(&self) -> Value {
        let attachment = json!({ "type": "hook_additional_context", "content": [self.context] });
        json!({ "type": "attachment", "uuid": "ours", "attachment": attachment })
    }

    /// The text inside each envelope of the context.
    pub fn bodies(&self) -> Vec<&str> {
        let mut bodies = Vec::new();
        for envelope in self.context.split("<agent-mail ").skip(1) {
            let (_attributes, rest) = envelope.split_once(">\n").unwrap();
            let (body, _) = rest.split_once("\n</agent-mail>").unwrap();
            bodies.push(body);

            for result in rest.split("<agent-mail-result ").skip(1) {
                let (_attributes, rest) = result.split_once(">\n").unwrap();
                let (body, _) = rest.split_once("\n</agent-mail-result>").unwrap();
                bodies.push(body);
            }
        }
        bodies
    }
}

fn text_or_empty(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Shell {
    /// A session that has started under this name, and is idle.
    #[track_caller]
    pub fn session(&self, name: &str) -> Session {
        let session = self.named(name).start_client(&[]);
        session.hook("SessionStart");
        session
    }

    /// A session that has not made its first hook call. With the argument `-p`, it is headless.
    pub fn start_client(&self, arguments: &[&str]) -> Session {
        // The process exits when its stdin closes, so it cannot outlive even a killed test.
        let client = self
            .script_command("read -r line")
            .arg("claude")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();

        let attended = if arguments.contains(&"-p") { "0" } else { "1" };
        let shell = self
            .with_env("CLAUDECODE", "1")
            .with_env("CLAUDE_PID", &client.id().to_string())
            .with_env("CLAUDE_CODE_SESSION_ATTENDED", attended);

        let mut session = Session {
            id: String::new(),
            shell,
            client,
        };
        session.set_id(&new_session_id());
        session
    }

    /// Runs `hook-prompt` with these arguments, and the payload on stdin.
    #[track_caller]
    pub fn call_hook(&self, arguments: &[&str], payload: &Value) -> HookAnswer {
        let mut command = self.command("hook-prompt");
        command.args(arguments);
        let output = Running::start(command, Some(payload.to_string().into())).finish();
        HookAnswer::parse(output)
    }
}

fn new_session_id() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("session-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Session {
    #[track_caller]
    pub fn hook(&self, event: &str) -> HookAnswer {
        self.hook_with(event, json!({}))
    }

    /// Makes a hook call. The model then answers after any mail, as its transcript shows. A test
    /// that gives a `transcript_path`, or null for none, plays the model's part itself.
    #[track_caller]
    pub fn hook_with(&self, event: &str, members: Value) -> HookAnswer {
        let mut payload = self.payload(event, members);
        if payload.get("transcript_path").is_some() {
            return self.call_hook(&[], &payload);
        }

        payload["transcript_path"] = json!(self.transcript());
        let answer = self.call_hook(&[], &payload);
        if answer.context.contains("<agent-mail ") {
            let reply = json!({ "type": "assistant", "uuid": "reply", "parentUuid": "ours" });
            self.append_to_transcript(&[answer.as_record(), reply]);
        }
        answer
    }

    pub fn transcript(&self) -> PathBuf {
        self.home().join(format!("{}.jsonl", self.id))
    }

    pub fn append_to_transcript(&self, records: &[Value]) {
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(self.transcript())
            .unwrap();
        for record in records {
            writeln!(file, "{record}").unwrap();
        }
    }

    /// The payload of an event. `members` adds to the usual members, or replaces them.
    pub fn payload(&self, event: &str, members: Value) -> Value {
        let mut payload =
            json!({ "hook_event_name": event, "session_id": self.id, "cwd": self.dir });
        for (name, value) in members.as_object().unwrap() {
            payload[name] = value.clone();
        }
        payload
    }

    /// Submits a prompt that the person has typed.
    #[track_caller]
    pub fn prompt(&self) -> HookAnswer {
        self.hook_with("UserPromptSubmit", json!({ "prompt": "go on" }))
    }

    /// Makes the hook call that follows a ring of the bell, and returns whether it asks for a wake.
    /// The hook records that it has asked, so a second call may answer differently.
    #[track_caller]
    pub fn bell_wakes(&self) -> bool {
        self.hook("FileChanged").code == WAKE_EXIT_CODE
    }

    /// Submits the prompt that starts the turn of a woken session.
    #[track_caller]
    pub fn wake(&self) -> HookAnswer {
        self.hook_with("UserPromptSubmit", json!({ "prompt": WAKE_PROMPT }))
    }

    /// Makes the hook call that comes before a shell command.
    #[track_caller]
    pub fn before_tool(&self) -> HookAnswer {
        let tool_call = json!({ "tool_name": "Bash", "tool_input": { "command": "make" } });
        self.hook_with("PreToolUse", tool_call)
    }

    /// Does as `/clear` does: the same process goes on under a new id.
    #[track_caller]
    pub fn clear(&mut self) -> HookAnswer {
        self.hook_with("SessionEnd", json!({ "reason": "clear" }));
        self.set_id(&new_session_id());
        self.hook_with("SessionStart", json!({ "source": "clear" }))
    }

    pub fn set_id(&mut self, id: &str) {
        self.id = id.to_owned();
        self.shell = self.shell.with_env("CLAUDE_CODE_SESSION_ID", id);
    }

    /// Ends the client with SIGKILL, so no hook runs.
    pub fn kill(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}

impl Deref for Session {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.kill();
    }
}
