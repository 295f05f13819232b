//! What has become of one recipient's copy of a message.
//!
//! Events leave marks on a copy, such as delivered or answered. The copy's status depends on which
//! marks it has, and not on their order, so every machine agrees on it. Only whether a stall still
//! applies, and which receipts belong to an earlier try, are decided by comparing wall times.

use crate::model::{Entry, Id, Message, MessageType, Name, Recipient, Stall, Status, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Acked,
    Read,
    Answered,
    Delivered,
    /// The model is not known to have got the copy. The detail is the number of `Delivered` and `Read`
    /// receipts that this takes back.
    Missed,
    /// This mark is filed under whoever retracted, and not under a recipient.
    Retracted,
    Forwarded,
    Failed,
    Expired,
    /// A newer `status` message has replaced the message.
    Superseded,
    Stalled(Stall),
}

/// The detail of an `Answered` mark whose answer says that the work was not done.
pub const FAILED: &str = "failed";

impl MarkKind {
    /// Whether this is a receipt that printing a message gives, and that a miss can take back.
    pub fn is_showing(self) -> bool {
        matches!(self, Self::Delivered | Self::Read)
    }

    fn is_transient_stall(self) -> bool {
        matches!(self, Self::Stalled(why) if is_transient_stall(why))
    }
}

/// Whether a later sign of life from the recipient ends this stall.
pub fn is_transient_stall(why: Stall) -> bool {
    matches!(
        why,
        Stall::Gone | Stall::Blocked | Stall::Failed | Stall::Unstarted | Stall::Silent
    )
}

/// What an event has said about one name's copy of a message.
#[derive(Clone, Debug)]
pub struct Mark {
    pub name: Name,
    pub kind: MarkKind,
    pub event: Id,
    pub time: Time,
    /// The time of the latest event that said the same.
    pub last_time: Time,
    /// How many events have said the same.
    pub count: u32,
    pub detail: Option<String>,
}

/// What a sender waits for from each recipient.
#[derive(Clone, Copy)]
pub enum Awaited {
    Reply,
    Ack,
    Nothing,
}

impl Awaited {
    /// A request stays open until its reply, even if it also asks for an ack.
    pub fn new(is_request: bool, wants_ack: bool) -> Self {
        if is_request {
            Self::Reply
        } else if wants_ack {
            Self::Ack
        } else {
            Self::Nothing
        }
    }
}

/// The first of these marks that a copy has gives the copy its status.
const STATUS_PRECEDENCE: [(MarkKind, Status); 9] = [
    (MarkKind::Acked, Status::Acked),
    (MarkKind::Read, Status::Read),
    (MarkKind::Answered, Status::Read),
    (MarkKind::Delivered, Status::Delivered),
    (MarkKind::Retracted, Status::Retracted),
    (MarkKind::Forwarded, Status::Retracted),
    (MarkKind::Failed, Status::Failed),
    (MarkKind::Expired, Status::Expired),
    (MarkKind::Superseded, Status::Expired),
];

/// How many `Delivered` and `Read` receipts the marks stand for.
pub fn count_showings(marks: &[Mark]) -> u32 {
    let showings = marks.iter().filter(|mark| mark.kind.is_showing());
    showings.map(|mark| mark.count).sum()
}

/// The marks that count for one copy, oldest first.
#[derive(Default)]
pub struct Marks(Vec<Mark>);

impl Marks {
    /// Picks the marks that count for a recipient's copy. A retraction counts only from one of the
    /// `authors`: the sender, or whoever first wrote a forwarded text.
    pub fn on_copy(recipient: &Name, authors: [Option<&Name>; 2], mut marks: Vec<Mark>) -> Self {
        marks.retain(|mark| match mark.kind {
            MarkKind::Retracted => authors.contains(&Some(&mark.name)),
            _ => mark.name == *recipient,
        });

        let mut marks = Self(marks);
        marks.apply_miss();
        marks
    }

    /// Drops the receipts that a miss has taken back, or else the miss, if a further receipt has come.
    /// Counting the receipts needs no clock, so no wrong clock can keep a copy pending.
    fn apply_miss(&mut self) {
        let Some(miss) = self.get(MarkKind::Missed) else {
            return;
        };
        let detail = miss.detail.as_deref().unwrap_or_default();
        let taken_back = detail.parse().unwrap_or(0);

        if count_showings(&self.0) > taken_back {
            self.0.retain(|mark| mark.kind != MarkKind::Missed);
        } else {
            self.0.retain(|mark| !mark.kind.is_showing());
        }
    }

    pub fn get(&self, kind: MarkKind) -> Option<&Mark> {
        self.0.iter().find(|mark| mark.kind == kind)
    }

    pub fn has(&self, kind: MarkKind) -> bool {
        self.get(kind).is_some()
    }

    /// Whether the copy has a stall that a later sign of life would end.
    pub fn has_transient_stall(&self) -> bool {
        self.0.iter().any(|mark| mark.kind.is_transient_stall())
    }

