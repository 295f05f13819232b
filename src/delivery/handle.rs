//! The course of one hook call: catch up, identify the session, run the code for the event, and
//! request the worker if there is work for it.
//!
//! When no mail waits, all of that reads a few plain files.

use anyhow::Result;

use super::call::{Hook, Request};
use super::catch_up::catch_up_if_behind;
use super::identify::identify;
use super::{before_tool, bell, deliver, permissions, repeats, session_events, start_listener};
use crate::context::worker::{is_worker_missing, request_worker_process};
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::model::{Activity, HookAnswer, HookEvent, Name, SessionId};
use crate::session::inbox_state;
use crate::store::{Backlog, Job, Lock};
use crate::sync::pulled::{self, Pulls};

/// Handles one call. Returns the session's name if the client is to wake the session.
pub fn handle(caller: &impl MaybeDatabase, request: &Request) -> Result<Option<Name>> {
    let cx = caller.files();
    let event = request.call.event;
    cx.use_env_key()?;

    let pulls = pulled::check_for_pulls(&cx.store);
    if delivers_mail(event) {
        catch_up_if_behind(cx, request, &pulls)?;
    }

    let Some(hook) = identify(caller, request)? else {
        return Ok(None);
    };
    hook.explain(format_args!(
        "{} for {}, in {}",
        request.client.event_name(event),
        hook.name,
        cx.store.project.store.display()
    ));

    let is_before_turn = matches!(event, HookEvent::Start | HookEvent::Prompt);
    if is_before_turn && let Err(error) = start_listener::start_if_due(&hook) {
        cx.log_failure("listener", &error);
    }

    // The worker is requested even after a failure, unless `msg` is about to start the call again.
    let outcome = match dispatch(&hook) {
        Err(error) if error.is::<NeedsDatabase>() => return Err(error),
        outcome => outcome,
    };
    hook.log_failure(session_events::push_if_run_ends(&hook));
    if is_before_turn && cx.store.mirror.is_missing() {
        cx.store.jobs.request(Job::Mirror)?;
    }
    if event != HookEvent::BeforeTool {
        pass_on_work(&hook, &pulls);
    }

    match outcome? {
        Outcome::Wake => Ok(Some(hook.name)),
        Outcome::NoWake => Ok(None),
    }
}

/// For a call that has failed before it gave an answer. No failure of ours may let a paused agent's
/// tool call run.
pub fn guard_after_failure(caller: &impl MaybeDatabase, request: &Request) -> Result<()> {
    if request.call.event != HookEvent::BeforeTool {
        return Ok(());
    }

    let cx = caller.files();
    let session = match &request.call.session {
        Some(id) => cx.store.sessions.get(id).unwrap_or_default(),
        None => None,
    };
    let name = match &session {
        Some(session) if session.left => None,
        Some(session) => Some(session.name.clone()),
        None => cx.env.usable_name(),
    };
    let Some(name) = name else {
        return Ok(());
    };

    before_tool::deny_if_halted(&Hook {
        cx,
        caller,
        request,
        name,
        session,
        is_newly_named: false,
    })
}

fn delivers_mail(event: HookEvent) -> bool {
    matches!(
        event,
        HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop
    )
}

/// Requests the worker if there is work for it.
fn pass_on_work(hook: &Hook<impl MaybeDatabase>, pulls: &Pulls) {
    let cx = hook.cx;
    let backlog = cx.store.spool.backlog().unwrap_or(Backlog::Empty);
    let must_commit = match backlog {
        Backlog::Empty => false,
        Backlog::Receipts => !may_leave_receipts(hook),
        Backlog::Mail => true,
    };

    let has_work = must_commit || cx.store.jobs.has_any();
    if has_work || needs_polling(hook, pulls) || is_worker_missing(cx) {
        request_worker_process(cx);
    } else if backlog == Backlog::Receipts {
        cx.store.watchers.wake();
    }
}

/// Receipts alone start no worker while a turn goes on. A command commits them if one runs or is
/// waiting, and so does a running worker. Otherwise one worker commits them all at the turn's end.
///
/// But the worker must watch the turn of a session that we started, or that owes an answer.
fn may_leave_receipts(hook: &Hook<impl MaybeDatabase>) -> bool {
    let is_in_turn = matches!(hook.event(), HookEvent::Prompt | HookEvent::AfterTools);
    if !is_in_turn || hook.session.is_none() || hook.is_started_by_us() {
        return false;
    }
    inbox_state(hook.cx, &hook.name).is_ok_and(|state| state.owed.is_empty())
}

