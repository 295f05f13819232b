//! A stand-in for a Claude Code session: a live process, its environment, and its hook calls.

use std::ops::Deref;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Place, Running};

/// It derefs to the place that its shell tool runs in.
pub struct Session {
    pub id: String,
    shell: Place,
    client: Child,
}

/// What a hook answered.
#[derive(Debug)]
pub struct Answer {
    pub code: i32,
    /// Null when it printed nothing.
    pub json: Value,
    /// For the model.
    pub context: String,
    /// For the human.
    pub note: String,
    pub stderr: String,
}

impl Answer {
    pub fn is_silent(&self) -> bool {
        self.code == 0 && self.json.is_null()
    }

    /// Why the tool call may not run, if it may not.
    pub fn denial(&self) -> Option<&str> {
        let decided = &self.json["hookSpecificOutput"];
        decided["permissionDecisionReason"]
            .as_str()
            .filter(|_| decided["permissionDecision"] == "deny")
    }

    /// The text of each envelope.
    pub fn bodies(&self) -> Vec<&str> {
        let envelopes = self.context.split("<agent-mail ").skip(1);
        envelopes
            .map(|it| {
                it.split_once(">\n")
                    .unwrap()
                    .1
                    .split_once("\n</agent-mail>")
                    .unwrap()
                    .0
            })
            .collect()
    }
}

impl Place {
    /// A session that has started under this name, and is idle.
    #[track_caller]
    pub fn session(&self, name: &str) -> Session {
        let session = self.named(name).client(&[]);
        session.hook("SessionStart");
        session
    }

    /// A client with these arguments, before its first hook.
    pub fn client(&self, arguments: &[&str]) -> Session {
        // It ends with its stdin, and so with the test, however that ends.
        let mut command = self.command("sh");
        command
            .args(["-c", "read -r line", "claude"])
            .args(arguments)
            .stdin(Stdio::piped());
        let client = command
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
        session.take_new_id();
        session
    }

    /// Runs the hook with these arguments and this payload.
    #[track_caller]
    pub fn call_hook(&self, arguments: &[&str], payload: &Value) -> Answer {
        let mut command = self.command("hook-prompt");
        command.args(arguments);
        let ran = Running::start(command, Some(payload.to_string().into())).finish();
        let json = if ran.stdout.is_empty() {
            Value::Null
        } else {
            ran.json()
        };
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (context, note) = (
            text(&json["hookSpecificOutput"]["additionalContext"]),
            text(&json["systemMessage"]),
        );
        Answer {
            code: ran.code,
            json,
            context,
            note,
            stderr: ran.stderr,
        }
    }
}

impl Session {
    #[track_caller]
    pub fn hook(&self, event: &str) -> Answer {
        self.hook_with(event, json!({}))
    }

    #[track_caller]
    pub fn hook_with(&self, event: &str, more: Value) -> Answer {
        self.call_hook(&[], &self.payload(event, more))
    }

    pub fn payload(&self, event: &str, more: Value) -> Value {
        let mut payload =
            json!({ "hook_event_name": event, "session_id": self.id, "cwd": self.dir });
        payload
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        payload
    }

    /// A prompt that its user typed.
    #[track_caller]
    pub fn prompt(&self) -> Answer {
        self.hook_with("UserPromptSubmit", json!({ "prompt": "go on" }))
    }

    /// Whether the doorbell's handler would wake it now.
    #[track_caller]
    pub fn bell(&self) -> bool {
        self.hook("FileChanged").code == 2
    }

    /// The prompt that the client makes of a wake.
    #[track_caller]
    pub fn wake(&self) -> Answer {
        let prompt = "<task-notification>\n<summary>agent-mail: new mail</summary>\n</task-notification>\n\
                      <system-reminder>\nMail has arrived.\n</system-reminder>";
        self.hook_with("UserPromptSubmit", json!({ "prompt": prompt }))
    }

    /// What it is told before it runs a shell command.
    #[track_caller]
    pub fn before_tool(&self) -> Answer {
        self.hook_with(
            "PreToolUse",
            json!({ "tool_name": "Bash", "tool_input": { "command": "make" } }),
        )
    }

    /// `/clear`: the same process goes on under a new id.
    #[track_caller]
    pub fn clear(&mut self) -> Answer {
        self.hook_with("SessionEnd", json!({ "reason": "clear" }));
        self.take_new_id();
        self.hook_with("SessionStart", json!({ "source": "clear" }))
    }

    pub fn take_id(&mut self, id: &str) {
        self.id = id.to_owned();
        self.shell = self.shell.with_env("CLAUDE_CODE_SESSION_ID", id);
    }

    fn take_new_id(&mut self) {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        self.take_id(&format!("session-{}", NEXT.fetch_add(1, Ordering::Relaxed)));
    }

    /// SIGKILL: no hook runs.
    pub fn kill(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}

impl Deref for Session {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.shell
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.kill();
    }
}
