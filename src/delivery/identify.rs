//! Working out whose call it is.
//!
//! The usual call finds its session's record, and reads nothing else. A session that is new, has
//! started again, or has changed in some way is given its name anew, which needs the database. Some
//! calls are for nobody, such as those of a session that has left.

use anyhow::Result;

use super::call::{Hook, Request};
use super::{client_process, repeats};
use crate::context::{FileContext, MaybeDatabase};
use crate::model::{HookCall, HookEvent, PromptSource, Session, SessionId};
use crate::platform::Process;
use crate::session::naming::{ArrivingSession, name_session, update_session};
use crate::tasks::last_words;

/// Returns `None` if there is nobody to serve.
pub fn identify<'a, C: MaybeDatabase>(
    caller: &'a C,
    request: &'a Request,
) -> Result<Option<Hook<'a, C>>> {
    let cx = caller.files();
    let call = request.call;
    if client_has_own_hooks(cx, call) {
        (request.explain)(&"this client has hooks of its own installed, and those serve it");
        return Ok(None);
    }
    let Some(id) = &call.session else {
        return identify_without_session(caller, request);
    };

    // The events that this call signs record the session.
    let _ = cx.hook_session.set(id.clone());

    let (session, is_newly_named) = match find_session(cx, request, id)? {
        Some(session) if !needs_naming_again(cx, request, &session) => (session, false),
        None if !may_name_new_session(call) => {
            (request.explain)(&"this session has not joined; it will at its next prompt");
            return Ok(None);
        }
        _ => name_session(caller.with_database()?, arrival(cx, request, id)?)?,
    };

    if let Err(error) = follow_session(cx, request, &session) {
        cx.log_failure("hook", &error);
    }

    let hook = Hook {
        cx,
        caller,
        request,
        name: session.name.clone(),
        session: Some(session.clone()),
        is_newly_named,
    };

    let would_take_mail = matches!(
        call.event,
        HookEvent::Prompt | HookEvent::AfterTools | HookEvent::Stop
    );
    if would_take_mail && has_lost_its_terminal(request, &session) {
        // A headless run may have exited before its finish and its last words reach us.
        hook.log_failure(repeats::record_evidence(&hook));
        if let Some(words) = &call.last_words {
            last_words::save(cx, &session, words)?;
        }
        (request.explain)(&"this session's terminal has closed, so its mail waits");
        return Ok(None);
    }
    if let Some(why) = reason_not_to_serve(request, &session) {
        (request.explain)(&why);
        return Ok(None);
    }

    Ok(Some(hook))
}

/// Records that the session has entered another worktree, or another mode. A subagent may have a
/// worktree and a mode of its own.
fn follow_session(cx: &FileContext, request: &Request, session: &Session) -> Result<()> {
    let call = request.call;
    if !shows_session_running(call) || call.is_listeners {
        return Ok(());
    }

    // A call from outside the project, or from a worktree that has gone, says nothing of where the
    // session works.
    let top = &cx.store.project.top;
    let has_moved =
        *top != session.worktree && request.cwd.starts_with(top) && request.cwd.is_dir();
    if has_moved {
        update_session(cx, &session.id, |record| record.worktree = top.clone())?;
    }

    if let Some(mode) = &call.permission_mode {
        let is_restricted = (request.client.launch.is_restricted_mode)(mode);
        let restricted_mode = if is_restricted {
            Some(mode.clone())
        } else {
            None
        };
        if restricted_mode != session.restricted_mode {
            update_session(cx, &session.id, |record| {
                record.restricted_mode = restricted_mode
            })?;
        }
    }
    Ok(())
}

/// Some clients run the hooks of another client as well as their own. Only their own may serve
/// them.
fn client_has_own_hooks(cx: &FileContext, call: &HookCall) -> bool {
    let Some(settings_file) = &call.yields_to else {
        return false;
    };
    let settings = std::fs::read_to_string(cx.store.project.top.join(settings_file));
    settings.is_ok_and(|text| text.contains("hook-prompt"))
}

/// A hook that is run by hand serves the name in `AGENT_MAIL_NAME`.
fn identify_without_session<'a, C: MaybeDatabase>(
    caller: &'a C,
    request: &'a Request,
) -> Result<Option<Hook<'a, C>>> {
    let cx = caller.files();
    let Some(name) = cx.env.name()?.filter(|name| !name.is_reserved()) else {
        let why = "the input has no session_id and AGENT_MAIL_NAME is not set, so there is nobody \
                   to deliver to";
        (request.explain)(&why);
        return Ok(None);
    };

    Ok(Some(Hook {
        cx,
        caller,
        request,
        name,
        session: None,
        is_newly_named: false,
    }))
}

