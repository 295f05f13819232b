//! What has become of one recipient's copy of a message, given the marks that events have left on it.

use MarkKind::*;

use crate::model::{Entry, Id, Message, MessageType, Name, Recipient, Return, Stall, Status, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Acked,
    Read,
    Answered,
    Delivered,
    /// It is filed under whoever retracted, and not under a recipient.
    Retracted,
    Forwarded,
    Failed,
    Expired,
    /// A newer `status` message has replaced it.
    Superseded,
    Stalled(Stall),
    /// In which try. Its detail is the machine.
    Claimed(u8),
    Returned(u8, Return),
}

/// The detail of an answer that says that the work was not done.
pub const FAILED: &str = "failed";

impl MarkKind {
    fn is_passing_stall(self) -> bool {
        matches!(self, Stalled(why) if is_passing(why))
    }
}

/// Whether a later sign of life from the recipient ends it.
pub fn is_passing(why: Stall) -> bool {
    matches!(
        why,
        Stall::Gone | Stall::Blocked | Stall::Failed | Stall::Unstarted
    )
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub name: Name,
    pub kind: MarkKind,
    pub event: Id,
    pub time: Time,
    /// The time of the latest event that said the same.
    pub last_time: Time,
    pub detail: Option<String>,
}

/// The first of these marks that a copy has gives it its status.
const STATUSES: [(MarkKind, Status); 9] = [
    (Acked, Status::Acked),
    (Read, Status::Read),
    (Answered, Status::Read),
    (Delivered, Status::Delivered),
    (Retracted, Status::Retracted),
    (Forwarded, Status::Retracted),
    (Failed, Status::Failed),
    (Expired, Status::Expired),
    (Superseded, Status::Expired),
];

/// The marks that count for one copy, oldest first.
#[derive(Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    /// A retraction counts only from one of the `authors`: the sender, or whoever first wrote a forwarded text.
    pub fn on_copy(recipient: &Name, authors: [Option<&Name>; 2], mut marks: Vec<Mark>) -> Self {
        marks.retain(|it| {
            if it.kind == Retracted {
                authors.contains(&Some(&it.name))
            } else {
                it.name == *recipient
            }
        });
        Self(marks)
    }

    /// Whether a stall is noted that a later sign of life would end.
    pub fn has_passing_stall(&self) -> bool {
        self.0.iter().any(|mark| mark.kind.is_passing_stall())
    }

    /// The recipient has acted at this time, and so was neither gone nor stuck.
    pub fn note_sign_of_life(&mut self, seen: Time) {
        self.0
            .retain(|mark| !mark.kind.is_passing_stall() || mark.time >= seen);
    }

    /// The recipient has taken the task at this time, perhaps not for the first, and must be shown it anew.
    pub fn start_again(&mut self, since: Time) {
        self.0.retain(|mark| {
            !matches!(mark.kind, Acked | Read | Delivered | Stalled(_)) || mark.last_time >= since
        });
    }

    /// When the recipient was first shown it.
    pub fn shown_at(&self) -> Option<Time> {
        [Delivered, Read, Acked]
            .into_iter()
            .filter_map(|kind| Some(self.get(kind)?.time))
            .min()
    }

    pub fn has_failed(&self) -> bool {
        self.get(Answered)
            .is_some_and(|mark| mark.detail.as_deref() == Some(FAILED))
    }

    /// The latest stall, unless it has been overtaken.
    pub fn stall(&self) -> Option<(Stall, Time)> {
        let own = |mark: &Mark| match mark.kind {
            Stalled(why) if why < Stall::Overdue => Some((why, mark.time)),
            _ => None,
        };
        self.0
            .iter()
            .rev()
            .find_map(own)
            .filter(|(why, at)| match why {
                Stall::Held | Stall::Unstarted => self.status() == Status::Pending,
                Stall::Unanswered => self.get(Acked).is_none_or(|ack| ack.time < *at),
                _ => true,
            })
    }

    pub fn get(&self, kind: MarkKind) -> Option<&Mark> {
        self.0.iter().find(|mark| mark.kind == kind)
    }

    fn deciding(&self) -> Option<(Status, &Mark)> {
        STATUSES
            .iter()
            .find_map(|(kind, status)| Some((*status, self.get(*kind)?)))
    }

    pub fn status(&self) -> Status {
        self.deciding()
            .map_or(Status::Pending, |(status, _)| status)
    }

    /// Whether the sender still waits for this recipient.
    pub fn is_open(&self, is_request: bool, wants_ack: bool) -> bool {
        let is_awaited = is_request || (wants_ack && self.status() != Status::Acked);
        let is_closed = [Answered, Forwarded, Retracted]
            .into_iter()
            .any(|kind| self.get(kind).is_some());
        is_awaited && !is_closed && !matches!(self.status(), Status::Expired | Status::Failed)
    }

    /// A retraction that the recipient must be told of, since it had been shown the message.
    pub fn late_retraction(&self) -> Option<&Mark> {
        self.get(Retracted)
            .filter(|_| self.status() >= Status::Delivered)
    }

    pub fn recipient(&self, name: Name, of: &Message) -> Recipient {
        Recipient {
            name,
            status: self.status(),
            at: self.deciding().map(|(_, mark)| mark.time),
            reason: self.reason(),
            answer: self.get(Answered).map(|mark| mark.event.clone()),
            open: self.is_open(of.kind == MessageType::Request, of.ack_required),
            forwarded: self.get(Forwarded).is_some(),
            failed: self.has_failed(),
            withheld: false,
        }
    }

    pub fn reason(&self) -> Option<String> {
        let detail = |mark: &Mark| mark.detail.clone().unwrap_or_default();
        match (self.get(Forwarded), self.deciding()) {
            (Some(forwarded), _) => Some(format!("forwarded to {}", detail(forwarded))),
            (_, Some((_, mark))) if mark.kind == Failed => Some(detail(mark)),
            (_, Some((_, mark))) if mark.kind == Superseded => {
                Some("replaced by a newer status".to_owned())
            }
            _ if self.get(Answered).or(self.get(Retracted)).is_some() => None,
            _ => match self.stall()?.0 {
                Stall::Held => Some("held by the wake budget".to_owned()),
                why => Some(format!("stalled: {why}")),
            },
        }
    }
}

/// The copy as expired, if its TTL has run out though no event says so yet. Only the recipient's machine may show that.
pub fn lapsed(copy: &Recipient, of: &Message, now: Time) -> Option<Recipient> {
    let at = of
        .expires_at
        .filter(|_| copy.status == Status::Pending && Entry::of(of).has_expired(now));
    at.map(|_| Recipient {
        status: Status::Expired,
        at,
        open: false,
        ..copy.clone()
    })
}
