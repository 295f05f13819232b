//! The one way to take mail from an inbox, for hooks, commands, servers and the library.
//!
//! A reader gets an [`OpenInbox`] under the inbox's lock, takes messages, and changes the name's
//! state. If there is nothing left to print, it closes the inbox. Otherwise it turns the inbox into
//! a [`PrintJob`], prints with no lock held, and then confirms or withdraws that job. An inbox
//! that is simply dropped marks nothing, and saves no state.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::entries::Entries;
use super::policy::policy_objection;
use super::receipts::{self, Receipt, TakenEntry};
use super::stalls;
use crate::context::{FileContext, MaybeDatabase};
use crate::files::Survive;
use crate::model::{
    Author, Entry, Id, Message, MessageType, Name, OutageCause, Signal, Stall, Time,
};
use crate::rules::inbox_state::InboxState;
use crate::rules::reminders::{OpenMessage, Timer};
use crate::rules::wake;
use crate::session::{inbox_state, pause, wake_allowance};
use crate::store::{Lease, Lock};

/// When a spent budget holds mail back, the senders of at most this many messages are told.
const MAX_HELD_REPORTS: usize = 20;

/// Runs `work` on the name's inbox. Since `work` holds the inbox's lock, it must not print, or wait
/// for anything but another lock.
pub fn open<'a, C: MaybeDatabase, T>(
    cx: &'a C,
    name: &'a Name,
    work: impl FnOnce(OpenInbox<'a, C>) -> Result<T>,
) -> Result<T> {
    let locks = &cx.files().store.locks;
    locks.with_lock(Lock::Inbox(name), || work(OpenInbox::load(cx, name)?))
}

/// As [`open`], but returns `None` if another process keeps the lock for longer than `wait`.
pub fn try_open<'a, C: MaybeDatabase, T>(
    cx: &'a C,
    name: &'a Name,
    wait: Duration,
    work: impl FnOnce(OpenInbox<'a, C>) -> Result<T>,
) -> Result<Option<T>> {
    let locks = &cx.files().store.locks;
    locks.try_with_lock(Lock::Inbox(name), wait, || work(OpenInbox::load(cx, name)?))
}

/// One name's entries and state, under the inbox's lock.
pub struct OpenInbox<'a, C> {
    /// The caller's context. In `msg` it has the database, and in `hook-prompt` it does not.
    cx: &'a C,
    files: &'a FileContext,
    name: &'a Name,
    pub now: Time,
    pub state: InboxState,
    /// The state as it was when the inbox was opened.
    original_state: InboxState,
    entries: Entries,
    /// The messages that some process is printing, including those that it prints as repeats.
    pub leased: HashSet<Id>,
}

impl<'a, C: MaybeDatabase> OpenInbox<'a, C> {
    fn load(cx: &'a C, name: &'a Name) -> Result<Self> {
        let files = cx.files();
        let now = files.now();
        let state = inbox_state(files, name)?;

        // A lease ends only after its entries have been removed, so the leases are read first.
        let leased = files.store.leases.ids(name)?;
        let entries = Entries::load(files, name, &leased, now)?;

        Ok(Self {
            cx,
            files,
            name,
            now,
            original_state: state.clone(),
            state,
            entries,
            leased,
        })
    }