    /// Drops the transient stalls from before `seen`, when the recipient acted and so was neither
    /// gone nor stuck.
    pub fn record_sign_of_life(&mut self, seen: Time) {
        self.0
            .retain(|mark| !mark.kind.is_transient_stall() || mark.time >= seen);
    }

    /// Drops the receipts and stalls from before `taken_at`, when the recipient took the task once
    /// more, so that the recipient is shown the task again.
    pub fn start_again(&mut self, taken_at: Time) {
        self.0.retain(|mark| match mark.kind {
            MarkKind::Acked
            | MarkKind::Read
            | MarkKind::Delivered
            | MarkKind::Missed
            | MarkKind::Stalled(_) => mark.last_time >= taken_at,
            _ => true,
        });
    }

    /// Adds a mark of reading, unless a receipt shows that the recipient has seen the message.
    pub fn count_as_read(&mut self, name: &Name, event: &Id, time: Time) {
        if self.shown_at().is_none() {
            self.0.push(Mark {
                name: name.clone(),
                kind: MarkKind::Read,
                event: event.clone(),
                time,
                last_time: time,
                count: 1,
                detail: None,
            });
        }
    }

    /// When the recipient was first shown the message.
    pub fn shown_at(&self) -> Option<Time> {
        [MarkKind::Delivered, MarkKind::Read, MarkKind::Acked]
            .into_iter()
            .filter_map(|kind| self.get(kind))
            .map(|mark| mark.time)
            .min()
    }

    /// Since when the recipient may have seen the message. A miss says only that there is no proof,
    /// so whoever has missed a message must be told when it stops holding, like any reader.
    pub fn maybe_seen_at(&self) -> Option<Time> {
        let missed_at = self.get(MarkKind::Missed).map(|mark| mark.time);
        self.shown_at().or(missed_at)
    }

    /// Whether the recipient's answer says that the work was not done.
    pub fn has_failed(&self) -> bool {
        self.get(MarkKind::Answered)
            .is_some_and(|mark| mark.detail.as_deref() == Some(FAILED))
    }

    /// The recipient's latest stall that no receipt shows to be over.
    pub fn stall(&self) -> Option<Stall> {
        self.0
            .iter()
            .rev()
            .find_map(|mark| self.lasting_stall(mark))
    }

    /// Whether this event is the latest report of a stall, and no receipt shows it to be over.
    pub fn is_stalled_as(&self, report: &Id) -> bool {
        self.0
            .iter()
            .any(|mark| mark.event == *report && self.lasting_stall(mark).is_some())
    }

    fn lasting_stall(&self, mark: &Mark) -> Option<Stall> {
        let MarkKind::Stalled(why) = mark.kind else {
            return None;
        };
        let is_lasting = match why {
            Stall::Held | Stall::Unstarted => self.status() == Status::Pending,
            Stall::Unanswered => self
                .get(MarkKind::Acked)
                .is_none_or(|ack| ack.time < mark.time),
            // `Overdue` and the stalls after it are about a whole task, and not about a recipient.
            _ => why < Stall::Overdue,
        };
        is_lasting.then_some(why)
    }

    /// These marks without those that close a copy. For a task, only its table closes anything.
    pub fn receipts_and_stalls(&self) -> Self {
        let mut marks = self.0.clone();
        marks.retain(|mark| {
            !matches!(
                mark.kind,
                MarkKind::Answered | MarkKind::Forwarded | MarkKind::Retracted
            )
        });
        Self(marks)
    }

    /// The copy's status, and the mark that gives it. `None` while the copy is pending.
    fn status_and_mark(&self) -> Option<(Status, &Mark)> {
        for (kind, status) in STATUS_PRECEDENCE {
            if let Some(mark) = self.get(kind) {
                return Some((status, mark));
            }
        }
        None
    }

    pub fn status(&self) -> Status {
        match self.status_and_mark() {
            Some((status, _)) => status,
            None => Status::Pending,
        }
    }

    /// Whether the sender still waits for this recipient.
    pub fn is_open(&self, awaited: Awaited) -> bool {
        let status = self.status();
        let is_awaited = match awaited {
            Awaited::Reply => true,
            Awaited::Ack => status != Status::Acked,
            Awaited::Nothing => false,
        };
        let is_closed = self.has(MarkKind::Answered)
            || self.has(MarkKind::Forwarded)
            || self.has(MarkKind::Retracted)
            || matches!(status, Status::Expired | Status::Failed);
        is_awaited && !is_closed
    }

    /// A retraction that the recipient must be told of, because it may have seen the message.
    pub fn late_retraction(&self) -> Option<&Mark> {
        if self.status() < Status::Delivered && !self.has(MarkKind::Missed) {
            return None;
        }
        self.get(MarkKind::Retracted)
    }

