//! Lists of messages and threads, a page at a time.
//!
//! Mail is ordered by clock, and then by id. A listing starts at a [`Position`] in that order and
//! reads in one [`Direction`]. Each query walks an SQL index that is already in clock order and
//! stops at the limit, so the cost of a page does not grow with the history. Threads are listed
//! with only the first line of each body.

use std::ops::Deref;

use anyhow::Result;
use rusqlite::{Params, named_params};

use super::connection::queries;
use super::sql_types::sql_limit;
use super::{Index, Messages};
use crate::model::{Awaiting, Bodies, Filter, Id, Message, MessageType, Status, Time};

/// A point in the order of mail. A listing that starts at a message's position leaves that
/// message out.
pub struct Position {
    clock: i64,
    /// Orders messages that have the same clock. It need not be a whole id.
    id: String,
}

impl Position {
    /// The position after all mail.
    pub fn end() -> Self {
        Self {
            clock: i64::MAX,
            id: String::new(),
        }
    }

    pub fn of(message: &Message) -> Self {
        Self {
            clock: message.clock,
            id: message.id.as_str().to_owned(),
        }
    }

    /// The position from which a listing of newer mail starts with this message.
    pub fn just_before(message: &Message) -> Self {
        let mut position = Self::of(message);
        // A prefix of an id sorts just before the id.
        position.id.pop();
        position
    }

    /// The position before all mail from this time on.
    pub fn at(time: Time) -> Self {
        // A clock counts thousandths of a millisecond, and the empty id sorts before all others.
        Self {
            clock: time.millis().saturating_mul(1000),
            id: String::new(),
        }
    }
}

/// Which way a listing reads from its position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Older,
    Newer,
}

impl Direction {
    /// The SQL operator that holds between a row to be listed and the position.
    fn comparison(self) -> &'static str {
        match self {
            Self::Older => "<",
            Self::Newer => ">",
        }
    }

    /// The SQL order that puts the rows nearest to the position first.
    fn order(self) -> &'static str {
        match self {
            Self::Older => "DESC",
            Self::Newer => "ASC",
        }
    }
}

/// The SQL index that a listing walks. `e.id` is a message's id, and `m` its row in `messages`.
struct Scan {
    tables: &'static str,
    /// The condition that selects the part of the SQL index to walk.
    key: &'static str,
    /// The column by which the SQL index is ordered.
    clock: &'static str,
}

impl Scan {
    fn for_filter(filter: &Filter) -> Self {
        if filter.to.is_some() {
            Self {
                tables: "deliveries e INDEXED BY deliveries_by_name LEFT JOIN messages m USING (seq)",
                key: "e.name = :name",
                clock: "e.clock",
            }
        } else if filter.from.is_some() {
            Self {
                tables: "messages m INDEXED BY messages_by_sender CROSS JOIN events e USING (seq)",
                key: "m.sender = :name",
                clock: "m.clock",
            }
        } else {
            Self {
                tables: "events e INDEXED BY events_by_clock CROSS JOIN messages m USING (seq)",
                key: "e.held IS NULL AND :name IS NULL",
                clock: "e.clock",
            }
        }
    }
}

/// A summary of one thread.
pub struct Thread {
    pub count: i64,
    /// `None` if the first message was purged, or has yet to arrive.
    pub first: Option<Message>,
    /// The last message to arrive.
    pub last: Message,
}

queries!(Listings);

