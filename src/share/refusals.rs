//! Telling a sender that the git host has refused its message.
//!
//! The sync has alerted the person already. The sender is told by a `stalled` event, which has no
//! detail: the host's reason may quote a secret, so the index adds it to the notice on this machine.
//! A retracted message gets the event too. It gives no notice then, but it keeps the message from
//! being pushed after the index is rebuilt.

use anyhow::{Error, Result};

use crate::context::Context;
use crate::error::one_line;
use crate::files::Survive;
use crate::model::{Author, EventKind, Id, Stall};
use crate::store::Lock;
use crate::sync::failure::refusal_alert_key;
use crate::sync::refusal::{RefusedMessage, all_refused_messages, refused_messages};

/// For after a sync. Each sender is told once of each message.
pub(super) fn tell_senders(cx: &Context) -> Result<()> {
    if untold(cx)?.is_empty() {
        return Ok(());
    }

    // A command and the worker may both get here, and the other's report may still be in the spool.
    cx.store.locks.with_lock(Lock::Stalls, || {
        cx.refresh()?;
        for message in untold(cx)? {
            let report = EventKind::Stalled {
                message: message.id,
                tell: message.sender.clone(),
                why: Stall::Refused,
                detail: None,
                part_of: None,
            };
            cx.spool_event(&message.sender, Author::Agent, report, Survive::Kill)?;
        }
        cx.refresh()
    })
}

fn untold(cx: &Context) -> Result<Vec<RefusedMessage>> {
    let mut untold = Vec::new();
    for message in all_refused_messages(&cx.db)? {
        let messages = cx.db.messages()?;
        let report = messages.last_stall(&message.id, &message.sender, Stall::Refused)?;
        if report.is_none() {
            untold.push(message);
        }
    }
    Ok(untold)
}

/// Fails if the host has refused any message. All but one of them become notes.
pub fn ensure_none(cx: &Context) -> Result<()> {
    let refused = refused_messages(&cx.db)?;
    let Some((last, others)) = refused.split_last() else {
        return Ok(());
    };
    for message in others {
        cx.add_note(one_line(&error_to_show(cx, message)));
    }
    Err(error_to_show(cx, last))
}

pub(super) fn ensure_not_refused(cx: &Context, id: &Id) -> Result<()> {
    let refused = refused_messages(&cx.db)?;
    match refused.iter().find(|message| message.id == *id) {
        Some(message) => Err(error_to_show(cx, message)),
        None => Ok(()),
    }
}

/// The error for a command to show. A person who sees it needs no alert that says the same.
fn error_to_show(cx: &Context, message: &RefusedMessage) -> Error {
    if cx.env.is_person() {
        let _ = cx.store.alerts.withdraw(&refusal_alert_key(&message.id));
    }
    message.error()
}
