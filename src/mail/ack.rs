//! Acknowledging mail: a recipient's "I have it".
//!
//! An ack is a receipt. It ends a sender's wait for an ack, but it does not close a request.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::limits;
use crate::model::{EventKind, Id, Message, Name, Status};
use crate::session::Actor;
use crate::store::database::commit;
use crate::tasks::find;

/// Acks the messages, and returns them as they stand afterwards. If one of them is not the actor's,
/// none is acked.
pub fn ack(cx: &Context, actor: &Actor, ids: &[String]) -> Result<Vec<Message>> {
    let messages = find_all(cx, actor, ids)?;
    record_acks(cx, actor, &messages)?;
    find_all(cx, actor, ids)
}

fn find_all(cx: &Context, actor: &Actor, words: &[String]) -> Result<Vec<Message>> {
    words.iter().map(|word| find_own(cx, actor, word)).collect()
}

/// For a task, the message to ack is the assignment under which the actor holds it.
fn find_own(cx: &Context, actor: &Actor, word: &str) -> Result<Message> {
    let message = find::message(cx, Some(&actor.name), word)?;
    if let Some(task) = cx.db.tasks()?.get(&message.id)?
        && let Some(hold) = find::own_hold(cx, actor, &task)?
    {
        return cx.db.messages()?.expect(&hold.assignment);
    }
    Ok(message)
}

/// Records an ack for each of the actor's copies that has none yet.
pub(super) fn record_acks(cx: &Context, actor: &Actor, messages: &[Message]) -> Result<()> {
    check_may_ack(actor, messages)?;

    for name in actor.inboxes() {
        for ids in unacked_ids(messages, &name).chunks(limits::RECEIPT_IDS) {
            let ack = EventKind::Acked { ids: ids.to_vec() };
            commit::record_if(&cx.db, || cx.sign_next(&name, actor.by, ack))?;
        }
    }
    Ok(())
}

fn check_may_ack(actor: &Actor, messages: &[Message]) -> Result<()> {
    for message in messages {
        if actor.recipient_address(message).is_none() {
            return Err(Refused.error(
                format!("{} was not sent to {}", message.id.short(), actor.name),
                "only a recipient can ack; `msg whoami` shows who you are",
            ));
        }
    }

    for message in messages {
        if let Some(name) = actor.recipient_address(message)
            && let Some(recipient) = message.recipient(&name)
            && recipient.withheld
        {
            return Err(Refused.error(
                format!("{} is not {}'s to do now", message.id.short(), actor.name),
                "`msg board` shows where it stands",
            ));
        }
    }
    Ok(())
}

fn unacked_ids(messages: &[Message], name: &Name) -> Vec<Id> {
    let mut ids = Vec::new();
    for message in messages {
        if let Some(copy) = message.copy_here(name)
            && copy.status != Status::Acked
        {
            ids.push(message.id.clone());
        }
    }
    ids
}
