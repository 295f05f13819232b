//! Waiting for the answers or acks to a message.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::Result;

use super::waiting::{Limits, until};
use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::inbox::forward_chain::{forwarded_copies, taken_over};
use crate::inbox::marking::{mark_read, why_unmarked};
use crate::model::{Author, Id, Message, Name, Priority, TaskState};
use crate::rules::answers::{self, Tally};
use crate::session::Actor;
use crate::share::publish::Sent;

pub use crate::rules::answers::End;

/// What a wait came to. The public `Outcome` in `mailbox/types.rs` describes the fields.
#[derive(Clone)]
pub struct Outcome {
    pub end: End,
    pub request: Message,
    pub answers: Vec<Message>,
    pub missing: Vec<Name>,
    pub causes: Vec<Message>,
    /// Who has acked it, or a copy that was forwarded, where acks are what is waited for.
    pub acked: Vec<Name>,
}

impl Outcome {
    /// What the waiter is shown, and so must not be delivered again. The other side's request is
    /// left pending, so that it is not forgotten.
    pub fn shown(&self) -> Vec<Message> {
        self.answers
            .iter()
            .chain(
                self.causes
                    .iter()
                    .filter(|cause| cause.by == Author::System),
            )
            .cloned()
            .collect()
    }
}

/// Waits until every recipient has answered or acked, and hands the outcome to `show`. Then it marks the answers read.
pub fn for_answers<T>(
    cx: &Context,
    actor: &Actor,
    id: &str,
    limits: &Limits,
    show: impl FnOnce(&Outcome) -> Result<T>,
) -> Result<T> {
    for_several(cx, actor, &[id.to_owned()], limits, |outcomes| {
        show(&outcomes[0])
    })
}

/// As [`for_answers`], for a request that this very process has sent. So the answers are its own, even in a subagent.
pub fn for_answers_to<T>(
    cx: &Context,
    actor: &Actor,
    sent: &Sent,
    limits: &Limits,
    show: impl FnOnce(&Outcome) -> Result<T>,
) -> Result<T> {
    let (request, start) = (&sent.message, Instant::now());
    // Behind a stuck process, the request is safe in the spool but not in the index yet.
    if until(cx, limits, || {
        Ok(cx.db.index()?.has(&request.id)?.then_some(()))
    })?
    .is_none()
    {
        let (answers, causes, acked) = Default::default();
        return show(&Outcome {
            end: End::TimedOut,
            request: request.clone(),
            missing: request.to.clone(),
            answers,
            causes,
            acked,
        });
    }
    let limits = Limits {
        timeout: limits.timeout.saturating_sub(start.elapsed()),
        ..*limits
    };
    wait(
        cx,
        actor,
        (&[request.id.to_string()], true),
        &limits,
        |outcomes| show(&outcomes[0]),
    )
}

/// As [`for_answers`], for several messages at once. It ends when each wait has, or with `any` at the first answer.
pub fn for_several<T>(
    cx: &Context,
    actor: &Actor,
    ids: &[String],
    limits: &Limits,
    show: impl FnOnce(&[Outcome]) -> Result<T>,
) -> Result<T> {
    wait(
        cx,
        actor,
        (ids, why_unmarked(cx, actor).is_none()),
        limits,
        show,
    )
}

fn wait<T>(
    cx: &Context,
    actor: &Actor,
    (ids, marks): (&[String], bool),
    limits: &Limits,
    show: impl FnOnce(&[Outcome]) -> Result<T>,
) -> Result<T> {
    let mut ids = ids
        .iter()
        .map(|id| Ok(cx.db.messages()?.find(id)?.id))
        .collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    ids.retain(|id| seen.insert(id.clone()));
    let look_at_all = || {
        ids.iter()
            .map(|id| look(cx, actor, id, limits.any))
            .collect::<Result<Vec<_>>>()
    };
    let is_over = |all: &Vec<Outcome>| {
        all.iter().all(|it| it.end != End::TimedOut)
            || all
                .iter()
                .any(|it| it.end == End::Crossed || (limits.any && it.end == End::Answered))
    };
    let outcomes = until(cx, limits, || Ok(Some(look_at_all()?).filter(is_over)))?
        .map_or_else(look_at_all, Ok)?;
    let (shown, seen) = (
        show(&outcomes)?,
        outcomes.iter().flat_map(Outcome::shown).collect::<Vec<_>>(),
    );
    if marks {
        mark_read(cx, actor, &seen).map(|()| shown)
    } else {
        Ok(shown)
    }
}

