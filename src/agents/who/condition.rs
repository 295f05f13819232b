//! How an agent is doing, in the words that `msg who` and the page both show.

use serde::Serialize;

use super::description::Agent;
use crate::model::{StopReason, Time};
use crate::rules::presence::State;
use crate::text;

/// How much attention an agent's state calls for. Each front end has a colour for it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Notable,
    Bad,
    /// The agent has no live session.
    Absent,
}

pub fn tone(agent: &Agent) -> Tone {
    if agent.silent_for.is_some() || agent.limited_until.is_some() {
        return Tone::Notable;
    }
    match agent.state {
        State::Working | State::Idle => Tone::Good,
        State::Blocked | State::Paused => Tone::Notable,
        State::Failed | State::Silent => Tone::Bad,
        _ => Tone::Absent,
    }
}

/// What the state alone does not say, such as `silent for 40m`.
pub fn qualifiers(agent: &Agent, now: Time) -> Vec<String> {
    let mut qualifiers = Vec::new();
    if agent.is_paused && agent.state != State::Paused {
        qualifiers.push("paused".to_owned());
    }
    match agent.stopped {
        Some(StopReason::Billing) => qualifiers.push("stopped by a billing error".to_owned()),
        Some(_) => qualifiers.push("stopped".to_owned()),
        None => {}
    }
    if let Some(reset) = agent.limited_until {
        qualifiers.push(format!("limited until {}", text::time_of_day(reset, now)));
    } else if let Some(next_try) = agent.next_try {
        qualifiers.push(format!("next try in {}", text::span(next_try.since(now))));
    }
    if agent.is_wakeable == Some(false) {
        qualifiers.push("cannot be woken".to_owned());
    }
    if let Some(silence) = agent.silent_for {
        qualifiers.push(format!("silent for {}", text::span(silence)));
    }
    if let Some(time) = agent.as_of {
        qualifiers.push(format!("as of {}", text::ago(time, now)));
    }
    qualifiers
}
