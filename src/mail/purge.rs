//! Taking a message, or a commit that is not mail, out of the history, here and on the remote.
//!
//! This module decides what goes and signs the *tombstones*: the events that name what was purged,
//! so that other clones drop it too. `sync::rewrite` then replaces the history, and `sync::former`
//! clears the places that the mail has left. A message goes together with all of its forwarded
//! copies, and with the parts that only those messages need. The tombstone of a task's answer keeps
//! its outcome, and that of a signal to `all` keeps its effect, without their texts.
//!
//! The code's history is never rewritten, so a purge fails if `store::code_remains` finds any of
//! those events there.

use std::collections::BTreeSet;

use anyhow::Result;

use super::scrub::scrub_if_requested;
use crate::context::{Context, person};
use crate::error::ErrorKind::Refused;
use crate::format::SignedEvent;
use crate::inbox::forward_chain::whole_chain;
use crate::limits;
use crate::model::{Author, EventKind, Id, PurgedAnswer, PurgedSignal};
use crate::session::presence;
use crate::store::database::parts;
use crate::store::database::replay::foreign_commit;
use crate::store::{Job, code_remains};
use crate::sync::rewrite::rewrite;
use crate::sync::{chosen_remote, former};

/// The shortest prefix by which something that is already purged can be named.
const MIN_PURGED_PREFIX: usize = 8;

/// The length of an id. That much of a commit's name has the form of an id.
const ID_LENGTH: usize = 32;

/// What a purge removes.
struct Target {
    /// What the tombstones are to name.
    ids: Vec<Id>,
    /// The full name of the commit, if the target is a commit that is not mail.
    foreign_commit: Option<String>,
}

/// Purges what `id` names, and returns the ids that went. Only a person may purge.
///
/// `confirm` is given the ids that would go, and the remote branch that would be replaced.
pub fn purge(
    cx: &Context,
    id: &str,
    confirm: impl FnOnce(&[Id], Option<String>) -> Result<bool>,
) -> Result<Vec<Id>> {
    if !cx.env.is_person() {
        return Err(Refused.error(
            "only a person can purge mail",
            "run it in a terminal, outside any agent client",
        ));
    }

    let target = find_target(cx, id)?;
    if !confirm(&target.ids, describe_remote_branch(cx)?)? {
        return Err(Refused.error("nothing was purged", "answer y to purge"));
    }

    let answers = answers_among(cx, &target.ids)?;
    let signals = signals_among(cx, &target.ids)?;
    rewrite(
        cx.sharing(),
        &presence::of_this_machine(&cx.files)?,
        target.foreign_commit.as_deref(),
        || sign_tombstones(cx, &target.ids, &answers, &signals),
    )?;
    // The scrub comes last, whatever is left elsewhere, because it also removes what was fetched
    // from there.
    let elsewhere = former::purge(cx.sharing());
    cx.store.jobs.request(Job::Scrub)?;
    scrub_if_requested(cx)?;
    elsewhere?;

    code_remains::check(&cx.db.project, &purged_together(cx, &target.ids)?)?;
    Ok(target.ids)
}

/// All that the tombstones for `ids` name. When a purge is repeated, only they still know the
/// message's forwards and parts.
fn purged_together(cx: &Context, ids: &[Id]) -> Result<BTreeSet<Id>> {
    let mut together: BTreeSet<Id> = ids.iter().cloned().collect();
    for path in cx.db.index()?.tombstone_paths()? {
        if let Some(tombstone) = Id::in_path(&path)
            && let Some(signed) = parts::read_event(&cx.db, &tombstone)?
            && let Ok(event) = signed.event
            && let EventKind::Purged { ids: named, .. } = event.kind
            && named.iter().any(|id| ids.contains(id))
        {
            together.extend(named);
        }
    }
    Ok(together)
}

fn find_target(cx: &Context, id: &str) -> Result<Target> {
    let found = cx.db.messages()?.find(id);
    let lookup_error = match found {
        Ok(message) => {
            return Ok(Target {
                ids: whole_chain(cx, &message)?,
                foreign_commit: None,
            });
        }
        Err(error) => error,
    };

    if let Some(commit) = foreign_commit(&cx.db, id)? {
        return Ok(Target {
            ids: vec![commit[..ID_LENGTH].parse()?],
            foreign_commit: Some(commit),
        });
    }

    // The message may be purged already, and pushed back by a clone that never heard of the purge.
    for purged in cx.db.index()?.purged()? {
        if id.len() >= MIN_PURGED_PREFIX && purged.as_str().starts_with(id) {
            return Ok(Target {
                ids: vec![purged],
                foreign_commit: None,
            });
        }
    }
    Err(lookup_error)
}

fn describe_remote_branch(cx: &Context) -> Result<Option<String>> {
    if !cx.settings().pushes_mail_branch() {
        return Ok(None);
    }
    let remote = chosen_remote(cx.sharing())?;
    Ok(Some(format!("{} on {}", remote.branch, remote.shown())))
}

/// What must be kept of those messages that have closed a task, or one holder's part of it.
fn answers_among(cx: &Context, ids: &[Id]) -> Result<Vec<PurgedAnswer>> {
    let mut answers = Vec::new();
    for id in ids {
        let Some(event) = cx.db.index()?.event(id)? else {
            continue;
        };
        let EventKind::Sent(content) = event.kind else {
            continue;
        };
        let Some(answered) = content.answers.first() else {
            continue;
        };

        let task = cx.db.tasks()?.get(&answered.id)?;
        if task.is_some_and(|task| task.has_accepted(id)) {
            answers.push(PurgedAnswer {
                id: event.id,
                clock: event.head.clock,
                time: event.head.time,
                actor: event.head.actor,
                closes: content.answers,
                failed: content.failed,
            });
        }
    }
    Ok(answers)
}

/// What must be kept of those messages that have paused or resumed everyone.
fn signals_among(cx: &Context, ids: &[Id]) -> Result<Vec<PurgedSignal>> {
    let mut signals = Vec::new();
    for id in ids {
        if cx.db.names()?.is_signal_to_everyone(id)?
            && let Some(message) = cx.db.messages()?.message(id)?
            && let Some(signal) = message.signal
        {
            signals.push(PurgedSignal {
                id: message.id,
                clock: message.clock,
                time: message.sent_at,
                actor: message.from,
                by: message.by,
                signal,
                until: message.until,
                retracted: message.retracted,
            });
        }
    }
    Ok(signals)
}

/// Signs tombstones for `ids`, and for the parts that only those messages need. This runs again
/// after each fetch, because new mail may need the same parts.
fn sign_tombstones(
    cx: &Context,
    ids: &[Id],
    answers: &[PurgedAnswer],
    signals: &[PurgedSignal],
) -> Result<Vec<SignedEvent>> {
    let mut all_ids = ids.to_vec();
    all_ids.extend(cx.db.parts()?.needed_only_by(ids)?);
    let person = person(&cx.files)?;

    let mut tombstones = Vec::new();
    for ids in all_ids.chunks(limits::RECEIPT_IDS) {
        let mut answers = answers.to_vec();
        answers.retain(|answer| ids.contains(&answer.id));
        let mut signals = signals.to_vec();
        signals.retain(|signal| ids.contains(&signal.id));

        let kind = EventKind::Purged {
            ids: ids.to_vec(),
            answers,
            signals,
        };
        tombstones.push(cx.sign_next(&person, Author::Person, kind)?);
    }
    Ok(tombstones)
}
