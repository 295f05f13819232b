//! Whether a session is alive, and what it is doing.

use std::time::Duration;

use crate::model::{Activity, Mode, Name, NameRecord, Presence, Session, Stall, States, Time};

/// With no process to look at, a session that has been silent this long gives up its name.
const SILENCE: Duration = Duration::from_secs(12 * 3600);

/// The longest that we allow a client's other start hooks to take.
const STARTING: Duration = Duration::from_secs(20);

/// What a session's last hook showed it to be doing, and when.
pub type LastHook = Option<(Activity, Time)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// It keeps its name, and nobody is told that it has gone.
    Unknown,
}

/// What can be seen of one of a session's processes from here.
#[derive(Clone, Copy)]
pub struct Sighting {
    /// `None` if the process is out of our view.
    pub is_running: Option<bool>,
    /// Whether its witness still holds its lock, which shows from anywhere. `None` if it has had no witness.
    pub is_witnessed: Option<bool>,
}

/// `home` is the store's inode, and `booted` when this machine started.
pub fn liveness(
    session: &Session,
    home: u64,
    sightings: &[Sighting],
    last_hook: LastHook,
    booted: Time,
) -> Liveness {
    let signs = || sightings.iter().map(|it| it.is_running.or(it.is_witnessed));
    if session.ended || session.left || session.home != home {
        Liveness::Dead
    } else if signs().any(|sign| sign == Some(true)) {
        Liveness::Alive
    } else if !sightings.is_empty()
        && (signs().all(|sign| sign.is_some()) || last_hook.is_some_and(|(_, seen)| seen < booted))
    {
        Liveness::Dead
    } else {
        Liveness::Unknown
    }
}

/// Whether the session keeps its name from a newcomer, and counts as live in `msg who`.
pub fn holds_name(liveness: Liveness, last_hook: LastHook, now: Time) -> bool {
    liveness == Liveness::Alive
        || (liveness == Liveness::Unknown
            && last_hook.is_some_and(|(_, seen)| now.since(seen) < SILENCE))
}

/// How long a working session has shown no sign of life, if that is long enough to wonder about it.
pub fn suspicious_silence(activity: Activity, last_sign: Time, now: Time) -> Option<Duration> {
    const LONG: Duration = Duration::from_secs(15 * 60);
    Some(now.since(last_sign)).filter(|silence| {
        *silence >= LONG && matches!(activity, Activity::Thinking | Activity::InTool)
    })
}

/// A client watches the bell only once all its start hooks have ended, and misses a ring before that.
pub fn may_miss_bell(session: &Session, last_hook: LastHook, now: Time) -> bool {
    session.mode != Mode::OneShot
        && last_hook.is_some_and(|(activity, seen)| {
            activity == Activity::Idle && now.since(seen) < STARTING
        })
}

/// The longest that a client takes from ending a cleared session to starting the next.
const CLEARING: Duration = Duration::from_secs(10);

/// What `msg who` says of a name. Its word is the variant's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Working,
    Idle,
    /// Waiting for a permission.
    Blocked,
    /// Stopped by an API error.
    Failed,
    Paused,
    /// Its session has ended.
    Gone,
    /// No session here has held it lately.
    Offline,
    /// It last acted on another machine, which has not said whether it is live.
    Remote,
    Person,
    Left,
}

impl State {
    /// Of a word in another machine's presence.
    fn heard(word: &str) -> Option<Self> {
        use State::*;
        [Working, Idle, Blocked, Failed, Paused, Gone]
            .into_iter()
            .find(|state| state.to_string() == word)
    }

    pub fn is_live(self) -> bool {
        matches!(
            self,
            Self::Working | Self::Idle | Self::Blocked | Self::Failed | Self::Paused
        )
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Whether the session ended by `/clear` just now, so that its successor is about to start.
pub fn is_being_cleared(session: &Session, last_hook: LastHook, now: Time) -> bool {
    session.cleared && last_hook.is_some_and(|(_, seen)| now.since(seen) < CLEARING)
}

pub fn of_live_session(activity: Activity, is_paused: bool) -> State {
    match activity {
        Activity::Blocked => State::Blocked,
        Activity::Failed => State::Failed,
        _ if is_paused => State::Paused,
        Activity::Idle => State::Idle,
        Activity::Thinking | Activity::InTool => State::Working,
    }
}

/// For a name that no live session holds. `holder` is the last that did here.
pub fn of_absent_name(
    name: &Name,
    record: Option<&NameRecord>,
    holder: Option<&Session>,
    last_hook: LastHook,
) -> State {
    match record {
        Some(record) if record.joined.is_none() => State::Left,
        _ if name.is_human() || record.is_some_and(NameRecord::is_person) => State::Person,
        _ if is_elsewhere(record, last_hook) => State::Remote,
        _ if holder.is_some() => State::Gone,
        _ => State::Offline,
    }
}

/// Whether the name has acted on another machine since its last hook here.
pub fn is_elsewhere(record: Option<&NameRecord>, last_hook: LastHook) -> bool {
    record
        .is_some_and(|record| record.remote && last_hook.is_none_or(|(_, seen)| record.seen > seen))
}

/// Why a session cannot get on with its work, if it cannot.
pub fn stall(liveness: Liveness, activity: Activity) -> Option<Stall> {
    match activity {
        _ if liveness == Liveness::Dead => Some(Stall::Gone),
        Activity::Blocked => Some(Stall::Blocked),
        Activity::Failed => Some(Stall::Failed),
        _ => None,
    }
}

/// How the sessions here differ from what the other machines were told.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// Only turns have begun and ended, as they do all day.
    Turns,
    News,
    AllGone,
}

pub fn has_live(states: &States) -> bool {
    live(states).next().is_some()
}

pub fn live(states: &States) -> impl Iterator<Item = (&Name, State)> {
    states.iter().filter_map(|(name, word)| {
        Some((name, State::heard(word).filter(|state| state.is_live())?))
    })
}

/// That an ended session is no longer listed is no change.
pub fn change(said: &States, now: &States) -> Change {
    let coarse = |(name, state)| {
        (
            name,
            if state == State::Working {
                State::Idle
            } else {
                state
            },
        )
    };
    if live(said).eq(live(now)) {
        Change::None
    } else if live(said).map(coarse).eq(live(now).map(coarse)) {
        Change::Turns
    } else if has_live(now) {
        Change::News
    } else {
        Change::AllGone
    }
}

/// What another machine has said of a name that no live session holds here, unless something newer is known.
pub fn heard_of<'a>(
    name: &Name,
    heard: &'a [Presence],
    record: Option<&NameRecord>,
    last_hook: LastHook,
) -> Option<(State, &'a Presence)> {
    let is_outdated = |state: State, by: &Presence| match state.is_live() {
        // A session can be idle for long, so only its leaving says more.
        true => record.is_some_and(|record| record.joined.is_none() && record.seen > by.time),
        false => {
            record.is_some_and(|it| it.joined.is_none() || it.seen > by.time)
                || last_hook.is_some_and(|(_, seen)| seen > by.time)
        }
    };
    let said = heard
        .iter()
        .filter_map(|by| Some((State::heard(by.states.get(name)?)?, by)));
    said.filter(|(state, by)| !is_outdated(*state, by))
        .max_by_key(|(state, by)| (state.is_live(), by.time))
}
