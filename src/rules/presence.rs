//! Whether a session is alive, and what it is doing.
//!
//! A session on this machine is judged by its processes and by its last hook call. Where the
//! processes cannot be seen, the session is neither alive nor dead, but unknown. A session on
//! another machine is known only by what that machine has published.

use std::fmt;
use std::time::Duration;

use crate::model::{Activity, Mode, Name, NameRecord, Presence, Session, Stall, States, Time};

/// With no process to look at, a session that has been silent this long gives up its name.
const MAX_SILENCE: Duration = Duration::from_secs(12 * 3600);

/// A working session that has been silent this long may be stuck.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(15 * 60);

/// The longest that we allow a client's other start hooks to take.
const MAX_START_TIME: Duration = Duration::from_secs(20);

/// The longest that a client takes from ending a cleared session to starting the next.
const MAX_CLEAR_TIME: Duration = Duration::from_secs(10);

/// A machine with live sessions reports them again after this long, even if nothing has changed.
pub const REPORT_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// A machine that has not been heard from for this long is switched off, or cut off.
pub const MACHINE_SILENCE: Duration = Duration::from_secs(30 * 60);

/// What a session's last hook call showed the session to be doing, and when.
pub type LastHook = Option<(Activity, Time)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// The session keeps its name, and nobody is told that it has gone.
    Unknown,
}

/// What can be seen of one of a session's processes from here.
#[derive(Clone, Copy)]
pub struct Sighting {
    /// `None` if the process is out of our view.
    pub is_running: Option<bool>,
    /// Whether the process's witness still holds its lock, which shows from anywhere. `None` if the
    /// process has had no witness.
    pub is_witnessed: Option<bool>,
}

impl Sighting {
    fn liveness(&self) -> Liveness {
        match self.is_running.or(self.is_witnessed) {
            Some(true) => Liveness::Alive,
            Some(false) => Liveness::Dead,
            None => Liveness::Unknown,
        }
    }
}

/// Judges a session by its `processes`. A session that was recorded under another `store_inode`
/// belongs to the project that this one was copied from.
pub fn liveness(
    session: &Session,
    store_inode: u64,
    processes: &[Sighting],
    last_hook: LastHook,
    booted_at: Time,
) -> Liveness {
    if session.ended || session.left || session.home != store_inode {
        return Liveness::Dead;
    }
    if processes.is_empty() {
        return Liveness::Unknown;
    }
    if processes
        .iter()
        .any(|process| process.liveness() == Liveness::Alive)
    {
        return Liveness::Alive;
    }

    let all_have_exited = processes
        .iter()
        .all(|process| process.liveness() == Liveness::Dead);
    let has_rebooted_since = last_hook.is_some_and(|(_, seen)| seen < booted_at);
    if all_have_exited || has_rebooted_since {
        Liveness::Dead
    } else {
        Liveness::Unknown
    }
}

/// Whether the session keeps its name from a newcomer, and counts as live in `msg who`.
pub fn holds_name(liveness: Liveness, last_hook: LastHook, now: Time) -> bool {
    match liveness {
        Liveness::Alive => true,
        Liveness::Dead => false,
        Liveness::Unknown => was_within(last_hook, MAX_SILENCE, now),
    }
}

/// Whether the last hook call was less than `span` ago. A call in the future counts as recent.
fn was_within(last_hook: LastHook, span: Duration, now: Time) -> bool {
    last_hook.is_some_and(|(_, seen)| now.since(seen) < span)
}

/// How long a working session has shown no sign of life, if that is long enough to be suspicious.
pub fn suspicious_silence(activity: Activity, last_sign: Time, now: Time) -> Option<Duration> {
    let is_working = matches!(activity, Activity::Thinking | Activity::InTool);
    let silence = now.since(last_sign);
    if is_working && silence >= SUSPICIOUS_SILENCE {
        Some(silence)
    } else {
        None
    }
}

/// A client watches the bell only once all its start hooks have ended, and misses an earlier ring.
pub fn may_miss_bell(session: &Session, last_hook: LastHook, now: Time) -> bool {
    let is_idle = matches!(last_hook, Some((Activity::Idle, _)));
    session.mode != Mode::OneShot && is_idle && was_within(last_hook, MAX_START_TIME, now)
}

