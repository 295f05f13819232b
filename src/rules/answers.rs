//! How far a request has been answered, and whether waiting for the rest is of any use.
//!
//! A recipient has answered once it has replied, or has acked where an ack is what the sender waits
//! for. A task knows its own holders. For other mail, a forward moves the duty to a copy, so the
//! copies are counted too.
//! Whether those who still owe an answer are alive is for the caller to find out.

use crate::model::{Answer, Ending, Id, Message, MessageType, Name, Recipient, Status, Task};

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitEnd {
    /// Everyone answered, or the first did where one was enough.
    Answered,
    /// The time ran out. The request is still open.
    TimedOut,
    /// Someone who owes an answer has asked the waiter something, or has replied and left the
    /// request open, and may be waiting too.
    Crossed,
    /// All who owe an answer have died or are stuck. The request is still open.
    Stalled,
    /// No answer can come: the rest of the copies expired, or were refused or retracted.
    Closed,
}

impl WaitEnd {
    /// The word that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::TimedOut => "timed_out",
            Self::Crossed => "crossed",
            Self::Stalled => "stalled",
            Self::Closed => "closed",
        }
    }
}

/// A message that was forwarded from a request, directly or through other forwards.
pub struct ForwardedCopy {
    pub message: Message,
    /// The recipients of earlier messages whose duty to answer this copy took over.
    pub relieved: Vec<Answer>,
}

/// A name that can still answer, and the message that it has.
#[derive(PartialEq)]
pub struct Holder {
    pub id: Id,
    pub name: Name,
}

/// The state of a request's answers.
pub struct Tally {
    /// The replies so far.
    pub answers: Vec<Id>,
    /// Who has acked the request or a forwarded copy, where the sender waits for acks.
    pub acked: Vec<Name>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// Who can still answer, and under which id: a forward changes both.
    pub holders: Vec<Holder>,
    /// `None` while answers may still come.
    pub end: Option<WaitEnd>,
}

/// Counts the answers to the present try of a task.
pub fn tally_task(task: &Task, one_is_enough: bool) -> Tally {
    let answers = task.answers();
    let is_answered = !task.state.is_open()
        && !answers.is_empty()
        && task
            .last_holds()
            .all(|hold| hold.answer().is_some() || hold.ending() == Some(Ending::Replaced));

    let end = if is_answered || (one_is_enough && !answers.is_empty()) {
        Some(WaitEnd::Answered)
    } else if task.state.is_open() {
        None
    } else {
        Some(WaitEnd::Closed)
    };

    let unanswered = task.last_holds().filter(|hold| hold.answer().is_none());
    let mut missing: Vec<Name> = unanswered.map(|hold| hold.name.clone()).collect();
    if task.last_holds().next().is_none() {
        missing = task.to.clone();
    }

    let holders = task.open_holds().map(|hold| Holder {
        id: hold.assignment.clone(),
        name: hold.name.clone(),
    });
    Tally {
        answers,
        acked: Vec::new(),
        missing,
        holders: holders.collect(),
        end,
    }
}

/// Counts the replies and acks to a message that is no task, and to the copies forwarded from it.
pub fn tally(request: &Message, copies: &[ForwardedCopy], one_is_enough: bool) -> Tally {
    let (answered, unanswered): (Vec<&Recipient>, Vec<&Recipient>) = request
        .recipients
        .iter()
        .partition(|recipient| has_answered(recipient, request, copies));

    let holders = find_holders(request, &unanswered, copies);

    let end = if unanswered.is_empty() || (one_is_enough && !answered.is_empty()) {
        Some(WaitEnd::Answered)
    } else if holders.is_empty() {
        Some(WaitEnd::Closed)
    } else {
        None
    };

    let mut acked = find_ackers(request, request);
    for copy in copies {
        acked.extend(find_ackers(request, &copy.message));
    }

    Tally {
        answers: answered
            .iter()
            .filter_map(|recipient| recipient.answer.clone())
            .collect(),
        acked,
        missing: find_missing(request, &unanswered, &holders),
        holders,
        end,
    }
}

