//! The timers that an idle session cannot keep for itself, and the watch on sessions that owe an answer.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::model::{Activity, Author, Id, Name, Session, Stall, Status};
use crate::ops::forward_chain::report_stall;
use crate::ops::{Context, inbox, presence};
use crate::rules::inbox_state::InboxState;
use crate::rules::presence::{is_elsewhere, may_miss_bell};
use crate::rules::wake::is_worth_a_turn;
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
pub struct Monitor {
    /// Open requests that a live session has had, even if it never got to see them.
    watched: HashSet<(Id, Name)>,
    /// When each name's bell was last rung from here, and its inbox's state at the time.
    rung: HashMap<Name, (Instant, InboxState)>,
}

impl Monitor {
    /// One round over the live sessions. Returns whether there is anything left to watch.
    pub fn look(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        Ok(self.watch_requests(cx)? | self.keep_timers(cx, sessions)?)
    }

    /// Tells whoever waits on a session that has died or is stuck. Returns whether any live one owes something.
    fn watch_requests(&mut self, cx: &Context) -> Result<bool> {
        let (owing, before) = (cx.db.messages()?.owing()?, std::mem::take(&mut self.watched));
        for name in owing {
            let Some(session) = cx.store.sessions.holder(&name)?.filter(|session| session.name == name) else {
                continue;
            };
            let (stall, last_hook) = (presence::stall(cx, &session), cx.store.sessions.activity(&session.id));
            let (is_gone, seen) = (stall == Some(Stall::Gone), last_hook.map(|(_, seen)| seen));
            let is_long_gone =
                seen.is_some_and(|seen| cx.now().since(seen) > LONG_GONE) && before.iter().all(|it| it.1 != name);
            if is_gone && (is_long_gone || is_elsewhere(cx.db.names()?.record(&name)?.as_ref(), last_hook)) {
                continue;
            }
            let open = cx.db.messages()?.open_for(&name)?;
            for message in open {
                let key = (message.id.clone(), name.clone());
                let is_shown = message.recipient(&name).is_some_and(|it| it.status != Status::Pending);
                // A sender whose mail came after the session's end was told so when it sent.
                let had_it = before.contains(&key) || (Some(message.sent_at) <= seen && (is_shown || !message.remote));
                stall
                    .iter()
                    .filter(|_| !is_gone || had_it)
                    .try_for_each(|why| report_stall(cx, &name, &message, *why))?;
                self.watched.extend((!is_gone).then_some(key));
            }
        }
        Ok(!self.watched.is_empty())
    }

    /// Rings for reminders that are due, and for held mail once there is budget. Returns whether a ring is still to come.
    fn keep_timers(&mut self, cx: &Context, sessions: &[Session]) -> Result<bool> {
        let (timer, mut is_waiting) = (inbox::timer(cx), false);
        for session in sessions {
            let name = &session.name;
            let mut state = inbox::state(cx, name)?;
            if state.owed.has_step_due(timer) {
                let is_idle = cx.store.sessions.activity(&session.id).is_some_and(|(it, _)| it == Activity::Idle);
                inbox::open(cx, name, Wait::NONE, |mut inbox| {
                    if is_idle && !presence::is_wakeable(cx, session) {
                        inbox.state.owed.skip(timer);
                    }
                    inbox.review_owed().and_then(|()| inbox.close(Author::Agent))
                })?;
                state = inbox::state(cx, name)?;
            }
            let is_held = state.budget.holds_mail() && cx.store.inboxes.may_have_mail(name);
            is_waiting |= is_held | ring_until_heard(cx, session, &state)?;
            if (is_held || state.owed.has_step_due(timer))
                && state.budget.has_wake(inbox::allowance(cx), timer.now)
                && state.pause.current().is_none()
                && self.rung.get(name).is_none_or(|(at, then)| {
                    then.owed != state.owed || then.budget != state.budget || at.elapsed() >= RING_AGAIN
                })
            {
                cx.store.bells.ring(name);
                self.rung.insert(name.clone(), (Instant::now(), state));
            }
        }
        Ok(is_waiting)
    }
}

/// Repeats a ring that came while the client was starting, or during a tool call that Esc then ended.
/// Returns whether it may have to again.
fn ring_until_heard(cx: &Context, session: &Session, state: &InboxState) -> Result<bool> {
    let is_heard = state.wake.is_pending() || state.pause.current().is_some() || state.budget.holds_mail();
    let Some(age) = cx.store.bells.last_ring(session).filter(|_| !is_heard && presence::is_wakeable(cx, session))
    else {
        return Ok(false);
    };
    let last_hook = cx.store.sessions.activity(&session.id);
    let is_starting = may_miss_bell(session, last_hook, cx.now());
    let is_in_tool =
        session.transcript.is_some() && matches!(last_hook, Some((Activity::InTool | Activity::Blocked, _)));
    let is_worth_it = (is_starting || is_in_tool)
        && (state.wake.has_unseen_mail() || cx.store.inboxes.entries(&session.name)?.iter().any(is_worth_a_turn));
    let is_left_alone = || presence::interrupted_for(cx, session).is_some_and(|still| still >= AFTER_ESC);
    if is_worth_it && age >= UNHEARD && (is_starting || is_left_alone()) {
        cx.store.bells.ring(&session.name);
    }
    Ok(is_worth_it)
}
