//! Looking up messages and notices, and the state of each recipient's copy.
//!
//! A [`Message`] is built from its event's bytes on every lookup, and then given what the other
//! tables know of it. `assignments` does that for a request, and `notices` builds a notice.

use std::ops::Deref;

use anyhow::Result;

use super::connection::queries;
use super::{Index, Names, Tasks, assignments, marks, notices};
use crate::error::ErrorKind::{Invalid, NotFound};
use crate::model::{
    Author, Content, Entry, Event, EventKind, Id, MachineId, Message, MessageType, Name, OpenCopy,
    Recipient, Stall, Status, Task, TaskState, Time,
};

use crate::rules::status::{self, MarkKind, Marks};
use crate::rules::tasks;
use crate::text;

/// A shorter word, such as the label T9, is never taken for the start of an id.
const MIN_ID_PREFIX: usize = 6;

/// The last time that a sender was told of a stall.
pub struct StallReport {
    pub event: Id,
    pub time: Time,
    pub detail: Option<String>,
}

/// A message and one of its recipients.
pub struct Delivery<'a> {
    pub message: &'a Message,
    pub name: &'a Name,
    /// Whether the message belongs in that name's inbox on this machine.
    pub belongs_in_inbox: bool,
}

queries!(Messages);

impl<I: Deref<Target = Index>> Messages<I> {
    /// The message that an id, or a unique prefix of an id, names.
    pub fn find(&self, prefix: &str) -> Result<Message> {
        let prefix = prefix.trim().to_ascii_lowercase();
        // A tilde sorts after every character of an id.
        let prefix_end = format!("{prefix}~");
        let shown = text::line(&prefix, 40);

        let sql =
            "SELECT DISTINCT id FROM deliveries WHERE id >= ?1 AND id < ?2 AND ?1 != '' LIMIT 5";
        let ids = self.column::<Id>(sql, [&prefix, &prefix_end])?;
        if let [id] = &ids[..] {
            return self.expect(id);
        }
        if !ids.is_empty() {
            let candidates = text::join(ids.iter().map(|id| &id.as_str()[..12]), 4);
            return Err(Invalid.error(
                format!("the id \"{shown}\" fits several messages"),
                format!("give more of it: {candidates}"),
            ));
        }

        let sql = "SELECT 1 FROM purged WHERE id >= ?1 AND id < ?2 AND ?1 != ''";
        if self.exists(sql, [&prefix, &prefix_end])? {
            return Err(NotFound.error(
                format!("message {shown} was purged"),
                "`msg log` shows who purged it",
            ));
        }
        Err(NotFound.error(
            format!("no message has the id \"{shown}\""),
            "`msg inbox --all` and `msg sent` list ids; `msg sync` fetches mail from other machines",
        ))
    }

    /// As [`Self::find`], for a word that may be something other than an id.
    pub fn named_by(&self, word: &str) -> Option<Message> {
        if word.len() < MIN_ID_PREFIX {
            return None;
        }
        self.find(word).ok()
    }

    /// As [`Self::message`], but a missing message is an error.
    pub fn expect(&self, id: &Id) -> Result<Message> {
        self.message(id)?.ok_or_else(|| {
            NotFound.error(
                format!("no message has the id {id}"),
                "`msg log` lists recent mail",
            )
        })
    }

    /// A message or a notice, with the state of each recipient's copy.
    pub fn message(&self, id: &Id) -> Result<Option<Message>> {
        self.message_for(id, None)
    }

    /// As [`Self::message`]. If an event caused notices for several names, `reader` chooses among
    /// them.
    pub fn message_for(&self, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
        let Some((mut message, task)) = self.load(id, reader)? else {
            return Ok(None);
        };
        if let Some(task) = &task {
            message.retracted = task.state == TaskState::Cancelled
                && !assignments::is_of_earlier_try(&message, task);
        }

        for name in &message.to {
            let marks = self.current_marks(&message, name)?;
            let copy = self.describe_copy(&message, name, &marks, task.as_ref())?;

            // A retraction that a task's table has refused does not take the task from its holder.
            let is_still_owed = task.is_some() && copy.open;
            message.retracted |= marks.has(MarkKind::Retracted) && !is_still_owed;
            message.recipients.push(copy);
        }
        Ok(Some(message))
    }

