//! Putting mail in the model's context: at a session's start, at a prompt, between tool calls and
//! at the finish of a turn.
//!
//! The order of the steps is what keeps mail from being lost. The answer is composed under the
//! inbox's lock, printed with no lock held, and only then are the receipts recorded. A process that
//! dies on the way leaves the mail to be shown again. `compose` decides what the answer holds.

use std::path::PathBuf;

use anyhow::Result;

use super::call::Hook;
use super::compose::{BeforeWake, compose, name_news};
use super::{briefing, reserved_files};
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::inbox;
use crate::model::{Activity, HookAnswer, HookEvent};
use crate::session::naming::update_session;
use crate::session::{inbox_state, pause, record_person_prompt};
use crate::store::{Job, Lock};
use crate::tasks::{advance, last_words};
use crate::text;

pub fn deliver(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let before_wake = BeforeWake::read(hook);
    hook.log_failure(record_activity(hook));

    if hook.request.call.may_lose_answer {
        return say_that_mail_waits(hook);
    }

    // Some clients take no context before a tool call, so their models are warned after it.
    let conflict = if hook.event() == hook.request.client.warns_at {
        reserved_files::find_conflict(hook)?
    } else {
        None
    };

    if conflict.is_none() && is_quiet(hook)? {
        hook.explain("no mail waits");
        return hook.answer(HookAnswer::default());
    }

    // The mail must not wait for the tasks, so a failure here is left for the worker to mend.
    if briefing::is_due(hook)
        && let Err(error) = advance(hook.caller.with_database()?)
    {
        hook.cx.log_failure("tasks", &error);
    }
    deliver_from_inbox(hook, conflict.as_deref(), before_wake)
}

fn record_activity(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    match hook.event() {
        // A start can be a compaction in the middle of a turn, so it says nothing of the activity.
        HookEvent::Start => Ok(()),
        // The session is marked idle before we look at the inbox, so that mail which comes after
        // the look rings the bell.
        HookEvent::Stop => hook.set_activity(Activity::Idle),
        _ if hook.is_persons_prompt() => {
            // Each is tried even if the other fails.
            let activity_result = hook.set_activity(Activity::Thinking);
            let prompt_result = record_person_prompt(hook.cx);
            activity_result.and(prompt_result)
        }
        _ => hook.set_activity(Activity::Thinking),
    }
}

/// Whether the inbox need not be opened, which is the usual case. A wake is never quiet, since one
/// that finds no mail has to be dropped.
fn is_quiet(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let has_something_to_say = briefing::is_due(hook) || name_news(hook).is_some();
    if has_something_to_say || hook.is_our_wake() || hook.may_have_mail() {
        return Ok(false);
    }
    let state = inbox_state(hook.cx, &hook.name)?;
    Ok(state.is_quiet()
        && pause::due_standing_signals(hook.cx, &hook.name, &state.pause)?.is_empty())
}

/// For an answer that may not reach the model. It shows no mail, and marks none.
fn say_that_mail_waits(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    hook.explain("this answer is not known to reach the model, so the mail stays in the inbox");

    // At the finish, any text could continue the turn, again and again.
    if hook.event() == HookEvent::Stop {
        hook.ring_if_mail();
        return Ok(());
    }

    let pending_count = inbox::count_pending(hook.cx, &hook.name)?;
    if pending_count == 0 {
        return Ok(());
    }
    let context = format!(
        "agent-mail: {} for {}. `msg inbox` shows the mail.",
        text::count(pending_count, "unread message"),
        hook.name
    );
    (hook.request.send_answer)(&HookAnswer {
        context,
        ..HookAnswer::default()
    })
}

/// Composes the answer, prints it, and records the receipts.
fn deliver_from_inbox(
    hook: &Hook<impl MaybeDatabase>,
    conflict: Option<&str>,
    before_wake: Option<BeforeWake>,
) -> Result<()> {
    let watch = match hook.event() {
        HookEvent::Start => hook.bell_to_watch()?,
        _ => None,
    };

    let prepared = hook.with_inbox(|mut inbox| {
        let composed = compose(hook, &mut inbox, conflict, before_wake)?;
        let handout = inbox.begin_printing(&composed.repeated_ids);
        Ok((composed, handout))
    });
    let (composed, handout) = match prepared {
        Ok(Some(prepared)) => prepared,
        Ok(None) => return answer_without_inbox(hook, watch),
        Err(error) => {
            // `msg` will start this call again, and must find the activity that the wake found.
            if error.is::<NeedsDatabase>()
                && let Some(before_wake) = before_wake
            {
                before_wake.restore(hook)?;
            }
            return Err(error);
        }
    };

    // Mail whose delivery cannot be recorded would be shown at every tool call, and would continue
    // the turn for ever.
    if hook.is_mid_turn()
        && let Err(error) = handout.lease
    {
        // Composing may have marked a finishing turn as continued.
        let _ = record_activity(hook);
        return Err(error);
    }

    let answer = HookAnswer {
        watch,
        ..composed.answer
    };
    if let Err(error) = hook.answer(answer) {
        if let Some(before_wake) = before_wake {
            let _ = hook.set_activity(before_wake.activity);
        }
        handout.withdraw()?;
        return Err(error);
    }
    handout.confirm(&composed.repeated_ids)?;

    if composed.has_timers {
        request_monitor(hook)?;
    }
    forget_name_news(hook)
}

/// For when another process holds the inbox. The mail can wait for the next hook, but only this
/// hook can tell the session its name and give the client a bell to watch.
fn answer_without_inbox(hook: &Hook<impl MaybeDatabase>, watch: Option<PathBuf>) -> Result<()> {
    hook.explain("another process holds this inbox");
    let locks = &hook.cx.store.locks;
    locks.alert_if_stopped(Lock::Inbox(&hook.name));

    let mut answer = HookAnswer {
        watch,
        ..HookAnswer::default()
    };
    if briefing::is_due(hook) {
        answer.context = briefing::primer_for(hook);
    }
    hook.answer(answer)
}

/// Has the worker keep the name's timers. A headless run's last words are saved first, for the
/// senders of the requests that it leaves open.
fn request_monitor(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if let Some(session) = &hook.session
        && let Some(words) = &hook.request.call.last_words
    {
        last_words::save(hook.cx, session, words)?;
    }
    hook.cx.store.jobs.request(Job::Monitor)
}

fn forget_name_news(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    if let Some(session) = &hook.session
        && name_news(hook).is_some()
    {
        update_session(hook.cx, &session.id, |record| record.news = None)?;
    }
    Ok(())
}
