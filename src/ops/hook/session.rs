//! Whose call it is, and the events that only change the session's record.

use anyhow::Result;

use super::call::{Hook, Request};
use crate::clients::Client;
use crate::model::{Activity, HookEvent, Session, SessionId, WaitsFor};
use crate::ops::naming::{Arrival, change_session, name_session};
use crate::ops::{AnyContext, Light, session_project};
use crate::platform::{self, Process};
use crate::store::Job;

/// Programs that stand between a client and its hook.
const WRAPPERS: [&str; 8] = ["sh", "bash", "dash", "zsh", "fish", "env", "timeout", "hook-prompt"];

/// `None` if there is nobody to serve.
pub fn identify<'a, C: AnyContext>(cx: &'a C, request: &'a Request) -> Result<Option<Hook<'a, C>>> {
    let (call, asked) = (&request.call, cx.env.usable_name());
    let hook = |name, session, is_newly_named| Ok(Some(Hook { cx, request, name, session, is_newly_named }));
    let nobody = |why: &str| {
        (request.explain)(&|| why.to_owned());
        Ok(None)
    };
    let Some(id) = &call.session else {
        return match cx.env.name()?.filter(|name| !name.is_reserved()) {
            Some(name) => hook(name, None, false),
            None => {
                nobody("the input has no session_id and AGENT_MAIL_NAME is not set, so there is nobody to deliver to")
            }
        };
    };
    let _ = cx.hooked.set(id.clone());
    // A session is first named only at an event whose answer reaches the model, since the model must be told.
    let can_tell =
        matches!(call.event, HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools) && !call.may_lose_answer;
    let is_in_turn =
        call.subagent.is_none() && (can_tell || matches!(call.event, HookEvent::BeforeTool | HookEvent::Stop));
    let is_current = |it: &Session| !it.ended && it.via.is_some() && (asked.is_none() || asked == it.started_with);
    let (session, is_newly_named) = match cx.store.sessions.get(id)? {
        Some(session) if !is_in_turn || (call.event != HookEvent::Start && is_current(&session)) => (session, false),
        None if !(is_in_turn && can_tell) => return nobody("this session has not joined; it will at its next prompt"),
        _ => name_session(
            cx.full()?,
            Arrival {
                id: id.clone(),
                client: request.client,
                process: client_process(cx, request.client, id),
                title: call.title.clone(),
                transcript: call.transcript.clone(),
                via: Some(request.via.to_owned()),
                after_clear: call.is_clear,
            },
        )?,
    };
    if session.via.as_ref().is_some_and(|via| via != request.via) {
        return nobody("another installed copy of the hook serves this session");
    }
    // A session that has left gets no mail, but is still warned off the files that others have reserved.
    if (session.left && call.event != HookEvent::BeforeTool) || (session.ended && !is_in_turn) {
        return nobody("this session has left; `msg join NAME` brings it back");
    }
    hook(session.name.clone(), Some(session), is_newly_named)
}

pub fn on_notification(hook: &Hook<impl AnyContext>) -> Result<()> {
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

pub fn get_stuck(hook: &Hook<impl AnyContext>, activity: Activity) -> Result<()> {
    hook.set_activity(activity).and_then(|()| monitor_if_owing(hook))
}

pub fn end(hook: &Hook<impl AnyContext>) -> Result<()> {
    let (Some(session), cx) = (&hook.session, hook.cx) else { return Ok(()) };
    // Two processes can run one session, which ends only with the last of them.
    let ours = client_process(cx, hook.request.client, &session.id);
    let is_other = |it: &&Process| ours.as_ref().is_some_and(|ours| ours != *it) && it.is_alive() == Some(true);
    let mut others: Vec<Process> =
        session.process.iter().chain(&session.other_processes).filter(is_other).cloned().collect();
    if !others.is_empty() {
        let main = others.remove(0);
        // The process that is ending may have been a headless run, and have changed the mode.
        let mode = (session.process.as_ref() != Some(&main))
            .then(|| (hook.request.client.mode)(&platform::command_line(main.pid), false));
        return change_session(cx, &session.id, |it| {
            (it.process, it.other_processes, it.mode) = (Some(main), others, mode.unwrap_or(it.mode))
        });
    }
    hook.set_activity(Activity::Idle)?;
    change_session(cx, &session.id, |session| (session.ended, session.cleared) = (true, hook.request.call.is_clear))?;
    session_project::forget(&cx.env, session);
    cx.store.watchers.wake();
    monitor_if_owing(hook)
}

/// Has the worker tell those who wait on this session.
fn monitor_if_owing(hook: &Hook<impl AnyContext>) -> Result<()> {
    let store = &hook.cx.store;
    let may_owe = store.inboxes.may_have_mail(&hook.name) || store.inboxes.state_file(&hook.name).exists();
    if may_owe { store.jobs.ask_for(Job::Monitor) } else { Ok(()) }
}

fn client_process(cx: &Light, client: &Client, id: &SessionId) -> Option<Process> {
    Process::find(match client.variables.pid {
        // The variable may be an outer session's, inherited by a client that it started.
        Some(_) => {
            cx.env.clients.iter().find(|it| it.client.name == client.name && it.session.as_ref() == Some(id))?.pid?
        }
        None => platform::ancestors().find(|(_, name)| !WRAPPERS.contains(&name.as_str()))?.0,
    })
}
