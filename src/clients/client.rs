//! The one interface to an agent client.
//!
//! A [`Client`] is a constant table of facts and plain functions. This file also does the part of
//! parsing a hook call that is the same for every client, after which the client's own function
//! adds the rest.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::command_line::{Invocation, Launch};
use super::install::Install;
use super::payload::Payload;
use super::tokens::TokenFormat;
use crate::model::{
    HookAnswer, HookCall, HookEvent, Mode, OutageCause, PromptSource, SessionId, Time, WAKE,
    WaitsFor,
};

/// Reads an environment variable.
pub type Lookup = fn(&str) -> Option<String>;

pub struct Client {
    /// The name that `--client` takes.
    pub name: &'static str,
    /// The name that a person reads.
    pub title: &'static str,
    pub install: Install,
    pub launch: Launch,
    pub variables: Variables,
    /// The client's name for each event that we hook.
    pub events: &'static [(&'static str, HookEvent)],
    /// Adds to a call what only this client's payloads say, or say in their own way.
    pub refine_call: fn(&Payload, Lookup, &mut HookCall),
    /// Extracts from a payload the text that the client's tools gave the model.
    pub extract_tool_output: fn(&Value) -> String,
    /// Turns our answer to a call into the JSON that the client reads.
    pub render: fn(answer: &HookAnswer, event_name: &str, call: &HookCall) -> Value,
    /// Works out whether a person attends the client, from the way that it was started.
    pub mode: fn(&Invocation) -> Mode,
    /// The most context that one answer can carry, in the units of the function below.
    pub cap: usize,
    /// Measures the length of a text as the client does.
    pub measure: fn(&str) -> usize,
    /// Whether denying a tool call can also end the turn.
    pub can_end_turn: bool,
    /// The event at which a warning about a tool call can reach the model.
    pub warns_at: HookEvent,
    /// Whether one hook follows all the tool calls of a reply, as opposed to one hook for each.
    pub batches_tools: bool,
    pub at_finish: AtFinish,
    /// The exit code with which the bell's hook wakes the session, if the client itself watches the
    /// bell.
    pub wake_code: Option<i32>,
    /// How a listener can wake the client.
    pub waker: Option<Waker>,
    /// Tests whether a command line is that of the client's shared server, which runs the sessions
    /// of many terminals and outlives them. `None` if the client has no such server.
    pub is_server: Option<fn(&[String]) -> bool>,
    /// `None` unless the client's transcripts show us what the model received.
    pub transcript: Option<Transcript>,
    /// `None` unless the client's transcripts say how many tokens were used.
    pub tokens: Option<TokenFormat>,
}

/// What mail can do to a turn that is about to finish.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtFinish {
    /// Mail continues the turn. The client limits how often that happens in a row, and a tool call
    /// resets the count.
    Continues,
    /// Mail continues the turn, but only a new prompt resets the client's count.
    ContinuesFewTimes,
    /// The turn ends, and a wake starts the next turn.
    Waits,
}

/// How a listener is started, and how its wake reaches the client.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waker {
    /// Our script in the client starts the listener, and reads a line for each wake.
    Script,
    /// The model starts the listener as a background command, whose end wakes the session.
    Model,
    /// A hook starts the listener, which asks the client for a turn.
    Turn,
    /// A hook starts the listener, which writes to the session's inbox socket. Such a write runs no
    /// hook, so the wake itself carries the mail.
    Inbox,
}

