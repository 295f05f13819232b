//! The table of transitions: which change a task allows in which state, and where it leads.
//!
//! A command asks the table before it records an event. The replay asks it again for every event,
//! since another machine may have changed the task meanwhile. An event that the table refuses then
//! stays in the history, and changes nothing.

use crate::model::TaskState::{
    self, Cancelled, Checking, Done, Failed, Ready, Stuck, Waiting, Working,
};

/// Something that can happen to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// A prerequisite is not done, or has been reopened.
    Wait,
    /// A name takes the offer.
    Claim,
    /// A holder is shown the task.
    Show,
    /// The holder of an offer releases it, dies, or cannot be started.
    Return,
    /// A forward or a handover gives the task to another holder.
    Move,
    /// A holder answers. The task ends with the last answer, by `Finish` or `Fail`.
    Answer,
    /// Every holder has answered, and some of their work has yet to land. If work is sent back, the
    /// next replay leaves this change out, and the task is working again.
    Submit,
    Finish,
    Fail,
    /// The task will get no further unless someone acts.
    Stall,
    Cancel,
    /// A new try takes the place of the last.
    Retry,
    /// A holder retracts its answer, and so owes it again.
    RetractAnswer,
}

/// The state that a change leads to, or `None` if the change is not allowed.
pub(super) fn next(state: TaskState, change: Change) -> Option<TaskState> {
    let next = match (change, state) {
        (Change::Wait, Ready | Working | Checking) => Waiting,
        (Change::Claim, Ready) => Ready,
        (Change::Show, Ready) => Working,
        (Change::Return, Waiting | Ready | Working | Checking | Stuck) => Ready,
        (Change::Move, Waiting | Ready | Working | Checking | Stuck) => Ready,
        (Change::Answer, Ready | Working | Checking) => state,
        (Change::Submit, Ready | Working) => Checking,
        (Change::Finish, Ready | Working | Checking) => Done,
        (Change::Fail, Waiting | Ready | Working | Checking | Stuck) => Failed,
        (Change::Stall, Waiting | Ready | Working | Checking) => Stuck,
        (Change::Cancel, Waiting | Ready | Working | Checking | Stuck) => Cancelled,
        (Change::Retry, Stuck | Done | Failed | Cancelled) => Ready,
        (Change::RetractAnswer, Waiting | Ready | Working | Checking | Stuck | Done | Failed) => {
            Ready
        }
        _ => return None,
    };
    Some(next)
}

pub fn allows(state: TaskState, change: Change) -> bool {
    next(state, change).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATES: [TaskState; 8] = [
        Waiting, Ready, Working, Checking, Stuck, Done, Failed, Cancelled,
    ];

    #[test]
    fn a_task_that_waits_is_not_taken_shown_or_answered() {
        for change in [Change::Claim, Change::Show, Change::Answer, Change::Finish] {
            assert!(!allows(Waiting, change), "{change:?}");
            assert!(!allows(Stuck, change), "{change:?}");
        }
    }

    #[test]
    fn a_task_can_be_moved_and_cancelled_exactly_while_it_is_open() {
        for state in STATES {
            assert_eq!(allows(state, Change::Move), state.is_open());
            assert_eq!(allows(state, Change::Cancel), state.is_open());
        }
    }

    #[test]
    fn every_end_can_be_taken_back() {
        for state in STATES.into_iter().filter(|state| !state.is_open()) {
            assert_eq!(next(state, Change::Retry), Some(Ready));
        }
    }
}
