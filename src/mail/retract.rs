//! Taking a message back.

use anyhow::Result;

use crate::context::Context;
use crate::error::FaultKind::Refused;
use crate::inbox::forward_chain::forwarded_copies;
use crate::model::EventKind;
use crate::session::{Actor, record};
use crate::share::publish::{Sent, publish};

/// Stops what is undelivered, and tells those who have seen it. That goes for forwarded copies too.
pub fn retract(cx: &Context, actor: &Actor, id: &str) -> Result<Sent> {
    let message = cx.db.messages()?.find(id)?;
    if message.from != actor.name && message.forwarded_from.as_ref() != Some(&actor.name) {
        let why = format!(
            "{} was sent by {}, not by {}",
            message.id.short(),
            message.from,
            actor.name
        );
        return Err(Refused.error(why, "only the sender can retract a message"));
    }
    let mut copies = forwarded_copies(cx, &message)?;
    copies.retain(|copy| copy.forwarded_from.as_ref() == Some(&actor.name));
    for each in std::iter::once(&message)
        .chain(&copies)
        .filter(|it| !it.retracted)
    {
        record(
            cx,
            actor,
            EventKind::Retracted {
                message: each.id.clone(),
            },
        )?;
    }
    let message = cx.db.messages()?.expect(&message.id)?;
    Ok(publish(cx, actor, message, false))
}