    pub(super) fn name(&self) -> &'a Name {
        self.name
    }

    /// The entries that this reader may deliver, in the order of delivery.
    pub fn entries(&self) -> &[Entry] {
        &self.entries.available
    }

    /// Whether a message waits here, even if some process is printing it.
    pub fn has(&self, id: &Id) -> bool {
        self.entries.pending().any(|entry| entry.id == *id)
    }

    /// For a hook: leaves alone the mail whose repeats are used up. Whoever asks for mail still gets it.
    pub fn hold_back_missed(&mut self) {
        let unconfirmed = &self.state.unconfirmed;
        self.entries.hold_back(|id| unconfirmed.is_held_back(id));
    }

    /// Reads an entry's message. If the message has been withdrawn meanwhile, or the policy forbids
    /// it, this returns `None` and drops the entry from [`Self::entries`].
    pub fn read(&mut self, entry: &Entry) -> Result<Option<Message>> {
        let Some(message) = self.files.store.inboxes.read(self.name, entry)? else {
            self.entries.available.retain(|other| other.id != entry.id);
            return Ok(None);
        };

        if !self.check_policy(&message)? {
            return Ok(None);
        }
        Ok(Some(message))
    }

    /// Returns whether the policy allows a message. A forbidden message is taken as failed.
    pub fn check_policy(&mut self, message: &Message) -> Result<bool> {
        let objection =
            policy_objection(self.cx, &message.from, message.by, message.kind, self.name)?;
        if let Some(why) = objection {
            self.entries.take(&message.id, Receipt::Failed(why));
            return Ok(false);
        }
        Ok(true)
    }

    /// The first message that would be delivered, among those whose entries are wanted.
    pub fn first_matching(
        &mut self,
        is_wanted: impl Fn(&Entry) -> bool,
    ) -> Result<Option<Message>> {
        // An entry that yields no message is dropped from the list, so the loop ends.
        while let Some(entry) = self.entries().iter().find(|entry| is_wanted(entry)) {
            let entry = entry.clone();
            if let Some(message) = self.read(&entry)? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Takes a message that is being shown, and starts its reminders if it wants an answer.
    pub fn take(&mut self, message: &Message, receipt: Receipt) {
        let awaits_ack = message.ack_required && receipt != Receipt::Acked;
        let stays_open = message.kind == MessageType::Request || awaits_ack;
        if stays_open && !self.name.is_human() {
            self.state.owed.start(message, self.now);
        }

        self.entries.take(&message.id, receipt);
    }

    /// Applies the pauses and resumes that wait, and ends a pause that has been retracted.
    ///
    /// Applying a pause delivers it. A resume stays in the inbox, since it is what wakes the
    /// session.
    pub fn apply_pauses(&mut self) -> Result<()> {
        let mut pause_has_ended = false;
        for signal in self.pending_pauses_and_resumes()? {
            pause_has_ended |= self.state.pause.apply(&signal, self.now);
            if signal.signal == Some(Signal::Pause) {
                let receipt = receipt_for_pause(&signal, self.now);
                self.entries.take(&signal.id, receipt);
            }
        }

        for pause in self.retracted_pauses()? {
            pause_has_ended |= self.state.pause.apply(&pause, self.now);
        }
        pause_has_ended |= self.apply_standing_signals()?;

        if pause_has_ended {
            self.state
                .budget
                .grant(wake_allowance(self.files), self.now);
        }
        Ok(())
    }

    /// The pauses and resumes that are in the spool or in the inbox, oldest first.
    fn pending_pauses_and_resumes(&mut self) -> Result<Vec<Message>> {
        let mut signals = pause::spooled_signals(self.files, self.name)?;

        let signal_entries: Vec<Entry> = self
            .entries
            .pending()
            .filter(|entry| entry.signal.is_some())
            .cloned()
            .collect();
        for entry in &signal_entries {
            if let Some(signal) = self.read(entry)? {
                signals.push(signal);
            }
        }

        signals.retain(|message| message.signal.is_some_and(Signal::is_switch));
        pause::sort_oldest_first(&mut signals);
        Ok(signals)
    }

    /// Returns whether the signals have freed the agent.
    fn apply_standing_signals(&mut self) -> Result<bool> {
        let mut allowed = Vec::new();
        for signal in pause::due_standing_signals(self.files, self.name, &self.state.pause)? {
            if self.check_policy(&signal)? {
                allowed.push(signal);
            } else {
                self.state.pause.ignore(&signal);
            }
        }
        Ok(self.state.pause.apply_standing(&allowed, self.now))
    }

    /// Those of the name's pauses that their senders have retracted.
    fn retracted_pauses(&self) -> Result<Vec<Message>> {
        // A retraction comes with a notice, so the index is needed only when a notice waits.
        let mut pending = self.entries.pending();
        if !pending.any(|entry| entry.by == Author::System) {
            return Ok(Vec::new());
        }

        let mut pauses = Vec::new();
        for pause in self.state.pause.pauses() {
            let cx = self.cx.with_database()?;
            pauses.extend(cx.db.messages()?.message(&pause.id)?);
        }
        pauses.retain(|pause| pause.retracted);
        Ok(pauses)
    }

    /// Forgets the messages that have been answered or reported. The time in which the name cannot
    /// work does not count against it.
    pub fn review_owed(&mut self, timer: Timer) -> Result<()> {
        let cx = self.cx.with_database()?;

        let mut still_open = Vec::new();
        for id in self.state.owed.ids() {
            if let Some(status) = cx.db.messages()?.open_status(id, self.name)? {
                let report = cx
                    .db
                    .messages()?
                    .last_stall(id, self.name, Stall::Unanswered)?;
                still_open.push(OpenMessage {
                    reported_at: report.map(|report| report.time),
                    id: id.clone(),
                    status,
                    waits_for_own_tasks: cx.db.tasks()?.waits_for_own_tasks(self.name, id)?,
                });
            }
        }

        self.state.owed.review(&still_open, timer);

        // A reminder that calls for a start stays due, however often that start fails.
        let outage = self.state.outage;
        let has_failed_turn = outage.is_some_and(|outage| outage.cause != OutageCause::FailedStart);
        if has_failed_turn || self.state.pause.current().is_some() {
            self.state.owed.restart_all(timer.now);
        }
        Ok(())
    }

    /// Whether the mail that waits may start or continue a turn. A person's mail costs no budget.
    pub fn may_wake(&self) -> bool {
        self.has_mail_from_a_person()
            || self
                .state
                .budget
                .has_wake(wake_allowance(self.files), self.now)
    }

    /// As [`Self::may_wake`], but also pays for the wake. If the budget is spent, the senders and
    /// the person are told.
    pub fn spend_wake(&mut self) -> Result<bool> {
        if self.has_mail_from_a_person() {
            return Ok(true);
        }

        let is_paid = self
            .state
            .budget
            .spend(wake_allowance(self.files), self.now);
        if !is_paid {
            self.report_held_mail()?;
        }
        Ok(is_paid)
    }

    pub fn has_mail_from_a_person(&self) -> bool {
        self.entries()
            .iter()
            .any(|entry| entry.by == Author::Person && wake::is_worth_a_turn(entry))
    }

    fn report_held_mail(&mut self) -> Result<()> {
        let held_entries: Vec<Entry> = self
            .entries()
            .iter()
            .filter(|entry| wake::is_worth_a_turn(entry))
            .take(MAX_HELD_REPORTS)
            .cloned()
            .collect();
        let ids = held_entries.iter().map(|entry| entry.id.clone()).collect();
        let held = self
            .state
            .budget
            .hold(ids, wake_allowance(self.files), self.now);

        let mut to_report = Vec::new();
        for entry in &held_entries {
            // A notice has no sender to tell.
            let needs_report = held.newly_held.contains(&entry.id) && entry.by != Author::System;
            if needs_report && self.read(entry)?.is_some() {
                to_report.push(entry.id.clone());
            }
        }
        if !to_report.is_empty() {
            let cx = self.cx.with_database()?;
            stalls::report(cx, self.name, &to_report, Stall::Held)?;
        }

        if held.alerts_person {
            stalls::alert_budget_spent(self.files, self.name)?;
        }
        Ok(())
    }

    /// Keeps other readers off these messages while they are printed.
    pub fn lease<'i>(&self, ids: impl IntoIterator<Item = &'i Id>) -> Result<Option<Lease>> {
        self.files.store.leases.start(self.name, ids)
    }

    /// Saves the state, and records the receipts for what was taken. This is for mail that has been
    /// printed, or needs no printing.
    pub fn close(self, by: Author) -> Result<()> {
        self.save_state()?;
        receipts::record(self.files, self.name, by, self.entries.taken)
    }

    /// Saves the state, and leases what was taken, together with the `repeats`, for printing. Dying
    /// before [`PrintJob::confirm`] repeats a message instead of losing it.
    pub fn begin_printing(self, repeats: &[Id]) -> PrintJob<'a, C> {
        let lease = self.save_state_and_lease(repeats);
        PrintJob {
            cx: self.cx,
            name: self.name,
            taken: self.entries.taken,
            state_before: self.original_state,
            state_after: self.state,
            lease,
        }
    }

    fn save_state_and_lease(&self, repeats: &[Id]) -> Result<Option<Lease>> {
        self.save_state()?;
        let taken_ids = self.entries.taken.iter().map(|taken| &taken.entry.id);
        self.lease(taken_ids.chain(repeats))
    }

    /// This must come before the receipts, so that a pause never leaves the inbox without being in
    /// the saved state.
    fn save_state(&self) -> Result<()> {
        if self.state == self.original_state {
            return Ok(());
        }

        let survive = if self.state.pause.current().is_some() {
            Survive::PowerCut
        } else {
            Survive::Kill
        };
        let inboxes = &self.files.store.inboxes;
        inboxes.save_state(self.name, &self.state, survive)
    }
}

