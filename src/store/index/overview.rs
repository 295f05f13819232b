//! Queries over everyone's mail, a page at a time, and places in the stream of events.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use rusqlite::named_params;

use super::{Filter, Index, sql_limit};
use crate::error::FaultKind::Invalid;
use crate::model::{Event, Id, Message, MessageType, Status};

/// What a recipient's copy still waits for.
#[derive(Clone, Copy)]
pub enum Awaiting {
    Delivery,
    /// A reply, or an ack where one was asked for.
    Answer,
}

impl FromStr for Awaiting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "pending" => Ok(Self::Delivery),
            "open" => Ok(Self::Answer),
            _ => Err(Invalid.error(format!("{text:?} is not a state"), "use one of: pending, open")),
        }
    }
}

pub struct Thread {
    pub count: i64,
    /// `None` if it was purged, or has yet to arrive.
    pub first: Option<Message>,
    /// The last to arrive.
    pub last: Message,
}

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
    pub fn has_passed(&self, seq: i64) -> bool {
        seq <= self.seq
    }

    pub fn moved_to(&self, seq: i64, event: &Id) -> Self {
        Self { numbering: self.numbering.clone(), seq, witness: event.short().to_owned() }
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
            [numbering, seq, witness] if text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-') => {
                Some(Self { numbering: numbering.to_owned(), seq: seq.parse().ok()?, witness: witness.to_owned() })
            }
            _ => None,
        };
        parse().ok_or_else(|| Invalid.error("that is not a cursor", "give the `cursor` of the last event that you got"))
    }
}

impl Index {
    /// The newest messages that pass the filter and have a copy still waiting, newest first.
    pub fn awaiting(&self, awaiting: Awaiting, filter: &Filter) -> Result<Vec<Message>> {
        let state = match awaiting {
            Awaiting::Delivery => "pending",
            Awaiting::Answer => "open",
        };
        let name = if filter.to.is_some() { "d.name = :to" } else { ":to IS NULL" };
        let before = filter.before.as_ref().map(|id| self.expect(id)).transpose()?;
        // The index holds only what waits, so the cost does not grow with history.
        let sql = format!(
            "SELECT DISTINCT d.id, d.clock FROM deliveries d INDEXED BY deliveries_{state}
             WHERE {state} AND {name} AND d.clock <= :clock AND (d.clock, d.id) < (:clock, :id)
             AND (:from IS NULL AND :type IS NULL OR EXISTS (SELECT 1 FROM messages m WHERE m.seq = d.seq
                  AND m.sender = coalesce(:from, m.sender) AND m.type = coalesce(:type, m.type)))
             ORDER BY d.clock DESC, d.id DESC"
        );
        let params = named_params! {
            ":to": filter.to,
            ":clock": before.as_ref().map_or(i64::MAX, |message| message.clock),
            ":id": before.as_ref().map_or("", |message| message.id.as_str()),
            ":from": filter.from,
            ":type": filter.kind.map(MessageType::as_str),
        };
        // A TTL runs out before any event says so, and another clone's `human` is not ours.
        self.select(&sql, params, filter, |message| {
            let names = message.to.iter().filter(|name| filter.to.as_ref().is_none_or(|to| to == *name));
            names.filter_map(|name| message.copy_here(name)).any(|copy| match awaiting {
                Awaiting::Delivery => copy.status == Status::Pending,
                Awaiting::Answer => copy.open,
            })
        })
    }

    /// Threads by the arrival of their last message, newest first.
    pub fn threads(&self, before: Option<&Id>, limit: usize) -> Result<Vec<Thread>> {
        let before = before.map(|id| self.expect(id).and_then(|_| self.seq_of(id))).transpose()?;
        // A first message stands for its thread only while it has no reply, since it may arrive after one.
        let sql = "SELECT e.id FROM messages m CROSS JOIN events e USING (seq) WHERE m.seq < ?1 AND NOT EXISTS (
                       SELECT 1 FROM messages r INDEXED BY messages_by_thread
                       WHERE r.thread = coalesce(m.thread, e.id) AND r.seq > iif(m.thread IS NULL, 0, m.seq))
                   ORDER BY m.seq DESC LIMIT ?2";
        let thread = |last: Message| {
            let replies: Option<i64> = self.one("SELECT count(*) FROM messages WHERE thread = ?", [&last.thread])?;
            let first = self.message(&last.thread)?;
            Ok(Thread { count: replies.unwrap_or(0) + i64::from(first.is_some()), first, last })
        };
        self.messages(self.column(sql, (before.unwrap_or(i64::MAX), sql_limit(limit)))?)?
            .into_iter()
            .map(thread)
            .collect()
    }

    /// The newest messages of a thread, newest first.
    pub fn thread_before(&self, root: &Id, before: Option<&Id>, limit: usize) -> Result<Vec<Message>> {
        let before = before.map(|id| self.expect(id)).transpose()?;
        let (clock, id) = before.as_ref().map_or((i64::MAX, ""), |message| (message.clock, message.id.as_str()));
        let sql = "SELECT id FROM (SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                                   UNION SELECT id, clock FROM events WHERE id = ?1 AND held IS NULL)
                   WHERE (clock, id) < (?2, ?3) ORDER BY clock DESC, id DESC LIMIT ?4";
        self.messages(self.column(sql, (root, clock, id, sql_limit(limit)))?)
    }

    pub fn seq_of(&self, id: &Id) -> Result<i64> {
        self.one("SELECT seq FROM events WHERE id = ?", [id])?.context("the event has left the index")
    }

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
            let is_witnessed = match self.one::<Id>("SELECT id FROM events WHERE seq = ?", [cursor.seq])? {
                Some(id) => id.short() == cursor.witness,
                // Only a purge leaves a hole.
                None => cursor.seq <= self.last_seq()?,
            };
            let from = if is_witnessed && cursor.numbering == start.numbering { cursor.clone() } else { start };
            let events = self.events_after(from.seq, limit)?;
            Ok((from, events))
        })
    }

    /// Runs `read` on one state of the index, given the place before its first event.
    fn in_snapshot<T>(&self, read: impl FnOnce(Cursor) -> Result<T>) -> Result<T> {
        if self.meta::<String>("numbering")?.is_none() {
            self.run("INSERT OR IGNORE INTO meta VALUES ('numbering', hex(randomblob(8)))", [])?;
        }
        let _snapshot = self.db.unchecked_transaction()?;
        let parts = [self.meta::<String>("numbering")?, self.meta("view")?].map(Option::unwrap_or_default);
        let numbering = Id::of(parts.concat().as_bytes()).short().to_owned();
        read(Cursor { numbering, seq: 0, witness: "0".to_owned() })
    }
}