/// Whether a worker must be started to poll the remote, as it does while any session lives.
fn needs_polling(hook: &Hook<impl MaybeDatabase>, pulls: &Pulls) -> bool {
    let is_live = hook.session.is_some() && hook.event() != HookEvent::End;
    *pulls != Pulls::Unwatched
        && is_live
        && !hook.cx.store.locks.is_held(Lock::Worker)
        && hook.cx.settings().syncs_by_itself()
}

/// Whether the client is to wake the session.
enum Outcome {
    Wake,
    NoWake,
}

fn dispatch(hook: &Hook<impl MaybeDatabase>) -> Result<Outcome> {
    record_finished_subagents(hook)?;
    hook.log_failure(repeats::record_evidence(hook));
    hook.log_failure(permissions::record_denials(hook));

    if let Some(subagent) = &hook.request.call.subagent {
        hook.explain("a subagent never takes its parent's mail");
        dispatch_in_subagent(hook, subagent)?;
        return Ok(Outcome::NoWake);
    }

    match hook.event() {
        HookEvent::AfterTools if hook.may_be_subagent() => {
            hook.explain("a subagent runs, and never takes its parent's mail");
        }
        HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop => {
            deliver::deliver(hook)?;
            if may_be_failed_turn(hook) {
                session_events::record_api_error(hook)?;
            }
        }
        HookEvent::BeforeTool => on_before_tool(hook)?,
        HookEvent::PermissionRequest => permissions::on_permission_request(hook)?,
        HookEvent::Bell if hook.request.only_alerts => hook.answer(HookAnswer::default())?,
        HookEvent::Bell => {
            if bell::try_start_wake(hook)? {
                return Ok(Outcome::Wake);
            }
        }
        HookEvent::ChangedFolder => hook.answer(HookAnswer {
            watch: hook.bell_to_watch()?,
            ..HookAnswer::default()
        })?,
        HookEvent::Open => session_events::ring_later(hook)?,
        HookEvent::Interrupted => session_events::on_interrupt(hook)?,
        HookEvent::ApiError => session_events::on_api_error(hook)?,
        HookEvent::Notification => session_events::on_notification(hook)?,
        HookEvent::End => session_events::on_end(hook)?,
    }
    Ok(Outcome::NoWake)
}

/// Some clients report an API error as a finish in which the model has said nothing. Where nobody
/// watches the session, one needless turn is better than a night that ends there.
fn may_be_failed_turn(hook: &Hook<impl MaybeDatabase>) -> bool {
    hook.event() == HookEvent::Stop
        && hook.request.call.turn_text_length == Some(0)
        && hook.is_started_by_us()
}

fn on_before_tool(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    hook.log_failure(permissions::record_tool_call(hook, Activity::InTool));

    let may_run = before_tool::check_tool_call(hook)?;
    let starts_subagent = hook.request.call.delegates == Some(true);
    if may_run
        && starts_subagent
        && let Some(session) = &hook.session
    {
        hook.cx.store.sessions.start_subagent_call(&session.id)?;
    }
    Ok(())
}

/// Keeps the count of running subagents, for a client that does not mark their calls.
fn record_finished_subagents(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let Some(session) = &hook.session else {
        return Ok(());
    };
    let Some(is_subagent_tool) = hook.request.call.delegates else {
        return Ok(());
    };

    let sessions = &hook.cx.store.sessions;
    match hook.event() {
        HookEvent::AfterTools if is_subagent_tool => sessions.end_subagent_call(&session.id)?,
        // A tool call that was denied or interrupted has no hook after it, and is still counted.
        HookEvent::Prompt | HookEvent::Stop => sessions.clear_subagents(&session.id),
        _ => {}
    }
    Ok(())
}

/// Handles a call that the client has marked as a subagent's.
fn dispatch_in_subagent(hook: &Hook<impl MaybeDatabase>, subagent: &SessionId) -> Result<()> {
    let sessions = &hook.cx.store.sessions;
    match hook.event() {
        HookEvent::BeforeTool => {
            // Only a tool call that will run is marked. After a denial, no hook would come to clear
            // the mark.
            let may_run = before_tool::check_tool_call(hook)?;
            if may_run
                && hook.request.call.is_shell
                && let Some(session) = &hook.session
            {
                sessions.set_subagent_in_shell(&session.id, subagent, true)?;
            }
        }
        HookEvent::AfterTools => {
            let was_blocked = hook.activity() == Activity::Blocked;
            if let Some(session) = &hook.session {
                sessions.set_subagent_in_shell(&session.id, subagent, false)?;
            }
            // It was the subagent that waited for a permission, and the parent's next hook may be
            // minutes away.
            if was_blocked {
                hook.set_activity(Activity::Thinking)?;
            }
        }
        HookEvent::PermissionRequest => permissions::on_permission_request(hook)?,
        HookEvent::Notification => session_events::on_notification(hook)?,
        _ => {}
    }
    Ok(())
}
