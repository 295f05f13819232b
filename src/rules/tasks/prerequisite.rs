//! The tasks that another task comes after.
//!
//! A prerequisite is done or not whatever its own prerequisites do. So a change in one task reaches
//! the tasks right after it and no further, however long the chain is.

use crate::model::{Id, Task, TaskState, Time};

/// One of the tasks that another comes after.
pub struct Prerequisite {
    pub id: Id,
    /// `None` if the task has yet to arrive, or was purged.
    pub task: Option<Task>,
    pub is_purged: bool,
}

/// Why a prerequisite will not be done unless it is retried.
pub struct Loss {
    pub reason: String,
    pub since: Time,
}

impl Prerequisite {
    /// The task, if it is done.
    pub fn done(&self) -> Option<&Task> {
        self.task
            .as_ref()
            .filter(|task| task.state == TaskState::Done)
    }

    pub(super) fn done_at(&self) -> Option<Time> {
        self.done().map(|task| task.since)
    }

    pub(super) fn reopened_by(&self) -> Option<&Id> {
        self.task.as_ref()?.reopened_by.as_ref()
    }

    /// Whether the task was cancelled or purged, so that nobody means it to be done.
    pub fn is_withdrawn(&self) -> bool {
        match &self.task {
            Some(task) => task.state == TaskState::Cancelled,
            None => self.is_purged,
        }
    }

    /// `None` if the prerequisite is done, or may still be.
    pub fn loss(&self) -> Option<Loss> {
        let Some(task) = &self.task else {
            return self.is_purged.then(|| Loss {
                reason: format!("{} was purged", self.id.short()),
                since: Time::default(),
            });
        };

        let outcome = match task.state {
            TaskState::Failed => "failed",
            TaskState::Cancelled => "was retracted",
            _ => return None,
        };
        Some(Loss {
            reason: format!("{} {outcome}", task.title()),
            since: task.since,
        })
    }
}
