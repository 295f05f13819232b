//! The timers that an idle session cannot keep for itself, and the watch on sessions that owe an answer.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::starter::Starter;
use crate::context::Context;
use crate::inbox::{self, stalls};
use crate::model::{Activity, Author, Id, Mode, Name, NameRecord, OpenCopy, Session, Stall};
use crate::platform::clock::Instant;
use crate::rules::inbox_state::InboxState;
use crate::rules::presence::{is_elsewhere, may_miss_bell};
use crate::rules::wake::is_worth_a_turn;
use crate::session::{allowance, inbox_state, pause, presence, timer};
use crate::tasks::{advance, follow_up, last_words};

/// A request that stalled this long ago, with no worker running, is no news.
const TOO_LATE: Duration = Duration::from_secs(86_400);

/// A bell that had no effect is rung again after this.
const RING_AGAIN: Duration = Duration::from_secs(30);

/// A client reports a changed file only once it has been still for half a second, so we ring well apart.
const UNHEARD: Duration = Duration::from_secs(2);

/// Whoever presses Esc has this long to say why, before mail that was waiting sets the agent going again.
const AFTER_ESC: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Monitor {
    /// Open requests that a live session has had, even if it never got to see them.
    watched: HashSet<(Id, Name)>,
    /// When each name's bell was last rung from here, and its inbox's state at the time.
    rung: HashMap<Name, (Instant, InboxState)>,
    starter: Starter,
}

impl Monitor {
    /// One round over the live sessions. Returns whether there is anything left to watch.
    pub fn look(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        advance(cx)?;
        // A session that comes free by the end of its turn records nothing.
        let is_offering = !sessions.is_empty() && cx.db.tasks()?.has_offers()?;
        let has_tasks = is_offering | follow_up::keep_timers(cx)? | self.starter.look(cx)?;
        // With no session to tell, an expiry is left to the next that starts.
        let may_expire = expire_work(cx)? && !sessions.is_empty();
        Ok(has_tasks | may_expire | self.watch_requests(cx)? | self.keep_timers(cx, sessions)?)
    }

    /// Tells whoever waits on a name that has died, is stuck or never came. Returns whether there is more to watch.
    fn watch_requests(&mut self, cx: &Context) -> Result<bool> {
        let (open, before, mut is_waiting) = (
            cx.db.messages()?.open_copies()?,
            std::mem::take(&mut self.watched),
            false,
        );
        let starts = cx.settings().start_commands();
        for copies in open.chunk_by(|a, b| a.name == b.name) {
            let name = &copies[0].name;
            let (record, session) = (
                cx.db.names()?.record(name)?,
                cx.store
                    .sessions
                    .holder(name)?
                    .filter(|it| it.name == *name),
            );
            let last_hook = session
                .as_ref()
                .and_then(|it| cx.store.sessions.activity(&it.id));
            let (stall, seen) = (
                session
                    .as_ref()
                    .and_then(|it| presence::stall(&cx.files, it)),
                last_hook.map(|(_, seen)| seen),
            );
            let live = session.as_ref().filter(|_| stall != Some(Stall::Gone));
            let is_person = name.is_human() || record.as_ref().is_some_and(NameRecord::is_person);
            if live.is_none()
                && (is_person || name.is_linked() || is_elsewhere(record.as_ref(), last_hook))
            {
                continue;
            }
            if stall == Some(Stall::Gone) {
                last_words::pass_on(cx, name)?;
            }
            for copy in copies {
                let key = (copy.id.clone(), name.clone());
                // A sender whose mail came after the session's end was told so when it sent.
                let had_it = before.contains(&key)
                    || seen.is_some_and(|seen| {
                        copy.sent_at <= seen
                            && cx.now().since(seen) < TOO_LATE
                            && !(copy.is_pending && copy.is_remote)
                    });
                match stall {
                    Some(Stall::Gone)
                        if had_it && !(copy.is_pending && starts.contains_key(name)) =>
                    {
                        stalls::report_since(cx, name, &copy.id, Stall::Gone, seen)?
                    }
                    Some(Stall::Gone) | None => {}
                    Some(why) => stalls::report(cx, name, &copy.id, why)?,
                }
                self.watched.extend(live.map(|_| key));
                // A name that has joined nowhere is watched by the sender's machine alone.
                let is_ours = record.is_some() || session.is_some() || !copy.is_remote;
                if is_ours && (live.is_none() || copy.is_pending) {
                    is_waiting |= escalate_in_time(cx, copy)?;
                }
            }
        }
        Ok(is_waiting || !self.watched.is_empty())
    }

