//! Whether an agent is paused or aborted, and what that means for its next tool call.
//!
//! Of pauses and resumes, the signal with the highest logical clock holds, in whatever order they
//! arrive. An abort is kept apart from those, and goes before a pause. The end of a timed pause is
//! a wall time from the sender's clock, which is compared with this machine's.
//!
//! The latest pause or resume to `all` is the *standing signal*. It also binds the agents that its
//! sender did not know of, and takes its place among their other signals by its clock.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::model::{Id, Message, Name, Signal, Time, highest_followed_clock};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PauseState {
    paused: Option<AppliedSignal>,
    /// An abort lasts until the next prompt, so that every tool call of a batch is denied.
    aborted: Option<AppliedSignal>,
    /// The clock of the last pause or resume that was applied. An older signal that arrives late is
    /// ignored.
    signal_clock: i64,
    /// The id of that signal. It breaks a tie, and keeps the signal from being applied twice.
    signal_id: Option<Id>,
    /// A pause has expired, and the agent has yet to be told.
    lapsed: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct AppliedSignal {
    signal: Message,
}

/// The latest pause or resume to `all`.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct StandingSignal {
    signal: Message,
    /// The sender, the person, and the recipients, who get the signal in their inboxes.
    except: Vec<Name>,
}

impl StandingSignal {
    pub fn new(signal: &Message, person: Option<Name>) -> Self {
        let mut except = signal.to.clone();
        except.push(signal.from.clone());
        except.extend(person);
        Self {
            signal: signal.brief(),
            except,
        }
    }

    pub fn is_pause(&self) -> bool {
        self.signal.signal == Some(Signal::Pause) && !self.signal.retracted
    }

    /// The signal, if it binds the name and would change the name's state.
    pub fn due_for(self, name: &Name, state: &PauseState, now: Time) -> Option<Message> {
        if name.is_reserved() || name.is_linked() || self.except.contains(name) {
            return None;
        }

        let is_due = match state.current() {
            Some(pause) if self.signal.retracted => pause.id == self.signal.id,
            Some(_) => state.is_newest(&self.signal),
            None => {
                self.is_pause() && !has_expired(&self.signal, now) && state.is_newest(&self.signal)
            }
        };
        if is_due { Some(self.signal) } else { None }
    }
}

/// What becomes of a tool call: it runs, or it is denied because of this signal.
pub enum Guard<'a> {
    Run,
    Paused(&'a Message),
    Aborted(&'a Message),
}

impl PauseState {
    /// Applies a signal. Returns whether the signal ended a pause.
    pub fn apply(&mut self, signal: &Message, now: Time) -> bool {
        if signal.signal == Some(Signal::Abort) {
            self.aborted = Some(AppliedSignal {
                signal: signal.brief(),
            });
            return false;
        }
        if !self.is_newest(signal) {
            return false;
        }

        // A clock that no writer follows is not remembered, or no later signal could pass it.
        if signal.clock < highest_followed_clock(now) {
            self.signal_clock = signal.clock;
            self.signal_id = Some(signal.id.clone());
        }

        let is_pause = signal.signal == Some(Signal::Pause);
        if is_pause && !has_expired(signal, now) {
            self.paused = Some(AppliedSignal {
                signal: signal.brief(),
            });
            self.lapsed = false;
            return false;
        }

        // The signal is a resume, or a pause that expired on its way here.
        let was_paused = self.paused.is_some();
        self.paused = None;
        self.lapsed = is_pause && was_paused;
        was_paused
    }

    /// Applies what [`StandingSignal::due_for`] has returned. Returns whether that ended a pause.
    pub fn apply_standing(&mut self, signal: &Message, now: Time) -> bool {
        let has_ended = if signal.retracted {
            self.paused.take().is_some()
        } else {
            self.apply(signal, now)
        };

        // No message comes to say that the pause is over, so a hook must.
        self.lapsed |= has_ended;
        has_ended
    }

    fn is_newest(&self, signal: &Message) -> bool {
        (signal.clock, Some(&signal.id)) > (self.signal_clock, self.signal_id.as_ref())
    }

    /// Ends a timed pause once its time has come.
    pub fn end_if_expired(&mut self, now: Time) {
        if self.current().is_some_and(|pause| has_expired(pause, now)) {
            self.paused = None;
            self.lapsed = true;
        }
    }

    /// Whether a pause has expired, and the agent has yet to be told.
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

    /// Ends the pause without a signal, as a person's prompt or a retraction of the pause does.
    pub fn end_pause(&mut self) {
        self.paused = None;
    }

    pub fn end_abort(&mut self) {
        self.aborted = None;
    }

    /// Erases the text of purged signals. The signals stay in force.
    pub fn forget_text(&mut self, purged: &HashSet<Id>) {
        for AppliedSignal { signal } in self.paused.iter_mut().chain(&mut self.aborted) {
            if purged.contains(&signal.id) {
                signal.body.clear();
                signal.subject = None;
                signal.task = None;
            }
        }
    }
}

fn has_expired(pause: &Message, now: Time) -> bool {
    pause.until.is_some_and(|until| until <= now)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, for_seeds, name, signal};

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

    /// Brings a state up to date with a signal from alice to `all`, when she knew only of bob.
    fn follow(state: &mut PauseState, agent: &str, signal: &Message) {
        let standing = StandingSignal::new(signal, Some(name("pat")));
        if let Some(due) = standing.due_for(&name(agent), state, at(1)) {
            state.apply_standing(&due, at(1));
        }
    }

    #[test]
    fn a_standing_pause_binds_only_agents_that_get_no_message() {
        for agent in ["alice", "bob", "pat", "human", "bob@api", "late"] {
            let mut state = PauseState::default();
            follow(&mut state, agent, &signal(5, Signal::Pause));
            assert_eq!(state.is_halted(), agent == "late", "{agent}");
        }
    }

    #[test]
    fn a_standing_pause_stays_ended_whatever_has_ended_it() {
        let pause = signal(5, Signal::Pause);
        let mut held = PauseState::default();
        follow(&mut held, "late", &pause);

        let mut prompted = held.clone();
        prompted.end_pause();
        let mut resumed = held.clone();
        resumed.apply(&signal(6, Signal::Resume), at(1));
        let mut resumed_with_all = held.clone();
        follow(&mut resumed_with_all, "late", &signal(6, Signal::Resume));
        let retraction = Message {
            retracted: true,
            ..pause.clone()
        };
        follow(&mut held, "late", &retraction);

        assert!(held.has_lapsed() && resumed_with_all.has_lapsed());
        for mut state in [prompted, resumed, resumed_with_all, held] {
            follow(&mut state, "late", &pause);
            assert!(!state.is_halted());
        }
    }

    #[test]
    fn a_standing_resume_leaves_a_later_pause() {
        let mut state = PauseState::default();
        state.apply(&signal(7, Signal::Pause), at(1));
        follow(&mut state, "late", &signal(6, Signal::Resume));
        assert!(state.is_halted());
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
