//! Putting mail in the model's context: at the start, at a prompt, between tool calls and at the finish.

use std::collections::BTreeSet;

use anyhow::Result;

use super::batch::Batch;
use super::call::Hook;
use super::{before_tool, briefing, repeats, session_events};
use crate::clients::AtFinish;
use crate::context::{MaybeDatabase, NeedsDatabase};
use crate::files;
use crate::inbox::receipts::Receipt;
use crate::inbox::{self, OpenInbox};
use crate::model::{
    Activity, Entry, HookAnswer, HookEvent, Id, Message, Mode, Priority, PromptSource, Verdict,
};
use crate::rules::offers::{Offer, Offered};
use crate::rules::reminders::Timer;
use crate::rules::wake;
use crate::session::naming::change_session;
use crate::session::{inbox_state, note_person_prompt, timer};
use crate::store::{Job, Lock};
use crate::tasks::{advance, last_words};
use crate::text::{self, Again};

/// One hook's answer while it is put together.
struct Delivery {
    batch: Batch,
    answer: HookAnswer,
    /// The missed mail that it shows again.
    repeated: Vec<Id>,
    timer: Timer,
}

pub fn deliver(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    let (cx, event) = (hook.cx, hook.event());
    let before_wake = is_our_wake(hook).then(|| (hook.activity(), hook.timer().idle_since));
    let noted = match event {
        // A start can be a compaction in the middle of a turn, so it says nothing of the activity.
        HookEvent::Start => Ok(()),
        // Idle before we look at the inbox: mail that comes after the look must ring the bell.
        HookEvent::Stop => hook.set_activity(Activity::Idle),
        _ if is_persons_prompt(hook) => hook
            .set_activity(Activity::Thinking)
            .and(note_person_prompt(cx)),
        _ => hook.set_activity(Activity::Thinking),
    };
    noted.unwrap_or_else(|error| cx.log("hook", &error));
    if hook.request.call.may_lose_answer {
        return say_that_mail_waits(hook);
    }
    // Some clients take no context before a tool call, and are warned after it.
    let warning = if event == hook.request.client.warns_at {
        before_tool::reservation_in_the_way(hook)?
    } else {
        None
    };
    let has_news = warning.is_some()
        || briefing::is_due(hook)
        || news(hook).is_some()
        || before_wake.is_some();
    if !has_news
        && !cx.store.inboxes.may_have_mail(&hook.name)
        && inbox_state(cx, &hook.name)?.is_quiet()
    {
        hook.explain(|| "no mail waits".into());
        return hook.answer(HookAnswer::default());
    }

    if briefing::is_due(hook) {
        // The mail must not wait for it, so a failure is left to the worker.
        advance(hook.caller.with_database()?).unwrap_or_else(|error| cx.log("tasks", &error));
    }
    let watch = if event == HookEvent::Start {
        hook.bell_to_watch()?
    } else {
        None
    };
    let prepared = hook.with_inbox(|mut inbox| {
        let mut out = Delivery {
            batch: Batch::new(hook.request.client, inbox.now),
            answer: HookAnswer { watch: watch.clone(), ..HookAnswer::default() },
            repeated: Vec::new(),
            timer: timer(cx, before_wake.and_then(|(_, idle_since)| idle_since)),
        };
        let had_unseen = inbox.state.wake.enter(event, ends_the_row(hook));
        warning.inspect(|warning| out.batch.say(&format!("agent-mail: {warning}.")));
        let is_given = fill(hook, &mut inbox, &mut out)?;
        let mut answer =
            HookAnswer { context: if is_given { out.batch.into_text() } else { String::new() }, ..out.answer };
        let has_work = !answer.context.is_empty() || (had_unseen && inbox.state.pause.current().is_none());
        if let Some((activity, _)) = before_wake.filter(|_| !has_work) {
            hook.explain(|| {
                "the mail that this wake was for has gone, so it is dropped before it costs a request".into()
            });
            answer.verdict = Verdict::DropPrompt;
            hook.set_activity(activity)?;
        }
        let awaits_turn = inbox.state.wake.has_unseen_mail() && hook.mode() != Mode::OneShot;
        let has_timers = (awaits_turn || !inbox.state.owed.is_empty()) && event != HookEvent::AfterTools;
        Ok((inbox.hand_out(&out.repeated), answer, out.repeated, has_timers))
    });
    // `msg` will start this call again, and must find the activity that the wake found.
    if let (Err(error), Some((activity, since))) = (&prepared, before_wake)
        && error.is::<NeedsDatabase>()
    {
        hook.session
            .iter()
            .try_for_each(|it| cx.store.sessions.restore_activity(&it.id, activity, since))?;
    }
    let Some((handout, answer, repeated, has_timers)) = prepared? else {
        hook.explain(|| "another process holds this inbox".into());
        cx.store.locks.alert_if_stopped(Lock::Inbox(&hook.name));
        // The mail can wait for the next hook, but only this one can give the name and set the watch.
        let context = if briefing::is_due(hook) {
            briefing::primer_for(hook)
        } else {
            String::new()
        };
        return hook.answer(HookAnswer {
            context,
            watch,
            ..HookAnswer::default()
        });
    };
    // What cannot be recorded would be shown at every tool call, and would continue the turn for ever.
    if handout.lease.is_err() && matches!(event, HookEvent::AfterTools | HookEvent::Stop) {
        let _ = hook.set_activity(if event == HookEvent::Stop {
            Activity::Idle
        } else {
            Activity::Thinking
        });
        return handout.lease.map(drop);
    }
    if let Err(error) = hook.answer(answer) {
        let _ = before_wake.map(|(activity, _)| hook.set_activity(activity));
        return handout.withdraw().and(Err(error));
    }
    handout.confirm(&repeated)?;
    if has_timers {
        if let Some((session, words)) = hook
            .session
            .as_ref()
            .zip(hook.request.call.last_words.as_ref())
        {
            last_words::keep(cx, session, words)?;
        }
        cx.store.jobs.ask_for(Job::Monitor)?;
    }
    hook.session
        .iter()
        .filter(|_| news(hook).is_some())
        .try_for_each(|it| change_session(cx, &it.id, |it| it.news = None))
}

