//! The marks on each copy of a message, and the `pending` and `open` columns that follow from them.

use anyhow::Result;
use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::{Changes, Index};
use crate::model::{Event, Id, Name, Status};
use crate::rules::notices;
use crate::rules::status::{Awaited, Mark, MarkKind, Marks};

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
        MarkKind::Claimed(attempt) => format!("claimed {attempt}"),
        MarkKind::Returned(attempt, why) => format!("returned {attempt} {why}"),
        _ => WORDS
            .iter()
            .filter(|(_, known)| *known == kind)
            .map(|(word, _)| *word)
            .collect(),
    }
}

impl FromSql for MarkKind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let read = |text: &str| match text.split(' ').collect::<Vec<_>>()[..] {
            ["stalled", why] => Some(Self::Stalled(why.parse().ok()?)),
            ["claimed", attempt] => Some(Self::Claimed(attempt.parse().ok()?)),
            ["returned", attempt, why] => {
                Some(Self::Returned(attempt.parse().ok()?, why.parse().ok()?))
            }
            _ => WORDS
                .iter()
                .find(|(word, _)| *word == text)
                .map(|(_, kind)| *kind),
        };
        read(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}

const MARKS: &str = "SELECT name, kind, event, time, last_time, detail FROM marks WHERE id = ?";

fn read_mark(row: &Row) -> rusqlite::Result<Mark> {
    let (name, kind, event, time, last_time, detail) = row.try_into()?;
    Ok(Mark {
        name,
        kind,
        event,
        time,
        last_time,
        detail,
    })
}

pub(super) fn on_copy(
    index: &Index,
    id: &Id,
    name: &Name,
    authors: [Option<&Name>; 2],
) -> Result<Marks> {
    let sql = format!("{MARKS} AND name IN (?, ?, ?) ORDER BY clock, event");
    Ok(Marks::on_copy(
        name,
        authors,
        index.rows(&sql, (id, name, authors[0], authors[1]), read_mark)?,
    ))
}

pub(super) fn on_message(index: &Index, id: &Id) -> Result<Vec<Mark>> {
    index.rows(&format!("{MARKS} ORDER BY clock, event"), [id], read_mark)
}

pub(super) fn add(
    index: &Index,
    by: &Event,
    (id, name): (&Id, &Name),
    kind: MarkKind,
    detail: Option<String>,
    changes: &mut Changes,
) -> Result<()> {
    let (word, time) = (word(kind), by.head.time);
    let is_new = index.run(
        "INSERT OR IGNORE INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?6)",
        (id, name, &word, by.head.clock, &by.id, time, &detail),
    )? > 0;
    if !is_new {
        index.run(
            "UPDATE marks SET last_time = max(last_time, ?4) WHERE (id, name, kind) = (?1, ?2, ?3)",
            (id, name, &word, time),
        )?;
        index.run(
            "UPDATE marks SET clock = ?4, event = ?5, time = ?6, detail = ?7 WHERE (id, name, kind) = (?1, ?2, ?3)
             AND iif(?8, (?4, ?5) > (clock, event), (?4, ?5) < (clock, event))",
            (id, name, &word, by.head.clock, &by.id, time, detail, matches!(kind, MarkKind::Stalled(_))),
        )?;
    }
    if kind != MarkKind::Retracted {
        return review(index, id, name, changes);
    }
    let names = index.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [id])?;
    names
        .iter()
        .try_for_each(|name| review(index, id, name, changes))
}

pub fn add_notice(
    index: &Index,
    cause: &Id,
    name: &Name,
    text: &str,
    changes: &mut Changes,
) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO deliveries SELECT id, ?, seq, clock, 1, 0, ? FROM events WHERE id = ?";
    if index.run(sql, (name, text, cause))? > 0 {
        review(index, cause, name, changes)
    } else {
        Ok(())
    }
}

/// Returns whether that changed them.
pub(super) fn set_columns(
    index: &Index,
    (id, name): (&Id, &Name),
    is_pending: bool,
    is_open: bool,
) -> Result<bool> {
    let sql = "UPDATE deliveries SET pending = ?3, open = ?4 WHERE id = ?1 AND name = ?2 AND (pending, open) != (?3, ?4)";
    Ok(index.run(sql, (id, name, is_pending, is_open))? > 0)
}

/// Works out a copy's columns again, after anything that bears on it. For a task, `standings` has the last word.
pub(super) fn review(index: &Index, id: &Id, name: &Name, changes: &mut Changes) -> Result<()> {
    let sql =
        "SELECT m.sender, m.origin, m.type IS 'request', m.ack IS 1 FROM deliveries d LEFT JOIN messages m USING (seq)
               WHERE d.id = ? AND d.name = ?";
    let found: Option<(Option<Name>, Option<Name>, bool, bool)> =
        index.row(sql, (id, name), |row| row.try_into())?;
    let Some((sender, origin, is_request, wants_ack)) = found else {
        return Ok(());
    };
    let marks = on_copy(index, id, name, [sender.as_ref(), origin.as_ref()])?;
    set_columns(
        index,
        (id, name),
        marks.status() == Status::Pending,
        marks.is_open(Awaited::new(is_request, wants_ack)),
    )?;
    changes.touch(id, name);
    changes.tasks.extend(is_request.then(|| id.clone()));
    let Some(retraction) = marks.late_retraction() else {
        return Ok(());
    };
    add_notice(
        index,
        &retraction.event,
        name,
        &notices::retracted(retraction.name.as_str(), id),
        changes,
    )
}
