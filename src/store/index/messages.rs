//! Looking up messages.

use anyhow::Result;
use rusqlite::{Params, named_params};

use super::Index;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::model::{Author, Content, EventKind, Id, Message, MessageType, Name, Priority, Stall, Status, Time};
use crate::text;

/// Narrows a listing. Every part that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub from: Option<Name>,
    pub to: Option<Name>,
    pub kind: Option<MessageType>,
    pub task: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// For paging: only what comes before this message.
    pub before: Option<Id>,
    pub limit: Option<usize>,
}

impl Filter {
    pub fn accepts(&self, message: &Message) -> bool {
        self.from.as_ref().is_none_or(|name| *name == message.from)
            && self.to.as_ref().is_none_or(|name| message.to.contains(name) && message.belongs_here(name))
            && self.kind.is_none_or(|kind| kind == message.kind)
            && self.task.as_ref().is_none_or(|task| message.task.as_ref() == Some(task))
            && self.since.is_none_or(|time| message.sent_at >= time)
            && self.until.is_none_or(|time| message.sent_at <= time)
    }
}

impl Index {
    /// The message that an id, or any unique start of one, names.
    pub fn find(&self, prefix: &str) -> Result<Message> {
        let prefix = prefix.trim().to_ascii_lowercase();
        let range = (&prefix, format!("{prefix}~"));
        let sql = "SELECT DISTINCT id FROM deliveries WHERE id >= ?1 AND id < ?2 AND ?1 != '' LIMIT 5";
        let shown = text::line(&prefix, 40);
        match &self.column::<Id>(sql, range.clone())?[..] {
            [id] => self.expect(id),
            [] if self.exists("SELECT 1 FROM purged WHERE id >= ?1 AND id < ?2 AND ?1 != ''", range)? => {
                Err(NotFound.error(format!("message {shown} was purged"), "`msg log` shows who purged it"))
            }
            [] => Err(NotFound.error(
                format!("no message has the id \"{shown}\""),
                "`msg inbox --all` and `msg sent` list ids; `msg sync` fetches mail from other machines",
            )),
            several => Err(Invalid.error(
                format!("the id \"{shown}\" fits several messages"),
                format!("give more of it: {}", text::join(several.iter().map(|id| &id.as_str()[..12]), 4)),
            )),
        }
    }

    pub fn expect(&self, id: &Id) -> Result<Message> {
        self.message(id)?
            .ok_or_else(|| NotFound.error(format!("no message has the id {id}"), "`msg log` lists recent mail"))
    }

    /// A message or a notice, with what became of each copy.
    pub fn message(&self, id: &Id) -> Result<Option<Message>> {
        let Some(mut message) = self.as_sent(id, None)? else { return Ok(None) };
        let sender = (message.by != Author::System).then_some(&message.from);
        for name in &message.to {
            let standing = self.standing(id, name, [sender, message.forwarded_from.as_ref()])?;
            message.retracted |= standing.is_retracted();
            let mut recipient = standing.recipient(name.clone(), &message);
            // Only the recipient's machine can say that a TTL ran out. Here, that is us.
            if recipient.status == Status::Pending
                && message.expires_at.is_some_and(|time| time <= Time::now())
                && !self.name_record(name)?.is_some_and(|name_record| name_record.remote)
            {
                (recipient.status, recipient.at, recipient.open) = (Status::Expired, message.expires_at, false);
            }
            message.recipients.push(recipient);
        }
        Ok(Some(message))
    }

    /// A message, and whether it belongs in that name's inbox on this machine.
    pub fn delivery(&self, id: &Id, name: &Name) -> Result<Option<(Message, bool)>> {
        let pending = self.one::<bool>("SELECT pending FROM deliveries WHERE id = ? AND name = ?", (id, name))?;
        Ok(self.as_sent(id, Some(name))?.zip(pending).map(|(message, pending)| {
            let is_due = pending && message.belongs_here(name);
            (message, is_due)
        }))
    }