/// Whether the session has just ended by `/clear`, so that its successor is about to start.
pub fn is_being_cleared(session: &Session, last_hook: LastHook, now: Time) -> bool {
    session.cleared && was_within(last_hook, MAX_CLEAR_TIME, now)
}

/// What `msg who` says of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Working,
    Idle,
    /// The session waits for a permission.
    Blocked,
    /// The session was stopped by an API error.
    Failed,
    Paused,
    /// The name's session has ended.
    Gone,
    /// The name was live on another machine, which has not been heard from for a long time.
    Silent,
    /// No session here has held the name lately.
    Offline,
    /// The name last acted on another machine, which has not said whether the name is live.
    Remote,
    Person,
    Left,
}

impl State {
    fn as_str(self) -> &'static str {
        match self {
            Self::Working => "working",
            Self::Idle => "idle",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Paused => "paused",
            Self::Gone => "gone",
            Self::Silent => "silent",
            Self::Offline => "offline",
            Self::Remote => "remote",
            Self::Person => "person",
            Self::Left => "left",
        }
    }

    /// Reads a state that a machine has published. `None` if this version does not know the state.
    fn parse_published(text: &str) -> Option<Self> {
        [
            Self::Working,
            Self::Idle,
            Self::Blocked,
            Self::Failed,
            Self::Paused,
            Self::Gone,
            Self::Silent,
        ]
        .into_iter()
        .find(|state| state.as_str() == text)
    }

    pub fn is_live(self) -> bool {
        matches!(
            self,
            Self::Working | Self::Idle | Self::Blocked | Self::Failed | Self::Paused
        )
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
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

/// The state of a name that no live session holds. `last_holder` is its last session here.
pub fn of_absent_name(
    name: &Name,
    record: Option<&NameRecord>,
    last_holder: Option<&Session>,
    last_hook: LastHook,
) -> State {
    if record.is_some_and(has_left) {
        State::Left
    } else if name.is_human() || record.is_some_and(NameRecord::is_person) {
        State::Person
    } else if is_elsewhere(record, last_hook) {
        State::Remote
    } else if last_holder.is_some() {
        State::Gone
    } else {
        State::Offline
    }
}

fn has_left(record: &NameRecord) -> bool {
    record.joined.is_none()
}

/// Whether the name has acted on another machine since its last hook call here.
pub fn is_elsewhere(record: Option<&NameRecord>, last_hook: LastHook) -> bool {
    let Some(record) = record else {
        return false;
    };
    record.remote && last_hook.is_none_or(|(_, seen_here)| record.seen > seen_here)
}

/// Why a session cannot get on with its work, if it cannot.
pub fn stall(liveness: Liveness, activity: Activity) -> Option<Stall> {
    if liveness == Liveness::Dead {
        return Some(Stall::Gone);
    }
    match activity {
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
    /// A session has come or gone, or has become or ceased to be blocked, failed or paused.
    News,
    /// The last live session has gone.
    AllGone,
}

pub fn has_live(states: &States) -> bool {
    live(states).next().is_some()
}

pub fn has_silent(states: &States) -> bool {
    states.values().any(|state| state == State::Silent.as_str())
}

/// The names whose sessions are live, each with its state.
pub fn live(states: &States) -> impl Iterator<Item = (&Name, State)> {
    states
        .iter()
        .filter_map(|(name, text)| Some((name, State::parse_published(text)?)))
        .filter(|(_, state)| state.is_live())
}

/// The live names, with a working session counted as idle.
fn live_ignoring_turns(states: &States) -> impl Iterator<Item = (&Name, State)> {
    live(states).map(|(name, state)| match state {
        State::Working => (name, State::Idle),
        _ => (name, state),
    })
}

/// Compares only the live sessions, so dropping an ended session from the list is no change.
pub fn change(published: &States, current: &States) -> Change {
    if live(published).eq(live(current)) {
        Change::None
    } else if live_ignoring_turns(published).eq(live_ignoring_turns(current)) {
        Change::Turns
    } else if has_live(current) {
        Change::News
    } else {
        Change::AllGone
    }
}

/// Marks the live sessions in a report as silent, if its machine has said nothing for too long.
/// `last_event_at` is the time of that machine's latest event.
pub fn age_report(report: &mut Presence, last_event_at: Time, now: Time) {
    let last_heard = report.time.max(last_event_at);
    if now.since(last_heard) < MACHINE_SILENCE {
        return;
    }

    let names: Vec<Name> = live(&report.states).map(|(name, _)| name.clone()).collect();
    for name in names {
        report.states.insert(name, State::Silent.to_string());
        report.time = last_heard;
    }
}

/// What another machine has published of a name that no live session holds here, unless something
/// newer is known. Among several reports a live state goes first, and then the newest report.
pub fn state_elsewhere<'a>(
    name: &Name,
    reports: &'a [Presence],
    record: Option<&NameRecord>,
    last_hook: LastHook,
) -> Option<(State, &'a Presence)> {
    let reported_states = reports.iter().filter_map(|report| {
        let state = State::parse_published(report.states.get(name)?)?;
        Some((state, report))
    });
    reported_states
        .filter(|(state, report)| !is_outdated(*state, report.time, record, last_hook))
        .max_by_key(|(state, report)| (state.is_live(), report.time))
}

/// Whether this machine knows something newer than a report of a name's state.
fn is_outdated(
    state: State,
    reported_at: Time,
    record: Option<&NameRecord>,
    last_hook: LastHook,
) -> bool {
    let name_has_left = record.is_some_and(has_left);
    let has_acted_since = record.is_some_and(|record| record.seen > reported_at);
    if state.is_live() {
        // A live session can be idle for long, so only its later leaving outdates the report.
        return name_has_left && has_acted_since;
    }
    let has_run_here_since = last_hook.is_some_and(|(_, seen)| seen > reported_at);
    name_has_left || has_acted_since || has_run_here_since
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{STORE_INODE, YEAR, at, machine, name, session};

    /// Whether a session whose last hook call was at minute 0 still holds its name.
    fn is_live(store_inode: u64, is_running: Option<bool>, now: Time) -> bool {
        let processes = [Sighting {
            is_running,
            is_witnessed: None,
        }];
        let last_hook = Some((Activity::Idle, at(0)));
        let liveness = liveness(
            &session(),
            store_inode,
            &processes,
            last_hook,
            Time::default(),
        );
        holds_name(liveness, last_hook, now)
    }

    #[test]
    fn a_session_that_cannot_be_looked_at_is_live_until_it_has_long_been_silent() {
        assert!(is_live(STORE_INODE, None, at(60)));
        assert!(!is_live(STORE_INODE, None, at(1000)));
    }

    #[test]
    fn a_process_that_can_be_seen_decides_whatever_the_clock_says() {
        for now in [Time::default(), at(0), at(1000), at(YEAR)] {
            assert!(is_live(STORE_INODE, Some(true), now));
            assert!(!is_live(STORE_INODE, Some(false), now));
        }
    }

    #[test]
    fn a_session_is_silent_once_its_machine_has_neither_reported_nor_acted_for_half_an_hour() {
        let is_live_at = |minute| {
            let mut report = Presence {
                machine: machine(1),
                label: "there".to_owned(),
                time: at(0),
                states: States::from([(name("bob"), "working".to_owned())]),
            };
            age_report(&mut report, at(5), at(minute));
            has_live(&report.states)
        };
        assert!(is_live_at(34));
        assert!(!is_live_at(35));
    }

    #[test]
    fn a_copied_project_has_none_of_the_originals_sessions() {
        assert!(!is_live(STORE_INODE + 1, Some(true), at(0)));
    }

    #[test]
    fn a_clock_that_is_set_back_neither_takes_a_name_away_nor_raises_suspicion() {
        assert!(is_live(STORE_INODE, None, Time::default()));
        assert_eq!(
            suspicious_silence(Activity::Thinking, at(YEAR), at(0)),
            None
        );
    }
}
