//! Telling the person that a session sits at a permission prompt, and for which call.
//!
//! A session with a person at its terminal gets `escalate.after` first, and any other gets no time.
//! No hook runs when a prompt is answered, so a long command that was allowed can look the same.
//! The call may hold secrets, so it goes into an alert, which stays on this machine, and into no
//! mail. `local/prompts/` remembers the prompt that each name was last reported for.

use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::files::{self, Survive};
use crate::model::{Activity, Mode, Session, Time};
use crate::rules::secrets;
use crate::session::presence;
use crate::store::Alert;
use crate::text;

const MAX_CALL_CHARS: usize = 160;

/// Raises the alerts that are due. Returns whether another is still to come.
pub fn alert_person(cx: &Context, live_sessions: &[Session]) -> Result<bool> {
    let mut is_waiting = false;
    for session in live_sessions {
        if presence::activity(&cx.files, session) != Activity::Blocked {
            continue;
        }
        let Some((_, since)) = cx.store.sessions.activity(&session.id) else {
            continue;
        };
        let Some(patience) = patience(cx, session) else {
            continue;
        };

        if cx.now().since(since) < patience {
            is_waiting = true;
        } else {
            alert_once(cx, session, since)?;
        }
    }
    Ok(is_waiting)
}

fn patience(cx: &Context, session: &Session) -> Option<Duration> {
    match session.mode {
        Mode::Attended => cx.settings().escalate_after,
        Mode::Streaming | Mode::OneShot => Some(Duration::ZERO),
    }
}

fn alert_once(cx: &Context, session: &Session, since: Time) -> Result<()> {
    let name = &session.name;
    let marker = cx.store.local_file(&format!("prompts/{name}"));
    let last_reported: Option<Time> = files::read_json(&marker)?;
    if last_reported.is_some_and(|reported| reported >= since) {
        return Ok(());
    }

    let mut line = format!("{name} is blocked at a permission prompt");
    if let Some(call) = cx.store.sessions.tool_call(&session.id) {
        let call = text::line(&secrets::hide_in_command(&call), MAX_CALL_CHARS);
        line += &format!(", for: {call}");
    }
    let alert = Alert {
        text: line,
        message: None,
    };

    cx.store.alerts.raise(&format!("prompt-{name}"), &alert)?;
    files::write_json(&marker, &cx.now(), Survive::Kill)
}
