//! Following events in the order of their arrival, from a cursor.
//!
//! A reader keeps a [`Cursor`] between calls, and may keep it across a rebuild of the index. When
//! a cursor has lost its meaning, events come again from the start, so that none is missed.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use anyhow::Result;

use super::connection::queries;
use super::{Index, meta};
use crate::error::ErrorKind::Invalid;
use crate::model::{Bodies, Event, Id};

/// A position in the order of arrival.
///
/// A sequence number alone would not do: a rebuilt index numbers events anew, a change of trust
/// lets in events with old numbers, and a power cut can take the last few numbers back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    /// Identifies the index and the trust settings under which `seq` has its meaning.
    numbering: String,
    seq: i64,
    /// The short id of event number `seq`, to notice when the number is given to another event.
    short_id: String,
}

impl Cursor {
    /// A cursor that no index recognises, so that events come from the start.
    pub fn nowhere() -> Self {
        Self {
            numbering: String::new(),
            seq: 0,
            short_id: String::new(),
        }
    }

    pub fn has_passed(&self, seq: i64) -> bool {
        seq <= self.seq
    }

    /// The cursor just after this event.
    pub fn moved_to(&self, seq: i64, event: &Id) -> Self {
        Self {
            numbering: self.numbering.clone(),
            seq,
            short_id: event.short().to_owned(),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.numbering, self.seq, self.short_id)
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_plain = text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let fields: Vec<&str> = text.split('-').collect();
        if is_plain
            && let [numbering, seq, short_id] = fields[..]
            && let Ok(seq) = seq.parse()
        {
            return Ok(Self {
                numbering: numbering.to_owned(),
                seq,
                short_id: short_id.to_owned(),
            });
        }
        Err(Invalid.error(
            "that is not a cursor",
            "give the `cursor` of the last event that you got",
        ))
    }
}

/// The events after a cursor.
pub struct Resumed {
    /// The cursor that was given, or the start of the stream if that cursor had lost its meaning.
    pub from: Cursor,
    /// Each event, with its sequence number.
    pub events: Vec<(i64, Event)>,
}

queries!(Stream);

impl<I: Deref<Target = Index>> Stream<I> {
    /// The cursor after the last event.
    pub fn end(&self) -> Result<Cursor> {
        self.in_snapshot(|start| {
            let sql = "SELECT seq, id FROM events ORDER BY seq DESC LIMIT 1";
            match self.row::<(i64, Id)>(sql, [], |row| row.try_into())? {
                Some((seq, id)) => Ok(start.moved_to(seq, &id)),
                None => Ok(start),
            }
        })
    }

    /// At most `limit` events after the cursor.
    pub fn resume(&self, cursor: &Cursor, limit: usize, bodies: Bodies) -> Result<Resumed> {
        self.in_snapshot(|start| {
            let is_valid = self.is_at_same_event(cursor)? && cursor.numbering == start.numbering;
            let from = if is_valid { cursor.clone() } else { start };
            let events = self.events_after(from.seq, limit, bodies)?;
            Ok(Resumed { from, events })
        })
    }

    /// Whether the cursor's sequence number still belongs to the event that the cursor was made at.
    fn is_at_same_event(&self, cursor: &Cursor) -> Result<bool> {
        match self.value::<Id>("SELECT id FROM events WHERE seq = ?", [cursor.seq])? {
            Some(id) => Ok(id.short() == cursor.short_id),
            // Only a purge leaves a gap among the numbers, and a purge does not renumber events.
            None => Ok(cursor.seq <= self.last_seq()?),
        }
    }

    /// Runs `read` on one state of the index, and gives it the cursor before the first event.
    fn in_snapshot<T>(&self, read: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
        if self.meta::<String>(meta::NUMBERING)?.is_none() {
            let sql = "INSERT OR IGNORE INTO meta VALUES (?, hex(randomblob(8)))";
            self.execute(sql, [meta::NUMBERING])?;
        }

        let _snapshot = self.db.unchecked_transaction()?;
        let random: String = self.meta(meta::NUMBERING)?.unwrap_or_default();
        let trust_digest: String = self.meta(meta::TRUST_DIGEST)?.unwrap_or_default();
        let numbering = Id::of(format!("{random}{trust_digest}").as_bytes());
        read(Cursor {
            numbering: numbering.short().to_owned(),
            seq: 0,
            short_id: "0".to_owned(),
        })
    }
}
