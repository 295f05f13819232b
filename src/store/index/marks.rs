//! The marks on each recipient's copy of a message, such as delivered, read or retracted.
//!
//! The `marks` table has one row for each kind of mark on a copy. The `pending` and `open` columns
//! of `deliveries` follow from those rows, and are worked out again whenever a mark is added.

use anyhow::Result;
use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::{Changes, Index};
use crate::model::{Event, Id, Name, Status};
use crate::rules::notices;
use crate::rules::status::{Awaited, Mark, MarkKind, Marks};

/// The text that stands for a kind of mark in the `kind` column.
pub(super) fn kind_to_text(kind: MarkKind) -> String {
    match kind {
        MarkKind::Acked => "acked".to_owned(),
        MarkKind::Read => "read".to_owned(),
        MarkKind::Answered => "answered".to_owned(),
        MarkKind::Delivered => "delivered".to_owned(),
        MarkKind::Missed => "missed".to_owned(),
        MarkKind::Retracted => "retracted".to_owned(),
        MarkKind::Forwarded => "forwarded".to_owned(),
        MarkKind::Failed => "failed".to_owned(),
        MarkKind::Expired => "expired".to_owned(),
        MarkKind::Superseded => "superseded".to_owned(),
        MarkKind::Stalled(why) => format!("stalled {why}"),
    }
}

fn kind_from_text(text: &str) -> Option<MarkKind> {
    let words: Vec<&str> = text.split(' ').collect();
    let kind = match words[..] {
        ["acked"] => MarkKind::Acked,
        ["read"] => MarkKind::Read,
        ["answered"] => MarkKind::Answered,
        ["delivered"] => MarkKind::Delivered,
        ["missed"] => MarkKind::Missed,
        ["retracted"] => MarkKind::Retracted,
        ["forwarded"] => MarkKind::Forwarded,
        ["failed"] => MarkKind::Failed,
        ["expired"] => MarkKind::Expired,
        ["superseded"] => MarkKind::Superseded,
        ["stalled", why] => MarkKind::Stalled(why.parse().ok()?),

        _ => return None,
    };
    Some(kind)
}

impl FromSql for MarkKind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        kind_from_text(value.as_str()?).ok_or(FromSqlError::InvalidType)
    }
}

const SELECT_MARKS: &str =
    "SELECT name, kind, event, time, last_time, detail, count FROM marks WHERE id = ?";

fn read_mark(row: &Row) -> rusqlite::Result<Mark> {
    Ok(Mark {
        name: row.get(0)?,
        kind: row.get(1)?,
        event: row.get(2)?,
        time: row.get(3)?,
        last_time: row.get(4)?,
        detail: row.get(5)?,
        count: row.get(6)?,
    })
}

/// The marks that bear on one recipient's copy. `authors` are the message's sender and, for a
/// forward, the name that first wrote it. Their marks count too, since an author can retract.
pub(super) fn on_copy(
    index: &Index,
    id: &Id,
    name: &Name,
    authors: [Option<&Name>; 2],
) -> Result<Marks> {
    let sql = format!("{SELECT_MARKS} AND name IN (?, ?, ?) ORDER BY clock, event");
    let [sender, origin] = authors;
    let marks = index.rows(&sql, (id, name, sender, origin), read_mark)?;
    Ok(Marks::on_copy(name, authors, marks))
}

/// The marks on all copies of a message, oldest first.
pub(super) fn on_message(index: &Index, id: &Id) -> Result<Vec<Mark>> {
    let sql = format!("{SELECT_MARKS} ORDER BY clock, event");
    index.rows(&sql, [id], read_mark)
}

/// Records that `event` puts a mark on message `id` for `name`, and updates the deliveries.
pub(super) fn add_mark(
    index: &Index,
    event: &Event,
    id: &Id,
    name: &Name,
    kind: MarkKind,
    detail: Option<String>,
    changes: &mut Changes,
) -> Result<()> {
    save_mark(index, event, id, name, kind, detail)?;
    if kind != MarkKind::Retracted {
        return update_delivery(index, id, name, changes);
    }

    changes.has_signal_news = true;

    // A retraction is stored under its author's name, and bears on every recipient's copy.
    for recipient in index.column::<Name>("SELECT name FROM deliveries WHERE id = ?", [id])? {
        update_delivery(index, id, &recipient, changes)?;
    }
    Ok(())
}

