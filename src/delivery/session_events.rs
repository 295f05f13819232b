//! Whose call it is, and the events that only change the session's record.

use std::path::PathBuf;

use anyhow::Result;

use super::call::{Hook, Request};
use super::process;
use crate::clients::Invocation;
use crate::context::{FileContext, MaybeDatabase, session_project};
use crate::model::{Activity, HookEvent, Mode, PromptSource, Session, SessionId, WaitsFor};
use crate::platform::{self, Process};
use crate::session::naming::{Arrival, change_session, name_session};
use crate::store::Job;
use crate::tasks::last_words;

/// `None` if there is nobody to serve.
pub fn identify<'a, C: MaybeDatabase>(
    caller: &'a C,
    request: &'a Request,
) -> Result<Option<Hook<'a, C>>> {
    let cx = caller.files();
    let (call, asked) = (&request.call, cx.env.usable_name());
    let hook = |name, session, is_newly_named| {
        Ok(Some(Hook {
            cx,
            caller,
            request,
            name,
            session,
            is_newly_named,
        }))
    };
    let nobody = |why: &str| {
        (request.explain)(&|| why.to_owned());
        Ok(None)
    };
    let has_own_hooks = |file: &PathBuf| {
        std::fs::read_to_string(cx.store.project.top.join(file))
            .is_ok_and(|it| it.contains("hook-prompt"))
    };
    if call.yields_to.as_ref().is_some_and(has_own_hooks) {
        return nobody("this client has hooks of its own installed, and those serve it");
    }
    let Some(id) = &call.session else {
        return match cx.env.name()?.filter(|name| !name.is_reserved()) {
            Some(name) => hook(name, None, false),
            None => nobody(
                "the input has no session_id and AGENT_MAIL_NAME is not set, so there is nobody to deliver to",
            ),
        };
    };
    let _ = cx.hooked.set(id.clone());
    // A session is first named only at an event whose answer reaches the model, since the model must be told.
    // One that has only been opened is told at its first hook.
    let can_tell = matches!(
        call.event,
        HookEvent::Open | HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools
    ) && !call.may_lose_answer;
    let is_in_turn = call.subagent.is_none()
        && (can_tell || matches!(call.event, HookEvent::BeforeTool | HookEvent::Stop));
    // Its terminal has closed, and the client's server goes on with it.
    let is_unseen = |it: &Session| {
        request.client.is_server.is_some()
            && it
                .process
                .as_ref()
                .is_some_and(|it| it.is_alive() == Some(false))
    };
    let is_typed = call.event == HookEvent::Prompt && call.prompt == PromptSource::User;
    let is_current = |it: &Session| {
        !it.ended
            && it.via.is_some()
            && (asked.is_none() || asked == it.started_with)
            && !(is_typed && is_unseen(it))
    };
    let is_start = matches!(call.event, HookEvent::Open | HookEvent::Start);
    let (session, is_newly_named) = match find(cx, request, id)? {
        Some(session)
            if !is_in_turn || call.is_listeners || (!is_start && is_current(&session)) =>
        {
            (session, false)
        }
        None if !(is_in_turn && can_tell) => {
            return nobody("this session has not joined; it will at its next prompt");
        }
        _ => name_session(caller.with_database()?, arrival(cx, request, id)?)?,
    };
    if matches!(
        call.event,
        HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop
    ) && is_unseen(&session)
    {
        // A headless run may be gone before its last words reach us.
        call.last_words
            .iter()
            .try_for_each(|words| last_words::keep(cx, &session, words))?;
        return nobody("this session's terminal has closed, so its mail waits");
    }
    if !call.is_listeners && session.via.as_ref().is_some_and(|via| via != request.via) {
        return nobody("another installed copy of the hook serves this session");
    }
    // A session that has left gets no mail, but is still warned off the files that others have reserved.
    if (session.left && call.event != HookEvent::BeforeTool) || (session.ended && !is_in_turn) {
        return nobody("this session has left; `msg join NAME` brings it back");
    }
    hook(session.name.clone(), Some(session), is_newly_named)
}

/// A subagent may have a session id of its own. It then belongs to the session that its process runs.
fn find(cx: &FileContext, request: &Request, id: &SessionId) -> Result<Option<Session>> {
    match cx.store.sessions.get(id)? {
        None if request.call.subagent.is_some() => {
            let host = process::host(cx, request, id);
            Ok(cx
                .store
                .sessions
                .live()?
                .into_iter()
                .find(|it| host.is_some() && it.process == host))
        }
        found => Ok(found),
    }
}

