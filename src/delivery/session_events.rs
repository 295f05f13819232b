//! The events that deliver nothing, and only change what is known of the session.
//!
//! What follows from such a change, such as telling a sender that the session has gone, is left to
//! the worker.

use anyhow::Result;

use super::call::Hook;
use super::{client_process, permissions};
use crate::context::{MaybeDatabase, session_project};
use crate::inbox::outages;
use crate::model::{Activity, HookEvent, Mode, OutageCause, Session, WaitsFor};
use crate::platform::Process;
use crate::session::inbox_state;
use crate::session::naming::update_session;
use crate::store::Job;

/// Has the worker ring for the mail that waits, once the session's user has had time to speak
/// first.
pub fn ring_later(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if hook.mode() != Mode::OneShot && hook.may_have_mail() {
        hook.cx.store.jobs.request(Job::Monitor)?;
    }
    Ok(())
}

/// Has the worker push at once when a headless run ends, since its container may end with it. A run
/// that mail starts is left out: the worker outlives it, and a team of those would push too often.
pub fn push_if_run_ends(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let is_ending = match hook.event() {
        HookEvent::End => hook.mode() != Mode::Attended,
        // A finish that mail has continued leaves the session at work.
        HookEvent::Stop => hook.mode() == Mode::OneShot && hook.activity() == Activity::Idle,
        _ => false,
    };
    if !is_ending {
        return Ok(());
    }

    let settings = hook.cx.settings();
    if settings.syncs_by_itself() && !settings.start_commands().contains_key(&hook.name) {
        hook.cx.store.jobs.request(Job::Push)?;
    }
    Ok(())
}

pub fn on_interrupt(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if matches!(hook.activity(), Activity::Idle | Activity::Failed) {
        return Ok(());
    }
    if let Some(session) = &hook.session {
        hook.cx.store.sessions.set_interrupted(&session.id)?;
    }
    ring_later(hook)
}

pub fn on_api_error(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    hook.set_activity(Activity::Failed)?;
    record_api_error(hook)?;

    // A client that does not watch its bell depends on a listener, which has ignored every ring
    // during this turn.
    if hook.request.client.wake_code.is_none() {
        hook.ring_if_mail();
    }
    Ok(())
}

/// Begins or continues the name's outage, whose tries the worker then makes.
pub fn record_api_error(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let cause = hook.request.call.api_error.unwrap_or(OutageCause::ApiError);
    if hook.session.is_some() {
        outages::record_failure(hook.cx, &hook.name, cause)?;
    }
    request_monitor_if_owing(hook)
}

pub fn on_notification(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    match hook.request.call.waits_for {
        Some(WaitsFor::Permission) => on_permission_prompt(hook)?,
        Some(WaitsFor::Prompt) => {
            // A turn that someone else's hook ends runs no `Stop` hook, so this may be the first
            // sign that the turn is over.
            if hook.activity() != Activity::Failed {
                hook.set_activity(Activity::Idle)?;
            }
            hook.ring_if_mail();
        }
        None => {}
    }
    Ok(())
}

fn on_permission_prompt(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if permissions::record_if_prompt_is_denial(hook)? {
        return Ok(());
    }
    hook.set_activity(Activity::Blocked)?;

    // Otherwise an alert could reach only the screen that shows the prompt already.
    if hook.mode() != Mode::Attended || !hook.cx.settings().notify_command.is_empty() {
        return hook.cx.store.jobs.request(Job::Monitor);
    }
    request_monitor_if_owing(hook)
}

pub fn on_end(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let cx = hook.cx;
    let Some(session) = &hook.session else {
        return Ok(());
    };

    // Several processes can run one session, which ends only with the last of them.
    let mut remaining = remaining_processes(hook, session);
    if !remaining.is_empty() {
        let main = remaining.remove(0);
        return continue_in(hook, session, main, remaining);
    }

    // A person who quits in the middle of a turn means to, and so does whoever aborts or pauses it.
    let is_mid_turn = hook.activity() != Activity::Idle
        && hook.mode() != Mode::Attended
        && !inbox_state(cx, &hook.name).is_ok_and(|state| state.pause.is_halted());
    hook.set_activity(Activity::Idle)?;
    update_session(cx, &session.id, |record| {
        record.ended = true;
        record.ended_mid_turn = is_mid_turn;
        record.cleared = hook.request.call.is_clear;
    })?;
    session_project::forget(&cx.env, session);
    cx.store.watchers.wake();
    request_monitor_if_owing(hook)
}

/// The session's live processes, apart from the one that is ending. If that one is not known, none
/// are taken to remain.
fn remaining_processes(hook: &Hook<impl MaybeDatabase>, session: &Session) -> Vec<Process> {
    let Some(ending) =
        client_process::find_host(hook.cx, hook.request.client, hook.request.call, &session.id)
    else {
        return Vec::new();
    };
    if client_process::is_server(hook.request.client, &ending) {
        return Vec::new();
    }

    let processes = session.process.iter().chain(&session.other_processes);
    processes
        .filter(|process| **process != ending && process.is_alive() == Some(true))
        .cloned()
        .collect()
}

/// Records that the session goes on in the processes `main` and `others`.
fn continue_in(
    hook: &Hook<impl MaybeDatabase>,
    session: &Session,
    main: Process,
    others: Vec<Process>,
) -> Result<()> {
    // The recorded mode is that of the recorded process, which may have been a headless run.
    let new_mode = if session.process.as_ref() == Some(&main) {
        None
    } else {
        Some(client_process::mode_of(hook.request.client, &main))
    };

    update_session(hook.cx, &session.id, |record| {
        record.process = Some(main);
        record.other_processes = others;
        if let Some(mode) = new_mode {
            record.mode = mode;
        }
    })
}

/// Has the worker tell those who wait for this session, if it may have mail or owe an answer.
fn request_monitor_if_owing(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let store = &hook.cx.store;
    if hook.may_have_mail() || store.inboxes.state_file(&hook.name).exists() {
        store.jobs.request(Job::Monitor)?;
    }
    Ok(())
}
