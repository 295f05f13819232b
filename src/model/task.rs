//! A task: one piece of work, with one id for life.
//!
//! The id is that of the first request. A forward or a retry is a further *assignment*: a message
//! that gives the same task to someone else, or once more. A *hold* is one name's time with the
//! task. These types only say where a task stands. `rules::tasks` works that out from the events,
//! and the index stores the result.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::words::words;
use super::{
    CheckOutcome, CheckRecord, Id, Landed, MachineId, Name, Offer, Priority, Return, Stall,
    Submitted, Time,
};

/// The most characters of a label that a task's title shows.
const TITLE_LABEL_CHARS: usize = 40;

/// A task is stuck once one holder's work has been sent back this many times.
pub const MAX_RETURNS: u8 = 3;

words! {
    /// How far a task has come.
    TaskState, "state":
    /// A prerequisite is not done yet.
    Waiting = "waiting",
    /// Nobody has been shown the task yet.
    Ready = "ready",
    /// The holder has been shown the task.
    Working = "working",
    /// The holder has said "done", and its work has yet to pass the check and land.
    Checking = "checking",
    /// The task will get no further unless someone acts.
    Stuck = "stuck",
    /// The task has been answered.
    Done = "done",
    /// The answer says that the work failed, or the request expired or was refused.
    Failed = "failed",
    /// The owner or a person has retracted the task.
    Cancelled = "cancelled",
}

impl TaskState {
    /// Whether the task has yet to end.
    pub fn is_open(self) -> bool {
        self < Self::Done
    }
}

/// What the events add up to for one task. Its serde form is a row of the index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The start of the subject or text.
    pub gist: String,
    /// Who first assigned the task.
    pub from: Name,
    /// Who gets its answers and notices. A handover changes that.
    pub owner: Name,
    pub sent_at: Time,
    /// Whether it is for another machine to follow up on the task.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_remote: bool,

    /// The latest message that gave the task to someone.
    pub assignment: Id,
    /// The names that the task was last assigned or offered to. A forward changes only `holds`.
    pub to: Vec<Name>,
    /// Who may take the task, if it is for one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Id>,
    /// How long the task may take, from when its prerequisites are done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_allowed: Option<Duration>,
    /// `None` while the task waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Time>,
    /// When the task is dropped, unless its holder has been shown it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,

    /// Each retry begins a try, and so does each claim that follows no interruption. It is 0 until
    /// an offer is first taken.
    pub try_number: u32,
    /// The holds since the last retry, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
    /// The holds before the last retry, which have all ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_holds: Vec<Hold>,

    /// A stall of the holder does not count here. It is in `holdup`.
    pub state: TaskState,
    /// When the task came to its present state.
    pub since: Time,
    /// When the task was last given to its holder, or the holder could go on with it.
    pub released: Time,
    /// The tasks in `after` that are not done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdup: Option<Holdup>,
    /// The reason for the state. It may quote a sender, and is not yet escaped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// The event that decided how the task ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_by: Option<Id>,
    /// The last event that took "done" back, even if the task is done again. That may be an answer
    /// which counted on its own machine, and crossed another event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reopened_by: Option<Id>,
    /// Who started the present try, if that was not the owner. This name gets the answers too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried_by: Option<Name>,
    /// The answers whose work has not landed. They are withheld from the owner.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlanded_answers: Vec<Id>,
}

/// One name's time with a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub name: Name,
    /// The message in which the name gets the task.
    pub assignment: Id,
    pub try_number: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Claim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<HoldEnd>,
    /// The answer that awaits its check, or that still did when the hold ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submission: Option<Submitted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_check: Option<CheckRecord>,
    /// How often the holder's work has been sent back.
    pub returns: u8,
}

/// The taking of an offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub event: Id,
    pub machine: MachineId,
    pub at: Time,
    /// Whether the name has held this offer before, and so has receipts that do not count.
    pub is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HoldEnd {
    pub how: Ending,
    pub event: Id,
    pub at: Time,
    /// What the holder said on releasing the task, or why the task was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// How a hold ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Done,
    Failed,
    /// The task went on to someone else, in a forward or a handover.
    Forwarded,
    /// The task went back on offer.
    Returned(Return),
    /// Another try took its place.
    Replaced,
    Cancelled,
    /// The assignment expired, or the holder's machine refused it.
    Lost,
}

/// Which holder is not getting on with a task, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holdup {
    pub name: Name,
    pub why: Stall,
}

