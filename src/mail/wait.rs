//! Waiting for the answers or the acks to a message.
//!
//! `rules::answers` counts the answers. This module gathers what that rule needs, and ends a wait
//! early where waiting is of no use: a holder of the request is waiting for the actor, or all
//! holders are stuck. A wait that is not over has the end [`WaitEnd::TimedOut`], which is what it comes
//! to if nothing more happens.

use std::collections::HashSet;

use anyhow::Result;

use super::order::sort_and_dedup;
use super::wait_loop::{self, WaitLimits};
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, inherited_duty};
use crate::inbox::marking::{mark_read, why_unmarked};
use crate::model::{
    Author, Ending, Id, Message, MessageType, Name, Priority, Status, Task, TaskState,
};
use crate::platform::clock::Instant;
use crate::rules::answers::{self, ForwardedCopy, Holder, Tally};
use crate::session::Actor;
use crate::share::publish::Sent;
use crate::tasks::find;

pub use crate::rules::answers::WaitEnd;

/// What a wait came to.
#[derive(Clone)]
pub struct Outcome {
    pub end: WaitEnd,
    /// The message that was waited on, as it stands.
    pub request: Message,
    /// The answers so far, oldest first.
    pub answers: Vec<Message>,
    /// Who has answered that the task failed, in a message that was purged.
    pub purged_failures: Vec<Name>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// What ended the wait early: a holder's request or open reply, or the notices of a stall.
    pub causes: Vec<Message>,
    /// Who has acked the message or a forwarded copy, where acks are what is waited for.
    pub acked: Vec<Name>,
}

impl Outcome {
    /// What the waiter is shown, and so must not be delivered again. A holder's request among the
    /// causes is left pending, so that it is not forgotten.
    pub fn shown_messages(&self) -> Vec<Message> {
        let mut shown = self.answers.clone();
        for cause in &self.causes {
            if cause.kind != MessageType::Request {
                shown.push(cause.clone());
            }
        }
        shown
    }
}

/// Waits until every recipient has answered or acked, and passes the outcome to `show`. Then it
/// marks the answers read.
pub fn for_answers<T>(
    cx: &Context,
    actor: &Actor,
    id: &str,
    limits: &WaitLimits,
    show: impl FnOnce(&Outcome) -> Result<T>,
) -> Result<T> {
    for_several(cx, actor, &[id.to_owned()], limits, |outcomes| {
        show(&outcomes[0])
    })
}

/// As [`for_answers`], for a request that this very process has sent. The answers are meant for
/// this process, so they are marked read even in a subagent.
pub fn for_answers_to_sent<T>(
    cx: &Context,
    actor: &Actor,
    sent: &Sent,
    limits: &WaitLimits,
    show: impl FnOnce(&Outcome) -> Result<T>,
) -> Result<T> {
    let outcome = until_answered(cx, actor, sent, limits)?;
    let output = show(&outcome)?;
    mark_shown(cx, actor, &[outcome])?;
    Ok(output)
}

/// Waits for the answers to a request that this very process has sent, and marks nothing.
pub fn until_answered(
    cx: &Context,
    actor: &Actor,
    sent: &Sent,
    limits: &WaitLimits,
) -> Result<Outcome> {
    let request = &sent.message;
    let start = Instant::now();

    // Behind a stuck process, the request is safe in the spool but not in the index yet.
    let is_indexed = wait_loop::until(cx, limits, || cx.db.index()?.has(&request.id))?;
    if !is_indexed {
        return Ok(Outcome {
            purged_failures: Vec::new(),
            end: WaitEnd::TimedOut,
            request: request.clone(),
            answers: Vec::new(),
            missing: request.to.clone(),
            causes: Vec::new(),
            acked: Vec::new(),
        });
    }

    let remaining = WaitLimits {
        timeout: limits.timeout.saturating_sub(start.elapsed()),
        ..*limits
    };
    let mut outcomes = wait_for_outcomes(cx, actor, &[request.id.to_string()], &remaining)?;
    Ok(outcomes.remove(0))
}

/// As [`for_answers`], for several messages at once. It ends when each of the waits has ended, or
/// at the first answer if the limits say that one is enough.
pub fn for_several<T>(
    cx: &Context,
    actor: &Actor,
    ids: &[String],
    limits: &WaitLimits,
    show: impl FnOnce(&[Outcome]) -> Result<T>,
) -> Result<T> {
    let may_mark = why_unmarked(cx, actor).is_none();
    let outcomes = wait_for_outcomes(cx, actor, ids, limits)?;
    let output = show(&outcomes)?;
    if may_mark {
        mark_shown(cx, actor, &outcomes)?;
    }
    Ok(output)
}

fn mark_shown(cx: &Context, actor: &Actor, outcomes: &[Outcome]) -> Result<()> {
    let shown: Vec<Message> = outcomes.iter().flat_map(Outcome::shown_messages).collect();
    mark_read(cx, actor, &shown)
}

