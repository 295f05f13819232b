//! Following events in the order of their arrival, from a cursor.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use anyhow::Result;

use super::Index;
use crate::error::FaultKind::Invalid;
use crate::model::{Event, Id};

/// A place in the order of arrival.
///
/// A number alone would not do: a rebuilt index numbers events anew, a change of trust lets in
/// events with old numbers, and a power cut can take the last few numbers back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    numbering: String,
    seq: i64,
    /// The start of the id of event number `seq`.
    witness: String,
}

impl Cursor {
    /// It has no meaning, so events come from the start.
    pub fn nowhere() -> Self {
        Self {
            numbering: String::new(),
            seq: 0,
            witness: String::new(),
        }
    }

    pub fn has_passed(&self, seq: i64) -> bool {
        seq <= self.seq
    }

    pub fn moved_to(&self, seq: i64, event: &Id) -> Self {
        Self {
            numbering: self.numbering.clone(),
            seq,
            witness: event.short().to_owned(),
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.numbering, self.seq, self.witness)
    }
}

impl FromStr for Cursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || match text.split('-').collect::<Vec<_>>()[..] {
            [numbering, seq, witness]
                if text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') =>
            {
                Some(Self {
                    numbering: numbering.to_owned(),
                    seq: seq.parse().ok()?,
                    witness: witness.to_owned(),
                })
            }
            _ => None,
        };
        parse().ok_or_else(|| {
            Invalid.error(
                "that is not a cursor",
                "give the `cursor` of the last event that you got",
            )
        })
    }
}

queries!(Stream);

impl<I: Deref<Target = Index>> Stream<I> {
    /// The place after the last event.
    pub fn end(&self) -> Result<Cursor> {
        self.in_snapshot(|start| {
            let sql = "SELECT seq, id FROM events ORDER BY seq DESC LIMIT 1";
            let last: Option<(i64, Id)> = self.row(sql, [], |row| row.try_into())?;
            Ok(last.map_or(start.clone(), |(seq, id)| start.moved_to(seq, &id)))
        })
    }

    /// The events after a place, and that place. If it has lost its meaning, they come from the start.
    pub fn resume(&self, cursor: &Cursor, limit: usize) -> Result<(Cursor, Vec<(i64, Event)>)> {
        self.in_snapshot(|start| {
            let is_witnessed =
                match self.one::<Id>("SELECT id FROM events WHERE seq = ?", [cursor.seq])? {
                    Some(id) => id.short() == cursor.witness,
                    // Only a purge leaves a hole.
                    None => cursor.seq <= self.last_seq()?,
                };
            let from = if is_witnessed && cursor.numbering == start.numbering {
                cursor.clone()
            } else {
                start
            };
            let events = self.events_after(from.seq, limit)?;
            Ok((from, events))
        })
    }

    /// Runs `read` on one state of the index, given the place before its first event.
    fn in_snapshot<T>(&self, read: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
        if self.meta::<String>("numbering")?.is_none() {
            self.run(
                "INSERT OR IGNORE INTO meta VALUES ('numbering', hex(randomblob(8)))",
                [],
            )?;
        }
        let _snapshot = self.db.unchecked_transaction()?;
        let parts =
            [self.meta::<String>("numbering")?, self.meta("view")?].map(Option::unwrap_or_default);
        let numbering = Id::of(parts.concat().as_bytes()).short().to_owned();
        read(Cursor {
            numbering,
            seq: 0,
            witness: "0".to_owned(),
        })
    }
}
