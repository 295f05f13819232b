//! A task: a request, seen as one piece of work whoever has a copy of it.

use serde::{Deserialize, Serialize};

use super::content::words;
use super::{Id, MachineId, Name, Priority, Return, Stall, Time};

words! {
    /// How far a task has come.
    TaskState, "state":
    /// A task that it comes after is not done yet.
    Waiting = "waiting",
    /// Nobody has been shown it yet.
    Ready = "ready",
    /// Its holder has been shown it.
    Working = "working",
    /// It will get no further unless someone acts.
    Stuck = "stuck",
    /// It has been answered.
    Done = "done",
    /// Its answer says that it failed, or it expired or was refused.
    Failed = "failed",
    /// It was retracted.
    Cancelled = "cancelled",
}

impl TaskState {
    /// Whether it has yet to end.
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
    /// The start of its subject or text.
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
    /// The person whom `human` means, if it was sent from another clone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Name>,
    pub is_remote: bool,

    /// A stall of its holder's is not counted here, since a sign of life ends that.
    pub state: TaskState,
    /// When it came to that state.
    pub since: Time,
    /// When it could first be shown to its present holder.
    pub released: Time,
    /// It has been forwarded, and stands as the copy does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_passed_on: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Try>,
    /// Those of `after` that are not done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdup: Option<Holdup>,
    /// It may quote a sender, and is not yet escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Id>,
}

/// One holder's turn with a task that is for one of its recipients.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    pub name: Name,
    /// The `claimed` event, and the machine that signed it.
    pub claim: Id,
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
    /// Whether a recipient is shown it only on a condition.
    pub fn is_gated(&self) -> bool {
        self.one || !self.after.is_empty()
    }

    /// The try that has not ended.
    pub fn hold(&self) -> Option<&Try> {
        self.tries.last().filter(|it| it.end.is_none())
    }

    /// Whether a free recipient may take it now.
    pub fn is_on_offer(&self) -> bool {
        self.one && self.state == TaskState::Ready && self.holder.is_none() && !self.is_passed_on
    }

    /// What people call it: `T1 (k3f9t2mq)`. The label is not yet escaped.
    pub fn title(&self) -> String {
        let label = self
            .label
            .as_ref()
            .map(|label| label.chars().take(40).collect::<String>());
        label.map_or_else(
            || self.id.short().to_owned(),
            |label| format!("{label} ({})", self.id.short()),
        )
    }
}
