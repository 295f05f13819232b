//! The doorbell: a file that an idle session's client watches.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::{Activity, Job, Mode, Session, Store};
use crate::files;
use crate::model::{Name, Time};

/// The longest that we allow a client's other start hooks to take.
const STARTING: Duration = Duration::from_secs(20);

impl Store {
    pub fn bell_dir(&self, session: &Session) -> PathBuf {
        self.local("bells").join(session.bell.as_str())
    }

    /// Changes a file that the holder's client watches. The next hook delivers the mail regardless.
    pub fn ring(&self, name: &Name) {
        if let Ok(Some(session)) = self.holder(name).map(|holder| holder.filter(|session| !session.ended)) {
            if self.last_ring(&session).is_none() && self.may_not_watch_yet(&session) {
                let _ = self.ask_for(Job::Oversee);
            }
            let _ = files::mark(&self.bell_file(&session), b".");
        }
    }

    fn bell_file(&self, session: &Session) -> PathBuf {
        self.bell_dir(session).join("ring")
    }

    /// How long ago the bell rang, if it has since the session's process started.
    pub fn last_ring(&self, session: &Session) -> Option<Duration> {
        files::age(&self.bell_file(session))
    }

    pub fn reset_bell(&self, session: &Session) -> Result<()> {
        files::remove(&self.bell_file(session)).map(drop)
    }

    /// A client watches the bell only once all its start hooks have ended, and misses a ring before that.
    pub fn may_not_watch_yet(&self, session: &Session) -> bool {
        let is_fresh = |(activity, seen)| activity == Activity::Idle && Time::now().since(seen) < STARTING;
        session.mode != Mode::OneShot && self.activity(&session.id).is_some_and(is_fresh)
    }
}