    /// The marks on a copy, without the stalls that have ended.
    fn current_marks(&self, message: &Message, name: &Name) -> Result<Marks> {
        let sender = if message.by == Author::System {
            None
        } else {
            Some(&message.from)
        };
        let authors = [sender, message.forwarded_from.as_ref()];
        let mut marks = marks::on_copy(self, &message.id, name, authors)?;
        self.names().drop_ended_stalls(name, &mut marks)?;
        Ok(marks)
    }

    fn describe_copy(
        &self,
        message: &Message,
        name: &Name,
        marks: &Marks,
        task: Option<&Task>,
    ) -> Result<Recipient> {
        let mut copy = match task {
            Some(task) => tasks::describe_copy(task, message, name, marks),
            None => marks.recipient(name.clone(), message),
        };
        if message.is_unlanded && copy.status == Status::Pending {
            copy.withheld = true;
            copy.reason = Some("withheld unless the work lands".to_owned());
        }

        if let Some(lapsed) = status::lapsed(&copy, message, (self.now)()) {
            // A recipient on another machine may have got the message in time, unknown to us.
            let is_remote = self
                .names()
                .record(name)?
                .is_some_and(|record| record.remote);
            if !is_remote {
                return Ok(lapsed);
            }
        }
        Ok(copy)
    }

    /// The message, if it belongs in this name's inbox on this machine.
    pub fn find_for_inbox(&self, id: &Id, name: &Name) -> Result<Option<Message>> {
        let is_pending = self.is_pending(id, name)? == Some(true);
        let message = self.as_sent(id, Some(name))?;
        Ok(message.filter(|message| is_pending && message.belongs_here(name)))
    }

