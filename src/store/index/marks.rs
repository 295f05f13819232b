//! The marks on each copy of a message, and the `pending` and `open` columns that follow from them.

use anyhow::Result;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::{Changes, Index};
use crate::model::{Event, Id, Name, Status};
use crate::rules::notices;
use crate::rules::status::{Mark, MarkKind, Marks};

const WORDS: [(&str, MarkKind); 9] = [
    ("acked", MarkKind::Acked),
    ("read", MarkKind::Read),
    ("answered", MarkKind::Answered),
    ("delivered", MarkKind::Delivered),
    ("retracted", MarkKind::Retracted),
    ("forwarded", MarkKind::Forwarded),
    ("failed", MarkKind::Failed),
    ("expired", MarkKind::Expired),
    ("superseded", MarkKind::Superseded),
];

pub(super) fn word(kind: MarkKind) -> String {
    match kind {
        MarkKind::Stalled(why) => format!("stalled {why}"),
        _ => WORDS.iter().filter(|(_, known)| *known == kind).map(|(word, _)| *word).collect(),
    }
}

impl FromSql for MarkKind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let text = value.as_str()?;
        let stall = || Some(Self::Stalled(text.strip_prefix("stalled ")?.parse().ok()?));
        WORDS
            .iter()
            .find(|(word, _)| *word == text)
            .map(|(_, kind)| *kind)
            .or_else(stall)
            .ok_or(FromSqlError::InvalidType)
    }
}

pub(super) fn on_copy(index: &Index, id: &Id, name: &Name, authors: [Option<&Name>; 2]) -> Result<Marks> {
    let sql =
        "SELECT name, kind, event, time, detail FROM marks WHERE id = ? AND name IN (?, ?, ?) ORDER BY clock, event";
    let marks = index.rows(sql, (id, name, authors[0], authors[1]), |row| {
        Ok(Mark { name: row.get(0)?, kind: row.get(1)?, event: row.get(2)?, time: row.get(3)?, detail: row.get(4)? })
    })?;
    Ok(Marks::on_copy(name, authors, marks))
}

pub(super) fn add(
    index: &Index,
    by: &Event,
    (id, name): (&Id, &Name),
    kind: MarkKind,
    detail: Option<String>,
    changes: &mut Changes,
) -> Result<()> {
    index.run(
        "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
         SET clock = ?4, event = ?5, time = ?6, detail = ?7 WHERE iif(?8, (?4, ?5) > (clock, event), (?4, ?5) < (clock, event))",
        (id, name, word(kind), by.head.clock, &by.id, by.head.time, detail, matches!(kind, MarkKind::Stalled(_))),
    )?;
    if kind != MarkKind::Retracted {
        return review(index, id, name, changes);
    }
    let names = index.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [id])?;
    names.iter().try_for_each(|name| review(index, id, name, changes))
}

pub fn add_notice(index: &Index, cause: &Id, name: &Name, text: &str, changes: &mut Changes) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO deliveries SELECT id, ?, seq, clock, 1, 0, ? FROM events WHERE id = ?";
    if index.run(sql, (name, text, cause))? > 0 { review(index, cause, name, changes) } else { Ok(()) }
}

/// Works out a copy's columns again, after anything that bears on it.
pub(super) fn review(index: &Index, id: &Id, name: &Name, changes: &mut Changes) -> Result<()> {
    let sql =
        "SELECT m.sender, m.origin, m.type IS 'request', m.ack IS 1 FROM deliveries d LEFT JOIN messages m USING (seq)
               WHERE d.id = ? AND d.name = ?";
    let found: Option<(Option<Name>, Option<Name>, bool, bool)> = index.row(sql, (id, name), |row| row.try_into())?;
    let Some((sender, origin, is_request, wants_ack)) = found else { return Ok(()) };
    let marks = on_copy(index, id, name, [sender.as_ref(), origin.as_ref()])?;
    index.run(
        "UPDATE deliveries SET pending = ?3, open = ?4 WHERE id = ?1 AND name = ?2 AND (pending, open) != (?3, ?4)",
        (id, name, marks.status() == Status::Pending, marks.is_open(is_request, wants_ack)),
    )?;
    changes.touch(id, name);
    let Some(retraction) = marks.late_retraction() else { return Ok(()) };
    add_notice(index, &retraction.event, name, &notices::retracted(retraction.name.as_str(), id), changes)
}
