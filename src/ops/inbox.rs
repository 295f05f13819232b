//! The one way to take mail from an inbox. Hooks, commands, servers and the library all come through here.

use anyhow::Result;

use super::forward_chain::report_stall;
use super::{AnyContext, Context, Light};
use crate::files::{self, Survive};
use crate::model::{Author, Entry, EventKind, Id, Message, MessageType, Name, Signal, Stall, Status, Time};
use crate::rules::budget::Allowance;
use crate::rules::inbox_state::InboxState;
use crate::rules::reminders::Timer;
use crate::rules::{pause, policy, wake};
use crate::store::{Alert, Lock, Wait};
use crate::{limits, text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Receipt {
    Acked,
    Delivered,
    Expired,
    Failed(String),
    Read,
}

/// One name's entries and state, under its lock. Nothing is recorded until it is closed.
pub struct OpenInbox<'a, C> {
    cx: &'a C,
    name: &'a Name,
    pub now: Time,
    pub state: InboxState,
    saved: InboxState,
    /// What waits, in the order of delivery.
    entries: Vec<Entry>,
    taken: Vec<(Receipt, Entry)>,
    /// These have a receipt already, from a process that died before it could remove them.
    stale: Vec<Entry>,
}

/// Runs `work` on the name's inbox. `None` if another process keeps its lock for too long.
pub fn open<C: AnyContext, T>(
    cx: &C,
    name: &Name,
    wait: Wait,
    work: impl FnOnce(OpenInbox<C>) -> Result<T>,
) -> Result<Option<T>> {
    cx.store.locks.try_holding(Lock::Inbox(name), wait, || {
        let (now, state) = (cx.now(), state(cx, name)?);
        // Entries before receipts: a committer removes an entry before it takes its receipt from the spool.
        let entries = cx.store.inboxes.entries(name)?;
        let receipted = if entries.is_empty() { Default::default() } else { cx.store.spool.receipts_of(name)? };
        let (stale, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| receipted.contains(&entry.id));
        let (expired, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.has_expired(now));
        // One receipt's worth at a time keeps a hook quick, however much has expired.
        let taken = expired.into_iter().take(limits::RECEIPT_IDS).map(|entry| (Receipt::Expired, entry)).collect();
        work(OpenInbox { cx, name, now, saved: state.clone(), state, entries, taken, stale })
    })
}

/// The name's state as it was last saved. It takes no lock.
pub fn state(cx: &Light, name: &Name) -> Result<InboxState> {
    cx.store.inboxes.state(name)
}

pub fn is_paused(cx: &Light, name: &Name) -> Result<bool> {
    Ok(state(cx, name)?.pause.is_paused_after(&cx.store.inboxes.signals(name)?, cx.now()))
}

/// How many messages wait for the name.
pub fn pending(cx: &Light, name: &Name) -> Result<usize> {
    let now = cx.now();
    Ok(cx.store.inboxes.entries(name)?.iter().filter(|entry| !entry.has_expired(now)).count())
}

/// The requests that a name has been shown and has yet to answer.
pub fn still_owed(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let mut open = cx.db.messages()?.open_for(name)?;
    open.retain(|message| message.recipient(name).is_some_and(|it| it.status != Status::Pending));
    Ok(open)
}

/// Why the policy forbids a message, if it does.
pub fn forbidden(
    cx: &impl AnyContext,
    from: &Name,
    by: Author,
    kind: MessageType,
    to: &Name,
) -> Result<Option<String>> {
    if !policy::applies(cx.settings(), by, to) {
        return Ok(None);
    }
    let names = cx.full()?.db.names()?;
    let with_role = |name| anyhow::Ok((name, names.record(name)?.and_then(|it| it.joined).unwrap_or_default()));
    Ok(policy::objection(
        cx.settings(),
        kind,
        [with_role(from)?, with_role(to)?],
        cx.store.sessions.holder(to)?.is_some(),
    ))
}

/// A person's prompt refills every budget in the clone.
pub fn note_person_prompt(cx: &Light) -> Result<()> {
    files::mark(&cx.store.local("prompted"), b".")
}

pub fn allowance(cx: &Light) -> Allowance {
    let last_prompt = files::modified(&cx.store.local("prompted")).map(Time::at).unwrap_or_default();
    Allowance { size: cx.settings().wake_budget, refill: cx.settings().wake_refill, last_prompt }
}

pub fn timer(cx: &Light) -> Timer {
    Timer { after: cx.settings().escalate_after, now: cx.now() }
}

