//! Looking up messages.

use std::ops::Deref;

use anyhow::Result;

use super::{Index, Names, marks};
use crate::error::FaultKind::{Invalid, NotFound};
use crate::model::{Author, EventKind, Id, Message, Name, OpenCopy, Stall, Status, Time};
use crate::rules::notices;
use crate::rules::status::{self, MarkKind};
use crate::text;

queries!(Messages);

impl<I: Deref<Target = Index>> Messages<I> {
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
            let mut marks = marks::on_copy(self, id, name, [sender, message.forwarded_from.as_ref()])?;
            if marks.has_passing_stall() {
                Names(&**self).record(name)?.inspect(|record| marks.note_sign_of_life(record.seen));
            }
            message.retracted |= marks.get(MarkKind::Retracted).is_some();
            let copy = marks.recipient(name.clone(), &message);
            message.recipients.push(match status::lapsed(&copy, &message, (self.now)()) {
                Some(lapsed) if !Names(&**self).record(name)?.is_some_and(|record| record.remote) => lapsed,
                _ => copy,
            });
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

    /// As [`Self::delivery`] for many copies. A message is loaded once for all its copies that come in a row.
    pub fn for_each_copy<'a>(
        &self,
        copies: impl Iterator<Item = (&'a Id, &'a Name)>,
        mut each: impl FnMut(&Message, &Name, bool) -> Result<()>,
    ) -> Result<()> {
        let mut loaded: Option<Message> = None;
        for (id, name) in copies {
            if !loaded.as_ref().is_some_and(|it| it.id == *id && it.by != Author::System) {
                loaded = self.as_sent(id, Some(name))?;
            }
            let pending = self.one::<bool>("SELECT pending FROM deliveries WHERE id = ? AND name = ?", (id, name))?;
            if let Some((message, pending)) = loaded.as_ref().zip(pending) {
                each(message, name, pending && message.belongs_here(name))?;
            }
        }
        Ok(())
    }

    /// A message or a notice, without what became of its copies.
    pub fn as_sent(&self, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
        let Some(event) = self.event(id)? else { return Ok(None) };
        if let EventKind::Sent(content) = event.kind {
            let mut message = Message::new(event.id, &event.head, *content);
            (message.machine, message.remote) = Names(&**self).machine_label(&event.head.machine)?;
            return Ok(Some(message));
        }
        let sql = "SELECT name, notice FROM deliveries WHERE id = ?1 AND name = coalesce(?2, name)";
        let rows: Vec<(Name, String)> = self.rows(sql, (id, reader), |row| row.try_into())?;
        let Some((_, body)) = rows.first().cloned() else { return Ok(None) };
        let about =
            event.kind.about().first().map(|id| self.event(id)).transpose()?.flatten().and_then(|it| match it.kind {
                EventKind::Sent(content) => Some(Message::new(it.id, &it.head, *content)),
                _ => None,
            });
        Ok(Some(notices::as_message(event, rows.into_iter().map(|(name, _)| name).collect(), body, about.as_ref())))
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

    /// Every open copy, by name and then oldest first. It loads no body.
    pub fn open_copies(&self) -> Result<Vec<OpenCopy>> {
        let sql =
            "SELECT d.id, d.name, m.time, d.pending, NOT machines.own FROM deliveries d INDEXED BY deliveries_open
                   JOIN messages m USING (seq) JOIN events e USING (seq) JOIN machines ON machines.id = e.machine
                   WHERE d.open ORDER BY d.name, d.clock";
        self.rows(sql, [], |row| {
            Ok(OpenCopy {
                id: row.get(0)?,
                name: row.get(1)?,
                sent_at: row.get(2)?,
                is_pending: row.get(3)?,
                is_remote: row.get(4)?,
            })
        })
    }

    /// The commands and requests that wait in an inbox, by name.
    pub fn pending_work(&self) -> Result<Vec<(Name, Id)>> {
        let sql = "SELECT d.name, d.id FROM deliveries d INDEXED BY deliveries_pending JOIN messages m USING (seq)
                   WHERE d.pending AND m.type IN ('command', 'request') ORDER BY d.name";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The status of a copy, if it is open. It loads no body.
    pub fn open_status(&self, id: &Id, name: &Name) -> Result<Option<Status>> {
        self.is_open(id, name)?.then(|| Ok(marks::on_copy(self, id, name, [None, None])?.status())).transpose()
    }

    pub fn is_open(&self, id: &Id, name: &Name) -> Result<bool> {
        self.exists("SELECT 1 FROM deliveries WHERE id = ? AND name = ? AND open", (id, name))
    }

    /// When the sender was last told of this stall.
    pub fn stalled_at(&self, id: &Id, name: &Name, why: Stall) -> Result<Option<Time>> {
        let kind = marks::word(MarkKind::Stalled(why));
        self.one("SELECT time FROM marks WHERE id = ? AND name = ? AND kind = ?", (id, name, kind))
    }

    /// Whether an event is older than `cutoff`, and pending for nobody.
    pub fn is_done_before(&self, id: &Id, cutoff: Time) -> Result<bool> {
        let sql = "SELECT 1 FROM events WHERE id = ?1 AND time <= ?2
                   AND NOT EXISTS (SELECT 1 FROM deliveries WHERE id = ?1 AND pending)";
        self.exists(sql, (id, cutoff))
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
