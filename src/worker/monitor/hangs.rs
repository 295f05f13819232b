//! Telling the person that a session that we started seems to hang in the middle of a turn.
//!
//! Such a session gets no reminder, since it runs no hook. It is not ended, because a very slow
//! command looks the same. `local/hangs/` remembers the hang that each name was last reported for.

use anyhow::Result;

use crate::context::Context;
use crate::files::{self, Survive};
use crate::model::{Name, Session, Time};
use crate::session::presence;
use crate::store::Alert;
use crate::text;

/// Raises the alerts that are due. Returns whether another may be still to come.
pub fn alert_person(cx: &Context, live_sessions: &[Session]) -> Result<bool> {
    let mut is_waiting = false;
    for session in live_sessions {
        match presence::hung_since(&cx.files, session) {
            Some(since) => alert_once(cx, &session.name, since)?,
            None => is_waiting |= presence::unwatched_turn_since(&cx.files, session).is_some(),
        }
    }
    Ok(is_waiting)
}

fn alert_once(cx: &Context, name: &Name, since: Time) -> Result<()> {
    let marker = cx.store.local_file(&format!("hangs/{name}"));
    let last_reported: Option<Time> = files::read_json(&marker)?;
    if last_reported.is_some_and(|reported| reported >= since) {
        return Ok(());
    }

    let alert = Alert {
        text: format!(
            "{}; `msg stop {name}` and then `msg start {name}` make it go on",
            text::hang(name, cx.now().since(since))
        ),
        message: None,
    };
    cx.store.alerts.raise(&format!("hang-{name}"), &alert)?;
    files::write_json(&marker, &cx.now(), Survive::Kill)
}
