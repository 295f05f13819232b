//! Whether a session is alive, and what it is doing.
//!
//! This module gathers the facts, and `rules::presence` judges them. For a session on this machine,
//! the facts are its processes, its last hook call and its transcript. A session on another machine
//! is known only by what that machine last published, which may be out of date.

use std::time::Duration;

use anyhow::Result;

use super::pause;
use crate::context::{Context, FileContext};
use crate::model::{Activity, Mode, Name, Presence, Session, Stall, States, Time};
use crate::rules::presence::{self, State};
use crate::sync::machines;
use crate::{clients, files};

/// For this long after a session's last hook call, other machines are told that it has ended.
const REPORT_GONE_FOR: Duration = Duration::from_secs(24 * 3600);

/// A turn with no hook call for this long is more likely to hang than to run a slow command.
const HUNG_AFTER: Duration = Duration::from_secs(3600);

/// Whether the name's last session was on this machine, and is known to have ended.
pub fn has_died(cx: &Context, name: &Name) -> Result<bool> {
    let Some(session) = cx.store.sessions.holder(name)? else {
        return Ok(false);
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    if stall_reason(&cx.files, &session) != Some(Stall::Gone) {
        return Ok(false);
    }

    let record = cx.db.names()?.record(name)?;
    let has_moved = presence::is_elsewhere(record.as_ref(), last_hook);
    Ok(!has_moved)
}

/// The live sessions that other machines last reported. A name may have a session on each machine.
pub fn live_on_other_machines(cx: &Context) -> Result<Vec<(Name, State)>> {
    let mut live_sessions = Vec::new();
    for report in machines::reported_presence(&cx.db)? {
        for (name, state) in presence::live(&report.states) {
            live_sessions.push((name.clone(), state));
        }
    }
    Ok(live_sessions)
}

/// Whether another machine reports a live session of this name.
pub fn is_live_elsewhere(cx: &Context, name: &Name) -> Result<bool> {
    let reports = machines::reported_presence(&cx.db)?;
    let record = cx.db.names()?.record(name)?;
    let reported = presence::state_elsewhere(name, &reports, record.as_ref(), None);
    Ok(reported.is_some_and(|(state, _)| state.is_live()))
}

/// The report of its sessions that this machine would publish at this moment.
pub fn of_this_machine(cx: &FileContext) -> Result<Presence> {
    let mut states = States::new();
    for session in cx.store.sessions.holders()? {
        if let Some(state) = state_to_report(cx, &session)? {
            states.insert(session.name, state.to_string());
        }
    }

    Ok(Presence {
        machine: cx.store.keys.key()?.machine(),
        label: cx.machine_label(),
        time: cx.now(),
        states,
    })
}

/// Returns `None` for a session that ended too long ago to be worth reporting.
fn state_to_report(cx: &FileContext, session: &Session) -> Result<Option<State>> {
    let sessions = &cx.store.sessions;
    if sessions.is_live(session) {
        return Ok(Some(live_state(cx, session)?));
    }

    if let Some((_, last_seen)) = sessions.activity(&session.id)
        && cx.now().since(last_seen) < REPORT_GONE_FOR
    {
        return Ok(Some(State::Gone));
    }
    Ok(None)
}

/// What `msg who` says of a live session.
pub fn live_state(cx: &FileContext, session: &Session) -> Result<State> {
    let activity = activity(cx, session);
    let is_paused = can_be_paused(cx, session) && pause::is_paused(cx, &session.name)?;
    Ok(presence::of_live_session(activity, is_paused))
}

/// Only hooks hold a session to a pause, and an MCP connection has none.
pub fn can_be_paused(cx: &FileContext, session: &Session) -> bool {
    session.client != Session::CONNECTION && !cx.store.sessions.lacks_hooks(&session.id)
}

/// What the session's last hook call showed it to be doing, unless its user has interrupted it
/// since.
pub fn activity(cx: &FileContext, session: &Session) -> Activity {
    let Some((activity, _)) = cx.store.sessions.activity(&session.id) else {
        return Activity::Idle;
    };
    if interrupted_for(cx, session).is_some() {
        return Activity::Idle;
    }
    activity
}

/// How long the session has been still since its user pressed Esc, if no hook has run since.
pub fn interrupted_for(cx: &FileContext, session: &Session) -> Option<Duration> {
    let sessions = &cx.store.sessions;
    let (activity, last_hook_at) = sessions.activity(&session.id)?;

    // Without a transcript to read, an interrupt is known only if the client has reported it.
    let Some(transcript) = &session.transcript else {
        if sessions.is_interrupted(&session.id) {
            return Some(cx.now().since(last_hook_at));
        }
        return None;
    };

    // No hook runs after Esc, so only the transcript shows that a busy session has become idle.
    let was_busy = matches!(
        activity,
        Activity::Thinking | Activity::InTool | Activity::Blocked
    );
    if !was_busy {
        return None;
    }

    let client = clients::named(&session.client).ok()?;
    let transcript_age = files::age(transcript)?;
    let was_written_after_hook = transcript_age <= cx.now().since(last_hook_at);
    if was_written_after_hook && client.was_interrupted(transcript) {
        return Some(transcript_age);
    }
    None
}

/// Why a session cannot get on with its work, if it cannot.
pub fn stall_reason(cx: &FileContext, session: &Session) -> Option<Stall> {
    let sessions = &cx.store.sessions;
    let last_hook = sessions.activity(&session.id)?;

    // The session has ended, but its successor is about to take the name.
    if presence::is_being_cleared(session, Some(last_hook), cx.now()) {
        return None;
    }
    presence::stall(sessions.liveness(session), activity(cx, session))
}

/// Whether mail can start a turn of the session.
pub fn is_wakeable(cx: &FileContext, session: &Session) -> bool {
    if session.mode == Mode::OneShot {
        return false;
    }

    let client_watches_bell =
        clients::named(&session.client).is_ok_and(|client| client.wake_code.is_some());
    let is_bell_watched = client_watches_bell || cx.store.sessions.has_listener(&session.id);
    is_bell_watched && cx.settings().wake_budget > 0
}

/// How long a working session has run no hook and written nothing to its transcript, if that is
/// suspiciously long.
pub fn silent_for(cx: &FileContext, session: &Session) -> Option<Duration> {
    let (_, mut last_sign) = cx.store.sessions.activity(&session.id)?;
    if let Some(transcript) = &session.transcript
        && let Some(written) = files::modified(transcript)
    {
        last_sign = last_sign.max(Time::at(written));
    }

    presence::suspicious_silence(activity(cx, session), last_sign, cx.now())
}

/// The time of the last hook call, if we started the session and it is in the middle of a turn.
/// Nobody watches such a session, so nobody would see it hang.
pub fn unwatched_turn_since(cx: &FileContext, session: &Session) -> Option<Time> {
    session.start_token.as_ref()?;
    let (_, last_hook_at) = cx.store.sessions.activity(&session.id)?;
    match activity(cx, session) {
        Activity::Thinking | Activity::InTool => Some(last_hook_at),
        _ => None,
    }
}

/// The time of the last hook call, if that is so long ago that an unwatched turn seems to hang.
pub fn hung_since(cx: &FileContext, session: &Session) -> Option<Time> {
    let last_hook_at = unwatched_turn_since(cx, session);
    last_hook_at.filter(|at| cx.now().since(*at) >= HUNG_AFTER)
}
