//! One name's inbox and desk, under their lock. Hooks and commands take mail through this alone.

use anyhow::Result;

use super::desk::{Halt, InboxState, Owed};
use crate::context::Context;
use crate::files::Survive;
use crate::limits;
use crate::model::Entry;
use crate::model::{Author, EventKind, Id, Message, MessageType, Name, Signal, Time, highest_followed_clock};
use crate::store::{Lock, Wait};

#[derive(Clone, Debug, PartialEq)]
pub enum Receipt {
    Delivered,
    Read,
    Acked,
    Expired,
    Failed(String),
}

pub struct OpenInbox<'a> {
    pub cx: &'a Context,
    pub name: &'a Name,
    pub now: Time,
    pub desk: InboxState,
    /// What waits, in the order of delivery.
    pub entries: Vec<Entry>,
    saved: InboxState,
    done: Vec<(Receipt, Entry)>,
    /// Receipted already, by a process that died before it could remove them.
    stale: Vec<Entry>,
}

impl Context {
    /// Runs `work` on the name's tray. Nothing is recorded unless `work` closes it.
    pub fn with_tray<T>(
        &self,
        name: &Name,
        patience: Wait,
        work: impl FnOnce(OpenInbox) -> Result<T>,
    ) -> Result<Option<T>> {
        self.store.locks.try_holding(Lock::Inbox(name), patience, || {
            let (now, desk) = (Time::now(), self.desk(name)?);
            // In this order: a committer removes an entry before it takes the receipt from the spool.
            let entries = self.store.inboxes.entries(name)?;
            let receipted = if entries.is_empty() { Default::default() } else { self.store.spool.receipts_of(name)? };
            let (stale, entries): (Vec<_>, Vec<_>) =
                entries.into_iter().partition(|entry| receipted.contains(&entry.id));
            let (expired, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.has_expired(now));
            // One receipt's worth at a time keeps a hook quick, however much has expired.
            let done = expired.into_iter().take(limits::RECEIPT_IDS).map(|entry| (Receipt::Expired, entry)).collect();
            work(OpenInbox { cx: self, name, now, saved: desk.clone(), desk, entries, done, stale })
        })
    }
}

impl OpenInbox<'_> {
    /// `None` if it was withdrawn meanwhile, or the policy refuses it. Then it has left the tray.
    pub fn read(&mut self, entry: &Entry) -> Result<Option<Message>> {
        let Some(message) = self.cx.store.inboxes.read(self.name, entry)? else {
            self.entries.retain(|other| other.id != entry.id);
            return Ok(None);
        };
        match self.cx.forbids(&message.from, message.by, message.kind, self.name)? {
            Some(why) => self.finish(entry, Receipt::Failed(why)),
            None => return Ok(Some(message)),
        }
        Ok(None)
    }

    /// The first message that fits and would be delivered.
    pub fn first(&mut self, fits: impl Fn(&Entry) -> bool) -> Result<Option<Message>> {
        while let Some(entry) = self.entries.iter().find(|entry| fits(entry)).cloned() {
            if let Some(message) = self.read(&entry)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Notes that a message is being shown. It counts once the tray is closed.
    pub fn take(&mut self, message: &Message, receipt: Receipt) {
        let is_acked = receipt == Receipt::Acked;
        if let Some(entry) = self.entries.iter().find(|entry| entry.id == message.id).cloned() {
            self.finish(&entry, receipt);
        }
        if message.wants_response() && !is_acked && !self.name.is_human() {
            self.owe(message);
        }
    }

    /// Starts, or starts again, the reminders for a message.
    pub fn owe(&mut self, message: &Message) {
        /// An agent that far behind is not helped by more reminders.
        const MOST_OWED: usize = 100;
        self.desk.owed.retain(|owed| owed.brief.id != message.id);
        if self.desk.owed.len() < MOST_OWED {
            let nudged = message.kind != MessageType::Request;
            self.desk.owed.push(Owed { brief: message.brief(), shown: self.now, reminders: Some(0), nudged });
        }
    }

    fn finish(&mut self, entry: &Entry, receipt: Receipt) {
        if let Some(at) = self.entries.iter().position(|other| other.id == entry.id) {
            self.done.push((receipt, self.entries.remove(at)));
        }
    }

    /// Applies the pauses and resumes that wait, in the order in which they were sent.
    /// A pause is thereby delivered. A resume stays, since it is what wakes the session.
    /// Retracting a pause ends it too.
    pub fn obey(&mut self) -> Result<()> {
        let is_switch = |entry: &&Entry| matches!(entry.signal, Some(Signal::Pause | Signal::Resume));
        let mut signals: Vec<Entry> = self.entries.iter().filter(is_switch).cloned().collect();
        signals.sort_by(|a, b| (a.clock, &a.id).cmp(&(b.clock, &b.id)));
        for entry in signals {
            let Some(signal) = self.read(&entry)? else { continue };
            let is_pause = entry.signal == Some(Signal::Pause);
            if entry.clock >= self.desk.signal_clock {
                if !is_pause && self.desk.paused.is_some() {
                    // Whatever else the budget holds back, it must not keep an agent paused.
                    self.grant_wake();
                }
                if entry.clock < highest_followed_clock(self.now) {
                    self.desk.signal_clock = entry.clock;
                }
                self.desk.paused = is_pause.then(|| Halt { signal: signal.brief() });
            }
            if is_pause {
                self.finish(&entry, Receipt::Delivered);
            }
        }
        // A retraction comes with a notice, so the index is opened only when one waits.
        if let Some(pause) =
            self.desk.paused.as_ref().filter(|_| self.entries.iter().any(|entry| entry.by == Author::System))
            && self.cx.store.messages()?.message(&pause.signal.id)?.is_some_and(|signal| signal.retracted)
        {
            self.desk.paused = None;
            self.grant_wake();
        }
        Ok(())
    }

    /// Records what was taken. Call it after the mail is printed and flushed: dying before
    /// this point repeats a message instead of losing it.
    pub fn close(mut self, by: Author) -> Result<()> {
        let store = &self.cx.store;
        self.done.sort_by_key(|(receipt, _)| format!("{receipt:?}"));
        for group in self.done.chunk_by(|a, b| a.0 == b.0).flat_map(|group| group.chunks(limits::RECEIPT_IDS)) {
            let ids: Vec<Id> = group.iter().map(|(_, entry)| entry.id.clone()).collect();
            let after = group.iter().map(|(_, entry)| entry.clock).max().unwrap_or(0);
            let (what, survive) = match group[0].0.clone() {
                Receipt::Delivered => (EventKind::Delivered { ids }, Survive::Kill),
                Receipt::Read => (EventKind::Read { ids }, Survive::Kill),
                Receipt::Acked => (EventKind::Acked { ids }, Survive::PowerCut),
                Receipt::Expired => (EventKind::Expired { ids }, Survive::Kill),
                Receipt::Failed(reason) => (EventKind::Failed { ids, reason }, Survive::Kill),
            };
            store.spool.add(&self.cx.sign(self.name, by, Time::now(), after, what)?, survive)?;
        }
        if self.desk != self.saved {
            self.cx.save_desk(self.name, &self.desk)?;
        }
        store.inboxes.remove(self.name, self.done.iter().map(|(_, entry)| entry).chain(&self.stale))
    }
}
