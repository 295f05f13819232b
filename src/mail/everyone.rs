//! Who gets a pause or a resume that is sent to `all`.
//!
//! Ordinary mail to `all` goes to those who are there to read it. A pause must also hold whoever
//! could begin work later: an agent that mail would start, and a session that has ended and may be
//! resumed. A resume must free all of those, and anyone else who is still paused, whatever state
//! they have reported. A name that neither this clone nor the remote knows of is not paused.
//!
//! A pause is urgent, so it goes to the known names before any fetch. The names that a fetch then
//! brings get a second message.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};

use super::address::try_to_fetch;
use super::post::post;
use crate::context::Context;
use crate::error::one_line;
use crate::model::{Bodies, Content, Draft, Filter, MessageType, Name, Naming, Signal, Time};
use crate::session::Actor;
use crate::share::exchange::slow_sync_failure;
use crate::share::publish::Sent;
use crate::sync::branch::{self, Push};
use crate::sync::machines;
use crate::text;

/// A generated name that owes nothing is taken to be out of use after this long. Each session gets
/// such a name, so without a bound they would soon be more than a message may have.
const GENERATED_NAME_LIFE: Duration = Duration::from_secs(24 * 3600);

/// How many of the names that a fetch has brought are listed in the note.
const MAX_LISTED_NAMES: usize = 10;

/// The agents of this project that a pause or a resume to `all` reaches, without the sender.
pub(super) fn for_signal(cx: &Context, sender: &Name, signal: Signal) -> Result<BTreeSet<Name>> {
    if signal == Signal::Pause {
        let names = known_names(cx, sender, signal)?;
        if !names.is_empty() {
            return Ok(names);
        }
    }

    // Another machine may have an agent, or have paused a name, that is unknown here.
    try_to_fetch(cx);
    known_names(cx, sender, signal)
}

/// For when `first`, a pause to `all`, has been sent. Fetches, and pauses the agents that it missed.
/// The first pause holds whatever happens here, so a failure is only a note.
pub(super) fn pause_the_rest(cx: &Context, actor: &Actor, draft: Draft, first: &mut Sent) {
    if !cx.settings().is_shared() {
        return;
    }

    match fetch_and_pause(cx, actor, draft, &first.message.to) {
        Ok(None) => {}
        Ok(Some(second)) => {
            first.notes.push(format!(
                "a fetch showed more agents, so {} pauses {}",
                second.message.id.short(),
                text::join(&second.message.to, MAX_LISTED_NAMES)
            ));
            first.notes.extend(second.notes);
            first.push_failed |= second.push_failed;
        }
        Err(error) => first.notes.push(format!(
            "agents that are new on other machines are not paused, so pause all again after \
             `msg sync`: {}",
            one_line(&error)
        )),
    }
}

/// Returns `None` if there is nobody else to pause.
fn fetch_and_pause(
    cx: &Context,
    actor: &Actor,
    mut draft: Draft,
    paused: &[Name],
) -> Result<Option<Sent>> {
    if !cx.settings().syncs_by_itself() && !draft.push_now {
        bail!("this clone does not fetch by itself");
    }
    if let Some(why) = slow_sync_failure(cx) {
        bail!("{why}");
    }
    branch::exchange(cx.sharing_unattended(), Push::Never)?;

    let mut names = known_names(cx, &actor.name, Signal::Pause)?;
    names.retain(|name| !paused.contains(name));
    if names.is_empty() {
        return Ok(None);
    }

    // The first pause has used the key.
    draft.key = None;
    let content = Content::new(Vec::from_iter(names), String::new());
    let sent = post(cx, actor, draft, |_draft| Ok(content))?;
    Ok(Some(sent))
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
