//! Gathering what `rules::presence` needs to know of a session.

use std::time::Duration;

use anyhow::Result;

use super::pause;
use crate::context::{Context, FileContext};
use crate::model::{Activity, Mode, Name, Presence, Session, Stall, States, Time};
use crate::rules::presence::{self, State, is_elsewhere};
use crate::sync::machines;
use crate::{clients, files};

/// Whether the name's last session was here, and is known to have ended.
pub fn has_died(cx: &Context, name: &Name) -> Result<bool> {
    let Some(session) = cx.store.sessions.holder(name)? else {
        return Ok(false);
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    Ok(stall(&cx.files, &session) == Some(Stall::Gone)
        && !is_elsewhere(cx.db.names()?.record(name)?.as_ref(), last_hook))
}

/// Other machines are told for this long that a session has ended.
const LATELY: Duration = Duration::from_secs(86_400);

/// The live sessions of other machines, as last heard. A name may have one on each.
pub fn elsewhere(cx: &Context) -> Result<Vec<(Name, State)>> {
    let heard = machines::heard(&cx.db)?;
    Ok(heard
        .iter()
        .flat_map(|it| presence::live(&it.states))
        .map(|(name, state)| (name.clone(), state))
        .collect())
}

/// What this machine would tell the others now.
pub fn here(cx: &FileContext) -> Result<Presence> {
    let (sessions, mut states) = (&cx.store.sessions, States::new());
    for session in sessions.holders()? {
        let is_recent = || {
            sessions
                .activity(&session.id)
                .is_some_and(|(_, seen)| cx.now().since(seen) < LATELY)
        };
        let state = if sessions.is_live(&session) {
            Some(state(cx, &session)?)
        } else {
            is_recent().then_some(State::Gone)
        };
        states.extend(state.map(|state| (session.name, state.to_string())));
    }
    Ok(Presence {
        machine: cx.store.keys.key()?.machine(),
        label: cx.label(),
        time: cx.now(),
        states,
    })
}

/// What a live session is doing.
pub fn state(cx: &FileContext, session: &Session) -> Result<State> {
    Ok(presence::of_live_session(
        activity(cx, session),
        pause::is_paused(cx, &session.name)?,
    ))
}

/// No hook runs after Esc, so only the transcript shows that a busy session has become idle.
pub fn activity(cx: &FileContext, session: &Session) -> Activity {
    let last_hook = cx
        .store
        .sessions
        .activity(&session.id)
        .filter(|_| interrupted_for(cx, session).is_none());
    last_hook.map_or(Activity::Idle, |(activity, _)| activity)
}

/// How long the session has been still since its user pressed Esc, if no hook has run since.
pub fn interrupted_for(cx: &FileContext, session: &Session) -> Option<Duration> {
    let (activity, seen) = cx.store.sessions.activity(&session.id)?;
    let Some(path) = &session.transcript else {
        return cx
            .store
            .sessions
            .is_interrupted(&session.id)
            .then(|| cx.now().since(seen));
    };
    let is_busy = matches!(
        activity,
        Activity::Thinking | Activity::InTool | Activity::Blocked
    );
    let client = clients::named(&session.client).ok()?;
    files::age(path)
        .filter(|still| is_busy && *still <= cx.now().since(seen) && client.was_interrupted(path))
}

/// Why a session cannot get on with its work, if it cannot.
pub fn stall(cx: &FileContext, session: &Session) -> Option<Stall> {
    let last_hook = cx.store.sessions.activity(&session.id);
    last_hook.filter(|_| !presence::is_being_cleared(session, last_hook, cx.now()))?;
    presence::stall(cx.store.sessions.liveness(session), activity(cx, session))
}

/// Whether mail can start a turn of the session.
pub fn is_wakeable(cx: &FileContext, session: &Session) -> bool {
    let has_bell = || clients::named(&session.client).is_ok_and(|it| it.wake_code.is_some());
    session.mode != Mode::OneShot
        && (has_bell() || cx.store.sessions.has_listener(&session.id))
        && cx.settings().wake_budget > 0
}

/// How long a working session has run no hook and written nothing to its transcript, if that is suspiciously long.
pub fn silent_for(cx: &FileContext, session: &Session) -> Option<Duration> {
    let (_, seen) = cx.store.sessions.activity(&session.id)?;
    let written = session
        .transcript
        .as_deref()
        .and_then(files::modified)
        .map(Time::at);
    presence::suspicious_silence(
        activity(cx, session),
        seen.max(written.unwrap_or_default()),
        cx.now(),
    )
}
