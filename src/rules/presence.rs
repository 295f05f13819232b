//! Whether a session is alive, and what it is doing.

use std::time::Duration;

use crate::model::{Activity, Mode, Session, Time};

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
