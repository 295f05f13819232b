//! What a hook does for each event of a session.
//!
//! With nothing waiting, it reads a few plain files. The rare steps that need the database ask for it with `full()`.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::call::{Hook, Request};
use super::{before_tool, bell, deliver, session_events, start_listener};
use crate::context::worker::{CATCH_UP, has_work, spawn, wake_worker};
use crate::context::{FileContext, MaybeDatabase, NeedsDatabase, session_project};
use crate::env::Env;
use crate::model::{Activity, HookAnswer, HookEvent, Name, SessionId};
use crate::store::{Backlog, Job, Lock, Project};
use crate::sync::pulled::{Pulls, pulls};

/// A hook waits this long for a catch-up. If that takes longer it goes on alone, and rings when it is done.
const CATCH_UP_WAIT: Duration = Duration::from_secs(4);

/// A session belongs to the project that its client was started in, wherever its shell has gone since.
pub fn find_project(cwd: &Path, env: Env, session: Option<&SessionId>) -> Option<FileContext> {
    let find = |dir: &Path| Project::find(dir, env.data_dir.as_deref());
    let find_resolved = |dir: &Path| find(dir.canonicalize().as_deref().unwrap_or(dir));
    let project = match env
        .client_dir
        .as_deref()
        .filter(|dir| *dir != cwd)
        .map(find_resolved)
    {
        None => find(cwd),
        Some(None) => None,
        // The folder that it is in now may be another worktree of the same project.
        Some(Some(started)) => Some(
            find(cwd)
                .filter(|here| here.store == started.store)
                .unwrap_or(started),
        ),
    };
    Some(FileContext::of(
        project.or_else(|| session_project::find(Some(cwd), &env, session))?,
        env,
    ))
}

/// Returns the session's name if the client is to wake it.
pub fn handle(caller: &impl MaybeDatabase, request: &Request) -> Result<Option<Name>> {
    let cx = caller.files();
    let (event, store) = (request.call.event, &cx.store);
    cx.use_env_key()?;
    let pulls = pulls(store);
    if matches!(
        event,
        HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop
    ) {
        catch_up(cx, request, pulls == Pulls::New)?;
    }
    let Some(hook) = session_events::identify(caller, request)? else {
        return Ok(None);
    };
    hook.explain(|| {
        format!(
            "{} for {}, in {}",
            request.client.event_name(event),
            hook.name,
            store.project.store.display()
        )
    });
    if matches!(event, HookEvent::Start | HookEvent::Prompt) {
        start_listener::start_if_due(&hook).unwrap_or_else(|error| cx.log("listener", &error));
    }
    let wakes = dispatch(&hook);
    if wakes
        .as_ref()
        .is_err_and(|error| error.is::<NeedsDatabase>())
    {
        return wakes.map(|_| None);
    }

    if matches!(event, HookEvent::Start | HookEvent::Prompt) && store.mirror.is_missing() {
        store.jobs.ask_for(Job::Mirror)?;
    }
    // While a session lives, the worker polls the remote for it.
    let should_poll = || {
        let is_live = hook.session.is_some() && event != HookEvent::End;
        pulls != Pulls::Unwatched
            && is_live
            && !store.locks.is_held(Lock::Worker)
            && cx.settings().syncs_by_itself()
    };
    if event != HookEvent::BeforeTool && (has_work(cx) || should_poll()) {
        wake_worker(cx);
    }
    Ok(wakes?.then_some(hook.name))
}

