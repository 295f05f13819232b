//! What one machine remembers of the signals to one name.
//!
//! Signals are ordered by their logical clocks, in whatever order they arrive. A resume ends the
//! pauses before it. Of the others the latest is in force, and if that one is retracted, the one
//! before it is. An abort is kept apart from those, and goes before a pause. The end of a timed
//! pause is a wall time from the sender's clock, which is compared with this machine's.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, Signal, Time, highest_followed_clock};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseState {
    /// The pause that is in force.
    paused: Option<AppliedSignal>,
    /// The pauses before that one which have not ended either, oldest first.
    earlier_pauses: Vec<AppliedSignal>,
    /// An abort lasts until the next prompt, so that every tool call of a batch is denied.
    aborted: Option<AppliedSignal>,
    /// The clock of the last resume, or of the last pause to have ended. That signal and all older
    /// ones are ignored.
    signal_clock: i64,
    /// The id of that signal, which breaks a tie.
    signal_id: Option<Id>,
    /// The clocks and ids of the later signals that are ignored too: the pauses that were
    /// retracted, and whatever the policy has forbidden.
    ignored_signals: Vec<(i64, Id)>,
    /// A pause has ended with no message to say so, and the agent has yet to be told.
    lapsed: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AppliedSignal {
    signal: Message,
}

/// What becomes of a tool call: it runs, or it is denied because of this signal.
pub enum Guard<'a> {
    Run,
    Paused(&'a Message),
    Aborted(&'a Message),
}

impl PauseState {
    /// Applies a signal, or the retraction of a pause. Returns whether that has freed the agent.
    pub fn apply(&mut self, signal: &Message, now: Time) -> bool {
        if signal.signal == Some(Signal::Abort) {
            self.aborted = Some(AppliedSignal {
                signal: signal.brief(),
            });
            return false;
        }
        if !self.is_news(signal) {
            return false;
        }

        let was_paused = self.paused.is_some();
        let is_pause = signal.signal == Some(Signal::Pause);
        if is_pause && signal.retracted {
            self.ignore(signal);
            self.retain_pauses(|pause| pause.id != signal.id);
            self.end_if_expired(now);
        } else if is_pause && !has_expired(signal, now) {
            self.add_pause(signal);
            self.lapsed = false;
        } else {
            // The signal is a resume, or a pause that expired on its way here.
            self.end_pauses_up_to(signal, now);
            self.lapsed = is_pause && was_paused && self.paused.is_none();
        }
        was_paused && self.paused.is_none()
    }

    /// Applies the standing signals that are due, oldest first. Returns whether that has freed the
    /// agent. The signals in the inbox must have been applied before.
    pub fn apply_standing(&mut self, signals: &[Message], now: Time) -> bool {
        let was_paused = self.paused.is_some();
        let had_lapsed = self.lapsed;
        for signal in signals {
            self.apply(signal, now);
        }

        // No message comes to say that the pause is over, so a hook must.
        let is_free = self.paused.is_none();
        self.lapsed = is_free && (was_paused || had_lapsed);
        is_free && was_paused
    }

    /// Whether the signal has yet to be applied.
    pub(super) fn is_news(&self, signal: &Message) -> bool {
        if self.pauses().any(|pause| pause.id == signal.id) {
            return signal.retracted;
        }
        let is_ignored = self.ignored_signals.iter().any(|(_, id)| *id == signal.id);
        !is_ignored && self.is_after_last_end(signal)
    }

    fn is_after_last_end(&self, signal: &Message) -> bool {
        (signal.clock, Some(&signal.id)) > (self.signal_clock, self.signal_id.as_ref())
    }

    /// Keeps a signal from ever being applied.
    pub fn ignore(&mut self, signal: &Message) {
        self.ignored_signals.push((signal.clock, signal.id.clone()));
    }

    /// The pauses that have not ended, oldest first.
    pub fn pauses(&self) -> impl Iterator<Item = &Message> {
        let pauses = self.earlier_pauses.iter().chain(&self.paused);
        pauses.map(|pause| &pause.signal)
    }

    fn add_pause(&mut self, pause: &Message) {
        let pauses = &mut self.earlier_pauses;
        pauses.extend(self.paused.take());
        pauses.push(AppliedSignal {
            signal: pause.brief(),
        });
        pauses.sort_by(|a, b| order(&a.signal).cmp(&order(&b.signal)));
        self.paused = pauses.pop();
    }

    fn retain_pauses(&mut self, keep: impl Fn(&Message) -> bool) {
        let pauses = &mut self.earlier_pauses;
        pauses.extend(self.paused.take());
        pauses.retain(|pause| keep(&pause.signal));
        self.paused = pauses.pop();
    }

    fn end_pauses_up_to(&mut self, last: &Message, now: Time) {
        if !is_followed(last, now) {
            self.end_pause(now);
            return;
        }
        self.retain_pauses(|pause| is_followed(pause, now) && order(pause) > order(last));
        self.remember_end(last);
    }

    fn remember_end(&mut self, last: &Message) {
        if self.is_after_last_end(last) {
            self.signal_clock = last.clock;
            self.signal_id = Some(last.id.clone());
            self.ignored_signals
                .retain(|(clock, _)| *clock >= last.clock);
        }
    }

    /// Ends a timed pause once its time has come. It has taken the place of those before it.
    pub fn end_if_expired(&mut self, now: Time) {
        if self.current().is_some_and(|pause| has_expired(pause, now)) {
            self.end_pause(now);
            self.lapsed = true;
        }
    }

    /// Whether a pause has ended with no message to say so, and the agent has yet to be told.
    pub fn has_lapsed(&self) -> bool {
        self.lapsed
    }

    /// Returns and clears that flag, for the hook that tells the agent.
    pub fn take_lapse(&mut self) -> bool {
        std::mem::take(&mut self.lapsed)
    }

    pub fn guard(&self) -> Guard<'_> {
        if let Some(abort) = &self.aborted {
            Guard::Aborted(&abort.signal)
        } else if let Some(pause) = &self.paused {
            Guard::Paused(&pause.signal)
        } else {
            Guard::Run
        }
    }

    /// The pause that is in force.
    pub fn current(&self) -> Option<&Message> {
        self.paused.as_ref().map(|pause| &pause.signal)
    }

    /// Whether the agent is paused or aborted.
    pub fn is_halted(&self) -> bool {
        !matches!(self.guard(), Guard::Run)
    }

    /// Ends every pause without a signal, as a person's prompt does.
    pub fn end_pause(&mut self, now: Time) {
        let mut ended = std::mem::take(&mut self.earlier_pauses);
        ended.extend(self.paused.take());
        for pause in ended {
            if is_followed(&pause.signal, now) {
                self.remember_end(&pause.signal);
            }
        }
    }

    pub fn end_abort(&mut self) {
        self.aborted = None;
    }

    /// Erases the text of purged signals. The signals stay in force.
    pub fn forget_text(&mut self, purged: &HashSet<Id>) {
        let pauses = self.earlier_pauses.iter_mut().chain(&mut self.paused);
        for AppliedSignal { signal } in pauses.chain(&mut self.aborted) {
            if purged.contains(&signal.id) {
                signal.body.clear();
                signal.subject = None;
                signal.task = None;
            }
        }
    }
}

