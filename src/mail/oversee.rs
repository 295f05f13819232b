//! The timers that an idle session cannot keep for itself, and the watch on sessions that owe an answer.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::InboxState;
use crate::context::Context;
use crate::model::{Activity, Entry, Session};
use crate::model::{Author, Id, Name, Stall, Status, Time};
use crate::store::Wait;

/// Requests to a session that ended this long ago may never close, and are not looked at in every round.
const LONG_GONE: Duration = Duration::from_secs(86_400);
/// A bell that had no effect is rung again after this.
const RING_AGAIN: Duration = Duration::from_secs(30);
/// A client reports a changed file only once it has been still for half a second, so we ring well apart.
const UNHEARD: Duration = Duration::from_secs(2);
/// Whoever presses Esc has this long to say why, before mail that was waiting sets the agent going again.
const AFTER_ESC: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Overseer {
    /// Open requests that a live session has had, even if it never got to see them.
    watched: HashSet<(Id, Name)>,
    rung: HashMap<Name, (Instant, Vec<Time>)>,
}

impl Overseer {
    /// One round over the live sessions. Returns whether there is anything left to watch.
    pub fn look(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        Ok(self.watch_requests(cx)? | self.keep_timers(cx, sessions)?)
    }

    /// Tells whoever waits on a session that has died or is stuck. Returns whether any live one owes something.
    fn watch_requests(&mut self, cx: &Context) -> Result<bool> {
        let (store, mut watched) = (&cx.store, HashSet::new());
        let owing = store.messages()?.owing()?;
        for name in owing {
            let Some(session) = store.sessions.holder(&name)?.filter(|session| session.name == name) else { continue };
            let (stall, seen) = (cx.stall_of(&session), store.sessions.activity(&session.id).map(|(_, seen)| seen));
            if stall == Some(Stall::Gone)
                && seen.is_some_and(|seen| Time::now().since(seen) > LONG_GONE)
                && self.watched.iter().all(|(_, it)| *it != name)
            {
                continue;
            }
            let open = store.messages()?.open_for(&name)?;
            for message in open {
                let key = (message.id.clone(), name.clone());
                // A sender whose mail came after the end was told so when it sent.
                let had_it = self.watched.contains(&key) || Some(message.sent_at) <= seen;
                let is_elsewhere = store
                    .names()?
                    .record(&name)?
                    .is_some_and(|name_record| name_record.remote && Some(name_record.seen) > seen);
                let is_shown = message.recipient(&name).is_some_and(|it| it.status != Status::Pending);
                match stall {
                    Some(Stall::Gone)
                        if had_it && !is_elsewhere && (is_shown || !message.remote || self.watched.contains(&key)) =>
                    {
                        cx.report_stall(&name, &message, Stall::Gone)?;
                    }
                    Some(Stall::Gone) => {}
                    _ => {
                        stall.iter().try_for_each(|why| cx.report_stall(&name, &message, *why))?;
                        watched.insert(key);
                    }
                }
            }
        }
        self.watched = watched;
        Ok(!self.watched.is_empty())
    }

    /// Rings for reminders that are due, and for held mail once there is budget. Returns whether any is to come.
    fn keep_timers(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        let mut is_holding = false;
        for session in sessions {
            let name = &session.name;
            let (mut desk, now) = (cx.desk(name)?, Time::now());
            let is_idle = || cx.store.sessions.activity(&session.id).is_some_and(|(it, _)| it == Activity::Idle);
            if cx.has_step_due(&desk, now) {
                cx.with_tray(name, Wait::NONE, |mut tray| {
                    if !cx.is_wakeable(session) && is_idle() {
                        tray.skip_reminders();
                    }
                    tray.review_owed().and_then(|()| tray.close(Author::Agent))
                })?;
                desk = cx.desk(name)?;
            }
            let is_held = !desk.held.is_empty() && cx.store.inboxes.may_have_mail(name);
            is_holding |= is_held | ring_until_heard(cx, session, &desk)?;
            if (is_held || cx.has_step_due(&desk, now)) && cx.can_wake(&desk, now) && desk.paused.is_none() {
                let state: Vec<Time> = desk.owed.iter().map(|owed| owed.shown).chain([desk.last_wake]).collect();
                if self.rung.get(name).is_none_or(|(at, then)| *then != state || at.elapsed() >= RING_AGAIN) {
                    cx.store.bells.ring(name);
                    self.rung.insert(name.clone(), (Instant::now(), state));
                }
            }
        }
        Ok(is_holding)
    }
}

/// Repeats a ring that came while the client was starting, or during a tool call that Esc then ended.
/// Returns whether it may have to again.
fn ring_until_heard(cx: &Context, session: &Session, desk: &InboxState) -> Result<bool> {
    let store = &cx.store;
    let is_heard = desk.rung.is_some() || desk.paused.is_some() || !desk.held.is_empty();
    let Some(age) = store.bells.last_ring(session).filter(|_| !is_heard && cx.is_wakeable(session)) else {
        return Ok(false);
    };
    let is_starting = crate::rules::presence::may_miss_bell(session, store.sessions.activity(&session.id), Time::now());
    let is_in_tool = session.transcript.is_some()
        && store
            .sessions
            .activity(&session.id)
            .is_some_and(|(it, _)| matches!(it, Activity::InTool | Activity::Blocked));
    let is_worth_it =
        (is_starting || is_in_tool) && (desk.unseen || store.inboxes.entries(&session.name)?.iter().any(Entry::wakes));
    let is_left_alone = || cx.interrupted_for(session).is_some_and(|still| still >= AFTER_ESC);
    if is_worth_it && age >= UNHEARD && (is_starting || is_left_alone()) {
        store.bells.ring(&session.name);
    }
    Ok(is_worth_it)
}
