//! What a sender should know of its recipients before it counts on them.

use std::time::Duration;

use anyhow::Result;

use super::{Context, presence};
use crate::model::{Activity, Entry, Message, MessageType, Name, Priority, Stall};
use crate::rules::presence::is_elsewhere;
use crate::rules::wake;
use crate::text;

const SOON: Duration = Duration::from_secs(3600);

/// Whether the name's last session was here, and is known to have ended.
pub fn has_died(cx: &Context, name: &Name) -> Result<bool> {
    let Some(session) = cx.store.sessions.holder(name)? else {
        return Ok(false);
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    Ok(presence::stall(cx, &session) == Some(Stall::Gone)
        && !is_elsewhere(cx.db.names()?.record(name)?.as_ref(), last_hook))
}

/// Says so if a message will wake nobody, or may expire before it is seen.
pub fn warnings(cx: &Context, message: &Message) -> Result<Vec<String>> {
    // A status, a pause and an abort are not meant to wake anyone.
    if message.kind == MessageType::Status
        || (message.signal.is_some() && !wake::is_worth_a_turn(&Entry::of(message)))
    {
        return Ok(Vec::new());
    }
    let (is_low, mut asleep, mut absent) =
        (message.priority == Priority::Low, Vec::new(), Vec::new());
    for name in message
        .recipients
        .iter()
        .filter(|it| !it.withheld)
        .map(|it| &it.name)
    {
        match cx.store.sessions.live_holder(name)? {
            None => absent.push(name),
            Some(session) if presence::is_wakeable(cx, &session) && !is_low => {}
            Some(session) if presence::activity(cx, &session) == Activity::Idle => {
                asleep.push(name)
            }
            Some(_) => {}
        }
    }
    let why = if is_low {
        "low-priority mail wakes nobody"
    } else {
        "this cannot wake an idle session of that kind"
    };
    let unwoken = (!asleep.is_empty()).then(|| {
        format!(
            "{why}, so it waits for the next prompt of {}",
            text::join(&asleep, 6)
        )
    });
    absent.append(&mut asleep);
    let left = message
        .expires_at
        .map(|at| at.since(message.sent_at))
        .filter(|left| *left <= SOON && !absent.is_empty());
    let expiry = left.map(|left| {
        format!(
            "it expires in {} unless {} sees it first; --ttl gives it longer",
            text::span(left),
            text::join(absent, 6)
        )
    });
    Ok(unwoken.into_iter().chain(expiry).collect())
}
