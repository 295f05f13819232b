//! What a sender should know of its recipients before it counts on them.
//!
//! The warnings go by the sessions on this machine. A recipient that works on another machine
//! counts as absent.

use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::model::{Activity, Entry, Message, MessageType, Name, Priority, Session, Signal};
use crate::rules::wake;
use crate::session::presence;
use crate::text;

/// The longest TTL for which a sender is warned that the message may expire unseen.
const SHORT_TTL: Duration = Duration::from_secs(3600);

/// How many recipients one warning names.
const MAX_LISTED_NAMES: usize = 6;

/// Warns if a message will not wake an idle recipient, or may expire before it is seen.
pub fn recipient_warnings(cx: &Context, message: &Message) -> Result<Vec<String>> {
    if matches!(message.signal, Some(Signal::Pause | Signal::Abort)) {
        return unstoppable_warnings(cx, message);
    }
    if !is_meant_to_wake(message) {
        return Ok(Vec::new());
    }

    let mut absent = Vec::new();
    let mut idle = Vec::new();
    for recipient in &message.recipients {
        if recipient.withheld {
            continue;
        }
        match cx.store.sessions.live_holder(&recipient.name)? {
            None => absent.push(&recipient.name),
            Some(session) if stays_idle(cx, &session, message) => idle.push(&recipient.name),
            Some(_) => {}
        }
    }

    let mut warnings = Vec::new();
    warnings.extend(idle_warning(message, &idle));
    warnings.extend(expiry_warning(message, &[absent, idle].concat()));
    Ok(warnings)
}

/// Warns of each recipient that has no hooks to deny its tool calls.
fn unstoppable_warnings(cx: &Context, message: &Message) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for name in &message.to {
        let session = cx.store.sessions.live_holder(name)?;
        if session.is_some_and(|session| session.client == Session::CONNECTION) {
            warnings.push(format!(
                "{name} is not stopped: it is connected by MCP, and has no hooks"
            ));
        }
    }
    Ok(warnings)
}

/// A status, a pause and an abort are not meant to wake anyone.
fn is_meant_to_wake(message: &Message) -> bool {
    if message.kind == MessageType::Status {
        return false;
    }
    message.signal.is_none() || wake::is_worth_a_turn(&Entry::of(message))
}

/// Whether the session is idle, and this message will not wake it.
fn stays_idle(cx: &Context, session: &Session, message: &Message) -> bool {
    let will_wake = presence::is_wakeable(&cx.files, session) && message.priority != Priority::Low;
    !will_wake && presence::activity(&cx.files, session) == Activity::Idle
}

fn idle_warning(message: &Message, idle: &[&Name]) -> Option<String> {
    if idle.is_empty() {
        return None;
    }

    let why = match message.priority {
        Priority::Low => "low-priority mail wakes nobody",
        _ => "this cannot wake an idle session of that kind",
    };
    let names = text::join(idle, MAX_LISTED_NAMES);
    Some(format!("{why}, so it waits for the next prompt of {names}"))
}

fn expiry_warning(message: &Message, unreached: &[&Name]) -> Option<String> {
    let ttl = message.expires_at?.since(message.sent_at);
    if ttl > SHORT_TTL || unreached.is_empty() {
        return None;
    }

    Some(format!(
        "it expires in {} unless {} sees it first; --ttl gives it longer",
        text::span(ttl),
        text::join(unreached, MAX_LISTED_NAMES)
    ))
}