fn arrival(cx: &FileContext, request: &Request, id: &SessionId) -> Result<Arrival> {
    let (call, client, host) = (
        &request.call,
        request.client,
        process::host(cx, request, id),
    );
    let is_hosted = host
        .as_ref()
        .is_some_and(|host| process::is_server(client, host));
    let known = cx
        .store
        .sessions
        .get(id)?
        .and_then(|it| it.process)
        .filter(|it| it.is_alive() == Some(true));
    let terminal = match is_hosted {
        // Nobody need have typed.
        true if call.is_compaction => known.filter(|it| Some(it) != host.as_ref()),
        true => process::terminal(cx, client, request.cwd, id)?,
        false => None,
    };
    Ok(Arrival {
        id: id.clone(),
        client,
        title: call.title.clone(),
        transcript: call.transcript.clone(),
        via: (call.event != HookEvent::Open).then(|| request.via.to_owned()),
        // A terminal shows one conversation at a time.
        after_clear: if is_hosted {
            terminal.is_some() && !call.is_compaction
        } else {
            call.is_clear
        },
        is_terminal: terminal.is_some(),
        process: terminal.or(host),
    })
}

/// Has the worker ring for mail that waits, once the session's user has had the time to speak first.
pub fn ring_later(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let is_due = hook.mode() != Mode::OneShot && hook.cx.store.inboxes.may_have_mail(&hook.name);
    if is_due {
        hook.cx.store.jobs.ask_for(Job::Monitor)
    } else {
        Ok(())
    }
}

pub fn interrupt(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if matches!(hook.activity(), Activity::Idle | Activity::Failed) {
        return Ok(());
    }
    hook.session
        .iter()
        .try_for_each(|it| hook.cx.store.sessions.set_interrupted(&it.id))?;
    ring_later(hook)
}

pub fn on_notification(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    match hook.request.call.waits_for {
        Some(WaitsFor::Permission) => get_stuck(hook, Activity::Blocked)?,
        Some(WaitsFor::Prompt) => {
            // A turn that another hook ends runs no Stop hook, so this may be the first that we hear of its end.
            if hook.activity() != Activity::Failed {
                hook.set_activity(Activity::Idle)?;
            }
            hook.ring_if_mail();
        }
        None => {}
    }
    Ok(())
}

pub fn get_stuck(hook: &Hook<impl MaybeDatabase>, activity: Activity) -> Result<()> {
    hook.set_activity(activity)
        .and_then(|()| monitor_if_owing(hook))
}

pub fn end(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let (Some(session), cx) = (&hook.session, hook.cx) else {
        return Ok(());
    };
    // Two processes can run one session, which ends only with the last of them.
    let ours = process::host(cx, hook.request, &session.id)
        .filter(|it| !process::is_server(hook.request.client, it));
    let is_other = |it: &&Process| {
        ours.as_ref().is_some_and(|ours| ours != *it) && it.is_alive() == Some(true)
    };
    let mut others: Vec<Process> = session
        .process
        .iter()
        .chain(&session.other_processes)
        .filter(is_other)
        .cloned()
        .collect();
    if !others.is_empty() {
        let main = others.remove(0);
        // The process that is ending may have been a headless run, and have changed the mode.
        let mode = (session.process.as_ref() != Some(&main)).then(|| {
            (hook.request.client.mode)(&Invocation::from_arguments(&platform::command_line(
                main.pid,
            )))
        });
        return change_session(cx, &session.id, |it| {
            (it.process, it.other_processes, it.mode) =
                (Some(main), others, mode.unwrap_or(it.mode))
        });
    }
    hook.set_activity(Activity::Idle)?;
    change_session(cx, &session.id, |session| {
        (session.ended, session.cleared) = (true, hook.request.call.is_clear)
    })?;
    session_project::forget(&cx.env, session);
    cx.store.watchers.wake();
    monitor_if_owing(hook)
}

/// Has the worker tell those who wait on this session.
fn monitor_if_owing(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let store = &hook.cx.store;
    let may_owe =
        store.inboxes.may_have_mail(&hook.name) || store.inboxes.state_file(&hook.name).exists();
    if may_owe {
        store.jobs.ask_for(Job::Monitor)
    } else {
        Ok(())
    }
}
