//! The one way to take mail from an inbox. Hooks, commands, servers and the library all come through here.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::policy::forbidden;
use super::receipts::{self, Receipt};
use super::stalls;
use crate::context::FileContext;
use crate::context::MaybeDatabase;
use crate::files::Survive;
use crate::limits;
use crate::model::{Author, Entry, Id, Message, MessageType, Name, Signal, Stall, Time};
use crate::rules::inbox_state::InboxState;
use crate::rules::reminders::Timer;
use crate::rules::wake;
use crate::session::{allowance, inbox_state, pause};
use crate::store::{Alert, Lock, Showing};

/// One name's entries and state, under its lock. Nothing is recorded until it is closed.
pub struct OpenInbox<'a, C> {
    cx: &'a FileContext,
    /// The context that `cx` is part of. In `msg` it has the database.
    caller: &'a C,
    name: &'a Name,
    pub now: Time,
    pub state: InboxState,
    saved: InboxState,
    /// What waits, in the order of delivery.
    entries: Vec<Entry>,
    taken: Vec<(Receipt, Entry)>,
    /// What waits, but is being printed by some process.
    being_shown: Vec<Entry>,
    /// The ids of those, and of any repeats that are being printed.
    pub leased: HashSet<Id>,
}

/// Mail that is about to be printed, with no lock held. Other readers leave it alone meanwhile.
pub struct Handout<'a, C> {
    cx: &'a C,
    name: &'a Name,
    taken: Vec<(Receipt, Entry)>,
    /// The state before and after it was made.
    states: (InboxState, InboxState),
    /// Held until the receipts are spooled. An error if it or the state could not be saved.
    pub lease: Result<Option<Showing>>,
}

/// Runs `work` on the name's inbox. It must not print, or wait for anything but another lock.
pub fn open<'a, C: MaybeDatabase, T>(
    cx: &'a C,
    name: &'a Name,
    work: impl FnOnce(OpenInbox<'a, C>) -> Result<T>,
) -> Result<T> {
    cx.files()
        .store
        .locks
        .holding(Lock::Inbox(name), || work(load(cx, name)?))
}

/// As [`open`], or `None` if another process keeps the lock for longer than `wait`.
pub fn try_open<'a, C: MaybeDatabase, T>(
    cx: &'a C,
    name: &'a Name,
    wait: Duration,
    work: impl FnOnce(OpenInbox<'a, C>) -> Result<T>,
) -> Result<Option<T>> {
    cx.files()
        .store
        .locks
        .try_holding(Lock::Inbox(name), wait, || work(load(cx, name)?))
}

fn load<'a, C: MaybeDatabase>(caller: &'a C, name: &'a Name) -> Result<OpenInbox<'a, C>> {
    let cx = caller.files();
    let (now, state) = (cx.now(), inbox_state(cx, name)?);
    // In this order: a lease ends after its entries have gone, and an entry goes before its receipt leaves the spool.
    let (leased, entries) = (
        cx.store.showings.ids(name)?,
        cx.store.inboxes.entries(name)?,
    );
    let receipted = if entries.is_empty() {
        Default::default()
    } else {
        cx.store.spool.receipts_of(name)?
    };
    let (stale, entries): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| receipted.contains(&entry.id));
    // A process has died between spooling their receipts and removing them.
    cx.store.inboxes.remove(name, &stale)?;
    let (being_shown, entries): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| leased.contains(&entry.id));
    let (expired, entries): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| entry.has_expired(now));
    // One receipt's worth at a time keeps a hook quick, however much has expired.
    let taken = expired
        .into_iter()
        .take(limits::RECEIPT_IDS)
        .map(|entry| (Receipt::Expired, entry))
        .collect();
    Ok(OpenInbox {
        cx,
        caller,
        name,
        now,
        saved: state.clone(),
        state,
        entries,
        being_shown,
        leased,
        taken,
    })
}

impl<'a, C: MaybeDatabase> OpenInbox<'a, C> {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// `None` if it was withdrawn meanwhile, or the policy refuses it. Then it is no longer among the entries.
    pub fn read(&mut self, entry: &Entry) -> Result<Option<Message>> {
        let Some(message) = self.cx.store.inboxes.read(self.name, entry)? else {
            self.entries.retain(|other| other.id != entry.id);
            return Ok(None);
        };
        Ok(self.admits(&message)?.then_some(message))
    }

    /// Whether the policy allows a message. If not, it is no longer among the entries.
    pub fn admits(&mut self, message: &Message) -> Result<bool> {
        let why = forbidden(
            self.caller,
            &message.from,
            message.by,
            message.kind,
            self.name,
        )?;
        Ok(why
            .map(|why| self.add_receipt(&message.id, Receipt::Failed(why)))
            .is_none())
    }

    /// Whether a message waits here, even if it is being printed.
    pub fn has(&self, id: &Id) -> bool {
        self.entries
            .iter()
            .chain(&self.being_shown)
            .any(|entry| entry.id == *id)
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
        let stays_open = message.kind == MessageType::Request
            || (message.ack_required && receipt != Receipt::Acked);
        if stays_open && !self.name.is_human() {
            self.state.owed.start(message, self.now);
        }
        self.add_receipt(&message.id, receipt);
    }

    fn add_receipt(&mut self, id: &Id, receipt: Receipt) {
        for list in [&mut self.entries, &mut self.being_shown] {
            if let Some(at) = list.iter().position(|entry| entry.id == *id) {
                return self.taken.push((receipt, list.remove(at)));
            }
        }
    }

