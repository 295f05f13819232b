//! Whether an agent is paused or aborted, and what that means for its next tool call.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::model::{Entry, Id, Message, Signal, Time, highest_followed_clock};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseState {
    paused: Option<Applied>,
    /// It lasts until the next prompt, so that every call of a batch is denied.
    aborted: Option<Applied>,
    /// The clock of the last pause or resume that was applied. An older one that comes late is ignored.
    signal_clock: i64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Applied {
    signal: Message,
}

/// What becomes of a tool call.
pub enum Guard<'a> {
    Run,
    Paused(&'a Message),
    Aborted(&'a Message),
}

/// The pauses and resumes among what waits, in the order in which they were sent.
pub fn switches(waiting: &[Entry]) -> Vec<Entry> {
    let is_switch = |entry: &&Entry| matches!(entry.signal, Some(Signal::Pause | Signal::Resume));
    let mut found: Vec<Entry> = waiting.iter().filter(is_switch).cloned().collect();
    found.sort_by(|a, b| (a.clock, &a.id).cmp(&(b.clock, &b.id)));
    found
}

impl PauseState {
    /// Applies a signal. Returns whether that ended a pause.
    pub fn apply(&mut self, signal: &Message, now: Time) -> bool {
        let (was_paused, applied) = (self.paused.is_some(), Some(Applied { signal: signal.brief() }));
        if signal.signal == Some(Signal::Abort) {
            self.aborted = applied;
        } else if signal.clock >= self.signal_clock {
            self.paused = applied.filter(|_| signal.signal == Some(Signal::Pause));
            if signal.clock < highest_followed_clock(now) {
                self.signal_clock = signal.clock;
            }
        }
        was_paused && self.paused.is_none()
    }

    /// Whether the name is paused once the signals that wait for it are applied.
    pub fn is_paused_after(&self, waiting: &[Entry], now: Time) -> bool {
        let latest = switches(waiting).into_iter().rfind(|it| !it.has_expired(now) && it.clock > self.signal_clock);
        latest.map_or(self.paused.is_some(), |it| it.signal == Some(Signal::Pause))
    }

    pub fn guard(&self) -> Guard<'_> {
        match (&self.aborted, &self.paused) {
            (Some(abort), _) => Guard::Aborted(&abort.signal),
            (None, Some(pause)) => Guard::Paused(&pause.signal),
            (None, None) => Guard::Run,
        }
    }

    /// The pause that is in force.
    pub fn current(&self) -> Option<&Message> {
        self.paused.as_ref().map(|pause| &pause.signal)
    }

    pub fn is_halted(&self) -> bool {
        !matches!(self.guard(), Guard::Run)
    }

    /// For a person's prompt, or a retraction of the pause.
    pub fn end_pause(&mut self) {
        self.paused = None;
    }

    pub fn end_abort(&mut self) {
        self.aborted = None;
    }

    /// A purged signal stays in force, without its text.
    pub fn forget_text(&mut self, purged: &HashSet<Id>) {
        for Applied { signal } in
            self.paused.iter_mut().chain(&mut self.aborted).filter(|it| purged.contains(&it.signal.id))
        {
            (signal.body, signal.subject, signal.task) = Default::default();
        }
    }
}