/// Returns one outcome for each distinct message, in the order of `id_prefixes`.
fn wait_for_outcomes(
    cx: &Context,
    actor: &Actor,
    id_prefixes: &[String],
    limits: &WaitLimits,
) -> Result<Vec<Outcome>> {
    let ids = find_distinct_ids(cx, actor, id_prefixes)?;

    let mut outcomes = Vec::new();
    let has_ended = wait_loop::until(cx, limits, || {
        outcomes = current_outcomes(cx, actor, &ids, limits)?;
        Ok(is_over(&outcomes, limits))
    })?;
    if has_ended {
        return Ok(outcomes);
    }
    current_outcomes(cx, actor, &ids, limits)
}

fn find_distinct_ids(cx: &Context, actor: &Actor, id_prefixes: &[String]) -> Result<Vec<Id>> {
    let mut seen = HashSet::new();
    let mut ids = Vec::new();
    for prefix in id_prefixes {
        let message = find::message(cx, Some(&actor.name), prefix)?;
        if seen.insert(message.id_for_commands().clone()) {
            ids.push(message.id);
        }
    }
    Ok(ids)
}

fn is_over(outcomes: &[Outcome], limits: &WaitLimits) -> bool {
    let ends: Vec<WaitEnd> = outcomes.iter().map(|outcome| outcome.end).collect();
    let have_all_ended = !ends.contains(&WaitEnd::TimedOut);
    let has_enough_answers = limits.first_answer_is_enough && ends.contains(&WaitEnd::Answered);
    have_all_ended || has_enough_answers || ends.contains(&WaitEnd::Crossed)
}

fn current_outcomes(
    cx: &Context,
    actor: &Actor,
    ids: &[Id],
    limits: &WaitLimits,
) -> Result<Vec<Outcome>> {
    ids.iter()
        .map(|id| current_outcome(cx, actor, id, limits))
        .collect()
}

/// What the wait for one message would come to if it ended at this moment.
fn current_outcome(cx: &Context, actor: &Actor, id: &Id, limits: &WaitLimits) -> Result<Outcome> {
    let request = cx.db.messages()?.expect(id)?;
    if request.by == Author::System {
        return Err(Invalid.error(
            "a notice gets no answer",
            "wait on the id of the message that it is about",
        ));
    }

    let task = cx.db.tasks()?.get(id)?;
    let tally = count_answers(cx, &request, task.as_ref(), limits)?;
    let mut answers = cx.db.messages()?.messages(tally.answers)?;
    let purged_failures = match &task {
        Some(task) => find_purged_failures(task, &answers),
        None => Vec::new(),
    };
    sort_and_dedup(&mut answers);
    if limits.first_answer_is_enough {
        answers.truncate(1);
    }

    let mut outcome = Outcome {
        end: WaitEnd::TimedOut,
        request,
        answers,
        purged_failures,
        missing: tally.missing,
        causes: Vec::new(),
        acked: tally.acked,
    };
    if let Some(end) = tally.end {
        outcome.end = end;
    } else if let Some(question) = crossing_question(cx, actor, &outcome.request, &tally.holders)? {
        outcome.end = WaitEnd::Crossed;
        outcome.causes = vec![question];
    } else if let Some(reply) = open_reply(cx, actor, &outcome.request, &tally.holders)? {
        outcome.end = WaitEnd::Crossed;
        outcome.causes = vec![reply];
    } else if let Some(notices) = notices_if_stalled(cx, actor, task.as_ref(), &tally.holders)? {
        outcome.end = WaitEnd::Stalled;
        outcome.causes = notices;
    }
    Ok(outcome)
}

/// The holders whose answers say that the task failed, and are not among the stored `answers`.
fn find_purged_failures(task: &Task, answers: &[Message]) -> Vec<Name> {
    let mut names = Vec::new();
    for hold in &task.holds {
        if let Some(end) = hold.answer()
            && end.how == Ending::Failed
            && !answers.iter().any(|answer| answer.id == end.event)
        {
            names.push(hold.name.clone());
        }
    }
    names
}

fn count_answers(
    cx: &Context,
    request: &Message,
    task: Option<&Task>,
    limits: &WaitLimits,
) -> Result<Tally> {
    let one_is_enough = limits.first_answer_is_enough;
    let Some(task) = task else {
        let copies = copies_to_count(cx, request)?;
        return Ok(answers::tally(request, &copies, one_is_enough));
    };

    // A TTL runs out before any event says so, and then the copies of the holders are closed.
    let mut tally = answers::tally_task(task, one_is_enough);
    if tally.end.is_none() && task.expires.is_some_and(|expires| expires <= cx.now()) {
        let assignment = cx.db.messages()?.expect(&task.assignment)?;
        if assignment.recipients.iter().all(|copy| !copy.open) {
            tally.end = Some(WaitEnd::Closed);
        }
    }
    Ok(tally)
}

