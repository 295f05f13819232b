//! Who gets a pause or a resume that is sent to `all`.
//!
//! Ordinary mail to `all` goes to those who are there to read it. A pause must also hold whoever
//! could begin work later: an agent that mail would start, and a session that has ended and may be
//! resumed. A resume must free all of those, and anyone else who is still paused, whatever state
//! they have reported.
//!
//! The names that are found here get the signal as a message. It binds all other agents too, as a
//! standing signal of `rules::pause`. So a pause, which is urgent, waits for no fetch.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::address::try_to_fetch;
use crate::context::Context;
use crate::model::{Bodies, Filter, MessageType, Name, Naming, Signal, Time};
use crate::sync::machines;

/// A generated name that owes nothing is taken to be out of use after this long. Each session gets
/// such a name, so without a bound they would soon be more than a message may have.
const GENERATED_NAME_LIFE: Duration = Duration::from_secs(24 * 3600);

/// The agents of this project that get a pause or a resume to `all` as a message, without the sender.
pub(super) fn for_signal(cx: &Context, sender: &Name, signal: Signal) -> Result<BTreeSet<Name>> {
    // Another machine may have paused a name that is unknown here. The resume must come after that
    // pause in the order of events.
    if signal == Signal::Resume {
        try_to_fetch(cx);
    }

    let mut names = known_names(cx, sender, signal)?;
    // The signal is still wanted for the agents to come, and a message needs a recipient.
    if names.is_empty() {
        names.insert(Name::human());
    }
    Ok(names)
}

fn known_names(cx: &Context, sender: &Name, signal: Signal) -> Result<BTreeSet<Name>> {
    cx.refresh()?;

    let mut names = agents_that_may_work(cx)?;
    if signal == Signal::Resume {
        names.extend(paused_names(cx)?);
    }

    names.retain(|name| name != sender && !name.is_linked() && !name.is_reserved());
    Ok(names)
}

fn agents_that_may_work(cx: &Context) -> Result<BTreeSet<Name>> {
    let mut names = BTreeSet::new();

    // Another machine may have a start command for a name that work waits for.
    for (name, _) in cx.db.messages()?.pending_work()? {
        names.insert(name);
    }
    for copy in cx.db.messages()?.open_copies()? {
        names.insert(copy.name);
    }

    for record in cx.db.names()?.records()? {
        let naming = record.joined.map(|joined| joined.naming);
        if matches!(naming, Some(Naming::Person) | None) {
            // Work may wait for a person, or for a name that has left, but neither is an agent.
            names.remove(&record.name);
        } else if naming == Some(Naming::Chosen) || is_recent(cx, record.seen) {
            names.insert(record.name);
        }
    }

    names.extend(cx.settings().start_commands().into_keys());
    names.extend(names_of_sessions_here(cx)?);
    for report in machines::reported_presence(&cx.db)? {
        names.extend(report.states.into_keys());
    }
    Ok(names)
}

/// The names of the live sessions, and of those that have ended lately and not left.
fn names_of_sessions_here(cx: &Context) -> Result<Vec<Name>> {
    let sessions = &cx.store.sessions;

    let mut names = Vec::new();
    for session in sessions.holders()? {
        let last_hook = sessions.activity(&session.id);
        let may_return = !session.left && last_hook.is_some_and(|(_, seen)| is_recent(cx, seen));
        if may_return || sessions.live_holder(&session.name)?.is_some() {
            names.push(session.name);
        }
    }
    Ok(names)
}

fn is_recent(cx: &Context, seen: Time) -> bool {
    cx.now().since(seen) < GENERATED_NAME_LIFE
}

/// The names whose last pause, from any machine, has been followed by no resume.
fn paused_names(cx: &Context) -> Result<BTreeSet<Name>> {
    let signals = Filter {
        kind: Some(MessageType::Signal),
        bodies: Bodies::FirstLine,
        ..Filter::default()
    };

    let mut paused = BTreeSet::new();
    for message in cx.db.listings()?.list(&signals)? {
        match message.signal {
            Some(Signal::Pause) => paused.extend(message.to),
            Some(Signal::Resume) if !message.retracted => {
                paused.retain(|name| !message.to.contains(name));
            }
            _ => {}
        }
    }
    Ok(paused)
}
