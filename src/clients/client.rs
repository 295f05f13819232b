//! The one interface to an agent client.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Payload;
use crate::model::{
    HookAnswer, HookCall, HookEvent, Mode, PromptSource, SessionId, WAKE, WaitsFor,
};

pub struct Client {
    pub name: &'static str,
    pub title: &'static str,
    pub install: Install,
    pub launch: Launch,
    pub variables: Variables,
    /// Its name for each event that we hook.
    pub events: &'static [(&'static str, HookEvent)],
    /// Adds to a call what only this client's payloads say, or say in their own way.
    pub read: fn(&Payload, Lookup, &mut HookCall),
    /// The part of a payload that tells what its tools gave the model.
    pub output: fn(&Value) -> String,
    /// An answer to an event, which is given with its name, in the JSON that the client reads.
    pub render: fn(&HookAnswer, (&str, HookEvent)) -> Value,
    /// How it runs, given its command line and whether its `unattended` variable is set.
    pub mode: fn(&[String], bool) -> Mode,
    /// The most context that one answer carries, as `measure` counts it.
    pub cap: usize,
    pub measure: fn(&str) -> usize,
    /// Whether denying a tool call can also end the turn.
    pub can_end_turn: bool,
    /// When a warning about a tool call can reach the model.
    pub warns_at: HookEvent,
    pub at_finish: AtFinish,
    /// If it watches a bell for us: the exit code with which the bell's hook wakes the session.
    pub wake_code: Option<i32>,
    /// How a listener can wake it.
    pub waker: Option<Waker>,
    /// Whether a command line is that of its shared server, which runs the sessions of many terminals and outlives them.
    pub is_server: Option<fn(&[String]) -> bool>,
    /// If we can read in its transcripts what the model got.
    pub transcript: Option<Transcript>,
}

/// What mail can do to a turn that is about to finish.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtFinish {
    /// The client limits how often in a row, and a tool call starts that count anew.
    Continues,
    /// The limit is for each prompt.
    ContinuesFewTimes,
    /// The turn ends, and a wake starts the next.
    Waits,
}

/// How a listener's word reaches the client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waker {
    /// Our script in the client starts the listener, and reads a line for each wake.
    Script,
    /// The model starts it as a background command, whose end wakes the session.
    Model,
    /// A hook starts it, and it asks the client for a turn.
    Turn,
    /// A hook starts it, and it writes to the session's inbox socket. That runs no hook, so it carries the mail.
    Inbox,
}

/// Reads an environment variable.
pub type Lookup = fn(&str) -> Option<String>;

/// Major, minor and patch.
pub type Version = [u32; 3];

pub struct Install {
    /// The command that starts it, and prints its version for `--version`.
    pub program: &'static str,
    /// The oldest version in which all that we install works.
    pub oldest: Version,
    /// The oldest that does not reject a settings file whole for what we add to it.
    pub oldest_to_accept: Version,
    pub settings: Option<Settings>,
    /// Files that are ours alone.
    pub files: &'static [OwnFile],
    /// Whether it looks for its settings only in the worktree that it runs in.
    pub is_per_worktree: bool,
    /// What only its user can do to finish the set-up.
    pub steps_left: fn(&SandboxPaths) -> Vec<String>,
}

/// A JSON file of the user's in which our hooks stand.
pub struct Settings {
    /// The handlers to install. Each must pass `--client NAME`, and the one before a tool call needs a time-out of ten
    /// minutes, since a pause may wait in it.
    pub hooks: &'static str,
    /// The file that is this clone's own, and the one that is committed.
    pub own: &'static str,
    pub shared: &'static str,
    pub allows_comments: bool,
    /// The key that turns all hooks off, if there is one.
    pub off_switch: Option<&'static str>,
    /// What to add to its arrays beside the hooks. A file that is committed is given no paths.
    pub additions: fn(Option<&SandboxPaths>) -> Vec<Addition>,
}

impl Settings {
    /// One file, which gets hooks and nothing else.
    pub(super) const fn plain(file: &'static str, hooks: &'static str) -> Self {
        Self {
            hooks,
            own: file,
            shared: file,
            allows_comments: false,
            off_switch: None,
            additions: |_| Vec::new(),
        }
    }
}

pub struct OwnFile {
    pub path: &'static str,
    /// A script may import `./bridge.js`, and name the hook as `PROGRAM`.
    pub text: &'static str,
}

/// How to start it with nobody at its terminal.
pub struct Launch {
    /// Its arguments. We add none that gives a permission.
    pub arguments: fn(&Opening) -> Vec<String>,
    /// The variables that describe one session, and must not reach another, each by the start of its `NAME=`.
    pub private: &'static [&'static str],
}

/// What an agent is started with.
pub struct Opening<'a> {
    pub name: &'a str,
    /// The session to go on with.
    pub resume: Option<&'a str>,
    pub prompt: &'a str,
    /// The user's own arguments.
    pub extra: &'a [String],
}

impl Opening<'_> {
    /// Our own arguments, with the user's after the first so many.
    pub(super) fn around(&self, ours: &[&str], at: usize) -> Vec<String> {
        let (before, after) = ours.split_at(at);
        before
            .iter()
            .copied()
            .chain(self.extra.iter().map(String::as_str))
            .chain(after.iter().copied())
            .map(str::to_owned)
            .collect()
    }
}