    /// Applies the pauses and resumes that wait, and ends a pause that has been retracted.
    /// A pause is thereby delivered. A resume stays in the inbox, since it is what wakes the session.
    pub fn apply_pauses(&mut self) -> Result<()> {
        let (mut has_ended, mut switches) = (false, pause::spooled(self.cx, self.name)?);
        let waiting: Vec<Entry> = self
            .entries
            .iter()
            .chain(&self.being_shown)
            .filter(|it| it.signal.is_some())
            .cloned()
            .collect();
        for entry in &waiting {
            switches.extend(self.read(entry)?);
        }
        switches.retain(|it| it.signal.is_some_and(Signal::is_switch));
        switches.sort_by(|a, b| (a.clock, &a.id).cmp(&(b.clock, &b.id)));
        for signal in switches {
            has_ended |= self.state.pause.apply(&signal, self.now);
            if signal.signal == Some(Signal::Pause) {
                let is_over = signal.until.is_some_and(|until| until <= self.now);
                self.add_receipt(
                    &signal.id,
                    if is_over {
                        Receipt::Expired
                    } else {
                        Receipt::Delivered
                    },
                );
            }
        }
        // A retraction comes with a notice, so the index is needed only when a notice waits.
        if let Some(pause) = self.state.pause.current().filter(|_| {
            self.entries
                .iter()
                .chain(&self.being_shown)
                .any(|it| it.by == Author::System)
        }) && self
            .caller
            .with_database()?
            .db
            .messages()?
            .message(&pause.id)?
            .is_some_and(|signal| signal.retracted)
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
    pub fn review_owed(&mut self, timer: Timer) -> Result<()> {
        let (cx, name, mut open) = (self.caller.with_database()?, self.name, Vec::new());
        for id in self.state.owed.ids() {
            open.extend(
                cx.db
                    .messages()?
                    .open_status(id, name)?
                    .map(|status| (id.clone(), status)),
            );
        }
        self.state
            .owed
            .review(&open, timer)
            .iter()
            .try_for_each(|id| stalls::escalate(cx, name, id))
    }

    /// Whether the mail that waits may start or continue a turn. A person's mail costs no budget.
    pub fn may_wake(&self) -> bool {
        self.has_mail_from_a_person() || self.state.budget.has_wake(allowance(self.cx), self.now)
    }

    fn has_mail_from_a_person(&self) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.by == Author::Person && wake::is_worth_a_turn(entry))
    }

    /// As [`Self::may_wake`], and pays for it. If it may not, the senders and the person are told.
    pub fn spend_wake(&mut self) -> Result<bool> {
        if self.has_mail_from_a_person() || self.state.budget.spend(allowance(self.cx), self.now) {
            return Ok(true);
        }
        let name = self.name;
        let waiting: Vec<Entry> = self
            .entries
            .iter()
            .filter(|it| wake::is_worth_a_turn(it))
            .take(20)
            .cloned()
            .collect();
        let ids = waiting.iter().map(|entry| entry.id.clone()).collect();
        let held = self.state.budget.hold(ids, allowance(self.cx), self.now);
        for entry in waiting
            .iter()
            .filter(|entry| held.newly_held.contains(&entry.id) && entry.by != Author::System)
        {
            if self.read(entry)?.is_some() {
                stalls::report(self.caller.with_database()?, name, &entry.id, Stall::Held)?;
            }
        }
        if held.alerts_person {
            let text = format!(
                "{name} has used up its wake budget, so its mail is held. Any prompt of yours refills it."
            );
            self.cx.store.alerts.raise(
                &format!("held-{name}"),
                &Alert {
                    text,
                    message: None,
                },
            )?;
        }
        Ok(false)
    }

    /// Keeps other readers off these messages while they are printed.
    pub fn lease<'i>(&self, ids: impl IntoIterator<Item = &'i Id>) -> Result<Option<Showing>> {
        self.cx.store.showings.start(self.name, ids)
    }

    /// Comes before the receipts, so that a pause never leaves the inbox without being in the state.
    fn save_state(&self) -> Result<()> {
        let survive = if self.state.pause.current().is_some() {
            Survive::PowerCut
        } else {
            Survive::Kill
        };
        if self.state == self.saved {
            Ok(())
        } else {
            self.cx
                .store
                .inboxes
                .save_state(self.name, &self.state, survive)
        }
    }

    /// Saves the state, and records what was taken. For mail that has been printed, or needs no printing.
    pub fn close(self, by: Author) -> Result<()> {
        self.save_state()
            .and_then(|()| receipts::record(self.cx, self.name, by, self.taken))
    }

    /// Saves the state, and leaves what was taken, with the `repeats`, to be printed. Dying before
    /// [`Handout::confirm`] repeats a message instead of losing it.
    pub fn hand_out(self, repeats: &[Id]) -> Handout<'a, C> {
        let lease = self
            .save_state()
            .and_then(|()| self.lease(self.taken.iter().map(|(_, it)| &it.id).chain(repeats)));
        Handout {
            cx: self.caller,
            name: self.name,
            taken: self.taken,
            states: (self.saved, self.state),
            lease,
        }
    }
}

impl<C: MaybeDatabase> Handout<'_, C> {
    /// Records the receipts, once the mail has left this process.
    pub fn confirm(self, repeats: &[Id]) -> Result<()> {
        receipts::record(self.cx.files(), self.name, Author::Agent, self.taken)?;
        if !repeats.is_empty() {
            open(self.cx, self.name, |mut inbox| {
                inbox.state.offers.retain_missed(|id| !repeats.contains(id));
                inbox.close(Author::Agent)
            })?;
        }
        self.lease.map(drop)
    }

    /// Puts the state back, since nothing was printed.
    pub fn withdraw(self) -> Result<()> {
        open(self.cx, self.name, |mut inbox| {
            if inbox.state == self.states.1 {
                inbox.state = self.states.0;
            }
            inbox.close(Author::Agent)
        })
    }
}