/// For an answer that may not reach the model. It marks nothing.
fn say_that_mail_waits(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    hook.explain(|| {
        "this answer is not known to reach the model, so the mail stays in the inbox".into()
    });
    // At the finish, any text could continue the turn, again and again.
    if hook.event() == HookEvent::Stop {
        hook.ring_if_mail();
        return Ok(());
    }
    let waiting = inbox::pending(hook.cx, &hook.name)?;
    let context = format!(
        "agent-mail: {} for {}. `msg inbox` shows the mail.",
        text::count(waiting, "unread message"),
        hook.name
    );
    if waiting == 0 {
        Ok(())
    } else {
        (hook.request.answer)(&HookAnswer {
            context,
            ..HookAnswer::default()
        })
    }
}

/// Returns whether the batch is to be given to the model.
fn fill<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    out: &mut Delivery,
) -> Result<bool> {
    let Delivery {
        batch,
        answer,
        timer,
        ..
    } = out;
    let (event, is_mid_turn) = (
        hook.event(),
        matches!(hook.event(), HookEvent::AfterTools | HookEvent::Stop),
    );
    if !is_mid_turn {
        inbox.state.pause.end_abort();
    }
    if !inbox.state.owed.is_empty()
        && (event == HookEvent::Stop || inbox.state.owed.has_step_due(*timer))
    {
        inbox.review_owed(*timer)?;
    }
    let repeats = repeats::find(hook, inbox)?;
    if briefing::is_due(hook) {
        briefing::brief(hook, &mut inbox.state, batch, answer)?;
    }
    if let Some(news) = news(hook) {
        batch.say(news);
        answer.notes.push(news.clone());
    }
    tell_of_pause(hook, inbox, batch, answer)?;

    if hook.request.call.is_system_prompt {
        hook.explain(|| {
            "this client takes no mail at its start, so a prompt or a wake will deliver".into()
        });
        return session_events::ring_later(hook).map(|()| true);
    }
    let state = &mut inbox.state;
    let is_halted = state.pause.is_halted() && (is_mid_turn || is_our_wake(hook));
    if is_halted || (is_mid_turn && state.wake.defer(event, &mut state.budget)) {
        hook.explain(|| {
            if is_halted {
                "the session is paused or aborted"
            } else {
                "a wake is on its way, and will deliver"
            }
            .into()
        });
        return Ok(true);
    }
    if event == HookEvent::Stop
        && !may_continue(
            hook,
            inbox,
            out.timer,
            repeats.iter().any(|it| it.priority != Priority::Low),
        )?
    {
        return Ok(false);
    }
    if inbox.state.pause.take_lapse() {
        out.batch
            .say("agent-mail: your pause has run out, so your tool calls run again.");
    }
    add_mail(hook, inbox, &repeats, out).map(|()| true)
}