/// The keys that lead to an array, and the string that it should have.
pub type Addition = (&'static [&'static str], String);

/// What a client's sandbox must let `msg` write, and what it must keep read-only inside that.
#[derive(Clone, Serialize, Deserialize)]
pub struct SandboxPaths {
    pub writable: String,
    pub read_only: [String; 2],
}

impl SandboxPaths {
    pub(super) fn access(&self) -> impl Iterator<Item = (&String, &'static str)> {
        [(&self.writable, "write")]
            .into_iter()
            .chain(self.read_only.iter().map(|path| (path, "read")))
    }
}

/// The environment variables that it sets for its hooks and shell commands.
pub struct Variables {
    /// One whose presence means that we run under this client.
    pub marker: &'static str,
    pub session: Option<&'static str>,
    pub pid: Option<&'static str>,
    /// The folder that it was started in.
    pub project: Option<&'static str>,
    /// One that is `0` when no person is at its terminal.
    pub attended: Option<&'static str>,
    /// In a background job, a folder whose name is the start of the job's session id.
    pub job: Option<&'static str>,
    /// Any that show that a command runs in its sandbox.
    pub sandbox: &'static [&'static str],
}

impl Variables {
    pub(super) const NONE: Self = Self {
        marker: "",
        session: None,
        pid: None,
        project: None,
        attended: None,
        job: None,
        sandbox: &[],
    };
}

pub struct Transcript {
    /// True if the transcript, past this offset, has no reply of the model's to a hook's context that holds this text.
    pub lacks_proof: fn(&Path, u64, &str) -> bool,
    /// Whether the last thing in it is the user's Esc.
    pub ends_in_interruption: fn(&Path) -> bool,
}

/// The events that a script of ours can report for any client.
const FROM_SCRIPTS: &[(&str, HookEvent)] = &[
    ("Open", HookEvent::Open),
    ("Interrupt", HookEvent::Interrupted),
];

impl Client {
    /// `None` for an event that we do not use. A payload that names no event is a prompt.
    pub fn call(&self, payload: Payload, variable: Lookup) -> Option<HookCall> {
        let known = |name| {
            self.events
                .iter()
                .chain(FROM_SCRIPTS)
                .find(|(known, _)| *known == name)
                .map(|(_, event)| *event)
        };
        let mut call = HookCall {
            event: payload
                .hook_event_name
                .get()
                .map_or(Some(HookEvent::Prompt), known)?,
            session: payload.session_id.get().and_then(SessionId::new),
            subagent: payload.agent_id.get().and_then(SessionId::new),
            title: payload.session_title.get().map(str::to_owned),
            transcript: payload
                .transcript_path
                .get()
                .filter(|_| self.transcript.is_some())
                .map(PathBuf::from),
            is_clear: payload.source.is("clear") || payload.reason.is("clear"),
            is_compaction: payload.source.is("compact"),
            last_words: payload.last_assistant_message.get().map(str::to_owned),
            prompt: prompt_source(&payload),
            waits_for: match payload.notification_type.get() {
                Some("permission_prompt") => Some(WaitsFor::Permission),
                Some("idle_prompt") => Some(WaitsFor::Prompt),
                _ => None,
            },
            client_pid: payload.client_pid,
            hides_notes: payload.hides_notes,
            ..HookCall::default()
        };
        (self.read)(&payload, variable, &mut call);
        Some(HookCall {
            payload: payload.whole,
            ..call
        })
    }

    /// What the model was given by the tools, or in the prompt, that a call is about.
    pub fn tool_output(&self, call: &HookCall) -> String {
        let payload: Value = serde_json::from_str(&call.payload).unwrap_or_default();
        (self.output)(&payload) + payload["prompt"].as_str().unwrap_or_default()
    }

    pub fn event_name(&self, event: HookEvent) -> &'static str {
        self.events
            .iter()
            .find(|(_, known)| *known == event)
            .map_or("", |(name, _)| name)
    }

    pub fn was_interrupted(&self, transcript: &Path) -> bool {
        self.transcript
            .as_ref()
            .is_some_and(|reader| (reader.ends_in_interruption)(transcript))
    }
}

fn prompt_source(payload: &Payload) -> PromptSource {
    match payload.prompt.get().unwrap_or_default() {
        WAKE => PromptSource::Wake,
        _ if payload.typed == Some(true) => PromptSource::User,
        // Some clients continue a turn by making a prompt of what we answered at its finish.
        prompt if prompt.starts_with("<agent-mail ") || prompt.starts_with("agent-mail: ") => {
            PromptSource::Continuation
        }
        prompt if payload.typed == Some(false) || prompt.contains(WAKE) => PromptSource::Client,
        _ => PromptSource::User,
    }
}

/// The first version number in a text, with dots or dashes between its parts.
pub fn version_in(text: &str) -> Option<Version> {
    text.split([' ', '_', '\n']).find_map(|word| {
        let mut parts = word
            .trim_start_matches('v')
            .split(['.', '-'])
            .map(|part| part.parse().ok());
        Some([parts.next()??, parts.next()??, parts.next()??])
    })
}