    /// The copy as readers see it among a message's recipients.
    pub fn recipient(&self, name: Name, message: &Message) -> Recipient {
        let awaited = Awaited::new(message.kind == MessageType::Request, message.ack_required);
        Recipient {
            name,
            status: self.status(),
            at: self.status_and_mark().map(|(_, mark)| mark.time),
            reason: self.reason(),
            answer: self.get(MarkKind::Answered).map(|mark| mark.event.clone()),
            open: self.is_open(awaited),
            forwarded: self.has(MarkKind::Forwarded),
            failed: self.has_failed(),
            withheld: false,
            missed: self.has(MarkKind::Missed),
        }
    }

    /// The explanation to show beside the copy's status, if the status needs one.
    pub fn reason(&self) -> Option<String> {
        if let Some(forward) = self.get(MarkKind::Forwarded) {
            let recipients = forward.detail.as_deref().unwrap_or_default();
            return Some(format!("forwarded to {recipients}"));
        }
        if let Some((_, mark)) = self.status_and_mark() {
            match mark.kind {
                MarkKind::Failed => return Some(mark.detail.clone().unwrap_or_default()),
                MarkKind::Superseded => return Some("replaced by a newer status".to_owned()),
                _ => {}
            }
        }
        if self.has(MarkKind::Answered) || self.has(MarkKind::Retracted) {
            return None;
        }

        if self.has(MarkKind::Missed) && self.status() == Status::Pending {
            return Some("shown several times, with no sign that the model got it".to_owned());
        }

        let why = self.stall()?;
        match why {
            Stall::Held => Some("held by the wake budget".to_owned()),
            _ => Some(format!("stalled: {why}")),
        }
    }
}

/// The copy as expired, if the message's TTL has run out though no event says so yet. Only the
/// recipient's machine may show this, since elsewhere a receipt may still be on its way.
pub fn lapsed(copy: &Recipient, message: &Message, now: Time) -> Option<Recipient> {
    let expires_at = message.expires_at?;
    if copy.status != Status::Pending || !Entry::of(message).has_expired(now) {
        return None;
    }
    Some(Recipient {
        status: Status::Expired,
        at: Some(expires_at),
        open: false,
        ..copy.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, bobs_copy, for_seeds, mark, request};

    fn bobs_copy_after(actor: &str, kind: MarkKind) -> Recipient {
        bobs_copy(vec![mark(actor, kind)])
    }

    #[test]
    fn a_status_never_depends_on_the_order_of_marks_and_never_returns_to_pending() {
        for_seeds(|rng| {
            let mut marks = Vec::new();
            for (kind, _) in STATUS_PRECEDENCE {
                if kind != MarkKind::Retracted && rng.u8(..3) == 0 {
                    marks.push(mark("bob", kind));
                }
            }
            let copy = bobs_copy(marks.clone());

            rng.shuffle(&mut marks);
            assert_eq!(bobs_copy(marks.clone()), copy);

            marks.pop();
            assert!(bobs_copy(marks).status <= copy.status);
        });
    }

    #[test]
    fn a_miss_takes_back_only_the_receipts_that_it_counts() {
        let miss = Mark {
            detail: Some("2".to_owned()),
            ..mark("bob", MarkKind::Missed)
        };
        for (count, status) in [
            (1, Status::Pending),
            (2, Status::Pending),
            (3, Status::Delivered),
        ] {
            let delivered = Mark {
                count,
                ..mark("bob", MarkKind::Delivered)
            };
            assert_eq!(bobs_copy(vec![miss.clone(), delivered]).status, status);
        }

        let acked = bobs_copy(vec![mark("bob", MarkKind::Acked), miss]);
        assert_eq!(acked.status, Status::Acked);
        assert_eq!(acked.reason, None);
    }

    #[test]
    fn only_an_author_retracts() {
        assert_eq!(
            bobs_copy_after("alice", MarkKind::Retracted).status,
            Status::Retracted
        );
        assert_eq!(
            bobs_copy_after("bob", MarkKind::Retracted).status,
            Status::Pending
        );
    }

    #[test]
    fn only_the_recipients_answer_closes_a_request() {
        assert!(bobs_copy_after("bob", MarkKind::Acked).open);
        assert!(!bobs_copy_after("bob", MarkKind::Answered).open);
        assert!(bobs_copy_after("carol", MarkKind::Answered).open);
    }

    #[test]
    fn a_clock_far_ahead_expires_only_mail_that_was_not_shown() {
        let message = Message {
            expires_at: Some(at(5)),
            ..request()
        };
        let pending = bobs_copy(Vec::new());
        let delivered = bobs_copy_after("bob", MarkKind::Delivered);

        assert!(lapsed(&pending, &message, at(4)).is_none());
        assert!(lapsed(&pending, &message, at(YEAR)).is_some());
        assert!(lapsed(&delivered, &message, at(YEAR)).is_none());
    }
}