/// The forwarded copies whose answers count for the request.
fn copies_to_count(cx: &Context, request: &Message) -> Result<Vec<ForwardedCopy>> {
    let was_forwarded = request
        .recipients
        .iter()
        .any(|recipient| recipient.forwarded);
    if !was_forwarded || request.retracted {
        return Ok(Vec::new());
    }

    let mut copies = Vec::new();
    for message in forwarded_copies(cx, request)? {
        let relieved = match inherited_duty(cx, &message.id)? {
            Some(duty) => duty.earlier_copies,
            None => Vec::new(),
        };
        copies.push(ForwardedCopy { message, relieved });
    }
    Ok(copies)
}

/// An open request to the actor which shows that a holder is waiting for the actor in turn. A
/// request that the actor had seen before it sent its own does not count.
fn crossing_question(
    cx: &Context,
    actor: &Actor,
    request: &Message,
    holders: &[Holder],
) -> Result<Option<Message>> {
    for name in actor.inboxes() {
        for question in cx.db.messages()?.open_for(&name)? {
            if answers::is_crossing_question(&question, &name, request, holders) {
                return Ok(Some(question));
            }
        }
    }
    Ok(None)
}

/// A holder's reply that has left the request open, and that the actor has yet to see.
fn open_reply(
    cx: &Context,
    actor: &Actor,
    request: &Message,
    holders: &[Holder],
) -> Result<Option<Message>> {
    // Mail that the actor cannot mark would end each of its waits at once.
    if request.kind != MessageType::Request || why_unmarked(cx, actor).is_some() {
        return Ok(None);
    }

    let replies = cx.db.messages()?.thread(&request.thread)?;
    Ok(replies.into_iter().find(|reply| {
        let is_from_holder = holders
            .iter()
            .any(|holder| holder.name == reply.from || holder.name.is_human());
        let is_unseen = reply
            .recipient(&actor.name)
            .is_some_and(|copy| copy.status == Status::Pending && !copy.withheld);
        let is_to_request = reply.reply_to.as_ref() == Some(request.id_for_commands());
        reply.open && is_to_request && is_from_holder && is_unseen
    }))
}

/// A pending notice that some holder has stalled.
struct StallNotice {
    notice: Message,
    holder: Name,
}

/// The actor's pending notices of why no answer will come, if none will unless someone acts.
fn notices_if_stalled(
    cx: &Context,
    actor: &Actor,
    task: Option<&Task>,
    holders: &[Holder],
) -> Result<Option<Vec<Message>>> {
    let mut stalls = match task {
        Some(task) => notices_about_task(cx, actor, task)?,
        None => notices_about_copies(cx, actor, holders)?,
    };
    stalls.retain(|stall| stall.notice.priority != Priority::Low);

    let have_all_stalled = holders
        .iter()
        .all(|holder| stalls.iter().any(|stall| stall.holder == holder.name));
    let is_stalled = match task {
        Some(task) if task.state == TaskState::Stuck => true,
        // An offer goes to its next recipient when its holder stalls.
        Some(task) => task.offer.is_none() && task.holdup.is_some() && have_all_stalled,
        None => have_all_stalled,
    };
    Ok(is_stalled.then(|| stalls.into_iter().map(|stall| stall.notice).collect()))
}

fn notices_about_task(cx: &Context, actor: &Actor, task: &Task) -> Result<Vec<StallNotice>> {
    let mut stalls = Vec::new();
    for pending in cx.db.tasks()?.pending_notices(&task.id, &actor.name)? {
        // A report of a stall is recorded under the holder's name.
        if let Some(notice) = cx.db.messages()?.message(&pending.id)?
            && let Some(cause) = cx.db.index()?.event(&pending.cause)?
        {
            let holder = cause.head.actor;
            stalls.push(StallNotice { notice, holder });
        }
    }
    Ok(stalls)
}

/// For mail that is no task, a notice has the id of its report, and is never withdrawn.
fn notices_about_copies(
    cx: &Context,
    actor: &Actor,
    holders: &[Holder],
) -> Result<Vec<StallNotice>> {
    let mut stalls = Vec::new();
    for entry in cx.store.inboxes.entries(&actor.name)? {
        if entry.by == Author::System
            && let Some(notice) = cx.db.messages()?.message(&entry.id)?
            && let Some(report) = cx.db.index()?.event(&entry.id)?
            && let Some(id) = notice.reply_to.clone()
        {
            let name = report.head.actor;
            let holder = Holder { id, name };
            if holders.contains(&holder) && is_still_stalled(cx, &holder)? {
                let holder = holder.name;
                stalls.push(StallNotice { notice, holder });
            }
        }
    }
    Ok(stalls)
}

/// A holder may have come back since its stall was reported. Then its copy has no `reason`.
fn is_still_stalled(cx: &Context, holder: &Holder) -> Result<bool> {
    let Some(message) = cx.db.messages()?.message(&holder.id)? else {
        return Ok(false);
    };
    Ok(message
        .recipient(&holder.name)
        .is_some_and(|recipient| recipient.reason.is_some()))
}
