//! Starting an agent: how its client is run, and what this machine has done to run it.
//!
//! These types never leave the machine. `agents/` writes them, and `rules::reconcile` decides from
//! them when the next start is due.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Id, MachineId, Name, Session, Time};
use crate::platform::Process;

/// What a started agent may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grant {
    /// The everyday mail commands.
    #[default]
    Mail,
    /// The mail commands, and the work of a team.
    Team,
}

/// How a name's client is run. It is recorded when the person makes the start, so that a later
/// start takes nothing from whoever sent the mail that caused it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StartDefinition {
    /// The root of the worktree that the client runs in.
    pub folder: PathBuf,
    pub client: String,
    /// The client's program, as the person's `PATH` had it.
    pub program: PathBuf,
    /// The person's own arguments for the client.
    pub arguments: Vec<String>,
    /// A mode that restricts the client, such as `plan`, which the name's last session was in.
    pub mode: Option<String>,
    /// Whom the agent takes tasks from.
    pub lead: Option<Name>,
    /// The lead's machine, if the person has joined its team. Its mail may start this name.
    #[serde(default)]
    pub lead_machine: Option<MachineId>,
    pub grant: Grant,
    pub defined_at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopReason {
    /// Somebody ran `msg stop` or `msg uninstall`.
    Person,
    /// The API refuses to work until it is paid.
    Billing,
    TeamEnded,
}

/// Nothing but the person's own start runs a stopped agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stopped {
    pub at: Time,
    pub reason: StopReason,
}

/// Why an agent cannot work for now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutageCause {
    /// A usage limit or a rate limit.
    Limit,
    Billing,
    /// Any other error of the API.
    ApiError,
    /// The session ended in the middle of a turn.
    Crash,
    FailedStart,
}

/// One run of a start command, or of `msg start`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Time,
    /// A random value in the environment of what was run. It shows which session came of it.
    pub token: String,
    /// The start command's process, and the client's.
    pub processes: Vec<Process>,
    /// The messages that the start is for.
    pub mail: Vec<Id>,
    /// Whether the start has neither worked nor failed yet.
    pub is_under_way: bool,
}

/// An attempt whose session outlived it, as a session does that has lost its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlierAttempt {
    pub token: String,
    /// The id by which the client ends the session, if that runs in the client's background.
    pub background_id: Option<String>,
}

impl EarlierAttempt {
    pub fn has_started(&self, session: &Session) -> bool {
        session.start_token.as_ref() == Some(&self.token)
    }
}

/// What this machine has done to start one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StartRecord {
    pub stopped: Option<Stopped>,
    pub last_attempt: Option<Attempt>,
    /// The processes of earlier attempts that were still running when the last attempt began.
    pub earlier_processes: Vec<Process>,
    /// The earlier attempts whose sessions were still live when the last attempt began.
    pub earlier_attempts: Vec<EarlierAttempt>,
    /// When work has lately started the name.
    pub recent_starts: Vec<Time>,
    /// When the last attempt that worked began.
    pub worked_at: Option<Time>,
}

impl StartRecord {
    pub fn attempt_under_way(&self) -> Option<&Attempt> {
        self.last_attempt
            .as_ref()
            .filter(|attempt| attempt.is_under_way)
    }
    /// Records that the last attempt has worked or failed.
    pub fn close_attempt(&mut self) {
        if let Some(attempt) = &mut self.last_attempt {
            attempt.is_under_way = false;
        }
    }

    /// Whether the session came of the last attempt, as opposed to being a person's own.
    pub fn has_started(&self, session: &Session) -> bool {
        self.last_attempt
            .as_ref()
            .is_some_and(|attempt| session.start_token.as_ref() == Some(&attempt.token))
    }

    /// Whether the session came of the last attempt or of an earlier one, whatever its name is.
    pub fn has_ever_started(&self, session: &Session) -> bool {
        let mut earlier = self.earlier_attempts.iter();
        self.has_started(session) || earlier.any(|attempt| attempt.has_started(session))
    }

    /// Every process that was run for the name, and may still be running.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let latest = self
            .last_attempt
            .iter()
            .flat_map(|attempt| &attempt.processes);
        self.earlier_processes.iter().chain(latest)
    }
}
