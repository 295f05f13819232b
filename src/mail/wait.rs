//! Waiting for the answers or the acks to a message.
//!
//! `rules::answers` counts the answers. This module gathers what that rule needs, and ends a wait
//! early where waiting is of no use: a holder of the request is waiting for the actor, or all
//! holders are stuck. A wait that is not over has the end [`End::TimedOut`], which is what it comes
//! to if nothing more happens.

use std::collections::HashSet;

use anyhow::Result;

use super::order::sort_and_dedup;
use super::wait_loop::{self, WaitLimits};
use crate::context::Context;
use crate::error::ErrorKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, inherited_duty};
use crate::inbox::marking::{mark_read, why_unmarked};
use crate::model::{Author, Id, Message, Name, Priority, TaskState};
use crate::platform::clock::Instant;
use crate::rules::answers::{self, ForwardedCopy};
use crate::session::Actor;
use crate::share::publish::Sent;

pub use crate::rules::answers::WaitEnd;

/// A name that can still answer, after the id of the request or the forwarded copy that it holds.
type Holder = (Id, Name);

/// What a wait came to.
#[derive(Clone)]
pub struct Outcome {
    pub end: WaitEnd,
    /// The message that was waited on, as it stands.
    pub request: Message,
    /// The answers so far, oldest first.
    pub answers: Vec<Message>,
    /// Who has yet to answer.
    pub missing: Vec<Name>,
    /// What ended the wait early: a holder's request to the actor, or the notices of a stall.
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
            if cause.by == Author::System {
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
    let ids = find_distinct_ids(cx, id_prefixes)?;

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

fn find_distinct_ids(cx: &Context, id_prefixes: &[String]) -> Result<Vec<Id>> {
    let mut seen = HashSet::new();
    let mut ids = Vec::new();
    for prefix in id_prefixes {
        let id = cx.db.messages()?.find(prefix)?.id;
        if seen.insert(id.clone()) {
            ids.push(id);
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

    let copies = copies_to_count(cx, &request)?;
    let tally = answers::tally(&request, &copies, limits.first_answer_is_enough);
    let mut answers = cx.db.messages()?.messages(tally.answers)?;
    sort_and_dedup(&mut answers);
    if limits.first_answer_is_enough {
        answers.truncate(1);
    }

    let mut outcome = Outcome {
        end: WaitEnd::TimedOut,
        request,
        answers,
        missing: tally.missing,
        causes: Vec::new(),
        acked: tally.acked,
    };
    if is_stuck_task(cx, id)? {
        outcome.end = WaitEnd::Stalled;
        outcome.causes = pending_notices_about(cx, actor, id)?;
    } else if let Some(end) = tally.end {
        outcome.end = end;
    } else if let Some(question) = crossing_question(cx, actor, &outcome.request, &tally.holders)? {
        outcome.end = WaitEnd::Crossed;
        outcome.causes = vec![question];
    } else if let Some(notices) = notices_if_all_stalled(cx, actor, &tally.holders)?
        // An offer goes to its next recipient when its holder stalls.
        && !outcome.request.one
    {
        outcome.end = WaitEnd::Stalled;
        outcome.causes = notices;
    }
    Ok(outcome)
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
            Some((_, relieved)) => relieved,
            None => Vec::new(),
        };
        copies.push(ForwardedCopy { message, relieved });
    }
    Ok(copies)
}

fn is_stuck_task(cx: &Context, id: &Id) -> Result<bool> {
    let task = cx.db.tasks()?.get(id)?;
    Ok(task.is_some_and(|task| task.state == TaskState::Stuck))
}

/// The notices about a message that wait in the actor's inbox.
fn pending_notices_about(cx: &Context, actor: &Actor, id: &Id) -> Result<Vec<Message>> {
    let mut notice_ids = Vec::new();
    for entry in cx.store.inboxes.entries(&actor.name)? {
        if entry.by == Author::System {
            notice_ids.push(entry.id);
        }
    }

    let mut notices = cx.db.messages()?.messages(notice_ids)?;
    notices.retain(|notice| notice.reply_to.as_ref() == Some(id));
    Ok(notices)
}

/// An open request to the actor which shows that a holder is waiting for the actor in turn.
fn crossing_question(
    cx: &Context,
    actor: &Actor,
    request: &Message,
    holders: &[Holder],
) -> Result<Option<Message>> {
    for name in actor.inboxes() {
        for question in cx.db.messages()?.open_for(&name)? {
            if answers::is_deadlock(&question, &name, request, holders) {
                return Ok(Some(question));
            }
        }
    }
    Ok(None)
}

/// The actor's pending notices that the holders have stalled, if there is one for every holder.
fn notices_if_all_stalled(
    cx: &Context,
    actor: &Actor,
    holders: &[Holder],
) -> Result<Option<Vec<Message>>> {
    let mut notices = Vec::new();
    let mut stalled_holders = Vec::new();
    for entry in cx.store.inboxes.entries(&actor.name)? {
        if entry.by != Author::System || entry.priority == Priority::Low {
            continue;
        }
        let Some(notice) = cx.db.messages()?.message(&entry.id)? else {
            continue;
        };
        if let Some(holder) = holder_named_by(cx, &notice, holders)?
            && is_still_stalled(cx, holder)?
        {
            stalled_holders.push(holder);
            notices.push(notice);
        }
    }

    for holder in holders {
        if !stalled_holders.contains(&holder) {
            return Ok(None);
        }
    }
    Ok(Some(notices))
}

/// The holder that a notice is about. A notice has the id of the event that caused it, and that
/// event is recorded under the holder's name.
fn holder_named_by<'a>(
    cx: &Context,
    notice: &Message,
    holders: &'a [Holder],
) -> Result<Option<&'a Holder>> {
    let Some(cause) = cx.db.index()?.event(&notice.id)? else {
        return Ok(None);
    };
    Ok(holders
        .iter()
        .find(|(id, name)| notice.reply_to.as_ref() == Some(id) && *name == cause.head.actor))
}

/// A holder may have come back since its stall was reported. Then its copy has no `reason`.
fn is_still_stalled(cx: &Context, (id, name): &Holder) -> Result<bool> {
    let Some(message) = cx.db.messages()?.message(id)? else {
        return Ok(false);
    };
    Ok(message
        .recipient(name)
        .is_some_and(|recipient| recipient.reason.is_some()))
}