fn find_session(cx: &FileContext, request: &Request, id: &SessionId) -> Result<Option<Session>> {
    let sessions = &cx.store.sessions;
    let session = sessions.get(id)?;
    if session.is_some() || request.call.subagent.is_none() {
        return Ok(session);
    }

    // A subagent may have a session id of its own. It then belongs to the session that its process
    // runs.
    let host = client_process::find_host(cx, request.client, request.call, id);
    client_process::find_live_session(cx, host.as_ref())
}

/// A session is first named only when its model can be told the name.
fn may_name_new_session(call: &HookCall) -> bool {
    call.subagent.is_none() && can_tell_name(call)
}

/// Whether the answer to the call reaches the model. `Open` counts too, since a session that has
/// only been opened is told its name at its next hook.
fn can_tell_name(call: &HookCall) -> bool {
    let is_suitable_event = matches!(
        call.event,
        HookEvent::Open | HookEvent::Start | HookEvent::Prompt | HookEvent::AfterTools
    );
    is_suitable_event && !call.may_lose_answer
}

/// Whether the call shows that the session itself is running, whatever its record says.
fn shows_session_running(call: &HookCall) -> bool {
    call.subagent.is_none()
        && (can_tell_name(call) || matches!(call.event, HookEvent::BeforeTool | HookEvent::Stop))
}

/// Whether a session that has a record must go through naming again, which renews the record.
fn needs_naming_again(cx: &FileContext, request: &Request, session: &Session) -> bool {
    let call = request.call;
    if !shows_session_running(call) || call.is_listeners {
        return false;
    }

    let is_start = matches!(call.event, HookEvent::Open | HookEvent::Start);
    let has_no_hook_yet = session.via.is_none();
    if is_start || session.ended || has_no_hook_yet {
        return true;
    }

    let requested_name = cx.env.usable_name();
    if requested_name.is_some() && requested_name != session.started_with {
        return true;
    }

    // If a user prompts a session whose terminal has closed, the session has a new terminal.
    let is_typed_prompt = call.event == HookEvent::Prompt && call.prompt == PromptSource::User;
    is_typed_prompt && has_lost_its_terminal(request, session)
}

/// Whether the session's terminal has closed, while the client's shared server goes on with it.
fn has_lost_its_terminal(request: &Request, session: &Session) -> bool {
    match &session.process {
        Some(terminal) if request.client.is_server.is_some() => terminal.is_alive() == Some(false),
        _ => false,
    }
}

fn reason_not_to_serve(request: &Request, session: &Session) -> Option<&'static str> {
    let call = request.call;
    let is_served_by_another = session.via.as_ref().is_some_and(|via| via != request.via);
    if is_served_by_another && !call.is_listeners {
        return Some("another installed copy of the hook serves this session");
    }

    // A session that has left gets no mail, but it is still warned off the files that others have
    // reserved.
    let has_left = session.left && call.event != HookEvent::BeforeTool;
    let has_ended = session.ended && !shows_session_running(call);
    if has_left || has_ended {
        return Some("this session has left; `msg join NAME` brings it back");
    }
    None
}

/// Gathers what naming needs to know of the session.
fn arrival(cx: &FileContext, request: &Request, id: &SessionId) -> Result<ArrivingSession> {
    let call = request.call;
    let host = client_process::find_host(cx, request.client, request.call, id);

    let mut terminal = None;
    let mut after_clear = call.is_clear;
    if let Some(host) = &host
        && client_process::is_server(request.client, host)
    {
        terminal = terminal_in_server(cx, request, id, host)?;
        // A terminal shows one conversation at a time, so this session replaces its earlier one.
        after_clear = terminal.is_some() && !call.is_compaction;
    }

    let via = match call.event {
        HookEvent::Open => None,
        _ => Some(request.via.to_owned()),
    };
    Ok(ArrivingSession {
        id: id.clone(),
        client: request.client,
        title: call.title.clone(),
        transcript: call.transcript.clone(),
        token_log: call.token_log.clone(),
        via,
        after_clear,
        is_terminal: terminal.is_some(),
        process: terminal.or(host),
    })
}

/// Finds the terminal of a session that runs in the client's shared server.
fn terminal_in_server(
    cx: &FileContext,
    request: &Request,
    id: &SessionId,
    server: &Process,
) -> Result<Option<Process>> {
    if !request.call.is_compaction {
        return client_process::find_terminal(cx, request.client, request.cwd, id);
    }

    // A compaction can come without a keystroke, so the session keeps the terminal that it has.
    let recorded = cx
        .store
        .sessions
        .get(id)?
        .and_then(|session| session.process);
    Ok(recorded.filter(|process| process.is_alive() == Some(true) && process != server))
}
