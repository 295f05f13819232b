//! Fetching mail by asking for it. It shares one read state with the hooks.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::{Actor, OpenInbox, Receipt};
use crate::context::Context;
use crate::files::Survive;
use crate::limits;
use crate::model::Filter;
use crate::model::{Author, EventKind, Id, Message, Name, Status, Time};
use crate::store::Wait;
use crate::store::database::settle;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taking {
    Peek,
    Read,
    Ack,
}

type Work<'a> = Box<dyn FnOnce(Vec<OpenInbox>) -> Result<usize> + 'a>;

impl Context {
    /// Hands what is pending to `show`, and marks it only if `show` succeeds. Returns how many.
    pub fn receive(
        &self,
        actor: &Actor,
        filter: &Filter,
        taking: Taking,
        show: impl FnOnce(&[Message]) -> Result<()>,
    ) -> Result<usize> {
        settle::refresh(&self.store)?;
        let work: Work = Box::new(|mut trays| {
            let mut found: Vec<(usize, Message)> = Vec::new();
            for (at, tray) in trays.iter_mut().enumerate() {
                let start = found.len();
                for entry in tray.entries.clone() {
                    if filter.limit.is_some_and(|limit| found.len() - start >= limit) {
                        break;
                    }
                    if tray.read(&entry)?.is_some_and(|message| filter.accepts(&message)) {
                        found.extend(self.store.messages()?.message(&entry.id)?.map(|message| (at, message)));
                    }
                }
            }
            found.sort_by_key(|(_, message)| (Reverse(message.priority), message.clock, message.id.clone()));
            let mut messages: Vec<Message> = found.iter().map(|(_, message)| message.clone()).collect();
            messages.dedup_by(|a, b| a.id == b.id);
            messages.truncate(filter.limit.unwrap_or(usize::MAX));
            show(&messages)?;
            if taking != Taking::Peek {
                let receipt = if taking == Taking::Ack { Receipt::Acked } else { Receipt::Read };
                let shown: HashSet<&Id> = messages.iter().map(|message| &message.id).collect();
                for (at, message) in found.iter().filter(|(_, message)| shown.contains(&message.id)) {
                    trays[*at].take_by_hand(message, receipt.clone(), actor)?;
                }
                trays.into_iter().try_for_each(|tray| tray.close(actor.by))?;
            }
            Ok(messages.len())
        });
        let count = self.with_trays(&actor.inboxes(), Vec::new(), work)?;
        self.commit_receipts();
        Ok(count)
    }

    /// Records that the actor has been shown these messages, where it is a recipient.
    pub fn mark_read(&self, actor: &Actor, messages: &[Message]) -> Result<()> {
        for name in actor.inboxes() {
            let with = |status| -> Vec<&Message> {
                let has_status = |message: &&Message| message.copy_here(&name).is_some_and(|it| it.status == status);
                messages.iter().filter(has_status).collect()
            };
            let (pending, delivered) = (with(Status::Pending), with(Status::Delivered));
            if pending.is_empty() && delivered.is_empty() {
                continue;
            }
            // `msg inbox --watch` may be waiting to print to our caller. Unmarked mail is only shown again.
            self.with_tray(&name, Wait::For(Duration::from_secs(5)), |mut tray| {
                for message in pending {
                    if tray.first(|entry| entry.id == message.id)?.is_some() {
                        tray.take_by_hand(message, Receipt::Read, actor)?;
                    }
                }
                for group in delivered.chunks(limits::RECEIPT_IDS) {
                    let ids = group.iter().map(|message| message.id.clone()).collect();
                    self.store.spool.add(&self.sign_next(&name, actor.by, EventKind::Read { ids })?, Survive::Kill)?;
                }
                tray.close(actor.by)
            })?;
        }
        self.commit_receipts();
        Ok(())
    }

    /// How much waits for the actor.
    pub fn unread(&self, actor: &Actor) -> Result<usize> {
        actor.inboxes().iter().map(|name| self.pending(name)).sum()
    }

    pub fn pending(&self, name: &Name) -> Result<usize> {
        let now = Time::now();
        Ok(self.store.inboxes.entries(name)?.iter().filter(|entry| !entry.has_expired(now)).count())
    }

    /// Whether this command may be a subagent's, whose environment is the same as its parent's.
    pub fn may_be_subagent(&self, actor: &Actor) -> bool {
        actor
            .session
            .as_ref()
            .is_some_and(|it| it.name == actor.name && self.store.sessions.has_subagent_in_shell(&it.id))
    }

    /// Records, for the names that live here, what the policy refuses. Their senders then see it
    /// without waiting for a session.
    pub fn screen_inboxes(&self) -> Result<()> {
        for name in self.store.inboxes.names()? {
            if self.store.names()?.record(&name)?.is_some_and(|name_record| !name_record.remote) {
                self.with_tray(&name, Wait::NONE, |mut tray| {
                    tray.entries.clone().iter().try_for_each(|entry| tray.read(entry).map(drop))?;
                    tray.close(Author::Agent)
                })?;
            }
        }
        settle::refresh(&self.store)
    }

    /// The mail has been shown and its receipts are spooled, so a failure here changes nothing for the reader.
    fn commit_receipts(&self) {
        if let Err(error) = settle::refresh(&self.store) {
            self.store.failures.log("receipts", &format!("{error:#}"));
        }
    }

    /// Locks each name's tray in turn, and runs `work` on them all.
    fn with_trays(&self, names: &[Name], held: Vec<OpenInbox>, work: Work) -> Result<usize> {
        let Some((name, rest)) = names.split_first() else { return work(held) };
        let next = |tray: OpenInbox| self.with_trays(rest, held.into_iter().chain([tray]).collect(), work);
        self.with_tray(name, Wait::Forever, next)?.context("the inbox's lock was not granted")
    }
}

impl OpenInbox<'_> {
    /// A pause that a session reads for itself binds it all the same. Only sessions are reminded.
    fn take_by_hand(&mut self, message: &Message, receipt: Receipt, actor: &Actor) -> Result<()> {
        let is_session = actor.session.as_ref().is_some_and(|session| session.name == *self.name);
        if message.signal.is_some() && (is_session || self.desk.paused.is_some()) {
            self.obey()?;
        }
        self.take(message, receipt);
        if !is_session {
            self.desk.owed.retain(|owed| owed.brief.id != message.id);
        }
        Ok(())
    }
}
