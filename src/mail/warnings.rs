//! What a sender should know of its recipients before it counts on them.

use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::model::{Activity, Entry, Message, MessageType, Priority};
use crate::rules::wake;
use crate::session::presence;
use crate::text;

const SOON: Duration = Duration::from_secs(3600);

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
            Some(session) if presence::is_wakeable(&cx.files, &session) && !is_low => {}
            Some(session) if presence::activity(&cx.files, &session) == Activity::Idle => {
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
