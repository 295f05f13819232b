//! Looking up messages.

use std::ops::Deref;

use anyhow::Result;

use super::{Index, Names, Tasks, marks};
use crate::error::FaultKind::{Invalid, NotFound};
use crate::model::{
    Author, Event, EventKind, Id, MachineId, Message, Name, OpenCopy, Stall, Status, Task, Time,
};
use crate::rules::notices;
use crate::rules::status::{self, MarkKind};
use crate::rules::tasks::{self, Prerequisite};
use crate::text;

/// A task comes with this many of the answers that it waited for, and this many characters of each.
const MOST_RESULTS: usize = 8;
const RESULT: usize = 600;

queries!(Messages);

impl<I: Deref<Target = Index>> Messages<I> {
    /// The message that an id, or any unique start of one, names.
    pub fn find(&self, prefix: &str) -> Result<Message> {
        let prefix = prefix.trim().to_ascii_lowercase();
        let range = (&prefix, format!("{prefix}~"));
        let sql =
            "SELECT DISTINCT id FROM deliveries WHERE id >= ?1 AND id < ?2 AND ?1 != '' LIMIT 5";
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
        self.message(id)?.ok_or_else(|| {
            NotFound.error(
                format!("no message has the id {id}"),
                "`msg log` lists recent mail",
            )
        })
    }

    /// A message or a notice, with what became of each copy.
    pub fn message(&self, id: &Id) -> Result<Option<Message>> {
        let Some(mut message) = self.as_sent(id, None)? else {
            return Ok(None);
        };
        let sender = (message.by != Author::System).then_some(&message.from);
        let task = message
            .is_gated()
            .then(|| Tasks(&**self).get(id))
            .transpose()?
            .flatten();
        for name in &message.to {
            let mut marks =
                marks::on_copy(self, id, name, [sender, message.forwarded_from.as_ref()])?;
            if let Some(task) = &task {
                marks = tasks::for_try(task, name, marks);
            }
            if marks.has_passing_stall() {
                Names(&**self)
                    .record(name)?
                    .inspect(|record| marks.note_sign_of_life(record.seen));
            }
            message.retracted |= marks.get(MarkKind::Retracted).is_some();
            let mut copy = marks.recipient(name.clone(), &message);
            if let Some(task) = task
                .as_ref()
                .filter(|task| tasks::is_withheld(task, name, &marks))
            {
                copy.open &= task.is_on_offer() || !task.waits_for.is_empty();
                (copy.withheld, copy.reason) = (true, tasks::why_withheld(task, name));
                message.recipients.push(copy);
                continue;
            }
            message
                .recipients
                .push(match status::lapsed(&copy, &message, (self.now)()) {
                    Some(lapsed)
                        if !Names(&**self)
                            .record(name)?
                            .is_some_and(|record| record.remote) =>
                    {
                        lapsed
                    }
                    _ => copy,
                });
        }
        Ok(Some(message))
    }