/// A timed pause may have run out before it was applied.
fn receipt_for_pause(pause: &Message, now: Time) -> Receipt {
    if pause.until.is_some_and(|until| until <= now) {
        Receipt::Expired
    } else {
        Receipt::Delivered
    }
}

/// Mail that is about to be printed, with no lock held. Other readers leave it alone meanwhile.
pub struct PrintJob<'a, C> {
    cx: &'a C,
    name: &'a Name,
    taken: Vec<TakenEntry>,
    state_before: InboxState,
    state_after: InboxState,
    /// The lease, which is held until the receipts are spooled. This is an error if the lease or
    /// the state could not be saved.
    pub lease: Result<Option<Lease>>,
}

impl<C: MaybeDatabase> PrintJob<'_, C> {
    /// Records the receipts, once the mail has left this process. The `repeats` have been printed
    /// again, and so cease to count as missed.
    pub fn confirm(self, repeats: &[Id]) -> Result<()> {
        receipts::record(self.cx.files(), self.name, Author::Agent, self.taken)?;

        if !repeats.is_empty() {
            open(self.cx, self.name, |mut inbox| {
                inbox
                    .state
                    .unconfirmed
                    .retain_missed(|id| !repeats.contains(id));
                inbox.close(Author::Agent)
            })?;
        }

        // A failure to save the state or the lease is reported only here, after the receipts.
        let lease = self.lease?;
        drop(lease);
        Ok(())
    }

    /// Puts the state back, since nothing was printed. A state that another reader has changed
    /// meanwhile is left alone.
    pub fn withdraw(self) -> Result<()> {
        open(self.cx, self.name, |mut inbox| {
            if inbox.state == self.state_after {
                inbox.state = self.state_before;
            }
            inbox.close(Author::Agent)
        })
    }
}
