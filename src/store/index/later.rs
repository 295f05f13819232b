//! Reading mail forwards from a place in it, in the order that `listings` reads backwards.

use std::ops::Deref;

use anyhow::Result;

use super::{Index, Listings, Messages, sql_limit};
use crate::model::{Filter, Id, Message};

/// A clock, and an id to settle ties. The empty id comes before all others.
pub type Position<'a> = (i64, &'a str);

queries!(Later);

impl<I: Deref<Target = Index>> Later<I> {
    /// The first messages after the position that pass the filter, oldest first.
    pub fn list(&self, (clock, id): Position, filter: &Filter) -> Result<Vec<Message>> {
        let (source, key, order) = match (&filter.to, &filter.from) {
            (Some(_), _) => (
                "deliveries e INDEXED BY deliveries_by_name",
                "e.name = ?1",
                "e.clock",
            ),
            (_, Some(_)) => (
                "messages m INDEXED BY messages_by_sender CROSS JOIN events e USING (seq)",
                "m.sender = ?1",
                "m.clock",
            ),
            _ => (
                "events e INDEXED BY events_by_clock CROSS JOIN messages m USING (seq)",
                "e.held IS NULL AND ?1 IS NULL",
                "e.clock",
            ),
        };
        let sql = format!(
            "SELECT e.id FROM {source} WHERE {key} AND {order} >= ?2 AND ({order}, e.id) > (?2, ?3) ORDER BY {order}, e.id"
        );
        Listings(&**self).select(
            &sql,
            (filter.to.as_ref().or(filter.from.as_ref()), clock, id),
            filter,
            |_| true,
        )
    }

    /// The first messages of a thread after the position, oldest first.
    pub fn thread(&self, (clock, id): Position, root: &Id, limit: usize) -> Result<Vec<Message>> {
        let sql = "SELECT id FROM (SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                                   UNION SELECT id, clock FROM events WHERE id = ?1 AND held IS NULL)
                   WHERE (clock, id) > (?2, ?3) ORDER BY clock, id LIMIT ?4";
        Messages(&**self).messages(self.column(sql, (root, clock, id, sql_limit(limit)))?)
    }
}
