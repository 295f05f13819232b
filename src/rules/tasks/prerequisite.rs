//! The tasks that another task comes after.
//!
//! A prerequisite that failed can be assigned again under its label. It is done when any of those
//! assignments is done, and lost when all of them have ended otherwise.

use crate::model::{Id, Task, TaskState, Time};

/// One of the tasks that another comes after.
pub struct Prerequisite {
    pub id: Id,
    /// The task and each later assignment of it, oldest first. Empty if the task has yet to arrive.
    pub line: Vec<Task>,
    pub is_purged: bool,
}

/// Why a prerequisite will not be done unless it is assigned again.
pub struct Loss {
    pub reason: String,
    pub since: Time,
}

impl Prerequisite {
    /// The first assignment that is done.
    pub fn done(&self) -> Option<&Task> {
        self.line.iter().find(|task| task.state == TaskState::Done)
    }

    /// For a prerequisite that is not done: its loss, or `None` if it may still be done.
    pub fn loss(&self) -> Option<Loss> {
        if self.line.is_empty() && self.is_purged {
            return Some(Loss {
                reason: format!("{} was purged", self.id.short()),
                since: Time::default(),
            });
        }
        if self.line.iter().any(|task| task.state.is_open()) {
            return None;
        }

        let last = self.line.last()?;
        let outcome = if last.state == TaskState::Failed {
            "failed"
        } else {
            "was retracted"
        };
        Some(Loss {
            reason: format!("{} {outcome}", last.title()),
            since: last.since,
        })
    }
}
