//! Steps: what events say about tasks.
//!
//! A step has all that the replay needs of its event, and no message body, so the index can keep
//! the steps and replay them cheaply. A step depends on nothing but its event. So a reply or a
//! retraction makes a step even if its message turns out to be no task.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{
    Author, Check, Content, Event, EventKind, Id, MachineId, MessageType, Name, Offer, Priority,
    PurgedAnswer, Return, Stall, Submission, TRIES_FEATURE, Time, TransferredDuty,
};

/// How many characters of a task's text the board has.
const GIST_LENGTH: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The message that the step follows from. A task's first request follows from itself.
    pub about: Id,
    pub event: Id,
    pub clock: i64,
    pub time: Time,
    pub actor: Name,
    pub by: Author,
    pub machine: MachineId,
    /// Whether the event lacks the feature `tries`. A forward, a retry, a return or an answer of
    /// that kind is stored mail whose consequences have been dealt with.
    pub predates_tries: bool,
    pub action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Assign(Box<Assignment>),
    Claim {
        attempt: u8,
    },
    Return {
        attempt: u8,
        why: Return,
        note: Option<String>,
    },
    Answer(Answer),
    /// What became of an answer's work, without the check's output.
    Check(Box<Check>),
    /// The retraction of an assignment, or of an answer.
    Retract,
    Transfer {
        duty: TransferredDuty,
        from: Name,
        to: Name,
        handover: Id,
    },
    /// A report that the task has stalled. It changes no state, but calls for a notice.
    Stall {
        why: Stall,
        tell: Name,
        detail: Option<String>,
        part_of: Option<Id>,
    },
    /// A report that an assignment has expired, which calls for a notice too.
    Expire {
        tell: Name,
    },
}

/// A request, and the terms on which it gives the task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub purpose: Purpose,
    pub label: Option<String>,
    pub gist: String,
    pub to: Vec<Name>,
    pub offer: Option<Offer>,
    pub priority: Priority,
    pub after: Vec<Id>,
    pub time_allowed: Option<Duration>,
    pub expires: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Purpose {
    NewTask,
    Retry,
    Forward {
        relieves: Vec<Name>,
        handover: Option<Id>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub name: Name,
    /// The event that began the try which the answer ends.
    pub try_id: Option<Id>,
    pub failed: bool,
    /// Whether the answer also names the assignments that its own was forwarded from.
    pub names_earlier_holders: bool,
    /// The work that must land before the answer counts.
    pub submission: Option<Submission>,
}

impl Step {
    /// What the step is a part of: its handover if it has one, and otherwise itself.
    pub(super) fn occasion(&self) -> &Id {
        match &self.action {
            Action::Transfer { handover, .. } => handover,
            Action::Assign(assignment) => match &assignment.purpose {
                Purpose::Forward {
                    handover: Some(handover),
                    ..
                } => handover,
                _ => &self.event,
            },
            _ => &self.event,
        }
    }
}

/// The steps of an event: one for each message that it may change.
pub fn steps_of(event: &Event) -> Vec<Step> {
    if let EventKind::Sent(content) = &event.kind {
        return Vec::from_iter(step_of_message(event, content));
    }
    if let EventKind::Purged { answers, .. } = &event.kind {
        return answers
            .iter()
            .filter_map(|answer| step_of_purged_answer(event, answer))
            .collect();
    }
    let Some(action) = action_of(&event.kind) else {
        return Vec::new();
    };

    let ids = event.kind.message_ids();
    ids.iter()
        .map(|id| new_step(event, id, action.clone()))
        .collect()
}

fn action_of(kind: &EventKind) -> Option<Action> {
    let action = match kind {
        EventKind::Claimed { attempt, .. } => Action::Claim { attempt: *attempt },
        EventKind::Returned {
            attempt, why, note, ..
        } => Action::Return {
            attempt: *attempt,
            why: *why,
            note: note.clone(),
        },
        EventKind::Checked(check) => Action::Check(Box::new(Check {
            output: None,
            attachments: Vec::new(),
            ..(**check).clone()
        })),
        EventKind::Retracted { .. } => Action::Retract,
        EventKind::Transferred(transfer) => Action::Transfer {
            duty: transfer.duty,
            from: transfer.from.clone(),
            to: transfer.to.clone(),
            handover: transfer.handover.clone(),
        },
        EventKind::Stalled {
            why,
            tell,
            detail,
            part_of,
            ..
        } => Action::Stall {
            why: *why,
            tell: tell.clone(),
            detail: detail.clone(),
            part_of: part_of.clone(),
        },
        EventKind::Expired {
            tell: Some(tell), ..
        } => Action::Expire { tell: tell.clone() },
        _ => return None,
    };
    Some(action)
}

fn step_of_message(event: &Event, content: &Content) -> Option<Step> {
    if content.kind == MessageType::Request {
        return Some(step_of_request(event, content));
    }

    let answered = content.answers.first()?;
    let answer = Answer {
        name: answered.name.clone(),
        try_id: answered.try_id.clone(),
        failed: content.failed,
        names_earlier_holders: content.answers.len() > 1,
        submission: content.submission.clone(),
    };
    Some(new_step(event, &answered.id, Action::Answer(answer)))
}

/// The step that an answer made, in the position that it had before `tombstone` purged it.
fn step_of_purged_answer(tombstone: &Event, purged: &PurgedAnswer) -> Option<Step> {
    let answered = purged.closes.first()?;
    let answer = Answer {
        name: answered.name.clone(),
        try_id: answered.try_id.clone(),
        failed: purged.failed,
        names_earlier_holders: purged.closes.len() > 1,
        submission: None,
    };
    Some(Step {
        event: purged.id.clone(),
        clock: purged.clock,
        time: purged.time,
        actor: purged.actor.clone(),
        predates_tries: answered.try_id.is_none(),
        ..new_step(tombstone, &answered.id, Action::Answer(answer))
    })
}

fn step_of_request(event: &Event, content: &Content) -> Step {
    let mut about = &event.id;
    let mut purpose = Purpose::NewTask;
    if let Some(task) = &content.retries {
        about = task;
        purpose = Purpose::Retry;
    } else if let Some(forward) = &content.forwards
        && !forward.relieves.is_empty()
    {
        about = &forward.id;
        purpose = Purpose::Forward {
            relieves: forward.relieves.clone(),
            handover: forward.handover.clone(),
        };
    }

    // A question in a task's thread carries that task's label, and must not pass for that task.
    let label = if content.reply_to.is_none() {
        content.task.clone()
    } else {
        None
    };

    let assignment = Assignment {
        purpose,
        label,
        gist: content.gist().chars().take(GIST_LENGTH).collect(),
        to: content.to.clone(),
        offer: offer_of(content),
        priority: content.priority,
        after: content.after.clone(),
        time_allowed: content.due.map(|due| due.since(event.head.time)),
        expires: content.expires,
    };
    new_step(event, about, Action::Assign(Box::new(assignment)))
}

fn offer_of(content: &Content) -> Option<Offer> {
    if !content.one {
        return None;
    }
    let offer = content.offer.clone().unwrap_or_else(|| Offer {
        names: content.to.clone(),
        ..Offer::default()
    });
    Some(offer)
}

fn new_step(event: &Event, about: &Id, action: Action) -> Step {
    let head = &event.head;
    Step {
        about: about.clone(),
        event: event.id.clone(),
        clock: head.clock,
        time: head.time,
        actor: head.actor.clone(),
        by: head.by,
        machine: head.machine.clone(),
        predates_tries: !head.requires.iter().any(|feature| feature == TRIES_FEATURE),
        action,
    }
}
