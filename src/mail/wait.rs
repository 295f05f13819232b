//! Waiting for answers, acks or any mail.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Actor;
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::model::{Author, Id, Message, MessageType, Name, Priority, Recipient, Status};
use crate::store::database::settle;
use crate::store::{Job, Watch};

/// How often a waiter has the remote looked at.
const REMOTE_POLL: Duration = Duration::from_secs(2);

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// Everyone answered, or the first did where one was enough.
    Answered,
    /// The time ran out. The request is still open.
    TimedOut,
    /// Someone who owes an answer has asked the waiter something, and may be waiting too.
    Crossed,
    /// All who owe an answer have died or are stuck. The request is still open.
    Stalled,
    /// No answer can come: the rest of the copies expired, or were refused or retracted.
    Closed,
}

/// What a wait came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Why it ended.
    pub end: End,
    /// The message that was waited on, as it stands now.
    pub request: Message,
    /// The answers so far, oldest first.
    pub answers: Vec<Message>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// What ended it early: the other side's request, or agent-mail's notices of a stall.
    pub causes: Vec<Message>,
    /// Who has acked it, or a copy that was forwarded, where acks are what is waited for.
    pub(crate) acked: Vec<Name>,
}

impl Outcome {
    /// What the waiter is shown, and so must not be delivered again. The other side's request is
    /// left pending, so that it is not forgotten.
    pub(crate) fn shown(&self) -> Vec<Message> {
        self.answers.iter().chain(self.causes.iter().filter(|cause| cause.by == Author::System)).cloned().collect()
    }
}

/// Sleeps between looks at the store, and keeps mail from other machines coming.
pub struct Waiting<'a> {
    cx: &'a Context,
    watch: Watch,
    polled: Instant,
}

impl<'a> Waiting<'a> {
    /// Make it before the first look, so that nothing falls between the look and the wait.
    pub fn new(cx: &'a Context) -> Self {
        Self { cx, watch: cx.store.watchers.watch(), polled: Instant::now() }
    }

    /// Returns when there may be something new. False means that the deadline has passed.
    pub fn sleep(&mut self, deadline: Option<Instant>) -> Result<bool> {
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_zero() {
            return Ok(false);
        }
        anyhow::ensure!(self.cx.store.project.has_store(), "the mail store has gone");
        self.watch.wait(left);
        if self.polled.elapsed() >= REMOTE_POLL {
            self.polled = Instant::now();
            self.cx.import_if_pulled();
            if self.cx.syncs_by_itself() {
                // The background process does the fetching, so a slow remote cannot outlast our deadline.
                self.cx.store.jobs.ask_for(Job::Sync)?;
                self.cx.hand_over();
            }
        }
        settle::refresh(&self.cx.store).map(|()| true)
    }
}

impl Context {
    /// Waits until every recipient has answered or acked, or with `any` the first. It marks nothing.
    pub fn wait_for(
        &self,
        actor: &Actor,
        id: &Id,
        any: bool,
        timeout: Duration,
        waiting: &mut Waiting,
    ) -> Result<Outcome> {
        let deadline = Instant::now().checked_add(timeout);
        loop {
            let outcome = self.look(actor, id, any)?;
            if outcome.end != End::TimedOut || !waiting.sleep(deadline)? {
                return Ok(outcome);
            }
        }
    }

