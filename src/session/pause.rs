//! Whether a name is paused. It takes no lock and writes nothing, so no stuck process or full disk changes the answer.

use anyhow::Result;

use super::state::{allowance, inbox_state};
use crate::context::FileContext;
use crate::model::{Message, Name, Signal};
use crate::rules::pause::PauseState;

pub fn is_paused(cx: &FileContext, name: &Name) -> Result<bool> {
    Ok(current(cx, name)?.current().is_some())
}

/// The saved state, with every signal that is on its way applied.
pub fn current(cx: &FileContext, name: &Name) -> Result<PauseState> {
    current_among(cx, name, |_| Ok(true))
}

/// As [`current`], leaving out the signals that the policy does not `allow`.
pub fn current_among(
    cx: &FileContext,
    name: &Name,
    allow: impl Fn(&Message) -> Result<bool>,
) -> Result<PauseState> {
    // A signal moves from the spool to the inbox to the state, so reading in that order misses none.
    let mut signals = spooled(cx, name)?;
    for entry in cx
        .store
        .inboxes
        .signals(name)?
        .iter()
        .filter(|entry| !entry.has_expired(cx.now()))
    {
        signals.extend(cx.store.inboxes.read(name, entry)?);
    }
    signals.sort_by(|a, b| (a.clock, &a.id).cmp(&(b.clock, &b.id)));
    let mut pause = inbox_state(cx, name)?.pause;
    for signal in &signals {
        if allow(signal)? {
            pause.apply(signal, cx.now());
        }
    }
    Ok(pause)
}

/// The signals that a stuck process keeps from being filed. Such an abort holds until it expires, or a person prompts.
pub fn spooled(cx: &FileContext, name: &Name) -> Result<Vec<Message>> {
    let is_over = |it: &Message| {
        it.sent_at < allowance(cx).last_prompt || it.expires_at.is_some_and(|at| at <= cx.now())
    };
    let mut signals = cx.store.spool.signals_to(name)?;
    signals.retain(|it| it.signal != Some(Signal::Abort) || !is_over(it));
    Ok(signals)
}