/// Adds what must be offered again, then new mail, then reminders, as far as they fit.
fn add_mail<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    repeats: &[Message],
    out: &mut Delivery,
) -> Result<()> {
    let Delivery {
        batch,
        answer,
        timer,
        ..
    } = out;
    let (event, call, mut repeated) = (hook.event(), &hook.request.call, Vec::new());
    let mut repeat = |batch: &mut Batch, message: &Message, again| {
        let is_shown = batch.show(message, Some(again));
        repeated.extend(is_shown.then(|| message.id.short().to_owned()));
        is_shown
    };
    out.repeated = repeats
        .iter()
        .filter(|it| repeat(batch, it, Again::Repeat))
        .map(|it| it.id.clone())
        .collect();
    let (is_due, mut shown) = (
        |entry: &Entry| wake::is_due(entry, event),
        Vec::<Message>::new(),
    );
    while let Some(message) = inbox
        .first(is_due)?
        .filter(|message| batch.show(message, None))
    {
        inbox.take(&message, Receipt::Delivered);
        shown.push(message);
    }
    if event == HookEvent::Start {
        inbox
            .state
            .wake
            .note_start(&shown, call.is_clear || call.is_compaction);
    } else {
        // What is only now being shown needs no reminder in the same answer.
        let remind = |message: &Message, again| {
            shown.iter().all(|it| it.id != message.id) && repeat(batch, message, again)
        };
        inbox
            .state
            .owed
            .give(*timer, event == HookEvent::Stop, remind);
    }
    answer.notes.extend(
        (!repeated.is_empty())
            .then(|| format!("{} is shown {} again", hook.name, text::join(repeated, 4))),
    );

    let (left, low) = (
        inbox.entries().len(),
        inbox
            .entries()
            .iter()
            .filter(|it| it.priority == Priority::Low)
            .count(),
    );
    let is_new_count = inbox.state.wake.count_low(low);
    if inbox.entries().iter().any(is_due) {
        let more = text::count(left, "more message");
        batch.say(&format!(
            "agent-mail: {more} did not fit here, and will follow. `msg inbox` shows them now."
        ));
    } else if is_new_count && (event != HookEvent::Stop || batch.has_mail()) {
        batch.say(&format!(
            "agent-mail: {} unread; `msg inbox` shows low-priority mail.",
            text::count(low, "message")
        ));
    }
    if event == HookEvent::Stop && batch.has_mail() {
        inbox.state.wake.record_continued_turn();
        hook.set_activity(Activity::Thinking)?;
    }
    hook.explain(|| {
        format!(
            "delivering {}; {left} left",
            text::count(shown.len(), "message")
        )
    });
    answer.notes.extend(summary(hook, &shown));
    if let Some((session, transcript)) = hook.session.as_ref().zip(call.transcript.clone()) {
        let (session, offset, at) = (session.id.clone(), files::size(&transcript), inbox.now);
        let (unprompted, mid_turn) = (event == HookEvent::Start, event != HookEvent::Prompt);
        inbox.state.offers.add(Offer {
            messages: shown.into_iter().map(|it| Offered { id: it.id }).collect(),
            session,
            transcript,
            offset,
            at,
            unprompted,
            mid_turn,
        });
    }
    Ok(())
}

