//! How far a request has been answered, and whether waiting for the rest is of any use.

use crate::model::{Answer, Id, Message, MessageType, Name, Recipient, Status};

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// Everyone answered, or the first did where one was enough.
    Answered,
    /// The time ran out. The request is still open.
    TimedOut,
    /// Someone who owes an answer has asked the waiter something, and may be waiting too.
    Crossed,
    /// All who owe an answer have died or are stuck. The request is still open.
    Stalled,
    /// No answer can come: the rest of the copies expired, or were refused or retracted.
    Closed,
}

impl End {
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

pub struct Tally {
    /// The replies so far.
    pub answers: Vec<Id>,
    /// Who has acked it or a forwarded copy, where acks are what is waited for.
    pub acked: Vec<Name>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// Who can still answer, and under which id: a forward changes both.
    pub holders: Vec<(Id, Name)>,
    /// `None` while answers may still come.
    pub end: Option<End>,
}

/// `copies` are those forwarded from the request, each with the earlier copies whose duty it took over.
pub fn tally(request: &Message, copies: &[(Message, Vec<Answer>)], any: bool) -> Tally {
    let any = any || request.one;
    let ackers = |message: &Message| -> Vec<Name> {
        let counts = |it: &&Recipient| {
            request.awaits_acks() && message.ack_required && it.status == Status::Acked
        };
        message
            .recipients
            .iter()
            .filter(counts)
            .map(|it| it.name.clone())
            .collect()
    };
    let own_acks = ackers(request);
    // An ack of a forwarded copy also counts for those whom it relieved.
    let relieved: Vec<&Answer> = copies
        .iter()
        .filter(|(copy, _)| !ackers(copy).is_empty())
        .flat_map(|it| &it.1)
        .collect();
    let (done, rest): (Vec<&Recipient>, Vec<&Recipient>) =
        request.recipients.iter().partition(|it| {
            it.answer.is_some()
                || own_acks.contains(&it.name)
                || relieved
                    .iter()
                    .any(|copy| copy.id == request.id && copy.name == it.name)
        });
    // Once a task for one is held or passed on, its other recipients have no part in it.
    let is_taken = request.one && rest.iter().any(|it| !it.withheld);
    let rest: Vec<&Recipient> = rest
        .into_iter()
        .filter(|it| !(is_taken && it.withheld))
        .collect();
    let can_answer = |it: &&&Recipient| {
        !(request.retracted
            || it.forwarded
            || matches!(it.status, Status::Expired | Status::Failed))
    };
    let mut holders: Vec<(Id, Name)> = rest
        .iter()
        .filter(can_answer)
        .map(|it| (request.id.clone(), it.name.clone()))
        .collect();
    for (copy, _) in copies.iter().filter(|_| rest.iter().any(|it| it.forwarded)) {
        holders.extend(
            copy.recipients
                .iter()
                .filter(|it| it.open)
                .map(|it| (copy.id.clone(), it.name.clone())),
        );
    }
    let stayed = rest
        .iter()
        .filter(|it| !it.forwarded || holders.is_empty())
        .map(|it| it.name.clone());
    let missing = stayed
        .chain(
            holders
                .iter()
                .filter(|(id, _)| *id != request.id)
                .map(|(_, name)| name.clone()),
        )
        .collect();
    let is_answered = rest.is_empty() || (any && !done.is_empty());
    Tally {
        answers: done.iter().filter_map(|it| it.answer.clone()).collect(),
        acked: own_acks
            .into_iter()
            .chain(copies.iter().flat_map(|(copy, _)| ackers(copy)))
            .collect(),
        end: if is_answered {
            Some(End::Answered)
        } else {
            holders.is_empty().then_some(End::Closed)
        },
        missing,
        holders,
    }
}

/// Whether an open `question` to the waiter shows that the two would wait for each other.
/// One that the waiter had seen before it asked does not: that is a worker asking back.
pub fn crosses(
    question: &Message,
    waiter: &Name,
    request: &Message,
    holders: &[(Id, Name)],
) -> bool {
    let status = question.recipient(waiter).map(|it| it.status);
    question.kind == MessageType::Request
        && question.id != request.id
        && holders.iter().any(|(_, name)| *name == question.from)
        && (status == Some(Status::Pending)
            || (status != Some(Status::Acked) && question.clock > request.clock))
}
