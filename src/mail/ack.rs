//! Saying "I have it".

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Refused;
use crate::limits;
use crate::model::{EventKind, Id, Message, Status};
use crate::session::Actor;
use crate::store::database::settle;

/// If one of the messages is not the actor's, none is acked. Returns them as they stand afterwards.
pub fn ack(cx: &Context, actor: &Actor, ids: &[String]) -> Result<Vec<Message>> {
    let find = || {
        ids.iter()
            .map(|id| cx.db.messages()?.find(id))
            .collect::<Result<Vec<_>>>()
    };
    record_acks(cx, actor, &find()?).and_then(|()| find())
}

pub fn record_acks(cx: &Context, actor: &Actor, messages: &[Message]) -> Result<()> {
    if let Some(other) = messages
        .iter()
        .find(|message| actor.copy_of(message).is_none())
    {
        let hint = "only a recipient can ack; `msg whoami` shows who you are";
        return Err(Refused.error(
            format!("{} was not sent to {}", other.id.short(), actor.name),
            hint,
        ));
    }
    let is_withheld = |it: &&Message| {
        actor
            .copy_of(it)
            .and_then(|name| it.recipient(&name).map(|it| it.withheld))
            == Some(true)
    };
    if let Some(task) = messages.iter().find(is_withheld) {
        let why = format!("{} is not {}'s to do now", task.id.short(), actor.name);
        return Err(Refused.error(why, "`msg board` shows where it stands"));
    }
    for name in actor.inboxes() {
        let is_new = |message: &&Message| {
            message
                .copy_here(&name)
                .is_some_and(|it| it.status != Status::Acked)
        };
        let ids: Vec<Id> = messages
            .iter()
            .filter(is_new)
            .map(|message| message.id.clone())
            .collect();
        for ids in ids.chunks(limits::RECEIPT_IDS) {
            settle::record_if(&cx.db, || {
                cx.sign_next(&name, actor.by, EventKind::Acked { ids: ids.to_vec() })
            })?;
        }
    }
    Ok(())
}