/// Applies pauses and resumes, and lets a person's prompt end a pause.
fn tell_of_pause<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    batch: &mut Batch,
    answer: &mut HookAnswer,
) -> Result<()> {
    let before = inbox.state.pause.current().cloned();
    inbox.apply_pauses()?;
    let Some(pause) = inbox.state.pause.current().cloned() else {
        return Ok(());
    };
    let (from, name, reason) = (&pause.from, &hook.name, before_tool::reason(&pause));
    if is_persons_prompt(hook) {
        inbox.state.pause.end_pause();
        batch.show(&pause, None);
        batch.say("Your user's prompt overrides that pause.");
        answer.notes.push(format!(
            "{from} had paused {name}{reason}. Your prompt overrides that."
        ));
    } else if before.as_ref() != Some(&pause) || hook.event() == HookEvent::Start {
        answer
            .notes
            .push(format!("{from} has paused {name}{reason}"));
    }
    Ok(())
}

/// Whether there is a reason, and the budget, to keep a finishing turn going.
fn may_continue<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
    timer: Timer,
    has_repeats: bool,
) -> Result<bool> {
    let has_reason = has_repeats
        || inbox.first(wake::is_worth_a_turn)?.is_some()
        || inbox.state.owed.is_worth_continuing(timer);
    let would_replace_result = hook.mode() != Mode::Attended && !hook.cx.settings().wake_unattended;
    let can_continue = !would_replace_result && hook.request.client.at_finish != AtFinish::Waits;
    if has_reason && can_continue && inbox.state.wake.may_continue() {
        return inbox.spend_wake().inspect(|may| {
            hook.explain(|| {
                if *may {
                    "the turn goes on"
                } else {
                    "the wake budget is spent"
                }
                .into()
            })
        });
    }
    inbox.state.wake.record_ended_turn();
    if has_reason {
        hook.explain(|| {
            "this turn is not continued: it is headless, or its client takes no more".into()
        });
        hook.ring_if_mail();
    }
    Ok(false)
}

/// The line that the person sees.
fn summary<C>(hook: &Hook<C>, shown: &[Message]) -> Option<String> {
    let senders: BTreeSet<_> = shown.iter().map(|message| &message.from).collect();
    match shown {
        [] => None,
        [one] => Some(format!(
            "{} → {}: {}",
            one.from,
            hook.name,
            text::line(&one.gist(), 72)
        )),
        _ => Some(format!(
            "{} for {} from {}",
            text::count(shown.len(), "message"),
            hook.name,
            text::join(senders, 4)
        )),
    }
}

/// What the session has yet to be told about its name. At the finish, that would continue the turn.
fn news<'a>(hook: &'a Hook<impl MaybeDatabase>) -> Option<&'a String> {
    hook.session
        .as_ref()?
        .news
        .as_ref()
        .filter(|_| hook.event() != HookEvent::Stop)
}

/// Whether the client starts anew to count the turns that were continued.
fn ends_the_row(hook: &Hook<impl MaybeDatabase>) -> bool {
    match hook.event() {
        HookEvent::Stop => false,
        HookEvent::AfterTools => hook.request.client.at_finish == AtFinish::Continues,
        _ => {
            hook.request.call.prompt != PromptSource::Continuation
                || hook.request.client.at_finish == AtFinish::Continues
        }
    }
}

fn is_our_wake(hook: &Hook<impl MaybeDatabase>) -> bool {
    hook.event() == HookEvent::Prompt && hook.request.call.prompt == PromptSource::Wake
}

fn is_persons_prompt(hook: &Hook<impl MaybeDatabase>) -> bool {
    hook.event() == HookEvent::Prompt
        && hook.request.call.prompt == PromptSource::User
        && hook.mode() == Mode::Attended
}
