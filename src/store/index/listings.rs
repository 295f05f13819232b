//! Lists of messages and threads, a page at a time.

use std::ops::Deref;

use anyhow::Result;
use rusqlite::{Params, named_params};

use super::{Index, Messages, sql_limit};
use crate::model::{Awaiting, Filter, Id, Message, MessageType, Status};

pub struct Thread {
    pub count: i64,
    /// `None` if it was purged, or has yet to arrive.
    pub first: Option<Message>,
    /// The last to arrive.
    pub last: Message,
}

queries!(Listings);

impl<I: Deref<Target = Index>> Listings<I> {
    /// The newest messages that pass the filter, oldest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Message>> {
        self.list_where(filter, |_| true)
    }

    pub fn list_where(
        &self,
        filter: &Filter,
        also: impl Fn(&Message) -> bool,
    ) -> Result<Vec<Message>> {
        // Each walks an index that is already in clock order, and stops at the limit.
        // A clock is never behind its event's time, so `since` ends the walk too.
        let (source, key, clock) = match (&filter.to, &filter.from) {
            (Some(_), _) => (
                "deliveries e INDEXED BY deliveries_by_name LEFT JOIN messages m USING (seq)",
                "e.name = :name",
                "e.clock",
            ),
            (_, Some(_)) => (
                "messages m INDEXED BY messages_by_sender CROSS JOIN events e USING (seq)",
                "m.sender = :name",
                "m.clock",
            ),
            _ => (
                "events e INDEXED BY events_by_clock CROSS JOIN messages m USING (seq)",
                "e.held IS NULL AND :name IS NULL",
                "e.clock",
            ),
        };
        let before = filter
            .before
            .as_ref()
            .map(|id| Messages(&**self).expect(id))
            .transpose()?;
        let sql = format!(
            "SELECT e.id FROM {source} WHERE {key} AND {clock} <= :clock AND ({clock}, e.id) < (:clock, :id)
             AND (:from IS NULL OR m.sender = :from) AND (:type IS NULL OR m.type = :type)
             AND {clock} >= coalesce(:since * 1000, 0) AND coalesce(m.time >= :since, 1) AND coalesce(m.time <= :until, 1)
             ORDER BY {clock} DESC, e.id DESC"
        );
        let params = named_params! {
            ":name": filter.to.as_ref().or(filter.from.as_ref()),
            ":clock": before.as_ref().map_or(i64::MAX, |message| message.clock),
            ":id": before.as_ref().map_or("", |message| message.id.as_str()),
            ":from": filter.from,
            ":type": filter.kind.map(MessageType::as_str),
            ":since": filter.since,
            ":until": filter.until,
        };
        self.select(&sql, params, filter, also).map(oldest_first)
    }

    /// The messages whose ids a query yields, up to the limit. The query only narrows: the filter has the last word.
    pub(super) fn select(
        &self,
        sql: &str,
        params: impl Params,
        filter: &Filter,
        also: impl Fn(&Message) -> bool,
    ) -> Result<Vec<Message>> {
        let (mut statement, mut found) = (self.db.prepare_cached(sql)?, Vec::new());
        let mut rows = statement.query(params)?;
        while filter.limit.is_none_or(|limit| found.len() < limit)
            && let Some(row) = rows.next()?
        {
            found.extend(
                Messages(&**self)
                    .message(&row.get(0)?)?
                    .filter(|message| filter.accepts(message) && also(message)),
            );
        }
        Ok(found)
    }

    /// The newest messages that pass the filter and have a copy still waiting, newest first.
    pub fn awaiting(&self, awaiting: Awaiting, filter: &Filter) -> Result<Vec<Message>> {
        let state = match awaiting {
            Awaiting::Delivery => "pending",
            Awaiting::Answer => "open",
        };
        let name = if filter.to.is_some() {
            "d.name = :to"
        } else {
            ":to IS NULL"
        };
        let before = filter
            .before
            .as_ref()
            .map(|id| Messages(&**self).expect(id))
            .transpose()?;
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
            let names = message
                .to
                .iter()
                .filter(|name| filter.to.as_ref().is_none_or(|to| to == *name));
            names
                .filter_map(|name| message.copy_here(name))
                .any(|copy| match awaiting {
                    Awaiting::Delivery => copy.status == Status::Pending,
                    Awaiting::Answer => copy.open,
                })
        })
    }

    /// Threads by the arrival of their last message, newest first.
    pub fn threads(&self, before: Option<&Id>, limit: usize) -> Result<Vec<Thread>> {
        let before = before
            .map(|id| Messages(&**self).expect(id).and_then(|_| self.seq_of(id)))
            .transpose()?;
        // A first message stands for its thread only while it has no reply, since it may arrive after one.
        let sql = "SELECT e.id FROM messages m CROSS JOIN events e USING (seq) WHERE m.seq < ?1 AND NOT EXISTS (
                       SELECT 1 FROM messages r INDEXED BY messages_by_thread
                       WHERE r.thread = coalesce(m.thread, e.id) AND r.seq > iif(m.thread IS NULL, 0, m.seq))
                   ORDER BY m.seq DESC LIMIT ?2";
        let thread = |last: Message| {
            let replies: Option<i64> = self.one(
                "SELECT count(*) FROM messages WHERE thread = ?",
                [&last.thread],
            )?;
            let first = Messages(&**self).message(&last.thread)?;
            Ok(Thread {
                count: replies.unwrap_or(0) + i64::from(first.is_some()),
                first,
                last,
            })
        };
        Messages(&**self)
            .messages(self.column(sql, (before.unwrap_or(i64::MAX), sql_limit(limit)))?)?
            .into_iter()
            .map(thread)
            .collect()
    }

    /// The newest messages of a thread, newest first.
    pub fn thread_before(
        &self,
        root: &Id,
        before: Option<&Id>,
        limit: usize,
    ) -> Result<Vec<Message>> {
        let before = before.map(|id| Messages(&**self).expect(id)).transpose()?;
        let (clock, id) = before.as_ref().map_or((i64::MAX, ""), |message| {
            (message.clock, message.id.as_str())
        });
        let sql = "SELECT id FROM (SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                                   UNION SELECT id, clock FROM events WHERE id = ?1 AND held IS NULL)
                   WHERE (clock, id) < (?2, ?3) ORDER BY clock DESC, id DESC LIMIT ?4";
        Messages(&**self).messages(self.column(sql, (root, clock, id, sql_limit(limit)))?)
    }
}

pub(super) fn oldest_first(mut newest_first: Vec<Message>) -> Vec<Message> {
    newest_first.reverse();
    newest_first
}
