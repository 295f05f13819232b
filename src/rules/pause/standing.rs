//! The *standing signals*: the last resume to `all`, and the pauses to `all` since.
//!
//! A signal in an inbox is taken once, on one machine, and only by a name that its sender knew. A
//! standing signal binds every agent on every machine. While a pause stands, so do the later resumes
//! to single names, or that pause would hold such a name again on its next machine.
//!
//! A resume to `all` cannot be taken back, since the agents that it has freed are at work.

use serde::{Deserialize, Serialize};

use super::state::PauseState;
use crate::model::{Message, Name, Signal, Time};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StandingSignals {
    /// Oldest first.
    signals: Vec<StandingSignal>,
    /// The person at this clone, whom no pause binds.
    person: Option<Name>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct StandingSignal {
    signal: Message,
    /// `None` for a signal to `all`.
    to: Option<Vec<Name>>,
}

impl StandingSignals {
    pub fn new(person: Option<Name>) -> Self {
        Self {
            signals: Vec::new(),
            person,
        }
    }

    /// Adds a signal to `all`. A retracted pause is added too, to free those that it has held.
    pub fn add_for_all(&mut self, signal: &Message) {
        self.add(signal, None);
    }

    /// Adds a resume that frees only its recipients.
    pub fn add_for_recipients(&mut self, resume: &Message) {
        if !resume.retracted {
            self.add(resume, Some(resume.to.clone()));
        }
    }

    fn add(&mut self, signal: &Message, to: Option<Vec<Name>>) {
        let position = self.signals.partition_point(|other| {
            (other.signal.clock, &other.signal.id) < (signal.clock, &signal.id)
        });
        let signal = signal.brief();
        self.signals.insert(position, StandingSignal { signal, to });
    }

    pub fn is_empty(&self) -> bool {
        self.signals.is_empty()
    }

    /// The oldest pause that has not been retracted.
    pub fn first_pause(&self) -> Option<&Message> {
        let mut signals = self.signals.iter().map(|standing| &standing.signal);
        signals.find(|signal| is_holding(signal))
    }

    /// Whether there is a resume or a retraction here that `before` lacks.
    pub fn may_free_more_than(&self, before: &Self) -> bool {
        self.signals
            .iter()
            .any(|standing| !is_holding(&standing.signal) && !before.signals.contains(standing))
    }

    /// The signals that the name has yet to apply, oldest first. There are none unless one of them
    /// would begin or end a pause, so that a name which was never paused needs no saved state.
    pub fn due_for(&self, name: &Name, state: &PauseState, now: Time) -> Vec<Message> {
        let mut due = Vec::new();
        for standing in &self.signals {
            if self.binds(standing, name) && state.is_news(&standing.signal) {
                due.push(standing.signal.clone());
            }
        }

        let mut trial = state.clone();
        for signal in &due {
            trial.apply(signal, now);
            if !trial.pauses().eq(state.pauses()) {
                return due;
            }
        }
        Vec::new()
    }

    fn binds(&self, standing: &StandingSignal, name: &Name) -> bool {
        if let Some(to) = &standing.to {
            return to.contains(name);
        }
        if name.is_reserved() || name.is_linked() {
            return false;
        }

        let signal = &standing.signal;
        let is_spared = signal.from == *name || self.person.as_ref() == Some(name);
        signal.signal == Some(Signal::Resume) || !is_spared
    }
}

fn is_holding(signal: &Message) -> bool {
    signal.signal == Some(Signal::Pause) && !signal.retracted
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::rules::fixtures::{at, for_seeds, name, signal};

    /// The standing signals, if these are all the signals to `all`.
    fn standing(signals: &[Message]) -> StandingSignals {
        let mut standing = StandingSignals::new(Some(name("pat")));
        for signal in signals.iter().rev() {
            standing.add_for_all(signal);
            if signal.signal == Some(Signal::Resume) {
                break;
            }
        }
        standing
    }

    fn follow(state: &mut PauseState, agent: &str, standing: &StandingSignals) {
        let due = standing.due_for(&name(agent), state, at(1));
        state.apply_standing(&due, at(1));
    }

    /// Sends a signal from alice or bob to `all`, or retracts an earlier one.
    fn add_random_event(rng: &mut Rng, history: &mut Vec<Message>, clock: i64) {
        let kind = match rng.u8(..6) {
            0 | 1 if !history.is_empty() => {
                let position = rng.usize(..history.len());
                history[position].retracted = true;
                return;
            }
            2 => Signal::Resume,
            _ => Signal::Pause,
        };
        history.push(Message {
            from: name(if rng.bool() { "alice" } else { "bob" }),
            ..signal(clock, kind)
        });
    }

    /// Whether someone else has paused all since the last resume, and has not retracted that.
    fn must_hold_bob(history: &[Message]) -> bool {
        history
            .iter()
            .rev()
            .take_while(|signal| signal.signal != Some(Signal::Resume))
            .any(|pause| !pause.retracted && pause.from != name("bob"))
    }

    #[test]
    fn a_name_is_held_alike_on_every_machine_whichever_signals_it_has_taken_there() {
        for_seeds(|rng| {
            let mut history = Vec::new();
            let mut machines = vec![PauseState::default(); 4];
            for clock in 1..16 {
                add_random_event(rng, &mut history, clock);
                let standing = standing(&history);

                // Bob runs on one machine, where any one of the signals may still be in his inbox.
                let state = &mut machines[rng.usize(..4)];
                let in_inbox = &history[rng.usize(..history.len())];
                if rng.bool() && !in_inbox.retracted && in_inbox.from != name("bob") {
                    state.apply(in_inbox, at(1));
                }
                follow(state, "bob", &standing);

                assert_eq!(state.is_halted(), must_hold_bob(&history));
                assert!(standing.due_for(&name("bob"), state, at(1)).is_empty());
            }
        });
    }

    #[test]
    fn a_pause_binds_every_agent_of_the_project_but_its_sender() {
        let standing = standing(&[signal(5, Signal::Pause)]);
        for agent in ["alice", "bob", "pat", "human", "bob@api", "late"] {
            let mut state = PauseState::default();
            follow(&mut state, agent, &standing);
            let is_bound = matches!(agent, "bob" | "late");
            assert_eq!(state.is_halted(), is_bound, "{agent}");
        }
    }

    #[test]
    fn a_pause_stays_ended_whatever_has_ended_it() {
        let pauses = [signal(4, Signal::Pause), signal(5, Signal::Pause)];
        let mut held = PauseState::default();
        follow(&mut held, "late", &standing(&pauses));

        let mut prompted = held.clone();
        prompted.end_pause(at(1));
        let mut resumed = held.clone();
        resumed.apply(&signal(6, Signal::Resume), at(1));
        let retracted = pauses.clone().map(|pause| Message {
            retracted: true,
            ..pause
        });
        follow(&mut held, "late", &standing(&retracted));

        for mut state in [prompted, resumed, held] {
            follow(&mut state, "late", &standing(&pauses));
            assert!(!state.is_halted());
        }
    }

    #[test]
    fn a_hook_tells_of_a_resume_only_if_the_agent_was_held_and_gets_no_message() {
        let resume = signal(6, Signal::Resume);
        let mut standing = standing(&[signal(5, Signal::Pause)]);
        let mut held = PauseState::default();
        follow(&mut held, "bob", &standing);
        standing.add_for_recipients(&resume);

        let mut with_message = held.clone();
        with_message.apply(&resume, at(1));
        let never_held = PauseState::default();

        for (mut state, is_told) in [(held, true), (with_message, false), (never_held, false)] {
            follow(&mut state, "bob", &standing);
            assert!(!state.is_halted());
            assert_eq!(state.has_lapsed(), is_told);
        }
    }

    #[test]
    fn a_signal_that_the_policy_has_forbidden_is_not_due_again() {
        let pause = signal(5, Signal::Pause);
        let mut state = PauseState::default();
        state.ignore(&pause);
        follow(&mut state, "bob", &standing(&[pause]));
        assert!(!state.is_halted());
    }

    #[test]
    fn a_resume_leaves_a_later_pause() {
        let mut state = PauseState::default();
        state.apply(&signal(7, Signal::Pause), at(1));
        follow(&mut state, "late", &standing(&[signal(6, Signal::Resume)]));
        assert!(state.is_halted());
    }
}