    /// A message, and whether it belongs in that name's inbox on this machine.
    pub fn delivery(&self, id: &Id, name: &Name) -> Result<Option<(Message, bool)>> {
        let pending = self.one::<bool>(
            "SELECT pending FROM deliveries WHERE id = ? AND name = ?",
            (id, name),
        )?;
        Ok(self
            .as_sent(id, Some(name))?
            .zip(pending)
            .map(|(message, pending)| {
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
            if !loaded
                .as_ref()
                .is_some_and(|it| it.id == *id && it.by != Author::System)
            {
                loaded = self.as_sent(id, Some(name))?;
            }
            let pending = self.one::<bool>(
                "SELECT pending FROM deliveries WHERE id = ? AND name = ?",
                (id, name),
            )?;
            if let Some((message, pending)) = loaded.as_ref().zip(pending) {
                each(message, name, pending && message.belongs_here(name))?;
            }
        }
        Ok(())
    }

    /// A message or a notice, without what became of its copies.
    pub fn as_sent(&self, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
        let Some(event) = self.event(id)? else {
            return Ok(None);
        };
        if let EventKind::Sent(content) = event.kind {
            let owner = content.owner.clone();
            let mut message = Message::new(event.id, &event.head, *content);
            (message.machine, message.remote) =
                Names(&**self).machine_label(&event.head.machine)?;
            message.is_for_another_person =
                message.remote && !Names(&**self).is_our_person(owner.as_ref())?;
            self.add_what_came_before(&mut message)?;
            self.attachments().locate(&mut message);
            return Ok(Some(message));
        }
        let sql = "SELECT name, notice FROM deliveries WHERE id = ?1 AND name = coalesce(?2, name)";
        let rows: Vec<(Name, String)> = self.rows(sql, (id, reader), |row| row.try_into())?;
        let Some((_, body)) = rows.first().cloned() else {
            return Ok(None);
        };
        let about = event
            .kind
            .about()
            .first()
            .map(|id| self.event(id))
            .transpose()?
            .flatten();
        let (about, owner) = match about.map(|it| (it.id, it.head, it.kind)) {
            Some((id, head, EventKind::Sent(content))) => {
                let owner = content.owner.clone();
                (Some(Message::new(id, &head, *content)), owner)
            }
            _ => (None, None),
        };
        let is_ours = !Names(&**self).machine_label(&event.head.machine)?.1
            || Names(&**self).is_our_person(owner.as_ref())?;
        let notice = notices::as_message(
            event,
            rows.into_iter().map(|(name, _)| name).collect(),
            body,
            about.as_ref(),
        );
        Ok(Some(Message {
            is_for_another_person: !is_ours,
            ..notice
        }))
    }

    /// Gives a task the results of those that it comes after, and the fate of the try before this one.
    fn add_what_came_before(&self, task: &mut Message) -> Result<()> {
        let after = Tasks(&**self).prerequisites(&task.after)?;
        for id in after
            .iter()
            .filter_map(Prerequisite::done)
            .flat_map(|it| &it.answers)
            .take(MOST_RESULTS)
        {
            if let Some(Event {
                id,
                head,
                kind: EventKind::Sent(content),
            }) = self.event(id)?
            {
                let (machine, remote) = Names(&**self).machine_label(&head.machine)?;
                let answer = Message::new(id, &head, *content);
                task.results.push(Message {
                    machine,
                    remote,
                    to: answer.to.clone(),
                    ..answer.cut(RESULT, RESULT)
                });
            }
        }
        let standing = task
            .one
            .then(|| Tasks(&**self).get(&task.id))
            .transpose()?
            .flatten();
        let claim = standing
            .as_ref()
            .and_then(Task::hold)
            .map(|it| self.event(&it.claim))
            .transpose()?
            .flatten();
        if let Some(EventKind::Claimed { earlier, .. }) = claim.map(|event| event.kind) {
            task.earlier = earlier;
        }
        Ok(())
    }

    /// What a sender sent under this key.
    pub fn with_key(&self, sender: &Name, key: &str) -> Result<Option<Message>> {
        let sql = "SELECT id FROM messages m INDEXED BY messages_by_key JOIN events e USING (seq)
                   WHERE sender = ? AND key = ? ORDER BY m.clock, id LIMIT 1";
        self.one(sql, (sender, key))?
            .map(|id| self.expect(&id))
            .transpose()
    }

    /// The events that first said each thing of a message, oldest first.
    pub fn trail(&self, id: &Id) -> Result<Vec<Event>> {
        let ids = self.column::<Id>(
            "SELECT event FROM marks WHERE id = ?1 AND event != ?1 GROUP BY event ORDER BY clock",
            [id],
        )?;
        ids.iter()
            .filter_map(|id| self.event(id).transpose())
            .collect()
    }

    /// The message that a word names, where the word may be something else. A short one, such as T9, is no id.
    pub fn named_by(&self, word: &str) -> Option<Message> {
        (word.len() >= 6).then(|| self.find(word).ok()).flatten()
    }

    /// The pending messages for names in that project, oldest first.
    pub fn pending_at(&self, project: &Name) -> Result<Vec<Id>> {
        let sql = "SELECT id FROM deliveries INDEXED BY deliveries_pending
                   WHERE pending AND notice IS NULL AND name GLOB '*@' || ? GROUP BY id ORDER BY clock";
        self.column(sql, [project])
    }

    /// The copy that a machine has made here of another project's event.
    pub fn copy_of(&self, origin: &Id, machine: &MachineId) -> Result<Option<Id>> {
        self.one(
            "SELECT id FROM copies WHERE origin = ? AND machine = ?",
            (origin, machine),
        )
    }

    pub fn all_pending(&self) -> Result<Vec<(Id, Name)>> {
        self.rows(
            "SELECT id, name FROM deliveries INDEXED BY deliveries_pending WHERE pending",
            [],
            |row| row.try_into(),
        )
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
        let sql = "SELECT d.id, d.name, coalesce((SELECT released FROM tasks WHERE seq = d.seq), m.time),
                       d.pending, NOT machines.own FROM deliveries d INDEXED BY deliveries_open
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
        self.is_open(id, name)?
            .then(|| Ok(marks::on_copy(self, id, name, [None, None])?.status()))
            .transpose()
    }

    pub fn is_open(&self, id: &Id, name: &Name) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM deliveries WHERE id = ? AND name = ? AND open",
            (id, name),
        )
    }

    /// When the sender was last told of this stall, and with what detail.
    pub fn last_stall(
        &self,
        id: &Id,
        name: &Name,
        why: Stall,
    ) -> Result<Option<(Time, Option<String>)>> {
        let sql = "SELECT time, detail FROM marks WHERE id = ? AND name = ? AND kind = ?";
        self.row(
            sql,
            (id, name, marks::word(MarkKind::Stalled(why))),
            |row| row.try_into(),
        )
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
        ids.iter()
            .filter_map(|id| self.message(id).transpose())
            .collect()
    }
}