    fn as_sent(&self, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
        let Some(event) = self.event(id)? else { return Ok(None) };
        if let EventKind::Sent(content) = event.kind {
            let mut message = Message::new(event.id, &event.head, *content);
            (message.machine, message.remote) = self.machine_label(&event.head.machine)?;
            return Ok(Some(message));
        }
        let sql = "SELECT name, notice FROM deliveries WHERE id = ?1 AND name = coalesce(?2, name)";
        let notices: Vec<(Name, String)> = self.rows(sql, (id, reader), |row| row.try_into())?;
        let Some((_, body)) = notices.first().cloned() else { return Ok(None) };
        let mut content = Content::new(notices.into_iter().map(|(name, _)| name).collect(), body);
        if let EventKind::Stalled { message, why, .. } = event.kind {
            content.reply_to = Some(message);
            // Waking the sender of held mail would feed the exchange that the budget stopped.
            content.priority = if why == Stall::Held { Priority::Low } else { Priority::Normal };
        }
        let message = Message::new(event.id, &event.head, content);
        Ok(Some(Message { from: Name::system(), by: Author::System, ..message }))
    }

    pub fn all_pending(&self) -> Result<Vec<(Id, Name)>> {
        self.rows("SELECT id, name FROM deliveries INDEXED BY deliveries_pending WHERE pending", [], |row| {
            row.try_into()
        })
    }

    /// Requests and `--ack` mail that a name has yet to answer, shown or not, oldest first.
    pub fn open_for(&self, name: &Name) -> Result<Vec<Message>> {
        let sql = "SELECT id FROM deliveries INDEXED BY deliveries_open WHERE open AND name = ? ORDER BY clock";
        let mut open = self.messages(self.column(sql, [name])?)?;
        open.retain(|message| message.copy_here(name).is_some_and(|it| it.open));
        Ok(open)
    }

    /// The names that have anything open.
    pub fn owing(&self) -> Result<Vec<Name>> {
        self.column("SELECT DISTINCT name FROM deliveries INDEXED BY deliveries_open WHERE open", [])
    }

    pub fn is_open(&self, id: &Id, name: &Name) -> Result<bool> {
        self.exists("SELECT 1 FROM deliveries WHERE id = ? AND name = ? AND open", (id, name))
    }

    /// Whether the sender has been told of this stall already.
    pub fn has_stalled(&self, id: &Id, name: &Name, why: Stall) -> Result<bool> {
        let kind = format!("stalled {}", why.as_str());
        self.exists("SELECT 1 FROM marks WHERE id = ? AND name = ? AND kind = ?", (id, name, kind))
    }

    /// Whether an event is older than `cutoff`, and pending for nobody.
    pub fn is_done_before(&self, id: &Id, cutoff: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE id = ?1 AND time <= ?2
                   AND NOT EXISTS (SELECT 1 FROM deliveries WHERE id = ?1 AND pending)";
        self.exists(sql, (id, cutoff))
    }

    /// The newest messages that pass the filter, oldest first.
    pub fn list(&self, filter: &Filter) -> Result<Vec<Message>> {
        self.list_where(filter, |_| true)
    }

    pub fn list_where(&self, filter: &Filter, also: impl Fn(&Message) -> bool) -> Result<Vec<Message>> {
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
        let before = filter.before.as_ref().map(|id| self.expect(id)).transpose()?;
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
            found.extend(self.message(&row.get(0)?)?.filter(|message| filter.accepts(message) && also(message)));
        }
        Ok(found)
    }

    /// Every message of a thread, in the order of their clocks.
    pub fn thread(&self, root: &Id) -> Result<Vec<Message>> {
        let sql = "SELECT id FROM (SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                                   UNION SELECT id, clock FROM events WHERE id = ?1) ORDER BY clock, id";
        self.messages(self.column(sql, [root])?)
    }

    pub fn messages(&self, ids: Vec<Id>) -> Result<Vec<Message>> {
        ids.iter().filter_map(|id| self.message(id).transpose()).collect()
    }
}

pub(super) fn oldest_first(mut newest_first: Vec<Message>) -> Vec<Message> {
    newest_first.reverse();
    newest_first
}
