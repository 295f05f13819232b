//! What has become of one recipient's copy of a message, given the marks that events have left on it.

use MarkKind::*;

use crate::model::{Entry, Id, Message, MessageType, Name, Recipient, Stall, Status, Time};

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
}

impl MarkKind {
    fn is_passing_stall(self) -> bool {
        matches!(self, Stalled(Stall::Gone | Stall::Blocked | Stall::Failed))
    }
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub name: Name,
    pub kind: MarkKind,
    pub event: Id,
    pub time: Time,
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
        marks.retain(|it| if it.kind == Retracted { authors.contains(&Some(&it.name)) } else { it.name == *recipient });
        Self(marks)
    }

    /// Whether a stall is noted that a later sign of life would end.
    pub fn has_passing_stall(&self) -> bool {
        self.0.iter().any(|mark| mark.kind.is_passing_stall())
    }

    /// The recipient has acted at this time, and so was neither gone nor stuck.
    pub fn note_sign_of_life(&mut self, seen: Time) {
        self.0.retain(|mark| !mark.kind.is_passing_stall() || mark.time >= seen);
    }

    pub fn get(&self, kind: MarkKind) -> Option<&Mark> {
        self.0.iter().find(|mark| mark.kind == kind)
    }

    fn deciding(&self) -> Option<(Status, &Mark)> {
        STATUSES.iter().find_map(|(kind, status)| Some((*status, self.get(*kind)?)))
    }

    pub fn status(&self) -> Status {
        self.deciding().map_or(Status::Pending, |(status, _)| status)
    }

    /// Whether the sender still waits for this recipient.
    pub fn is_open(&self, is_request: bool, wants_ack: bool) -> bool {
        let is_awaited = is_request || (wants_ack && self.status() != Status::Acked);
        let is_closed = [Answered, Forwarded, Retracted].into_iter().any(|kind| self.get(kind).is_some());
        is_awaited && !is_closed && !matches!(self.status(), Status::Expired | Status::Failed)
    }

    /// A retraction that the recipient must be told of, since it had been shown the message.
    pub fn late_retraction(&self) -> Option<&Mark> {
        self.get(Retracted).filter(|_| self.status() >= Status::Delivered)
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
        }
    }

    fn reason(&self) -> Option<String> {
        let detail = |mark: &Mark| mark.detail.clone().unwrap_or_default();
        let stall = self.0.iter().rev().find_map(|mark| if let Stalled(why) = mark.kind { Some(why) } else { None });
        match (self.get(Forwarded), self.deciding()) {
            (Some(forwarded), _) => Some(format!("forwarded to {}", detail(forwarded))),
            (_, Some((_, mark))) if mark.kind == Failed => Some(detail(mark)),
            (_, Some((_, mark))) if mark.kind == Superseded => Some("replaced by a newer status".to_owned()),
            _ if self.get(Answered).or(self.get(Retracted)).is_some() => None,
            _ => match stall? {
                Stall::Held => (self.status() == Status::Pending).then(|| "held by the wake budget".to_owned()),
                Stall::Unanswered
                    if self.get(Acked).is_some_and(|ack| {
                        Some(ack.time) >= self.get(Stalled(Stall::Unanswered)).map(|it| it.time)
                    }) =>
                {
                    None
                }
                why => Some(format!("stalled: {why}")),
            },
        }
    }
}

/// The copy as expired, if its TTL has run out though no event says so yet. Only the recipient's machine may show that.
pub fn lapsed(copy: &Recipient, of: &Message, now: Time) -> Option<Recipient> {
    let at = of.expires_at.filter(|_| copy.status == Status::Pending && Entry::of(of).has_expired(now));
    at.map(|_| Recipient { status: Status::Expired, at, open: false, ..copy.clone() })
}
