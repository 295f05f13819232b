//! A task: a request, seen as one piece of work whoever has a copy of it.
//!
//! These types only hold where a task stands. The rules work that out from the events, and the
//! index stores the result.

use serde::{Deserialize, Serialize};

use super::words::words;
use super::{Id, MachineId, Name, Priority, Return, Stall, Time};

/// The most characters of a label that a task's title shows.
const TITLE_LABEL_CHARS: usize = 40;

words! {
    /// How far a task has come.
    TaskState, "state":
    /// A prerequisite is not done yet.
    Waiting = "waiting",
    /// Nobody has been shown the task yet.
    Ready = "ready",
    /// The holder has been shown the task.
    Working = "working",
    /// The task will get no further unless someone acts.
    Stuck = "stuck",
    /// The task has been answered.
    Done = "done",
    /// The answer says that the work failed, or the request expired or was refused.
    Failed = "failed",
    /// The request was retracted.
    Cancelled = "cancelled",
}

impl TaskState {
    /// Whether the task has yet to end.
    pub fn is_open(self) -> bool {
        self < Self::Done
    }
}

/// What the events add up to for one request. Its serde form is a row of the index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The start of the request's subject or text.
    pub gist: String,
    pub from: Name,
    pub to: Vec<Name>,
    pub priority: Priority,
    pub one: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    pub sent_at: Time,
    /// The person whom `human` means, if the request was sent from another machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    pub is_remote: bool,

    /// A stall of the holder does not count here, because any sign of life ends such a stall.
    pub state: TaskState,
    /// When the task came to its present state.
    pub since: Time,
    /// When the task could first be shown to its present holder.
    pub released: Time,
    /// Whether the request was forwarded. If so, the task has the state of the forwarded copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_passed_on: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
    /// The tasks in `after` that are not done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdup: Option<Holdup>,
    /// The reason for the state. It may quote a sender, and is not yet escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Id>,
}

/// One holder's turn with a task that was offered to several names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    pub name: Name,
    /// The `claimed` event that began the try.
    pub claim: Id,
    /// The machine that signed the claim.
    pub machine: MachineId,
    pub at: Time,
    pub end: Option<Return>,
    pub note: Option<String>,
}

/// Who is not getting on with a task, why, and since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holdup {
    pub name: Name,
    pub why: Stall,
    pub at: Time,
}

impl Task {
    /// Whether a recipient sees the task only after claiming it, or after other tasks are done.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    /// The try that has not ended, if there is one.
    pub fn hold(&self) -> Option<&Try> {
        self.tries.last().filter(|last_try| last_try.end.is_none())
    }

    /// Whether a free recipient may take the task now.
    pub fn is_on_offer(&self) -> bool {
        self.one && self.state == TaskState::Ready && self.holder.is_none() && !self.is_passed_on
    }

    /// What people call the task, such as `T1 (k3f9t2mq)`. The label is not yet escaped.
    pub fn title(&self) -> String {
        let id = self.id.short();
        let Some(label) = &self.label else {
            return id.to_owned();
        };
        let label: String = label.chars().take(TITLE_LABEL_CHARS).collect();
        format!("{label} ({id})")
    }
}