impl<C: AnyContext> OpenInbox<'_, C> {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// `None` if it was withdrawn meanwhile, or the policy refuses it. Then it is no longer among the entries.
    pub fn read(&mut self, entry: &Entry) -> Result<Option<Message>> {
        let Some(message) = self.cx.store.inboxes.read(self.name, entry)? else {
            self.entries.retain(|other| other.id != entry.id);
            return Ok(None);
        };
        let Some(why) = forbidden(self.cx, &message.from, message.by, message.kind, self.name)? else {
            return Ok(Some(message));
        };
        self.add_receipt(&entry.id, Receipt::Failed(why));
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

    /// Notes that a message is being shown.
    pub fn take(&mut self, message: &Message, receipt: Receipt) {
        if message.wants_response() && receipt != Receipt::Acked && !self.name.is_human() {
            self.state.owed.start(message, self.now);
        }
        self.add_receipt(&message.id, receipt);
    }

    fn add_receipt(&mut self, id: &Id, receipt: Receipt) {
        if let Some(at) = self.entries.iter().position(|entry| entry.id == *id) {
            self.taken.push((receipt, self.entries.remove(at)));
        }
    }

    /// Applies the pauses and resumes that wait, and ends a pause that has been retracted.
    /// A pause is thereby delivered. A resume stays in the inbox, since it is what wakes the session.
    pub fn apply_pauses(&mut self) -> Result<()> {
        let mut has_ended = false;
        for entry in pause::switches(&self.entries) {
            let Some(signal) = self.read(&entry)? else { continue };
            has_ended |= self.state.pause.apply(&signal, self.now);
            if entry.signal == Some(Signal::Pause) {
                self.add_receipt(&entry.id, Receipt::Delivered);
            }
        }
        // A retraction comes with a notice, so the index is needed only when a notice waits.
        if let Some(pause) =
            self.state.pause.current().filter(|_| self.entries.iter().any(|it| it.by == Author::System))
            && self.cx.full()?.db.messages()?.message(&pause.id)?.is_some_and(|signal| signal.retracted)
        {
            self.state.pause.end_pause();
            has_ended = true;
        }
        if has_ended {
            self.state.budget.grant(allowance(self.cx), self.now);
        }
        Ok(())
    }

    /// Forgets what has been answered, and reports what has had all its reminders.
    pub fn review_owed(&mut self) -> Result<()> {
        let (cx, name) = (self.cx.full()?, self.name);
        let messages = cx.db.messages()?.messages(self.state.owed.ids().cloned().collect())?;
        let open_copy = |it: &Message| Some((it.id.clone(), it.recipient(name).filter(|copy| copy.open)?.clone()));
        let unanswered = self.state.owed.review(&messages.iter().filter_map(open_copy).collect::<Vec<_>>(), timer(cx));
        for message in messages.into_iter().filter(|message| unanswered.contains(&message.id)) {
            report_stall(cx, name, &message, Stall::Unanswered)?;
            let (id, gist) = (message.id.short(), text::line(&message.gist(), 80));
            let (key, text) = (
                format!("unanswered-{id}-{name}"),
                format!("{name} has not answered {id} from {}: {gist}", message.from),
            );
            cx.store.alerts.raise(&key, &Alert { text, message: Some(message) })?;
        }
        Ok(())
    }

    /// Whether the mail that waits may start or continue a turn. A person's mail costs no budget.
    pub fn may_wake(&self) -> bool {
        self.has_mail_from_a_person() || self.state.budget.has_wake(allowance(self.cx), self.now)
    }

    fn has_mail_from_a_person(&self) -> bool {
        self.entries.iter().any(|entry| entry.by == Author::Person && wake::is_worth_a_turn(entry))
    }

    /// As [`Self::may_wake`], and pays for it. If it may not, the senders and the person are told.
    pub fn spend_wake(&mut self) -> Result<bool> {
        if self.has_mail_from_a_person() || self.state.budget.spend(allowance(self.cx), self.now) {
            return Ok(true);
        }
        let name = self.name;
        let waiting: Vec<Entry> =
            self.entries.iter().filter(|it| wake::is_worth_a_turn(it)).take(20).cloned().collect();
        let ids = waiting.iter().map(|entry| entry.id.clone()).collect();
        let (newly_held, alerts) = self.state.budget.hold(ids, allowance(self.cx), self.now);
        for entry in waiting.iter().filter(|entry| newly_held.contains(&entry.id) && entry.by != Author::System) {
            if let Some(message) = self.read(entry)? {
                report_stall(self.cx.full()?, name, &message, Stall::Held)?;
            }
        }
        if alerts {
            let text =
                format!("{name} has used up its wake budget, so its mail is held. Any prompt of yours refills it.");
            self.cx.store.alerts.raise(&format!("held-{name}"), &Alert { text, message: None })?;
        }
        Ok(false)
    }

    /// Records what was taken. Call it after the mail is printed and flushed: dying before
    /// this point repeats a message instead of losing it.
    pub fn close(mut self, by: Author) -> Result<()> {
        let store = &self.cx.store;
        self.taken.sort_by(|a, b| a.0.cmp(&b.0));
        for group in self.taken.chunk_by(|a, b| a.0 == b.0).flat_map(|group| group.chunks(limits::RECEIPT_IDS)) {
            let ids: Vec<Id> = group.iter().map(|(_, entry)| entry.id.clone()).collect();
            let after = group.iter().map(|(_, entry)| entry.clock).max().unwrap_or(0);
            let (kind, survive) = match group[0].0.clone() {
                Receipt::Delivered => (EventKind::Delivered { ids }, Survive::Kill),
                Receipt::Read => (EventKind::Read { ids }, Survive::Kill),
                Receipt::Acked => (EventKind::Acked { ids }, Survive::PowerCut),
                Receipt::Expired => (EventKind::Expired { ids }, Survive::Kill),
                Receipt::Failed(reason) => (EventKind::Failed { ids, reason }, Survive::Kill),
            };
            store.spool.add(&self.cx.sign(self.name, by, self.cx.now(), after, kind)?, survive)?;
        }
        if self.state != self.saved {
            store.inboxes.save_state(self.name, &self.state)?;
        }
        store.inboxes.remove(self.name, self.taken.iter().map(|(_, entry)| entry).chain(&self.stale))
    }
}
