//! Whether an agent is paused or aborted, and what that means for its next tool call.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, Signal, Time, highest_followed_clock};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseState {
    paused: Option<Applied>,
    /// It lasts until the next prompt, so that every call of a batch is denied.
    aborted: Option<Applied>,
    /// The clock of the last pause or resume that was applied. An older one that comes late is ignored.
    signal_clock: i64,
    /// Its id, which settles a tie, and keeps it from being applied twice.
    signal_id: Option<Id>,
    /// A pause has run out, and the agent has yet to be told.
    lapsed: bool,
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

impl PauseState {
    /// Applies a signal. Returns whether that ended a pause.
    pub fn apply(&mut self, signal: &Message, now: Time) -> bool {
        let (was_paused, applied) = (
            self.paused.is_some(),
            Some(Applied {
                signal: signal.brief(),
            }),
        );
        if signal.signal == Some(Signal::Abort) {
            self.aborted = applied;
        } else if (signal.clock, Some(&signal.id)) > (self.signal_clock, self.signal_id.as_ref()) {
            let is_in_force = signal.signal == Some(Signal::Pause)
                && signal.until.is_none_or(|until| now < until);
            self.paused = applied.filter(|_| is_in_force);
            self.lapsed = signal.signal == Some(Signal::Pause) && !is_in_force && was_paused;
            if signal.clock < highest_followed_clock(now) {
                (self.signal_clock, self.signal_id) = (signal.clock, Some(signal.id.clone()));
            }
        }
        was_paused && self.paused.is_none()
    }

    /// Ends a pause whose sender gave it a time, once that has come.
    pub fn pass_time(&mut self, now: Time) {
        self.lapsed |= self
            .paused
            .take_if(|it| it.signal.until.is_some_and(|until| until <= now))
            .is_some();
    }

    pub fn has_lapsed(&self) -> bool {
        self.lapsed
    }

    /// As [`Self::has_lapsed`], for the hook that tells the agent.
    pub fn take_lapse(&mut self) -> bool {
        std::mem::take(&mut self.lapsed)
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
        for Applied { signal } in self
            .paused
            .iter_mut()
            .chain(&mut self.aborted)
            .filter(|it| purged.contains(&it.signal.id))
        {
            (signal.body, signal.subject, signal.task) = Default::default();
        }
    }
}