fn order(signal: &Message) -> (i64, &Id) {
    (signal.clock, &signal.id)
}

/// Whether writers follow the signal's clock. No later signal can pass a clock that they do not
/// follow, so such a clock is never remembered, and any resume ends a pause that has one.
fn is_followed(signal: &Message, now: Time) -> bool {
    signal.clock < highest_followed_clock(now)
}

fn has_expired(pause: &Message, now: Time) -> bool {
    pause.until.is_some_and(|until| until <= now)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, for_seeds, signal};

    /// The state at `now`, after a pause that was applied at minute 0.
    fn after_pause(until: Option<Time>, now: Time) -> PauseState {
        let mut state = PauseState::default();
        state.apply(
            &Message {
                until,
                ..signal(1, Signal::Pause)
            },
            at(0),
        );
        state.end_if_expired(now);
        state
    }

    #[test]
    fn the_latest_of_pause_and_resume_holds_in_whatever_order_they_arrive() {
        for_seeds(|rng| {
            let mut signals = Vec::new();
            for clock in 1..rng.i64(2..8) {
                let kind = if rng.bool() {
                    Signal::Pause
                } else {
                    Signal::Resume
                };
                signals.push(signal(clock, kind));
            }
            let ends_with_pause = signals.last().unwrap().signal == Some(Signal::Pause);
            rng.shuffle(&mut signals);

            let mut state = PauseState::default();
            // Each signal may be applied twice: once from the spool, and once from the inbox.
            for signal in signals.iter().chain(&signals) {
                state.apply(signal, at(1));
            }
            assert_eq!(state.current().is_some(), ends_with_pause);
        });
    }

    #[test]
    fn an_abort_comes_before_a_pause_and_does_not_end_it() {
        let mut state = PauseState::default();
        state.apply(&signal(1, Signal::Pause), at(1));
        state.apply(&signal(2, Signal::Abort), at(1));
        assert!(matches!(state.guard(), Guard::Aborted(_)));

        state.end_abort();
        assert!(matches!(state.guard(), Guard::Paused(_)));

        assert!(state.apply(&signal(3, Signal::Resume), at(1)));
        assert!(!state.is_halted());
    }

    #[test]
    fn a_pause_runs_out_only_if_its_sender_gave_it_a_time() {
        for state in [after_pause(None, at(YEAR)), after_pause(Some(at(5)), at(4))] {
            assert!(state.current().is_some());
            assert!(!state.has_lapsed());
        }

        let expired = after_pause(Some(at(5)), at(5));
        assert!(expired.current().is_none());
        assert!(expired.has_lapsed());
    }

    #[test]
    fn a_clock_that_is_set_back_does_not_end_a_pause() {
        assert!(after_pause(Some(at(5)), Time::default()).is_halted());
    }

    #[test]
    fn a_signal_with_an_impossible_clock_does_not_block_later_signals() {
        let impossible = highest_followed_clock(at(0));
        let mut state = PauseState::default();
        state.apply(&signal(impossible, Signal::Resume), at(0));
        state.apply(&signal(1, Signal::Pause), at(0));
        assert!(state.is_halted());

        state.apply(&signal(impossible, Signal::Pause), at(0));
        state.apply(&signal(2, Signal::Resume), at(0));
        assert!(!state.is_halted());
    }
}
