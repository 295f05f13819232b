//! Before a tool call: enforcing a pause or an abort, and warning of reserved files.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use crate::agents::reserve::in_repository;
use crate::context::worker::{has_work, wake_worker};
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::inbox::forbidden;
use crate::inbox::receipts::Receipt;
use crate::model::{Activity, HookAnswer, HookEvent, Message, Mode, Signal, Verdict};
use crate::platform::clock::Instant;
use crate::rules::pause::{Guard, PauseState};
use crate::rules::reservations;
use crate::session::pause;
use crate::settings::ReserveMode;
use crate::text;

/// The handler's time-out in `hooks/` is ten minutes, and a hook that times out lets the tool run.
const LONGEST_WAIT: Duration = Duration::from_secs(540);

#[derive(PartialEq)]
enum Decision {
    Run,
    Denied,
    Wait,
}

/// Whether the call is to run.
pub fn check(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let has_name = hook.session.as_ref().is_none_or(|session| !session.left);
    if has_name && pause::current(hook.cx, &hook.name)?.is_halted() && is_stopped(hook)? {
        return Ok(false);
    }
    let Some(note) = reservation_in_the_way(hook)? else {
        return Ok(true);
    };
    let (told, mut answer) = (
        format!("agent-mail: {note}."),
        HookAnswer {
            notes: vec![note],
            ..HookAnswer::default()
        },
    );
    if hook.cx.settings().reserve_mode == ReserveMode::Deny {
        answer.verdict = Verdict::Deny {
            reason: told,
            end_turn: false,
        };
    } else if hook.request.client.warns_at == HookEvent::BeforeTool {
        answer.context = told;
    }
    let runs = matches!(answer.verdict, Verdict::None);
    hook.answer(answer).map(|()| runs)
}

/// Whether the call was denied. A session that a resume could not wake waits for it here instead.
fn is_stopped(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let cx = hook.cx;
    let waits = !hook.request.call.is_foreign
        && (hook.mode() != Mode::Attended || !hook.request.client.can_end_turn);
    // Watching for changes is left to `msg`, which keeps its code out of `hook-prompt`.
    let watch = if waits {
        Some(hook.caller.with_database()?.store.watchers.watch())
    } else {
        None
    };
    let deadline = Instant::now() + cx.settings().pause_wait.min(LONGEST_WAIT);
    let mut is_first_pass = true;
    loop {
        let left = deadline.saturating_duration_since(Instant::now());
        let is_orphan = hook
            .session
            .as_ref()
            .is_some_and(|session| !cx.store.sessions.is_live(session));
        let watch = watch.as_ref().filter(|_| !left.is_zero() && !is_orphan);
        let decision = apply_signals(hook, watch.is_some())?;
        // Waking the worker also ends our own wait, so it is not done at every pass.
        if std::mem::take(&mut is_first_pass) && has_work(cx) {
            wake_worker(cx);
        }
        match watch.filter(|_| decision == Decision::Wait) {
            Some(watch) => drop(watch.wait(left)),
            None => return Ok(decision == Decision::Denied),
        }
    }
}

fn apply_signals(hook: &Hook<impl MaybeDatabase>, can_wait: bool) -> Result<Decision> {
    let cx = hook.cx;
    let is_allowed =
        |it: &Message| Ok(forbidden(hook.caller, &it.from, it.by, it.kind, &hook.name)?.is_none());
    // A subagent is stopped too, but the signal stays for its parent.
    let takes = !hook.is_in_subagent() && !hook.request.call.may_lose_answer;
    let taken = takes.then(|| {
        hook.with_inbox(|mut inbox| {
            inbox.apply_pauses()?;
            while let Some(abort) = inbox.first(|entry| entry.signal == Some(Signal::Abort))? {
                inbox.take(&abort, Receipt::Delivered);
                inbox.state.pause.apply(&abort, inbox.now);
            }
            Ok(inbox.hand_out(&[]))
        })
    });
    // The decision rests on none of that, so a busy inbox or a full disk lets no paused agent through.
    let handout = match taken.transpose() {
        Err(error) if error.is::<NeedsDatabase>() => return Err(error),
        taken => taken
            .inspect_err(|error| cx.log("hook", error))
            .ok()
            .flatten()
            .flatten(),
    };
    let decision = decide(
        hook,
        &pause::current_among(cx, &hook.name, is_allowed)?,
        can_wait,
    )?;
    if let Some(handout) = handout.filter(|handout| handout.lease.is_ok()) {
        handout
            .confirm(&[])
            .unwrap_or_else(|error| cx.log("hook", &error));
    }
    Ok(decision)
}

/// For when [`check`] has failed. It goes by plain files alone.
pub fn deny_if_halted(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    decide(hook, &pause::current(hook.cx, &hook.name)?, false).map(drop)
}

fn decide(hook: &Hook<impl MaybeDatabase>, pause: &PauseState, can_wait: bool) -> Result<Decision> {
    let (signal, verb, outlook) = match pause.guard() {
        Guard::Run => return Ok(Decision::Run),
        Guard::Paused(_) if can_wait => return Ok(Decision::Wait),
        Guard::Paused(signal) if hook.request.call.is_foreign => {
            (signal, "paused", "A resume ends the pause.")
        }
        Guard::Paused(signal) => (
            signal,
            "paused",
            "A resume, or your user's prompt, ends the pause.",
        ),
        Guard::Aborted(signal) => (signal, "aborted the work of", "That work is to be dropped."),
    };
    let (envelope, end_turn) = (
        text::envelope(signal, None, hook.cx.now()),
        hook.request.client.can_end_turn,
    );
    let note = format!("{} has {verb} {}{}", signal.from, hook.name, reason(signal));
    let rest = if end_turn {
        "the turn ends here"
    } else {
        "neither will the next"
    };
    let verdict = Verdict::Deny {
        reason: format!("{envelope}This call did not run, and {rest}. {outlook}"),
        end_turn,
    };
    hook.explain(|| note.clone());
    if !hook.is_in_subagent() && end_turn {
        // No Stop hook runs after a turn that ends this way.
        hook.set_activity(Activity::Idle)
            .unwrap_or_else(|error| hook.cx.log("hook", &error));
        hook.ring_if_mail();
    }
    hook.answer(HookAnswer {
        notes: vec![note],
        verdict,
        ..HookAnswer::default()
    })
    .map(|()| Decision::Denied)
}

/// The sender's reason, escaped, to follow "alice has paused bob".
pub fn reason(signal: &Message) -> String {
    let reason = text::line(signal.body.trim(), 200);
    if reason.is_empty() {
        reason
    } else {
        format!(": {reason}")
    }
}

/// A warning, if the tool edits a file that another name has reserved.
pub fn reservation_in_the_way(hook: &Hook<impl MaybeDatabase>) -> Result<Option<String>> {
    let (cx, edits) = (hook.cx, &hook.request.call.edits);
    let paths = || {
        edits
            .iter()
            .filter_map(|file| in_repository(cx, &hook.request.cwd.join(file)))
            .collect::<Vec<_>>()
    };
    if edits.is_empty()
        || !cx.store.reservations.may_cover(paths)?
        || cx.settings().reserve_mode == ReserveMode::Off
    {
        return Ok(None);
    }
    let in_force = cx.store.reservations.in_force(cx.now())?;
    Ok(paths().into_iter().find_map(|path| {
        let reservation = reservations::against(&path, &hook.name, &in_force)?;
        Some(format!(
            "{} is reserved: {}",
            text::line(&path, 200),
            text::reservation(reservation, cx.now())
        ))
    }))
}