impl<I: Deref<Target = Index>> Listings<I> {
    /// The newest messages that pass the filter, oldest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Message>> {
        self.list_where(filter, |_| true)
    }

    /// As [`Self::list`], with a further condition that counts before the limit does.
    pub fn list_where(
        &self,
        filter: &Filter,
        is_wanted: impl Fn(&Message) -> bool,
    ) -> Result<Vec<Message>> {
        let start = self.position_or_end(filter.before.as_ref())?;
        let mut messages = self.scan(&start, Direction::Older, filter, is_wanted)?;
        messages.reverse();
        Ok(messages)
    }

    /// The messages on one side of `start` that pass the filter, nearest first. `start` takes the
    /// place of the filter's `before`.
    pub fn list_from(
        &self,
        start: &Position,
        direction: Direction,
        filter: &Filter,
    ) -> Result<Vec<Message>> {
        self.scan(start, direction, filter, |_| true)
    }

    fn scan(
        &self,
        start: &Position,
        direction: Direction,
        filter: &Filter,
        is_wanted: impl Fn(&Message) -> bool,
    ) -> Result<Vec<Message>> {
        let Scan { tables, key, clock } = Scan::for_filter(filter);
        let comparison = direction.comparison();
        let order = direction.order();
        // A clock is never behind its event's time, so `since` bounds the clock too. SQLite seeks
        // by only one lower bound, so two lower bounds are merged.
        let range = match direction {
            Direction::Older => "BETWEEN coalesce(:since * 1000, 0) AND :clock",
            Direction::Newer => ">= max(:clock, coalesce(:since * 1000, :clock))",
        };
        let sql = format!(
            "SELECT e.id FROM {tables}
             WHERE {key}
               AND {clock} {range}
               AND ({clock}, e.id) {comparison} (:clock, :id)
               AND (:from IS NULL OR m.sender = :from)
               AND (:type IS NULL OR m.type = :type)
               AND coalesce(m.time >= :since, 1)
               AND coalesce(m.time <= :until, 1)
             ORDER BY {clock} {order}, e.id {order}"
        );
        let params = named_params! {
            ":name": filter.to.as_ref().or(filter.from.as_ref()),
            ":clock": start.clock,
            ":id": start.id,
            ":from": filter.from,
            ":type": filter.kind.map(MessageType::as_str),
            ":since": filter.since,
            ":until": filter.until,
        };
        self.load_matching(&sql, params, filter, is_wanted)
    }

    /// Loads the messages whose ids a query yields, up to the filter's limit. The query only
    /// narrows the search: each message must also pass the filter and `is_wanted`.
    pub(super) fn load_matching(
        &self,
        sql: &str,
        params: impl Params,
        filter: &Filter,
        is_wanted: impl Fn(&Message) -> bool,
    ) -> Result<Vec<Message>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;

        let mut found = Vec::new();
        while filter.limit.is_none_or(|limit| found.len() < limit)
            && let Some(row) = rows.next()?
        {
            if let Some(mut message) = self
                .messages()
                .message_for(&row.get(0)?, filter.to.as_ref())?
                && filter.accepts(&message)
                && is_wanted(&message)
            {
                filter.bodies.apply(&mut message.body, &mut message.data);
                found.push(message);
            }
        }
        Ok(found)
    }

    /// The newest messages that pass the filter and have a copy still waiting, newest first.
    pub fn awaiting(&self, awaiting: Awaiting, filter: &Filter) -> Result<Vec<Message>> {
        let state = match awaiting {
            Awaiting::Delivery => "pending",
            Awaiting::Answer => "open",
        };
        let recipient = if filter.to.is_some() {
            "d.name = :to"
        } else {
            ":to IS NULL"
        };
        let start = self.position_or_end(filter.before.as_ref())?;

        // This SQL index holds only waiting copies, so the cost does not grow with the history.
        let sql = format!(
            "SELECT DISTINCT d.id, d.clock FROM deliveries d INDEXED BY deliveries_{state}
             WHERE {state}
               AND {recipient}
               AND d.clock <= :clock
               AND (d.clock, d.id) < (:clock, :id)
               AND (:from IS NULL AND :type IS NULL OR EXISTS (
                   SELECT 1 FROM messages m
                   WHERE m.seq = d.seq
                     AND m.sender = coalesce(:from, m.sender)
                     AND m.type = coalesce(:type, m.type)))
             ORDER BY d.clock DESC, d.id DESC"
        );
        let params = named_params! {
            ":to": filter.to,
            ":clock": start.clock,
            ":id": start.id,
            ":from": filter.from,
            ":type": filter.kind.map(MessageType::as_str),
        };
        self.load_matching(&sql, params, filter, |message| {
            has_waiting_copy(message, awaiting, filter)
        })
    }

    /// Threads by the arrival of their last message, newest first.
    pub fn threads(&self, before: Option<&Id>, limit: usize) -> Result<Vec<Thread>> {
        let mut before_seq = i64::MAX;
        if let Some(id) = before {
            // An unknown id gets the usual error for a missing message.
            self.messages().expect(id)?;
            before_seq = self.seq_of(id)?;
        }

        // A first message may arrive after a reply, so it stands for its thread only while the
        // thread has no reply at all.
        let sql = "
            SELECT e.id FROM messages m CROSS JOIN events e USING (seq)
            WHERE m.seq < ?1
              AND NOT EXISTS (
                  SELECT 1 FROM messages r INDEXED BY messages_by_thread
                  WHERE r.thread = coalesce(m.thread, e.id)
                    AND r.seq > iif(m.thread IS NULL, 0, m.seq))
            ORDER BY m.seq DESC LIMIT ?2";
        let ids = self.column(sql, (before_seq, sql_limit(limit)))?;
        let last_messages = self.without_bodies(&ids)?;
        last_messages
            .into_iter()
            .map(|last| self.summarize_thread(last))
            .collect()
    }

    fn summarize_thread(&self, last: Message) -> Result<Thread> {
        let sql = "SELECT count(*) FROM messages WHERE thread = ?";
        let replies: i64 = self.value(sql, [&last.thread])?.unwrap_or(0);
        let first = self.without_body(&last.thread)?;
        Ok(Thread {
            count: replies + i64::from(first.is_some()),
            first,
            last,
        })
    }

    /// The newest messages of a thread, or the newest before one message, newest first.
    pub fn thread_before(
        &self,
        root: &Id,
        before: Option<&Id>,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let start = self.position_or_end(before)?;
        self.thread_from(root, &start, Direction::Older, limit)
    }

    /// The messages of a thread on one side of `start`, nearest first.
    pub fn thread_from(
        &self,
        root: &Id,
        start: &Position,
        direction: Direction,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let comparison = direction.comparison();
        let order = direction.order();
        let sql = format!(
            "SELECT id FROM (
                 SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                 UNION
                 SELECT id, clock FROM events WHERE id = ?1 AND held IS NULL)
             WHERE (clock, id) {comparison} (?2, ?3)
             ORDER BY clock {order}, id {order} LIMIT ?4"
        );
        let ids = self.column(&sql, (root, start.clock, &start.id, sql_limit(limit)))?;
        self.without_bodies(&ids)
    }

    /// The messages with these ids, in the same order. An id that names no message is skipped.
    fn without_bodies(&self, ids: &[Id]) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for id in ids {
            messages.extend(self.without_body(id)?);
        }
        Ok(messages)
    }

    fn without_body(&self, id: &Id) -> Result<Option<Message>> {
        let Some(mut message) = self.messages().message(id)? else {
            return Ok(None);
        };
        Bodies::FirstLine.apply(&mut message.body, &mut message.data);
        Ok(Some(message))
    }

    /// The position of the message with this id, or the end of all mail if there is no id.
    fn position_or_end(&self, id: Option<&Id>) -> Result<Position> {
        match id {
            Some(id) => Ok(Position::of(&self.messages().expect(id)?)),
            None => Ok(Position::end()),
        }
    }

    fn messages(&self) -> Messages<&Index> {
        Messages(self)
    }
}

/// Whether a copy for the filter's recipient, or for any recipient, is still waiting.
///
/// The `deliveries` table cannot tell alone: a TTL runs out before any event says so, and mail to
/// `human` may be for the person at another clone.
fn has_waiting_copy(message: &Message, awaiting: Awaiting, filter: &Filter) -> bool {
    message
        .to
        .iter()
        .filter(|name| filter.to.as_ref().is_none_or(|to| to == *name))
        .filter_map(|name| message.copy_here(name))
        .any(|copy| match awaiting {
            Awaiting::Delivery => copy.status == Status::Pending,
            Awaiting::Answer => copy.open,
        })
}