    /// Visits each of these deliveries that exists. A message is loaded only once for all of its
    /// deliveries that come in a row.
    pub fn for_each_delivery<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a (Id, Name)>,
        mut visit: impl FnMut(Delivery) -> Result<()>,
    ) -> Result<()> {
        let mut loaded: Option<Message> = None;
        for (id, name) in deliveries {
            // One event can cause a different notice for each name, so a notice is never reused.
            let is_reusable = loaded
                .as_ref()
                .is_some_and(|message| message.id == *id && message.by != Author::System);
            if !is_reusable {
                loaded = self.as_sent(id, Some(name))?;
            }

            if let Some(is_pending) = self.is_pending(id, name)?
                && let Some(message) = &loaded
            {
                let belongs_in_inbox = is_pending && message.belongs_here(name);
                visit(Delivery {
                    message,
                    name,
                    belongs_in_inbox,
                })?;
            }
        }
        Ok(())
    }

    /// Whether a delivery is pending, or `None` if there is no such delivery.
    fn is_pending(&self, id: &Id, name: &Name) -> Result<Option<bool>> {
        self.value(
            "SELECT pending FROM deliveries WHERE id = ? AND name = ?",
            (id, name),
        )
    }

    /// A message or a notice, without the state of its copies. If an event caused notices for
    /// several names, `reader` chooses among them.
    pub fn as_sent(&self, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
        let loaded = self.load(id, reader)?;
        Ok(loaded.map(|(message, _task)| message))
    }

    /// As [`Self::as_sent`], together with the task if the message is a request.
    fn load(&self, id: &Id, reader: Option<&Name>) -> Result<Option<(Message, Option<Task>)>> {
        let Some(Event {
            head,
            kind: EventKind::Sent(content),
            ..
        }) = self.event(id)?
        else {
            let notice = notices::load(self, id, reader)?;
            return Ok(notice.map(|notice| (notice, None)));
        };

        let answered_task = self.task_answered_by(&content)?;
        let person = content.owner.clone();
        let mut message = Message::new(id.clone(), &head, *content);
        let machine = self.names().machine_label(&head.machine)?;
        if let Some(task) = &answered_task {
            // The replay may not have counted the answer, if the task had moved on or the work came back.
            message.open |= !task.has_accepted(id) && !task.awaits_check_of(id);
            message.is_unlanded = task.unlanded_answers.contains(id);
            message.landed = task.landed_by(id);
        }
        message.machine = machine.label;
        message.remote = machine.is_remote;
        message.is_for_another_person =
            message.remote && !self.names().is_our_person(person.as_ref())?;
        self.attachments().fill_in_paths(&mut message);

        let task = match message.kind {
            MessageType::Request => self.tasks().get(id)?,
            _ => None,
        };
        if let Some(task) = &task {
            assignments::complete(self, &mut message, task)?;
        }
        Ok(Some((message, task)))
    }

    /// The task that a message was sent as the answer to, whether or not that answer counts.
    fn task_answered_by(&self, content: &Content) -> Result<Option<Task>> {
        match content.answers.first() {
            Some(answered) if answered.try_id.is_some() => self.tasks().get(&answered.id),
            _ => Ok(None),
        }
    }

    /// The first message that a sender sent under this key.
    pub fn find_by_key(&self, sender: &Name, key: &str) -> Result<Option<Message>> {
        let sql = "
            SELECT id FROM messages m INDEXED BY messages_by_key JOIN events e USING (seq)
            WHERE sender = ? AND key = ?
            ORDER BY m.clock, id LIMIT 1";
        match self.value(sql, (sender, key))? {
            Some(id) => Ok(Some(self.expect(&id)?)),
            None => Ok(None),
        }
    }

    /// The events that put each mark on a message, and the steps that follow from it, oldest first.
    pub fn trail(&self, id: &Id) -> Result<Vec<Event>> {
        let sql = "
            SELECT id FROM events
            WHERE id != ?1 AND id IN (
                SELECT event FROM marks WHERE id = ?1
                UNION SELECT event FROM steps WHERE about = ?1
                UNION SELECT id FROM assignments WHERE parent = ?1)
            ORDER BY +clock";
        self.events_by_id(&self.column(sql, [id])?)
    }

    /// The pending messages for names in a linked project, oldest first.
    pub fn pending_for_link(&self, project: &Name) -> Result<Vec<Id>> {
        let sql = "
            SELECT id FROM deliveries INDEXED BY deliveries_pending
            WHERE pending AND notice IS NULL AND name GLOB '*@' || ?
            GROUP BY id ORDER BY clock";
        self.column(sql, [project])
    }

    /// The copy that a machine has made in this project of another project's event.
    pub fn find_linked_copy(&self, origin: &Id, machine: &MachineId) -> Result<Option<Id>> {
        self.value(
            "SELECT id FROM copies WHERE origin = ? AND machine = ?",
            (origin, machine),
        )
    }

    /// The message id and recipient of every pending delivery.
    pub fn all_pending(&self) -> Result<Vec<(Id, Name)>> {
        let sql = "SELECT id, name FROM deliveries INDEXED BY deliveries_pending WHERE pending";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The requests and `--ack` mail that a name has yet to answer, shown or not, oldest first.
    pub fn open_for(&self, name: &Name) -> Result<Vec<Message>> {
        let mut messages = self.messages(self.open_ids(name)?)?;
        messages.retain(|message| message.copy_here(name).is_some_and(|copy| copy.open));
        Ok(messages)
    }

    /// The ids of the messages that may be open for a name, oldest first. Only a message itself
    /// shows that it has expired, or is for another person.
    pub fn open_ids(&self, name: &Name) -> Result<Vec<Id>> {
        let sql = "
            SELECT id FROM deliveries INDEXED BY deliveries_open
            WHERE open AND name = ?
            ORDER BY clock";
        self.column(sql, [name])
    }

    /// Every open copy, by name and then oldest first. No message body is loaded.
    pub fn open_copies(&self) -> Result<Vec<OpenCopy>> {
        let sql = "
            SELECT d.id,
                   d.name,
                   coalesce(t.released, m.time),
                   d.pending,
                   NOT machines.own,
                   t.resumed IS 1
            FROM deliveries d INDEXED BY deliveries_open
            JOIN messages m USING (seq)
            JOIN events e USING (seq)
            JOIN machines ON machines.id = e.machine
            LEFT JOIN assignments a ON a.id = d.id
            LEFT JOIN tasks t ON t.id = a.task
            WHERE d.open
            ORDER BY d.name, d.clock";
        self.rows(sql, [], |row| {
            Ok(OpenCopy {
                id: row.get(0)?,
                name: row.get(1)?,
                sent_at: row.get(2)?,
                is_pending: row.get(3)?,
                is_remote: row.get(4)?,
                is_resumed: row.get(5)?,
            })
        })
    }

    /// The recipient and id of each command and request that waits in an inbox, by name.
    pub fn pending_work(&self) -> Result<Vec<(Name, Id)>> {
        let sql = "
            SELECT d.name, d.id
            FROM deliveries d INDEXED BY deliveries_pending JOIN messages m USING (seq)
            WHERE d.pending AND m.type IN ('command', 'request')
            ORDER BY d.name";
        self.rows(sql, [], |row| row.try_into())
    }

    /// The status of a copy, if the copy is open. No message body is loaded.
    pub fn open_status(&self, id: &Id, name: &Name) -> Result<Option<Status>> {
        if !self.is_open(id, name)? {
            return Ok(None);
        }
        let marks = marks::on_copy(self, id, name, [None, None])?;
        Ok(Some(marks.receipts_and_stalls().status()))
    }

    /// How many `delivered` and `read` receipts a copy has, with those that were taken back.
    pub fn count_showings(&self, id: &Id, name: &Name) -> Result<u32> {
        let mut marks = marks::on_message(self, id)?;
        marks.retain(|mark| mark.name == *name);
        Ok(status::count_showings(&marks))
    }

    /// Whether a message's TTL has run out, or a newer status has replaced the name's copy.
    pub fn is_out_of_date(&self, id: &Id, name: &Name) -> Result<bool> {
        let Some(message) = self.as_sent(id, Some(name))? else {
            return Ok(false);
        };
        let marks = marks::on_copy(self, id, name, [None, None])?;
        Ok(Entry::of(&message).has_expired((self.now)()) || marks.has(MarkKind::Superseded))
    }

    /// Whether the name has read its copy on another machine, and no miss puts that in doubt.
    pub fn was_read_elsewhere(&self, id: &Id, name: &Name) -> Result<bool> {
        let sql = "
            SELECT 1 FROM marks m
            JOIN events e ON e.id = m.event
            JOIN machines ON machines.id = e.machine
            WHERE m.id = ?1 AND m.name = ?2 AND m.kind = 'read' AND NOT machines.own
              AND NOT EXISTS (SELECT 1 FROM marks WHERE id = ?1 AND name = ?2 AND kind = 'missed')";
        self.exists(sql, (id, name))
    }

    pub fn is_open(&self, id: &Id, name: &Name) -> Result<bool> {
        self.exists(
            "SELECT 1 FROM deliveries WHERE id = ? AND name = ? AND open",
            (id, name),
        )
    }

    /// When the sender was last told that this copy has stalled for this reason.
    pub fn last_stall(&self, id: &Id, name: &Name, why: Stall) -> Result<Option<StallReport>> {
        let sql = "SELECT event, time, detail FROM marks WHERE id = ? AND name = ? AND kind = ?";
        let kind = marks::kind_to_text(MarkKind::Stalled(why));
        self.row(sql, (id, name, kind), |row| {
            Ok(StallReport {
                event: row.get(0)?,
                time: row.get(1)?,
                detail: row.get(2)?,
            })
        })
    }

    /// Whether anyone has been shown the notice that a report of a stall led to.
    pub fn was_report_shown(&self, report: &Id) -> Result<bool> {
        let mut notice = report.clone();
        if let Some(event) = self.event(report)?
            && let EventKind::Stalled {
                part_of: Some(first_report),
                ..
            } = event.kind
        {
            notice = first_report;
        }
        self.exists("SELECT 1 FROM marks WHERE id = ?", [notice])
    }

    /// Whether an event is no newer than `cutoff`, and is pending for nobody.
    pub fn is_done_before(&self, id: &Id, cutoff: Time) -> Result<bool> {
        let sql = "
            SELECT 1 FROM events
            WHERE id = ?1 AND time <= ?2
              AND NOT EXISTS (SELECT 1 FROM deliveries WHERE id = ?1 AND pending)";
        self.exists(sql, (id, cutoff))
    }

    /// Every message of a thread, in clock order.
    pub fn thread(&self, root: &Id) -> Result<Vec<Message>> {
        self.messages(self.thread_ids(root)?)
    }

    /// The ids of a thread's messages, in clock order.
    pub fn thread_ids(&self, root: &Id) -> Result<Vec<Id>> {
        let sql = "
            SELECT id FROM (
                SELECT id, e.clock FROM messages m JOIN events e USING (seq) WHERE m.thread = ?1
                UNION
                SELECT id, clock FROM events WHERE id = ?1)
            ORDER BY clock, id";
        self.column(sql, [root])
    }

    /// The messages with these ids, in the same order. An id that names no message is skipped.
    pub fn messages(&self, ids: Vec<Id>) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for id in &ids {
            if let Some(message) = self.message(id)? {
                messages.push(message);
            }
        }
        Ok(messages)
    }

    fn names(&self) -> Names<&Index> {
        Names(self)
    }

    fn tasks(&self) -> Tasks<&Index> {
        Tasks(self)
    }
}