impl Hold {
    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.end.as_ref().map(|end| end.how)
    }

    /// Whether the hold has ended in a way that is no try of the task's.
    pub fn was_interrupted(&self) -> bool {
        self.ending() == Some(Ending::Returned(Return::Interrupted))
    }

    /// The event that began the hold, by which an answer says which try it ends.
    pub fn began_with(&self) -> &Id {
        match &self.claim {
            Some(claim) => &claim.event,
            None => &self.assignment,
        }
    }

    /// The end of the hold, if that is an answer.
    pub fn answer(&self) -> Option<&HoldEnd> {
        let end = self.end.as_ref()?;
        matches!(end.how, Ending::Done | Ending::Failed).then_some(end)
    }

    /// The answer whose check the hold waits for.
    pub fn awaiting_check(&self) -> Option<&Submitted> {
        if !self.is_open() {
            return None;
        }
        self.submission.as_ref()
    }

    /// Whether the holder has work left to do, and may do it.
    pub fn is_holders_turn(&self) -> bool {
        self.is_open() && self.submission.is_none() && !self.is_out_of_returns()
    }

    pub fn is_out_of_returns(&self) -> bool {
        self.returns >= MAX_RETURNS && self.submission.is_none()
    }

    /// Whether the submitted work cannot land, for a reason that is not the holder's to mend.
    pub fn is_blocked(&self) -> bool {
        let (Some(submitted), Some(record)) = (self.awaiting_check(), &self.last_check) else {
            return false;
        };
        record.check.answer == submitted.answer && record.check.outcome == CheckOutcome::Blocked
    }

    /// The commit that the holder last submitted, whatever became of it.
    pub fn last_submitted_commit(&self) -> Option<&str> {
        match &self.submission {
            Some(submitted) => Some(&submitted.commit),
            None => Some(&self.last_check.as_ref()?.check.commit),
        }
    }

    /// Whether the task was cancelled or passed on while the holder had it.
    pub fn is_withdrawn(&self) -> bool {
        matches!(self.ending(), Some(Ending::Cancelled | Ending::Forwarded))
    }
}

impl Task {
    /// The holds whose answers are still owed. Only a task for several names has more than one.
    pub fn open_holds(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(|hold| hold.is_open())
    }

    pub fn open_hold_of(&self, name: &Name) -> Option<&Hold> {
        self.open_holds().find(|hold| hold.name == *name)
    }

    /// The holds that the task has not moved on from, whether or not they have ended.
    pub fn last_holds(&self) -> impl Iterator<Item = &Hold> {
        self.holds
            .iter()
            .filter(|hold| !matches!(hold.ending(), Some(Ending::Forwarded | Ending::Returned(_))))
    }

    /// Every hold in the task's life, oldest first.
    pub fn all_holds(&self) -> impl DoubleEndedIterator<Item = &Hold> {
        self.earlier_holds.iter().chain(&self.holds)
    }

    /// The name's latest hold under one assignment.
    pub fn hold_under(&self, assignment: &Id, name: &Name) -> Option<&Hold> {
        self.all_holds()
            .rfind(|hold| hold.assignment == *assignment && hold.name == *name)
    }

    /// The hold of whoever has taken the offer, and has it still.
    pub fn claimed_hold(&self) -> Option<&Hold> {
        self.open_holds().find(|hold| hold.claim.is_some())
    }

    /// The holds of those who have taken the present offer, oldest first.
    pub fn takers(&self) -> impl Iterator<Item = &Hold> {
        self.holds
            .iter()
            .filter(|hold| hold.claim.is_some() && hold.assignment == self.assignment)
    }

    /// The hold whose end decided how the task ended. A cancelled task has none.
    pub fn deciding_hold(&self) -> Option<&Hold> {
        if self.state == TaskState::Cancelled {
            return None;
        }
        let ended_by = self.ended_by.as_ref()?;
        self.holds
            .iter()
            .find(|hold| hold.end.as_ref().is_some_and(|end| end.event == *ended_by))
    }

    /// The one name to show: a holder who has stalled, or else the first who owes an answer, or
    /// else the name that ended the task.
    pub fn holder(&self) -> Option<&Name> {
        if let Some(holdup) = &self.holdup {
            return Some(&holdup.name);
        }
        let hold = self.open_holds().next().or_else(|| self.deciding_hold())?;
        Some(&hold.name)
    }

    /// The answers that count, oldest first.
    pub fn answers(&self) -> Vec<Id> {
        let mut answers: Vec<&HoldEnd> = self.holds.iter().filter_map(Hold::answer).collect();
        answers.sort_by_key(|answer| (answer.at, &answer.event));
        answers.iter().map(|answer| answer.event.clone()).collect()
    }

    /// Whether this reply has ended a hold, in the present try or in an earlier one.
    pub fn has_accepted(&self, reply: &Id) -> bool {
        self.all_holds()
            .filter_map(Hold::answer)
            .any(|answer| answer.event == *reply)
    }

    /// Whether this answer is one whose check a hold waits for.
    pub fn awaits_check_of(&self, answer: &Id) -> bool {
        let mut submissions = self.holds.iter().filter_map(Hold::awaiting_check);
        submissions.any(|submitted| submitted.answer == *answer)
    }

    fn checks(&self) -> impl Iterator<Item = &CheckRecord> {
        self.all_holds().filter_map(|hold| hold.last_check.as_ref())
    }

    /// The latest check that has landed work, unless the task has been reopened since.
    pub fn landing(&self) -> Option<&CheckRecord> {
        let holds = self.all_holds().filter(|hold| {
            self.state == TaskState::Done || (!hold.is_open() && self.holds.contains(hold))
        });
        holds
            .filter_map(|hold| hold.last_check.as_ref())
            .filter(|record| record.check.outcome == CheckOutcome::Landed)
            .max_by_key(|record| record.at)
    }

    /// Where the work of this answer has landed.
    pub fn landed_by(&self, answer: &Id) -> Option<Landed> {
        let record = self
            .checks()
            .find(|record| record.check.answer == *answer)?;
        record.check.landed()
    }

    /// Whether a prerequisite keeps the task from its holders.
    pub fn is_waiting(&self) -> bool {
        !self.waits_for.is_empty()
    }

    /// Whether a free name may take the task now.
    pub fn is_on_offer(&self) -> bool {
        self.offer.is_some() && self.state == TaskState::Ready && self.claimed_hold().is_none()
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