fn look(cx: &Context, actor: &Actor, id: &Id, any: bool) -> Result<Outcome> {
    let request = cx.db.messages()?.expect(id)?;
    if request.by == Author::System {
        return Err(Invalid.error(
            "a notice gets no answer",
            "wait on the id of the message that it is about",
        ));
    }
    let mut copies = Vec::new();
    if request.recipients.iter().any(|it| it.forwarded) && !request.retracted {
        for copy in forwarded_copies(cx, &request)? {
            let relieved = taken_over(cx, &copy.id)?
                .map(|(_, relieved)| relieved)
                .unwrap_or_default();
            copies.push(answers::ForwardedCopy {
                message: copy,
                relieved,
            });
        }
    }
    let Tally {
        answers,
        acked,
        missing,
        holders,
        end,
    } = answers::tally(&request, &copies, any);
    let mut answers = cx.db.messages()?.messages(answers)?;
    answers.sort_by_key(|answer| (answer.clock, answer.id.clone()));
    answers.dedup_by(|a, b| a.id == b.id);
    answers.truncate(if any { 1 } else { usize::MAX });
    let is_stuck = cx
        .db
        .tasks()?
        .get(id)?
        .is_some_and(|task| task.state == TaskState::Stuck);
    let (end, causes) = match end {
        _ if is_stuck => (End::Stalled, notices_of(cx, actor, id)?),
        Some(end) => (end, Vec::new()),
        None => early_end(cx, actor, &request, &holders)?,
    };
    Ok(Outcome {
        end,
        answers,
        missing,
        causes,
        acked,
        request,
    })
}

/// The notices about a message that wait for the actor.
fn notices_of(cx: &Context, actor: &Actor, id: &Id) -> Result<Vec<Message>> {
    let entries = cx
        .store
        .inboxes
        .entries(&actor.name)?
        .into_iter()
        .filter(|it| it.by == Author::System);
    let notices = cx
        .db
        .messages()?
        .messages(entries.map(|it| it.id).collect())?;
    Ok(notices
        .into_iter()
        .filter(|notice| notice.reply_to.as_ref() == Some(id))
        .collect())
}

/// Waiting is of no use if a holder of the request is waiting for us, or if all of them are stuck.
fn early_end(
    cx: &Context,
    actor: &Actor,
    request: &Message,
    holders: &[(Id, Name)],
) -> Result<(End, Vec<Message>)> {
    let messages = cx.db.messages()?;
    for name in actor.inboxes() {
        if let Some(question) = messages
            .open_for(&name)?
            .into_iter()
            .find(|it| answers::crosses(it, &name, request, holders))
        {
            return Ok((End::Crossed, vec![question]));
        }
    }
    let (mut notices, mut stalled) = (Vec::new(), Vec::new());
    for entry in cx
        .store
        .inboxes
        .entries(&actor.name)?
        .iter()
        .filter(|it| it.by == Author::System && it.priority != Priority::Low)
    {
        let (Some(notice), Some(cause)) =
            (messages.message(&entry.id)?, messages.event(&entry.id)?)
        else {
            continue;
        };
        if let Some(holder) =
            holders.iter().find(|(id, name)| notice.reply_to.as_ref() == Some(id) && *name == cause.head.actor)
            // The holder may be back since.
            && messages.message(&holder.0)?.is_some_and(|it| it.recipient(&holder.1).is_some_and(|copy| copy.reason.is_some()))
        {
            stalled.push(holder);
            notices.push(notice);
        }
    }
    Ok(
        if !request.one && holders.iter().all(|it| stalled.contains(&it)) {
            (End::Stalled, notices)
        } else {
            (End::TimedOut, Vec::new())
        },
    )
}