/// The environment variables that a client sets for its hooks and shell commands.
pub struct Variables {
    /// A variable whose presence means that we run under this client.
    pub marker: &'static str,
    /// Holds the session's id.
    pub session: Option<&'static str>,
    /// Holds the client's process id.
    pub pid: Option<&'static str>,
    /// Holds the folder that the client was started in.
    pub project: Option<&'static str>,
    /// Holds `0` when no person is at the client's terminal.
    pub attended: Option<&'static str>,
    /// In a background job, holds a folder whose name is a prefix of the job's session id.
    pub job: Option<&'static str>,
    /// The presence of any of these shows that a command runs in the client's sandbox.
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

/// The questions that a client's transcript can answer.
pub struct Transcript {
    /// Whether the transcript ends with the user pressing Esc.
    pub ends_in_interruption: fn(&Path) -> bool,
    /// Whether the last reply is the error of a client that has no login, or a refused one.
    pub ends_in_login_error: fn(&Path) -> bool,
    /// Whether the transcript has no conversation yet, so that the client cannot resume it.
    pub is_unused: fn(&Path) -> bool,
    /// When the usage limit resets, if the transcript ends with one.
    pub limit_reset: fn(&Path) -> Option<Time>,
}

/// The events that are understood for any client, though its settings have no hook for them. A
/// script of ours can report these.
const SCRIPT_EVENTS: &[(&str, HookEvent)] = &[
    ("UserPromptSubmit", HookEvent::Prompt),
    ("Open", HookEvent::Open),
    ("Interrupt", HookEvent::Interrupted),
    ("ToolDenied", HookEvent::Notification),
];

impl Client {
    /// Turns a payload into a call. A payload that names no event is a prompt. Returns `None` for
    /// an event that we do not use.
    pub fn call(&self, payload: Payload, variable: Lookup) -> Option<HookCall> {
        let event = match payload.hook_event_name.get() {
            Some(name) => self.find_event(name)?,
            None => HookEvent::Prompt,
        };

        let mut call = HookCall {
            event,
            session: payload.session_id.get().and_then(SessionId::new),
            subagent: payload.agent_id.get().and_then(SessionId::new),
            title: payload.session_title.get().map(str::to_owned),
            is_clear: payload.source.is("clear") || payload.reason.is("clear"),
            is_compaction: payload.source.is("compact"),
            last_words: payload.last_assistant_message.get().map(str::to_owned),
            prompt: prompt_source(&payload),
            waits_for: waits_for(&payload),
            permission_mode: payload.permission_mode.get().map(str::to_owned),
            tool_call: payload.describe_tool_call(),
            client_pid: payload.client_pid,
            hides_notes: payload.hides_notes,
            joins_turn: payload.joins_turn,
            ..HookCall::default()
        };
        if self.transcript.is_some() {
            call.transcript = payload.transcript_path.get().map(PathBuf::from);
        }
        if self.tokens.is_some() {
            call.token_log = payload.transcript_path.get().map(PathBuf::from);
        }

        if event == HookEvent::ApiError {
            call.api_error = api_error(&payload);
        }

        (self.refine_call)(&payload, variable, &mut call);
        call.payload = payload.raw_json;
        Some(call)
    }

    /// Returns the text that the model was given by the call's tools, or in the call's prompt.
    pub fn tool_output(&self, call: &HookCall) -> String {
        let payload: Value = serde_json::from_str(&call.payload).unwrap_or_default();
        let output = (self.extract_tool_output)(&payload);
        let prompt = payload["prompt"].as_str().unwrap_or_default();
        output + prompt
    }

    /// Returns the client's name for an event, or an empty string if the client has no such event.
    pub fn event_name(&self, event: HookEvent) -> &'static str {
        for &(name, known_event) in self.events {
            if known_event == event {
                return name;
            }
        }
        ""
    }

    /// Whether the transcript ends with the user pressing Esc. False if we cannot read this
    /// client's transcripts.
    pub fn was_interrupted(&self, transcript: &Path) -> bool {
        match &self.transcript {
            Some(reader) => (reader.ends_in_interruption)(transcript),
            None => false,
        }
    }

    fn find_event(&self, name: &str) -> Option<HookEvent> {
        for &(known_name, event) in self.events.iter().chain(SCRIPT_EVENTS) {
            if known_name == name {
                return Some(event);
            }
        }
        None
    }
}

fn prompt_source(payload: &Payload) -> PromptSource {
    let prompt = payload.prompt.get().unwrap_or_default();
    if prompt == WAKE {
        PromptSource::Wake
    } else if payload.typed == Some(true) {
        PromptSource::User
    } else if prompt.lines().any(is_our_line) {
        // Some clients continue a turn by making a prompt of what the hooks answered at its finish.
        PromptSource::Continuation
    } else if payload.typed == Some(false) || prompt.contains(WAKE) {
        PromptSource::Client
    } else {
        PromptSource::User
    }
}

/// Whether the line starts a message's envelope, or is one of the lines that we add to mail.
fn is_our_line(line: &str) -> bool {
    line.starts_with("<agent-mail ") || (line.starts_with("agent-mail: ") && line != WAKE)
}

fn api_error(payload: &Payload) -> Option<OutageCause> {
    match payload.error_kind()?.as_str() {
        "rate_limit" => Some(OutageCause::Limit),
        "billing_error" => Some(OutageCause::Billing),
        _ => None,
    }
}

fn waits_for(payload: &Payload) -> Option<WaitsFor> {
    match payload.notification_type.get()? {
        "permission_prompt" | "ToolPermission" => Some(WaitsFor::Permission),
        "idle_prompt" => Some(WaitsFor::Prompt),
        _ => None,
    }
}
