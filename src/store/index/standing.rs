//! What the marks on one recipient's copy add up to.

use anyhow::Result;

use super::{Changes, Index};
use crate::model::{Id, Message, MessageType, Name, Recipient, Status, Time};

struct Mark {
    kind: String,
    event: Id,
    time: Time,
    detail: Option<String>,
}

/// Each kind of mark and the status that it gives. The first that is present counts.
const STATUSES: [(&str, Status); 9] = [
    ("acked", Status::Acked),
    ("read", Status::Read),
    ("answered", Status::Read),
    ("delivered", Status::Delivered),
    ("retracted", Status::Retracted),
    ("forwarded", Status::Retracted),
    ("failed", Status::Failed),
    ("expired", Status::Expired),
    ("superseded", Status::Expired),
];

pub(super) struct Standing(Vec<Mark>);

impl Standing {
    fn get(&self, kind: &str) -> Option<&Mark> {
        self.0.iter().find(|mark| mark.kind == kind)
    }

    fn status(&self) -> (Status, Option<&Mark>) {
        let first = STATUSES.iter().find_map(|(kind, status)| Some((*status, Some(self.get(kind)?))));
        first.unwrap_or((Status::Pending, None))
    }

    pub fn is_retracted(&self) -> bool {
        self.get("retracted").is_some()
    }

    fn is_open(&self, is_request: bool, wants_ack: bool) -> bool {
        let (status, _) = self.status();
        let awaited = is_request || (wants_ack && status != Status::Acked);
        let closed = ["answered", "forwarded", "retracted"].iter().any(|kind| self.get(kind).is_some());
        awaited && !closed && !matches!(status, Status::Expired | Status::Failed)
    }

    pub fn recipient(&self, name: Name, of: &Message) -> Recipient {
        let (status, mark) = self.status();
        let answer = self.get("answered").map(|mark| mark.event.clone());
        let detail = |mark: &Mark| mark.detail.clone().unwrap_or_default();
        let stall = self.0.iter().rev().find_map(|mark| mark.kind.strip_prefix("stalled "));
        let reason = match (self.get("forwarded"), mark) {
            (Some(forwarded), _) => Some(format!("forwarded to {}", detail(forwarded))),
            (_, Some(mark)) if mark.kind == "failed" => Some(detail(mark)),
            (_, Some(mark)) if mark.kind == "superseded" => Some("replaced by a newer status".to_owned()),
            _ if answer.is_some() || self.is_retracted() => None,
            _ => match stall {
                Some("held") => (status == Status::Pending).then(|| "held by the wake budget".to_owned()),
                Some("unanswered") if status == Status::Acked => None,
                stall => stall.map(|why| format!("stalled: {why}")),
            },
        };
        let (open, forwarded) =
            (self.is_open(of.kind == MessageType::Request, of.ack_required), self.get("forwarded").is_some());
        Recipient { name, status, at: mark.map(|mark| mark.time), reason, answer, open, forwarded }
    }
}

impl Index {
    /// `authors` may retract it: its sender, and whoever first wrote it.
    pub(super) fn standing(&self, id: &Id, name: &Name, authors: [Option<&Name>; 2]) -> Result<Standing> {
        let sql = "SELECT kind, event, time, detail FROM marks
                   WHERE id = ?1 AND name IN (?2, ?3, ?4) AND iif(kind = 'retracted', name IN (?3, ?4), name = ?2) ORDER BY clock, event";
        let marks = self.rows(sql, (id, name, authors[0], authors[1]), |row| {
            Ok(Mark { kind: row.get(0)?, event: row.get(1)?, time: row.get(2)?, detail: row.get(3)? })
        })?;
        Ok(Standing(marks))
    }

    /// Works out a delivery's state again, after anything that bears on it.
    pub(super) fn review(&self, id: &Id, name: &Name, changes: &mut Changes) -> Result<()> {
        let sql =
            "SELECT m.sender, m.origin, m.type = 'request', m.ack FROM deliveries d LEFT JOIN messages m USING (seq)
                   WHERE d.id = ? AND d.name = ?";
        type Found = (Option<Name>, Option<Name>, Option<bool>, Option<bool>);
        let Some((sender, origin, is_request, wants_ack)) = self.row::<Found>(sql, (id, name), |row| row.try_into())?
        else {
            return Ok(());
        };
        let standing = self.standing(id, name, [sender.as_ref(), origin.as_ref()])?;
        let (status, _) = standing.status();
        let open = standing.is_open(is_request == Some(true), wants_ack == Some(true));
        self.run(
            "UPDATE deliveries SET pending = ?3, open = ?4 WHERE id = ?1 AND name = ?2 AND (pending, open) != (?3, ?4)",
            (id, name, status == Status::Pending, open),
        )?;
        changes.touch(id, name);
        if let Some(retraction) = standing.get("retracted")
            && let Some(sender) = &retraction.detail
            && status >= Status::Delivered
        {
            let text = format!("{sender} retracted {}, which you were shown. It no longer applies.", id.short());
            self.add_notice(&retraction.event, name, &text, changes)?;
        }
        Ok(())
    }
}
