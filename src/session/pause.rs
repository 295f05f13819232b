//! Whether a name is paused or aborted.
//!
//! The answer is the name's saved state, with every signal applied that is still in the spool or
//! in the inbox, and the standing signals to `all`. This module takes no lock and writes nothing, so
//! no stuck process or full disk changes the answer. Saving the signals into the state is the job of
//! the inbox's reader.

use anyhow::Result;

use super::state::{inbox_state, wake_allowance};
use crate::context::FileContext;
use crate::model::{Message, Name, Signal};
use crate::rules::pause::PauseState;

pub fn is_paused(cx: &FileContext, name: &Name) -> Result<bool> {
    let state = current_state(cx, name)?;
    Ok(state.current().is_some())
}

/// The saved state, with every signal that is on its way applied.
pub fn current_state(cx: &FileContext, name: &Name) -> Result<PauseState> {
    current_state_under_policy(cx, name, |_| Ok(true))
}

/// The saved state, with only those of the signals on their way that the policy allows.
pub fn current_state_under_policy(
    cx: &FileContext,
    name: &Name,
    is_allowed: impl Fn(&Message) -> Result<bool>,
) -> Result<PauseState> {
    // `human` gets a signal to `all` that has no other recipient, but runs no tools.
    if name.is_human() {
        return Ok(PauseState::default());
    }

    // A signal moves from the spool to the inbox to the state, so reading in that order misses
    // no signal.
    let mut signals = spooled_signals(cx, name)?;
    signals.extend(signals_in_inbox(cx, name)?);
    let mut state = inbox_state(cx, name)?.pause;

    sort_oldest_first(&mut signals);
    for signal in &signals {
        if is_allowed(signal)? {
            state.apply(signal, cx.now());
        }
    }

    let mut standing = Vec::new();
    for signal in due_standing_signals(cx, name, &state)? {
        if is_allowed(&signal)? {
            standing.push(signal);
        }
    }
    state.apply_standing(&standing, cx.now());
    Ok(state)
}

/// The standing signals that have yet to change the name's state, oldest first.
pub fn due_standing_signals(
    cx: &FileContext,
    name: &Name,
    state: &PauseState,
) -> Result<Vec<Message>> {
    let standing = cx.store.inboxes.standing_signals()?;
    Ok(standing.due_for(name, state, cx.now()))
}

/// The signals to the name that have not reached its inbox, as when a stuck process keeps the spool
/// from being committed.
pub fn spooled_signals(cx: &FileContext, name: &Name) -> Result<Vec<Message>> {
    let mut signals = cx.store.spool.signals_to(name)?;
    signals.retain(|signal| !is_ended_abort(cx, signal));
    Ok(signals)
}

/// An abort in the spool cannot be marked as delivered, so it holds until it expires or a person
/// types a prompt.
fn is_ended_abort(cx: &FileContext, signal: &Message) -> bool {
    if signal.signal != Some(Signal::Abort) {
        return false;
    }
    let has_prompted_since = signal.sent_at < wake_allowance(cx).last_prompt;
    let has_expired = signal.expires_at.is_some_and(|expiry| expiry <= cx.now());
    has_prompted_since || has_expired
}

fn signals_in_inbox(cx: &FileContext, name: &Name) -> Result<Vec<Message>> {
    let inboxes = &cx.store.inboxes;

    let mut signals = Vec::new();
    for entry in inboxes.signals(name)? {
        if !entry.has_expired(cx.now())
            && let Some(signal) = inboxes.read(name, &entry)?
        {
            signals.push(signal);
        }
    }
    Ok(signals)
}

/// Puts signals in the order in which they are applied: by logical clock, and then by id.
pub fn sort_oldest_first(signals: &mut [Message]) {
    signals.sort_by(|a, b| (a.clock, &a.id).cmp(&(b.clock, &b.id)));
}