    fn look(&self, actor: &Actor, id: &Id, any: bool) -> Result<Outcome> {
        let index = self.store.index()?;
        let request = crate::store::index::Messages(&*index).expect(id)?;
        if request.by == Author::System {
            return Err(Invalid.error("a notice gets no answer", "wait on the id of the message that it is about"));
        }
        let acks_count = request.awaits_acks();
        let has_forwards = request.recipients.iter().any(|it| it.forwarded) && !request.retracted;
        let copies = if has_forwards { self.forwarded_copies(&request)? } else { Vec::new() };
        // An ack of a forwarded copy also counts for those whom it relieved.
        let (mut acked, mut relieved) = (Vec::new(), Vec::new());
        for message in std::iter::once(&request).chain(&copies).filter(|it| acks_count && it.ack_required) {
            let before = acked.len();
            acked.extend(message.recipients.iter().filter(|it| it.status == Status::Acked).map(|it| it.name.clone()));
            if acked.len() > before {
                relieved.extend(self.taken_over(&message.id)?.into_iter().flat_map(|(_, earlier)| earlier));
            }
        }
        let is_done = |it: &Recipient| {
            it.answer.is_some()
                || (acks_count && it.status == Status::Acked)
                || relieved.iter().any(|copy| copy.id == *id && copy.name == it.name)
        };
        let is_dead = |it: &Recipient| {
            request.retracted || (matches!(it.status, Status::Expired | Status::Failed) && !it.forwarded)
        };
        let (done, missing): (Vec<&Recipient>, Vec<&Recipient>) = request.recipients.iter().partition(|it| is_done(it));
        let mut answers = crate::store::index::Messages(&*index)
            .messages(done.iter().filter_map(|it| it.answer.clone()).collect())?;
        answers.sort_by_key(|answer| (answer.clock, answer.id.clone()));
        answers.dedup_by(|a, b| a.id == b.id);
        if any {
            answers.truncate(1);
        }

        // Who holds the request now, and under which id: a forward moves both.
        let mut holders: Vec<(Id, Name)> = Vec::new();
        holders
            .extend(missing.iter().filter(|it| !is_dead(it) && !it.forwarded).map(|it| (id.clone(), it.name.clone())));
        for copy in copies.iter().filter(|_| missing.iter().any(|it| it.forwarded)) {
            holders.extend(copy.recipients.iter().filter(|it| it.open).map(|it| (copy.id.clone(), it.name.clone())));
        }

        let (mut end, mut causes) = (End::TimedOut, Vec::new());
        if missing.is_empty() || (any && !done.is_empty()) {
            end = End::Answered;
        } else if holders.is_empty() {
            end = End::Closed;
        } else if let Some(question) = self.counter_question(actor, &request, &holders)? {
            (end, causes) = (End::Crossed, vec![question]);
        } else if let Some(notices) = self.stall_notices(actor, &holders)? {
            (end, causes) = (End::Stalled, notices);
        }
        let mut missing: Vec<Name> =
            missing.iter().filter(|it| !it.forwarded || holders.is_empty()).map(|it| it.name.clone()).collect();
        missing.extend(holders.into_iter().filter(|(copy, _)| copy != id).map(|(_, name)| name));
        Ok(Outcome { end, answers, missing, causes, acked, request })
    }

    /// A request from someone we wait on. One that we had seen before we asked is no surprise:
    /// that is a worker asking back.
    fn counter_question(&self, actor: &Actor, request: &Message, holders: &[(Id, Name)]) -> Result<Option<Message>> {
        for inbox in actor.inboxes() {
            let found = self.store.messages()?.open_for(&inbox)?.into_iter().find(|question| {
                let status = question.recipient(&inbox).map(|it| it.status);
                question.kind == MessageType::Request
                    && question.id != request.id
                    && holders.iter().any(|(_, name)| *name == question.from)
                    && (status == Some(Status::Pending)
                        || (status != Some(Status::Acked) && question.clock > request.clock))
            });
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The unread notices, if every holder of the request has one.
    fn stall_notices(&self, actor: &Actor, holders: &[(Id, Name)]) -> Result<Option<Vec<Message>>> {
        let (index, mut notices, mut stalled) = (self.store.index()?, Vec::new(), Vec::new());
        for entry in self
            .store
            .inboxes
            .entries(&actor.name)?
            .iter()
            .filter(|it| it.by == Author::System && it.priority != Priority::Low)
        {
            let (Some(notice), Some(cause)) =
                (crate::store::index::Messages(&*index).message(&entry.id)?, index.event(&entry.id)?)
            else {
                continue;
            };
            if let Some(holder) =
                holders.iter().find(|(id, name)| notice.reply_to.as_ref() == Some(id) && *name == cause.head.actor)
            {
                stalled.push(holder);
                notices.push(notice);
            }
        }
        Ok(holders.iter().all(|holder| stalled.contains(&holder)).then_some(notices))
    }
}
