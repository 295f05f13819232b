//! Deciding whether a tool call may run, given pauses, aborts and reservations.
//!
//! A paused agent's call is denied, and its turn is ended if the client allows that. Where a resume
//! could not wake the session afterwards, the hook first waits for the resume. The decision needs
//! no lock and no write, so a busy inbox or a full disk lets no paused agent through.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use super::{permissions, reserved_files};
use crate::context::worker::{has_work_for_worker, request_worker_process};
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::inbox::receipts::Receipt;
use crate::inbox::{OpenInbox, policy_objection};
use crate::model::{Activity, HookAnswer, HookEvent, Message, Mode, Signal, Verdict};
use crate::platform::clock::Instant;
use crate::rules::pause::{Guard, PauseState};
use crate::session::pause;
use crate::settings::ReserveMode;
use crate::text;

/// The handler's timeout in `hooks/` is ten minutes, and a hook that times out lets the tool run.
const MAX_PAUSE_WAIT: Duration = Duration::from_secs(540);

const MAX_REASON_LENGTH: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Run,
    /// The denial has been given to the client.
    Denied,
    Wait,
}

/// What is to happen to the tool call if the agent is paused.
#[derive(Clone, Copy, PartialEq)]
enum IfPaused {
    Wait,
    Deny,
}

/// Gives the client any denial or warning. Returns whether the tool call may run.
pub fn check_tool_call(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let has_left = hook.session.as_ref().is_some_and(|session| session.left);
    let is_halted = !has_left && pause::current_state(hook.cx, &hook.name)?.is_halted();
    if is_halted && wait_or_deny(hook)? == Decision::Denied {
        return Ok(false);
    }
    let may_run = permissions::guard_mail_commands(hook)? && check_reservations(hook)?;
    if may_run {
        hook.log_failure(permissions::watch_tool_call(hook));
    }
    Ok(may_run)
}

/// Denies the tool call of a paused or aborted agent, going by plain files alone. This is for when
/// the usual check has failed.
pub fn deny_if_halted(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let state = pause::current_state(hook.cx, &hook.name)?;
    enforce(hook, &state, IfPaused::Deny)?;
    Ok(())
}

/// The reason that a signal's sender gave, escaped, in a form that can follow "alice has paused
/// bob".
pub fn reason_suffix(signal: &Message) -> String {
    let reason = text::line(signal.body.trim(), MAX_REASON_LENGTH);
    if reason.is_empty() {
        return reason;
    }
    format!(": {reason}")
}

/// Returns whether the tool call may run.
fn check_reservations(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let Some(conflict) = reserved_files::find_conflict(hook)? else {
        return Ok(true);
    };
    let warning = format!("agent-mail: {conflict}.");
    let mut answer = HookAnswer {
        notes: vec![conflict],
        ..HookAnswer::default()
    };

    let is_denied = hook.cx.settings().reserve_mode == ReserveMode::Deny;
    if is_denied {
        answer.verdict = Verdict::Deny {
            reason: warning,
            end_turn: false,
        };
    } else if hook.request.client.warns_at == HookEvent::BeforeTool {
        answer.context = warning;
    }
    hook.answer(answer)?;
    Ok(!is_denied)
}

/// Holds a halted agent's tool call until it may run or is denied.
fn wait_or_deny(hook: &Hook<impl MaybeDatabase>) -> Result<Decision> {
    let cx = hook.cx;

    // A watch needs no database. Asking for one leaves the wait to `msg`, which keeps the code for
    // watching out of `hook-prompt`.
    let watch = if must_wait_for_resume(hook) {
        Some(hook.caller.with_database()?.store.watchers.watch())
    } else {
        None
    };
    let deadline = Instant::now() + cx.settings().pause_wait.min(MAX_PAUSE_WAIT);

    let mut is_first_pass = true;
    loop {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let if_paused = if watch.is_some() && !time_left.is_zero() && !has_client_gone(hook) {
            IfPaused::Wait
        } else {
            IfPaused::Deny
        };
        let decision = take_and_enforce_signals(hook, if_paused)?;

        // Requesting the worker also ends our own wait, so it is not done at every pass.
        if is_first_pass && has_work_for_worker(cx) {
            request_worker_process(cx);
        }
        is_first_pass = false;

        let (Decision::Wait, Some(watch)) = (decision, &watch) else {
            return Ok(decision);
        };
        watch.wait(time_left);
    }
}