/// Of several events that put the same mark, the row keeps the earliest, or the latest for a stall or
/// a miss.
fn save_mark(
    index: &Index,
    event: &Event,
    id: &Id,
    name: &Name,
    kind: MarkKind,
    detail: Option<String>,
) -> Result<()> {
    let kind_text = kind_to_text(kind);
    let clock = event.head.clock;
    let time = event.head.time;

    let sql = "INSERT OR IGNORE INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?6, 1)";
    let inserted = index.execute(sql, (id, name, &kind_text, clock, &event.id, time, &detail))?;
    if inserted > 0 {
        return Ok(());
    }

    let sql = "
        UPDATE marks SET last_time = max(last_time, ?4), count = count + 1
        WHERE (id, name, kind) = (?1, ?2, ?3)";
    index.execute(sql, (id, name, &kind_text, time))?;

    let sql = "
        UPDATE marks SET clock = ?4, event = ?5, time = ?6, detail = ?7
        WHERE (id, name, kind) = (?1, ?2, ?3)
          AND iif(?8, (?4, ?5) > (clock, event), (?4, ?5) < (clock, event))";
    let latest_wins = matches!(kind, MarkKind::Stalled(_) | MarkKind::Missed);
    index.execute(
        sql,
        (
            id,
            name,
            &kind_text,
            clock,
            &event.id,
            time,
            detail,
            latest_wins,
        ),
    )?;
    Ok(())
}

/// Adds a notice for `name`, unless it is there already. A notice has no event of its own: it
/// takes the id of the event that caused it.
pub fn add_notice(
    index: &Index,
    cause: &Id,
    name: &Name,
    text: &str,
    changes: &mut Changes,
) -> Result<()> {
    let sql = "
        INSERT OR IGNORE INTO deliveries (id, name, seq, clock, pending, open, notice)
        SELECT id, ?, seq, clock, 1, 0, ? FROM events WHERE id = ?";
    let inserted = index.execute(sql, (name, text, cause))?;
    if inserted > 0 {
        update_delivery(index, cause, name, changes)?;
    }
    Ok(())
}

/// The `pending` and `open` columns of a delivery.
pub(super) struct DeliveryState {
    pub is_pending: bool,
    pub is_open: bool,
}

/// Stores a delivery's state, and returns whether the state has changed.
pub(super) fn set_delivery_state(
    index: &Index,
    id: &Id,
    name: &Name,
    state: DeliveryState,
) -> Result<bool> {
    let sql = "
        UPDATE deliveries SET pending = ?3, open = ?4
        WHERE id = ?1 AND name = ?2 AND (pending, open) != (?3, ?4)";
    let changed = index.execute(sql, (id, name, state.is_pending, state.is_open))?;
    Ok(changed > 0)
}

/// What a delivery's state depends on, besides its marks. A notice has no sender.
struct DeliveredMessage {
    sender: Option<Name>,
    origin: Option<Name>,
    is_request: bool,
    wants_ack: bool,
}

fn find_delivered_message(index: &Index, id: &Id, name: &Name) -> Result<Option<DeliveredMessage>> {
    let sql = "
        SELECT m.sender, m.origin, m.type IS 'request', m.ack IS 1
        FROM deliveries d LEFT JOIN messages m USING (seq)
        WHERE d.id = ? AND d.name = ?";
    index.row(sql, (id, name), |row| {
        Ok(DeliveredMessage {
            sender: row.get(0)?,
            origin: row.get(1)?,
            is_request: row.get(2)?,
            wants_ack: row.get(3)?,
        })
    })
}

/// Works out a delivery's state again from its marks. For a task, that is left to `standings`, at
/// the end of the batch.
pub(super) fn update_delivery(
    index: &Index,
    id: &Id,
    name: &Name,
    changes: &mut Changes,
) -> Result<()> {
    let Some(message) = find_delivered_message(index, id, name)? else {
        return Ok(());
    };

    changes.touch_delivery(id, name);
    if message.is_request {
        changes.tasks.insert(id.clone());
        return Ok(());
    }

    let authors = [message.sender.as_ref(), message.origin.as_ref()];
    let marks = on_copy(index, id, name, authors)?;
    let state = DeliveryState {
        is_pending: marks.status() == Status::Pending,
        is_open: marks.is_open(Awaited::new(message.is_request, message.wants_ack)),
    };
    set_delivery_state(index, id, name, state)?;

    // A recipient who may have seen a retracted message must be told of the retraction.
    if let Some(retraction) = marks.late_retraction() {
        let text = notices::retracted(retraction.name.as_str(), id);
        add_notice(index, &retraction.event, name, &text, changes)?;
    }
    Ok(())
}