    /// Rings for reminders that are due, and for held mail once there is budget. Returns whether a ring is still to come.
    fn keep_timers(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        let mut is_waiting = false;
        for session in sessions {
            let (name, last_hook) = (&session.name, cx.store.sessions.activity(&session.id));
            let timer = timer(
                &cx.files,
                last_hook
                    .filter(|(it, _)| *it == Activity::Idle)
                    .map(|(_, since)| since),
            );
            let mut state = inbox_state(&cx.files, name)?;
            if state.owed.has_step_due(timer) {
                inbox::try_open(cx, name, Duration::ZERO, |mut inbox| {
                    if timer.idle_since.is_some() && !presence::is_wakeable(&cx.files, session) {
                        inbox.state.owed.skip(timer);
                    }
                    inbox
                        .review_owed(timer)
                        .and_then(|()| inbox.close(Author::Agent))
                })?;
                state = inbox_state(&cx.files, name)?;
            }
            let is_held = state.budget.holds_mail() && cx.store.inboxes.may_have_mail(name);
            let has_timed_pause = pause::current(&cx.files, name)?
                .current()
                .is_some_and(|it| it.until.is_some());
            is_waiting |= is_held | has_timed_pause | ring_until_heard(cx, session, &state)?;
            if (is_held || state.owed.has_step_due(timer) || state.pause.has_lapsed())
                && state.budget.has_wake(allowance(&cx.files), timer.now)
                && state.pause.current().is_none()
                && self.rung.get(name).is_none_or(|(at, then)| {
                    then.owed != state.owed
                        || then.budget != state.budget
                        || at.elapsed() >= RING_AGAIN
                })
            {
                cx.store.bells.ring(name);
                self.rung.insert(name.clone(), (Instant::now(), state));
            }
        }
        Ok(is_waiting)
    }
}

/// Rings for mail that came before the session or while it was starting, or in a turn that Esc then ended.
/// Returns whether it may have to again.
fn ring_until_heard(cx: &Context, session: &Session, state: &InboxState) -> Result<bool> {
    let is_heard =
        state.wake.is_pending() || state.pause.current().is_some() || state.budget.holds_mail();
    let last_hook = cx.store.sessions.activity(&session.id);
    let Some((_, seen)) = last_hook.filter(|_| !is_heard && session.mode != Mode::OneShot) else {
        return Ok(false);
    };
    let age = cx
        .store
        .bells
        .last_ring(session)
        .unwrap_or(cx.now().since(seen));
    let is_interrupted = cx.store.sessions.is_interrupted(&session.id);
    let is_starting = !is_interrupted && may_miss_bell(session, last_hook, cx.now());
    let is_in_tool = session.transcript.is_some()
        && matches!(last_hook, Some((Activity::InTool | Activity::Blocked, _)));
    // A script starts its listener after the session's first hook.
    let is_reached =
        presence::is_wakeable(&cx.files, session) || (age < UNHEARD && !session.is_connection());
    let is_worth_it = (is_starting || is_in_tool || is_interrupted)
        && is_reached
        && (state.wake.has_unseen_mail()
            || cx
                .store
                .inboxes
                .entries(&session.name)?
                .iter()
                .any(is_worth_a_turn));
    let is_left_alone =
        || presence::interrupted_for(&cx.files, session).is_some_and(|still| still >= AFTER_ESC);
    if is_worth_it && age >= UNHEARD && (is_starting || is_left_alone()) {
        cx.store.bells.ring(&session.name);
    }
    Ok(is_worth_it)
}

/// For a request that no session can be reminded of. Returns whether its time is still to come.
fn escalate_in_time(cx: &Context, copy: &OpenCopy) -> Result<bool> {
    let Some(course) = timer(&cx.files, None).whole_course() else {
        return Ok(false);
    };
    let Some(overdue) = cx.now().since(copy.sent_at).checked_sub(course) else {
        return Ok(true);
    };
    if overdue < TOO_LATE
        && cx
            .db
            .messages()?
            .last_stall(&copy.id, &copy.name, Stall::Unanswered)?
            .is_none()
    {
        stalls::escalate(cx, &copy.name, &copy.id)?;
    }
    Ok(false)
}

/// Records the expiry of commands and requests, which tells their senders. Returns whether one is still to expire.
fn expire_work(cx: &Context) -> Result<bool> {
    let mut is_waiting = false;
    for work in cx
        .db
        .messages()?
        .pending_work()?
        .chunk_by(|a, b| a.0 == b.0)
    {
        let (name, ids): (_, HashSet<&Id>) = (&work[0].0, work.iter().map(|(_, id)| id).collect());
        let mut entries = cx.store.inboxes.entries(name)?;
        entries.retain(|entry| entry.expires.is_some() && ids.contains(&entry.id));
        // Only the recipient's machine knows that it has not been shown.
        if entries.is_empty()
            || name.is_linked()
            || cx
                .db
                .names()?
                .record(name)?
                .is_some_and(|record| record.remote)
        {
            continue;
        }
        is_waiting = true;
        if entries.iter().any(|entry| entry.has_expired(cx.now())) {
            inbox::try_open(cx, name, Duration::ZERO, |inbox| inbox.close(Author::Agent))?;
        }
    }
    Ok(is_waiting)
}
