//! Whether a session is alive, and what it is doing.

use std::time::Duration;

use crate::model::{Activity, Mode, Name, NameRecord, Session, Stall, Time};

/// With no process to look at, a session that has been silent this long counts as gone.
const SILENCE: Duration = Duration::from_secs(12 * 3600);

/// The longest that we allow a client's other start hooks to take.
const STARTING: Duration = Duration::from_secs(20);

/// What a session's last hook showed it to be doing, and when.
pub type LastHook = Option<(Activity, Time)>;

/// `is_running` is `None` where the client's process cannot be looked at. `home` is the store's inode.
pub fn is_live(session: &Session, home: u64, is_running: Option<bool>, last_hook: LastHook, now: Time) -> bool {
    let is_recent = last_hook.is_some_and(|(_, seen)| now.since(seen) < SILENCE);
    !session.ended && !session.left && session.home == home && is_running.unwrap_or(is_recent)
}

/// A client watches the bell only once all its start hooks have ended, and misses a ring before that.
pub fn may_miss_bell(session: &Session, last_hook: LastHook, now: Time) -> bool {
    session.mode != Mode::OneShot
        && last_hook.is_some_and(|(activity, seen)| activity == Activity::Idle && now.since(seen) < STARTING)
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
    /// Its session here has ended.
    Gone,
    /// No session here has held it lately.
    Offline,
    /// It last acted on another machine, so whether it is live is unknown.
    Remote,
    Person,
    Left,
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
    record.is_some_and(|record| record.remote && last_hook.is_none_or(|(_, seen)| record.seen > seen))
}

/// Why a session cannot get on with its work, if it cannot.
pub fn stall(is_live: bool, activity: Activity) -> Option<Stall> {
    match activity {
        _ if !is_live => Some(Stall::Gone),
        Activity::Blocked => Some(Stall::Blocked),
        Activity::Failed => Some(Stall::Failed),
        _ => None,
    }
}
