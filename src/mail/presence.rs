//! What a session is doing, as far as its hooks and its transcript show.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::binding::CLEARING;
use crate::client::{Client, transcript};
use crate::context::Context;
use crate::files;
use crate::model::{Activity, Mode, Session};
use crate::model::{Signal, Stall, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Working,
    Idle,
    /// Waiting for a permission.
    Blocked,
    /// Stopped by an API error.
    Failed,
    Paused,
    /// Its session here has ended.
    Gone,
    /// No session here has held it lately.
    Offline,
    /// It last acted on another machine, so whether it is live is unknown.
    Remote,
    Person,
    Left,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Gone => "gone",
            Self::Offline => "offline",
            Self::Remote => "remote",
            Self::Person => "person",
            Self::Left => "left",
        }
    }
}

impl Context {
    /// What a live session is doing.
    pub fn state_of(&self, session: &Session) -> Result<State> {
        let (desk, now) = (self.desk(&session.name)?, Time::now());
        let mut signals = self.store.inboxes.signals(&session.name)?;
        signals.retain(|it| matches!(it.signal, Some(Signal::Pause | Signal::Resume)) && !it.has_expired(now));
        let latest = signals.iter().filter(|it| it.clock > desk.signal_clock).max_by_key(|it| it.clock);
        let is_paused = latest.map_or(desk.paused.is_some(), |it| it.signal == Some(Signal::Pause));
        Ok(match self.activity_of(session) {
            Activity::Blocked => State::Blocked,
            Activity::Failed => State::Failed,
            _ if is_paused => State::Paused,
            Activity::Idle => State::Idle,
            Activity::Thinking | Activity::InTool => State::Working,
        })
    }

    /// What a session is doing. No hook runs after Esc, so only its transcript can show that.
    pub fn activity_of(&self, session: &Session) -> Activity {
        match self.store.sessions.activity(&session.id) {
            Some((activity, _)) if self.interrupted_for(session).is_none() => activity,
            _ => Activity::Idle,
        }
    }

    /// How long all has been still since its user pressed Esc, if no hook has run since.
    pub fn interrupted_for(&self, session: &Session) -> Option<Duration> {
        let (path, (activity, seen)) = (session.transcript.as_ref()?, self.store.sessions.activity(&session.id)?);
        let is_busy = matches!(activity, Activity::Thinking | Activity::InTool | Activity::Blocked);
        files::age(path)
            .filter(|still| is_busy && *still <= Time::now().since(seen) && transcript::ends_in_interruption(path))
    }

    /// Why a session cannot get on with its work, if it cannot.
    pub fn stall_of(&self, session: &Session) -> Option<Stall> {
        let (_, seen) = self.store.sessions.activity(&session.id)?;
        match self.activity_of(session) {
            _ if session.cleared && Time::now().since(seen) < CLEARING => None,
            _ if !self.store.sessions.is_live(session) => Some(Stall::Gone),
            Activity::Blocked => Some(Stall::Blocked),
            Activity::Failed => Some(Stall::Failed),
            _ => None,
        }
    }

    /// Whether mail can start a turn of the session.
    pub fn is_wakeable(&self, session: &Session) -> bool {
        let has_bell = session.mode != Mode::OneShot && Client::named(&session.client).is_ok_and(|it| it.can_wake);
        has_bell && self.config().number("wake.budget") > 0
    }
}