/// Who has acked `message`, which is the request or a copy. It is nobody unless acks are awaited.
fn find_ackers(request: &Message, message: &Message) -> Vec<Name> {
    if !request.awaits_acks() || !message.ack_required {
        return Vec::new();
    }
    message
        .recipients
        .iter()
        .filter(|recipient| recipient.status == Status::Acked)
        .map(|recipient| recipient.name.clone())
        .collect()
}

fn has_answered(recipient: &Recipient, request: &Message, copies: &[ForwardedCopy]) -> bool {
    if recipient.answer.is_some() || find_ackers(request, request).contains(&recipient.name) {
        return true;
    }
    // An ack of a forwarded copy also counts for the recipients whom the copy relieved.
    copies
        .iter()
        .filter(|copy| !find_ackers(request, &copy.message).is_empty())
        .flat_map(|copy| &copy.relieved)
        .any(|relieved| relieved.id == request.id && relieved.name == recipient.name)
}

/// Who can still answer, each with the id of the message that they hold.
fn find_holders(
    request: &Message,
    unanswered: &[&Recipient],
    copies: &[ForwardedCopy],
) -> Vec<Holder> {
    let mut holders = Vec::new();
    for recipient in unanswered {
        let is_lost = matches!(recipient.status, Status::Expired | Status::Failed);
        if !request.retracted && !recipient.forwarded && !is_lost {
            holders.push(Holder {
                id: request.id.clone(),
                name: recipient.name.clone(),
            });
        }
    }

    if unanswered.iter().any(|recipient| recipient.forwarded) {
        for ForwardedCopy { message, .. } in copies {
            for recipient in message.recipients.iter().filter(|recipient| recipient.open) {
                holders.push(Holder {
                    id: message.id.clone(),
                    name: recipient.name.clone(),
                });
            }
        }
    }
    holders
}

/// Who has yet to answer. The holders of forwarded copies stand in for the recipients whom they
/// relieved, as long as anyone can still answer.
fn find_missing(request: &Message, unanswered: &[&Recipient], holders: &[Holder]) -> Vec<Name> {
    let recipients = unanswered
        .iter()
        .filter(|recipient| !recipient.forwarded || holders.is_empty())
        .map(|recipient| &recipient.name);
    let holders_of_copies = holders
        .iter()
        .filter(|holder| holder.id != request.id)
        .map(|holder| &holder.name);
    recipients.chain(holders_of_copies).cloned().collect()
}

/// Whether an open `question` to the waiter shows that the waiter and a holder of the waiter's
/// `request` would wait for each other.
///
/// A question that the waiter had seen before sending the request does not count: then the waiter
/// is asking back about work that it was given.
pub fn is_crossing_question(
    question: &Message,
    waiter: &Name,
    request: &Message,
    holders: &[Holder],
) -> bool {
    let is_other_request = question.kind == MessageType::Request && question.id != request.id;
    let is_from_holder = holders.iter().any(|holder| holder.name == question.from);
    if !is_other_request || !is_from_holder {
        return false;
    }

    match question.recipient(waiter).map(|recipient| recipient.status) {
        Some(Status::Pending) => true,
        Some(Status::Acked) => false,
        _ => question.clock > request.clock,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{bobs_copy, mark, request};
    use crate::rules::status::MarkKind;

    fn end_after(kind: MarkKind) -> Option<WaitEnd> {
        let request = Message {
            recipients: vec![bobs_copy(vec![mark("bob", kind)])],
            ..request()
        };
        tally(&request, &[], false).end
    }

    #[test]
    fn a_wait_ends_when_the_request_is_answered_or_no_answer_can_come() {
        assert_eq!(end_after(MarkKind::Answered), Some(WaitEnd::Answered));
        assert_eq!(end_after(MarkKind::Expired), Some(WaitEnd::Closed));
        assert_eq!(end_after(MarkKind::Acked), None);
    }
}
