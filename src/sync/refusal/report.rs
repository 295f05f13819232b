//! Saying what the host has refused, why, and what to do about it.
//!
//! Only this machine's own events are reported. Another machine's event may be refused here too, on
//! its way from that machine's ref to the branch, but that machine tells its own sender.

use anyhow::{Error, Result};

use crate::error::{ErrorKind, one_line};
use crate::model::{Event, EventKind, Id, Name};
use crate::rules::notices;
use crate::store::{Alert, Database};
use crate::sync::failure::refusal_alert_key;

/// A message of this machine's that the host has refused.
pub struct RefusedMessage {
    pub id: Id,
    pub sender: Name,
    reason: String,
}

impl RefusedMessage {
    pub fn error(&self) -> Error {
        ErrorKind::Refused.error(
            format!(
                "the git host refused {} from {}, so it stays here while other mail goes on: {}",
                self.id.short(),
                self.sender,
                self.reason
            ),
            notices::remedy_for_refusal(&self.sender, &self.id),
        )
    }
}

/// The refused messages that their senders have not retracted.
pub fn refused_messages(db: &Database) -> Result<Vec<RefusedMessage>> {
    let mut messages = Vec::new();
    for message in all_refused_messages(db)? {
        if !is_retracted(db, &message.id)? {
            messages.push(message);
        }
    }
    Ok(messages)
}

pub fn all_refused_messages(db: &Database) -> Result<Vec<RefusedMessage>> {
    let mut messages = Vec::new();
    for (id, reason) in db.refusals()?.all()? {
        if let Some(event) = own_event(db, &id)?
            && matches!(event.kind, EventKind::Sent(_))
        {
            let sender = event.head.actor;
            messages.push(RefusedMessage { id, sender, reason });
        }
    }
    Ok(messages)
}

pub(super) fn is_retracted(db: &Database, id: &Id) -> Result<bool> {
    let message = db.messages()?.message(id)?;
    Ok(message.is_some_and(|message| message.retracted))
}

/// For when the refusal of this event has just been recorded.
pub(super) fn alert_person(db: &Database, id: &Id) -> Result<()> {
    let Some(event) = own_event(db, id)? else {
        return Ok(());
    };
    if is_retracted(db, id)? {
        return Ok(());
    }
    let reason = db.refusals()?.reason(id)?.unwrap_or_default();
    let sender = event.head.actor;

    let text = if matches!(event.kind, EventKind::Sent(_)) {
        let id = id.clone();
        one_line(&RefusedMessage { id, sender, reason }.error())
    } else {
        format!(
            "the git host refused {sender}'s {} event {}, so it stays here while mail goes on: \
             {reason}; if the host is made to allow it, `msg sync` sends it",
            event.kind.name(),
            id.short()
        )
    };
    let alert = Alert {
        text,
        message: None,
    };
    db.alerts.raise(&refusal_alert_key(id), &alert)
}

fn own_event(db: &Database, id: &Id) -> Result<Option<Event>> {
    if db.pushed()?.is_for_others_to_push(id)? {
        return Ok(None);
    }
    db.index()?.event(id)
}