/// For a call that has failed with no answer. No failure of ours may let a paused agent through.
pub fn guard_after_failure(caller: &impl MaybeDatabase, request: &Request) -> Result<()> {
    let cx = caller.files();
    let session = request
        .call
        .session
        .as_ref()
        .and_then(|id| cx.store.sessions.get(id).ok()?);
    let name = session.as_ref().map_or_else(
        || cx.env.usable_name(),
        |it| (!it.left).then(|| it.name.clone()),
    );
    let Some(name) = name.filter(|_| request.call.event == HookEvent::BeforeTool) else {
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

/// Whether the client is to wake the session.
fn dispatch(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let call = &hook.request.call;
    match call.event {
        HookEvent::AfterTools if call.delegates == Some(true) => {
            if let Some(session) = &hook.session {
                hook.cx.store.sessions.end_subagent_call(&session.id)?;
            }
        }
        // A call that was denied or interrupted has no hook after it.
        HookEvent::Prompt | HookEvent::Stop if call.delegates.is_some() => {
            hook.session
                .iter()
                .for_each(|it| hook.cx.store.sessions.clear_subagents(&it.id));
        }
        _ => {}
    }
    if let Some(subagent) = &call.subagent {
        hook.explain(|| "a subagent never takes its parent's mail".into());
        return in_subagent(hook, subagent).map(|()| false);
    }
    match call.event {
        HookEvent::AfterTools if hook.is_in_subagent() => {
            hook.explain(|| "a subagent runs, and never takes its parent's mail".into())
        }
        HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop => {
            deliver::deliver(hook)?
        }
        HookEvent::BeforeTool => {
            hook.set_activity(Activity::InTool)
                .unwrap_or_else(|error| hook.cx.log("hook", &error));
            if before_tool::check(hook)?
                && call.delegates == Some(true)
                && let Some(session) = &hook.session
            {
                hook.cx.store.sessions.start_subagent_call(&session.id)?;
            }
        }
        HookEvent::Bell if hook.request.only_alerts => hook.answer(HookAnswer::default())?,
        HookEvent::Bell => return bell::should_wake(hook),
        HookEvent::ChangedFolder => hook.answer(HookAnswer {
            watch: hook.bell_to_watch()?,
            ..HookAnswer::default()
        })?,
        HookEvent::Open => session_events::ring_later(hook)?,
        HookEvent::Interrupted => session_events::interrupt(hook)?,
        HookEvent::ApiError => {
            session_events::get_stuck(hook, Activity::Failed)?;
            // A listener has let every ring of this turn pass.
            hook.request
                .client
                .wake_code
                .is_none()
                .then(|| hook.ring_if_mail());
        }
        HookEvent::Notification => session_events::on_notification(hook)?,
        HookEvent::End => session_events::end(hook)?,
    }
    Ok(false)
}

fn in_subagent(hook: &Hook<impl MaybeDatabase>, subagent: &SessionId) -> Result<()> {
    let sessions = &hook.cx.store.sessions;
    let set_in_shell = |is| {
        hook.session
            .iter()
            .try_for_each(|it| sessions.set_subagent_in_shell(&it.id, subagent, is))
    };
    match hook.event() {
        // Only for a call that will run: after a denial, no hook would come to clear it.
        HookEvent::BeforeTool if before_tool::check(hook)? && hook.request.call.is_shell => {
            set_in_shell(true)
        }
        // Clear "blocked" here: a subagent caused it, and the parent's next hook may be minutes away.
        HookEvent::AfterTools if hook.activity() == Activity::Blocked => {
            set_in_shell(false).and_then(|()| hook.set_activity(Activity::Thinking))
        }
        HookEvent::AfterTools => set_in_shell(false),
        HookEvent::Notification => session_events::on_notification(hook),
        _ => Ok(()),
    }
}

/// Has `msg` finish what a killed sender left undone, and take in what a `git pull` brought.
fn catch_up(cx: &FileContext, request: &Request, has_pulled: bool) -> Result<()> {
    let store = &cx.store;
    let is_abandoned =
        || anyhow::Ok(store.spool.backlog()? == Backlog::Mail && !store.locks.is_held(Lock::Store));
    // An earlier hook has waited for an import that is still running. In a partial clone it may be on the network.
    let must_import = has_pulled && !store.locks.is_held(Lock::Import);
    if request.is_handed_over || !(must_import || store.inboxes.need_healing() || is_abandoned()?) {
        return Ok(());
    }
    (request.explain)(&|| "the store is behind; catching up".into());
    let (mut child, start) = (spawn(cx, CATCH_UP)?, Instant::now());
    while child.try_wait()?.is_none() && start.elapsed() < CATCH_UP_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
