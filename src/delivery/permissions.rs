//! What the hook does about permissions: it keeps a started agent from waiting for one, and records
//! what such an agent is denied.
//!
//! The client's own rules decide what is allowed, and the hook never allows a call. Each client
//! shows a denial in its own way: by a prompt, which we answer; by an event or a tool's result; or
//! only by the absence of the hook that follows a call. A person's own session is left alone.

use anyhow::Result;

use super::call::Hook;
use crate::agents::{definition, records};
use crate::clients::permissions::runs_guarded_command;
use crate::context::MaybeDatabase;
use crate::model::{Activity, HookAnswer, HookEvent, Mode, Verdict};

/// How much of a tool call is kept.
const MAX_CALL_CHARS: usize = 400;

/// What the model is told of a denial.
const REASON: &str = "agent-mail started you, and nobody is here to approve this call, so it is \
                      denied. Your user will see it on the board. Go on with what you are allowed; \
                      if your task cannot be done without it, say so with `msg reply ID --failed`.";

/// Records that a tool is about to run, so that an alert about a prompt can name the call.
pub fn record_tool_call(hook: &Hook<impl MaybeDatabase>, activity: Activity) -> Result<()> {
    let Some(session) = &hook.session else {
        return Ok(());
    };
    let call = own_call(hook).unwrap_or_default();
    hook.cx
        .store
        .sessions
        .set_tool_call(&session.id, activity, &call)
}

/// For the event with which a client is about to ask the person.
pub fn on_permission_request(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if is_started_by_us(hook) {
        return deny(hook);
    }
    record_tool_call(hook, hook.activity())
}

/// For the event with which a client says that it is asking the person. A one-shot run cannot ask,
/// and denies the call at once. Returns whether that is so.
pub fn record_if_prompt_is_denial(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    if hook.mode() != Mode::OneShot || !is_started_by_us(hook) {
        return Ok(false);
    }

    let session = hook.session.as_ref();
    let last_call = session.and_then(|session| hook.cx.store.sessions.tool_call(&session.id));
    if let Some(call) = own_call(hook).or(last_call) {
        hook.cx.store.denials.record(&hook.name, &call)?;
    }
    Ok(true)
}

/// Denies a command of `msg` that only the coarseness of the client's rules has allowed. Returns
/// whether the tool call may run.
pub fn guard_mail_commands(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let call = hook.request.call;
    let needs_guard = hook.request.client.launch.permissions.needs_guard;
    if !call.is_shell || !needs_guard(&[]) || !is_started_by_us(hook) {
        return Ok(true);
    }

    // A definition that cannot be read lifts no guard.
    if let Ok(Some(definition)) = definition::load(hook.cx, &hook.name)
        && !needs_guard(&definition.arguments)
    {
        return Ok(true);
    }
    if !call.tool_call.as_deref().is_some_and(runs_guarded_command) {
        return Ok(true);
    }

    deny(hook)?;
    Ok(false)
}

/// For a tool call that the hook lets run, and that the client may still deny.
pub fn watch_tool_call(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if hook.request.client.launch.permissions.hides_denials
        && is_started_by_us(hook)
        && let Some(call) = own_call(hook)
    {
        hook.cx.store.denials.begin_call(&hook.name, &call)?;
    }
    Ok(())
}

/// Records the denials that this hook call reveals, whatever its event.
pub fn record_denials(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let reported = &hook.request.call.denied_calls;
    let hides_denials = hook.request.client.launch.permissions.hides_denials;
    if (reported.is_empty() && !hides_denials) || !is_started_by_us(hook) {
        return Ok(());
    }

    // `hook-prompt` has been here already if it has delegated the call.
    if !hook.request.skips_catch_up {
        for call in reported {
            hook.cx.store.denials.record(&hook.name, &to_line(call))?;
        }
    }
    if hides_denials {
        infer_denials(hook)?;
    }
    Ok(())
}

/// A call that has not finished when its turn does was denied.
fn infer_denials(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let denials = &hook.cx.store.denials;
    match hook.event() {
        HookEvent::AfterTools => {
            if let Some(call) = own_call(hook) {
                denials.finish_call(&hook.name, &call)?;
            }
        }
        HookEvent::Stop => {
            for call in denials.take_unfinished_calls(&hook.name)? {
                denials.record(&hook.name, &call)?;
            }
        }
        // These calls are those of a run that was killed.
        HookEvent::Start => {
            denials.take_unfinished_calls(&hook.name)?;
        }
        _ => {}
    }
    Ok(())
}

fn deny(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if let Some(call) = own_call(hook) {
        hook.log_failure(hook.cx.store.denials.record(&hook.name, &call));
    }

    hook.answer(HookAnswer {
        verdict: Verdict::Deny {
            reason: REASON.to_owned(),
            end_turn: false,
        },
        ..HookAnswer::default()
    })
}

/// Whether the session came of `msg start`, and has nobody at its terminal.
fn is_started_by_us(hook: &Hook<impl MaybeDatabase>) -> bool {
    let Some(session) = &hook.session else {
        return false;
    };
    if session.start_token.is_none() || session.mode == Mode::Attended {
        return false;
    }

    // A client's daemon hands the first session's token on to the person's own background sessions.
    // If the record cannot be read, the token decides.
    match records::load(hook.cx, &hook.name) {
        Ok(record) => record.has_started(session),
        Err(_) => true,
    }
}

/// The tool call that this hook call is about.
fn own_call(hook: &Hook<impl MaybeDatabase>) -> Option<String> {
    hook.request.call.tool_call.as_deref().map(to_line)
}

fn to_line(call: &str) -> String {
    let kept: String = call.chars().take(MAX_CALL_CHARS).collect();
    let words: Vec<&str> = kept.split_whitespace().collect();
    words.join(" ")
}