/// A hook waits for the resume if a denial would not leave the session idle and ready to be woken.
/// An unknown client's hook never waits.
fn must_wait_for_resume(hook: &Hook<impl MaybeDatabase>) -> bool {
    let can_rest = hook.mode() == Mode::Attended && hook.request.client.can_end_turn;
    !can_rest && !hook.request.call.is_foreign
}

fn has_client_gone(hook: &Hook<impl MaybeDatabase>) -> bool {
    match &hook.session {
        Some(session) => !hook.cx.store.sessions.is_live(session),
        None => false,
    }
}

/// Enforces the signals that have come, and marks them as delivered if it can.
fn take_and_enforce_signals(
    hook: &Hook<impl MaybeDatabase>,
    if_paused: IfPaused,
) -> Result<Decision> {
    // A subagent is stopped too, but the signal stays in the inbox for its parent.
    let mut handout = None;
    if !hook.may_be_subagent() && !hook.request.call.may_lose_answer {
        let taken = hook.with_inbox(|mut inbox| {
            take_signals(&mut inbox)?;
            Ok(inbox.begin_printing(&[]))
        });
        match taken {
            Ok(taken) => handout = taken,
            Err(error) if error.is::<NeedsDatabase>() => return Err(error),
            // The decision below does not depend on the signals having been taken.
            Err(error) => hook.cx.log_failure("hook", &error),
        }
    }

    let state =
        pause::current_state_under_policy(hook.cx, &hook.name, |signal| is_allowed(hook, signal))?;
    let decision = enforce(hook, &state, if_paused)?;

    if let Some(handout) = handout
        && handout.lease.is_ok()
    {
        hook.log_failure(handout.confirm(&[]));
    }
    Ok(decision)
}

fn take_signals(inbox: &mut OpenInbox<impl MaybeDatabase>) -> Result<()> {
    inbox.apply_pauses()?;
    while let Some(abort) = inbox.first_matching(|entry| entry.signal == Some(Signal::Abort))? {
        inbox.take(&abort, Receipt::Delivered);
        inbox.state.pause.apply(&abort, inbox.now);
    }
    Ok(())
}

/// Whether the policy lets the sender send this signal to the agent.
fn is_allowed(hook: &Hook<impl MaybeDatabase>, signal: &Message) -> Result<bool> {
    let objection = policy_objection(
        hook.caller,
        &signal.from,
        signal.by,
        signal.kind,
        &hook.name,
    )?;
    Ok(objection.is_none())
}

fn enforce(
    hook: &Hook<impl MaybeDatabase>,
    state: &PauseState,
    if_paused: IfPaused,
) -> Result<Decision> {
    match state.guard() {
        Guard::Run => return Ok(Decision::Run),
        Guard::Paused(_) if if_paused == IfPaused::Wait => return Ok(Decision::Wait),
        Guard::Paused(signal) => {
            let what_follows = if hook.request.call.is_foreign {
                "A resume ends the pause."
            } else {
                "A resume, or your user's prompt, ends the pause."
            };
            deny(hook, signal, "paused", what_follows)?;
        }
        Guard::Aborted(signal) => {
            let what_follows = "That work is to be dropped.";
            deny(hook, signal, "aborted the work of", what_follows)?;
        }
    }
    Ok(Decision::Denied)
}

/// Denies the tool call. The model is shown the signal, and the person is told what its sender did.
fn deny(
    hook: &Hook<impl MaybeDatabase>,
    signal: &Message,
    verb: &str,
    what_follows: &str,
) -> Result<()> {
    let end_turn = hook.request.client.can_end_turn;
    let envelope = text::envelope(signal, None, hook.cx.now());
    let consequence = if end_turn {
        "the turn ends here"
    } else {
        "neither will the next"
    };
    let reason = format!("{envelope}This call did not run, and {consequence}. {what_follows}");

    let suffix = reason_suffix(signal);
    let note = format!("{} has {verb} {}{suffix}", signal.from, hook.name);
    hook.explain(&note);

    // No `Stop` hook runs after a turn that ends this way, so its work is done here.
    if end_turn && !hook.may_be_subagent() {
        hook.log_failure(hook.set_activity(Activity::Idle));
        hook.ring_if_mail();
    }

    hook.answer(HookAnswer {
        notes: vec![note],
        verdict: Verdict::Deny { reason, end_turn },
        ..HookAnswer::default()
    })
}
