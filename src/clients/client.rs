//! The one interface to an agent client.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Payload;
use crate::model::{HookAnswer, HookCall, HookEvent, Mode, SessionId};

pub struct Client {
    pub name: &'static str,
    pub title: &'static str,
    pub install: Install,
    pub variables: Variables,
    /// Its name for each event that we hook.
    pub events: &'static [(&'static str, HookEvent)],
    /// Adds to a call what only this client's payloads say, or say in their own way.
    pub read: fn(&Payload, &mut HookCall),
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
    /// If it watches a bell for us: the exit code with which the bell's hook wakes the session.
    pub wake_code: Option<i32>,
    /// If we can read in its transcripts what the model got.
    pub transcript: Option<Transcript>,
}

pub struct Install {
    /// The handlers to install, in the client's own format.
    pub hooks: &'static str,
    /// The settings file that is this clone's own, and the one that is committed.
    pub settings: &'static str,
    pub shared_settings: &'static str,
    pub allows_comments: bool,
    /// The key that turns all hooks off, if there is one.
    pub off_switch: Option<&'static str>,
    /// What to add to arrays in its settings beside the hooks. A file that is committed is given no paths.
    pub additions: fn(Option<&SandboxPaths>) -> Vec<Addition>,
    /// What only its user can do to finish the set-up.
    pub steps_left: fn(&SandboxPaths) -> Vec<String>,
}

/// The keys that lead to an array, and the string that it should have.
pub type Addition = (&'static [&'static str], String);

/// What a client's sandbox must let `msg` write, and what it must keep read-only inside that.
pub struct SandboxPaths {
    pub writable: String,
    pub read_only: [String; 2],
}

/// The environment variables that it sets for its hooks and shell commands.
pub struct Variables {
    /// Any that shows that it is there.
    pub marker: &'static str,
    pub session: Option<&'static str>,
    pub pid: Option<&'static str>,
    /// The folder that it was started in.
    pub project: Option<&'static str>,
    /// One that is `0` when no person is at its terminal.
    pub attended: Option<&'static str>,
    /// Any that show that a command runs in its sandbox.
    pub sandbox: &'static [&'static str],
}

pub struct Transcript {
    /// Whether it shows that context holding this text, given when the file had this size, has not reached the model.
    pub lacks_proof: fn(&Path, u64, &str) -> bool,
    /// Whether the last thing in it is the user's Esc.
    pub ends_in_interruption: fn(&Path) -> bool,
}

impl Client {
    /// `None` for an event that we do not use. A payload that names no event is a prompt.
    pub fn call(&self, payload: &Payload) -> Option<HookCall> {
        let known = |name| self.events.iter().find(|(known, _)| *known == name).map(|(_, event)| *event);
        let mut call = HookCall {
            event: payload.hook_event_name.get().map_or(Some(HookEvent::Prompt), known)?,
            session: payload.session_id.get().and_then(SessionId::new),
            subagent: payload.agent_id.get().and_then(SessionId::new),
            title: payload.session_title.get().map(str::to_owned),
            transcript: payload.transcript_path.get().filter(|_| self.transcript.is_some()).map(PathBuf::from),
            is_clear: payload.source.is("clear") || payload.reason.is("clear"),
            is_compaction: payload.source.is("compact"),
            ..HookCall::default()
        };
        (self.read)(payload, &mut call);
        Some(call)
    }

    pub fn event_name(&self, event: HookEvent) -> &'static str {
        self.events.iter().find(|(_, known)| *known == event).map_or("", |(name, _)| name)
    }

    pub fn was_interrupted(&self, transcript: &Path) -> bool {
        self.transcript.as_ref().is_some_and(|reader| (reader.ends_in_interruption)(transcript))
    }
}
