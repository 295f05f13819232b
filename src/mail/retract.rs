//! Taking a message back.
//!
//! A retraction stops the copies that are still pending, and tells the recipients who have seen the
//! message. The message stays in the history: only a purge removes it.

use anyhow::Result;

use crate::context::Context;
use crate::error::ErrorKind::Refused;
use crate::inbox::forward_chain::forwarded_copies;
use crate::model::{EventKind, Message};
use crate::session::{Actor, record_event};
use crate::share::publish::{Sent, publish};

/// Retracts a message that the actor sent or first wrote, and the forwards of the actor's text.
pub fn retract(cx: &Context, actor: &Actor, id: &str) -> Result<Sent> {
    let message = cx.db.messages()?.find(id)?;
    if message.from != actor.name && !is_forward_of_own_text(actor, &message) {
        let why = format!(
            "{} was sent by {}, not by {}",
            message.id.short(),
            message.from,
            actor.name
        );
        return Err(Refused.error(why, "only the sender can retract a message"));
    }

    let copies = forwarded_copies(cx, &message)?;
    record_retraction(cx, actor, &message)?;
    for copy in &copies {
        if is_forward_of_own_text(actor, copy) {
            record_retraction(cx, actor, copy)?;
        }
    }

    let retracted = cx.db.messages()?.expect(&message.id)?;
    Ok(publish(cx, actor, retracted, false))
}

fn is_forward_of_own_text(actor: &Actor, message: &Message) -> bool {
    message.forwarded_from.as_ref() == Some(&actor.name)
}

/// Does nothing for a message that is retracted already.
fn record_retraction(cx: &Context, actor: &Actor, message: &Message) -> Result<()> {
    if !message.retracted {
        let retraction = EventKind::Retracted {
            message: message.id.clone(),
        };
        record_event(cx, actor, retraction)?;
    }
    Ok(())
}
