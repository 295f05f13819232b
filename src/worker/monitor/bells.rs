//! Ringing a session's bell when no new mail does.
//!
//! New mail rings the bell as it is indexed. The worker rings for two other reasons. One is a
//! timer: a reminder is due, the wake budget has refilled, or a timed pause has ended. The other is
//! mail whose own ring the client missed. A ring only makes the client run a hook, and that hook
//! decides whether a turn starts.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use crate::context::Context;
use crate::model::{Activity, Mode, Name, Session, Time};
use crate::platform::clock::Instant;
use crate::rules::inbox_state::InboxState;
use crate::rules::presence::may_miss_bell;
use crate::rules::wake::is_worth_a_turn;
use crate::session::{inbox_state, pause, presence, reminder_timer, wake_allowance};

/// A timer's ring that had no effect is repeated after this.
const REPEAT_AFTER: Duration = Duration::from_secs(30);

/// A client reports a changed file only once the file has been still for half a second, so rings
/// for missed mail are well apart.
const MIN_RING_INTERVAL: Duration = Duration::from_secs(2);

/// Whoever presses Esc has this long to say why, before waiting mail sets the agent going again.
const GRACE_AFTER_ESC: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct BellRinger {
    last_timer_rings: HashMap<Name, Ring>,
}

struct Ring {
    at: Instant,
    /// The state of the name's inbox at that time.
    state: InboxState,
}

impl BellRinger {
    /// Rings the session's bell if that is due. Returns whether a ring may still be to come.
    pub fn ring_if_due(&mut self, cx: &Context, session: &Session) -> Result<bool> {
        let name = &session.name;
        let idle_since = match cx.store.sessions.activity(&session.id) {
            Some((Activity::Idle, since)) => Some(since),
            _ => None,
        };
        let timer = reminder_timer(&cx.files, idle_since);

        let state = inbox_state(&cx.files, name)?;
        let has_held_mail = state.budget.holds_mail() && cx.store.inboxes.may_have_mail(name);
        let has_timed_pause = has_timed_pause(cx, name)?;
        let has_missed_mail = ring_for_missed_mail(cx, session, &state)?;

        let wants_wake =
            has_held_mail || state.owed.is_worth_a_wake(timer) || state.pause.has_lapsed();
        if wants_wake
            && state.budget.has_wake(wake_allowance(&cx.files), timer.now)
            && state.pause.current().is_none()
            && !self.has_just_rung(name, &state)
        {
            cx.store.bells.ring(name);
            let ring = Ring {
                at: Instant::now(),
                state,
            };
            self.last_timer_rings.insert(name.clone(), ring);
        }

        Ok(has_held_mail || has_timed_pause || has_missed_mail)
    }

    /// Whether a timer rang the bell lately, and the reminders and the budget are still the same.
    fn has_just_rung(&self, name: &Name, state: &InboxState) -> bool {
        let Some(ring) = self.last_timer_rings.get(name) else {
            return false;
        };
        ring.state.owed == state.owed
            && ring.state.budget == state.budget
            && ring.at.elapsed() < REPEAT_AFTER
    }
}

/// When to look again at a session that may still need a ring, if the monitor's usual pace is too
/// slow for it. A starting client is rung only for a short while.
pub fn next_look(cx: &Context, session: &Session) -> Option<Time> {
    let last_hook = cx.store.sessions.activity(&session.id);
    if may_miss_bell(session, last_hook, cx.now()) {
        Some(cx.now().plus(MIN_RING_INTERVAL))
    } else {
        None
    }
}

fn has_timed_pause(cx: &Context, name: &Name) -> Result<bool> {
    let pause_state = pause::current_state(&cx.files, name)?;
    let pause = pause_state.current();
    Ok(pause.is_some_and(|pause| pause.until.is_some()))
}

/// Rings for mail that came before the session or while it was starting, or in a turn that Esc then
/// ended. Returns whether such mail waits, so that the bell may have to ring again.
fn ring_for_missed_mail(cx: &Context, session: &Session, state: &InboxState) -> Result<bool> {
    let ring_would_do_nothing = state.wake.is_pending()
        || state.pause.current().is_some()
        || state.budget.holds_mail()
        || session.mode == Mode::OneShot;
    if ring_would_do_nothing {
        return Ok(false);
    }
    let last_hook = cx.store.sessions.activity(&session.id);
    let Some((activity, last_hook_at)) = last_hook else {
        return Ok(false);
    };

    let is_interrupted = cx.store.sessions.is_interrupted(&session.id);
    let is_starting = !is_interrupted && may_miss_bell(session, last_hook, cx.now());
    // Esc may end a tool call with no hook, and then only the transcript shows it.
    let may_be_interrupted =
        session.transcript.is_some() && matches!(activity, Activity::InTool | Activity::Blocked);
    if !is_starting && !is_interrupted && !may_be_interrupted {
        return Ok(false);
    }

    let quiet_time = match cx.store.bells.time_since_ring(session) {
        Some(since_last_ring) => since_last_ring,
        None => cx.now().since(last_hook_at),
    };
    let is_too_soon = quiet_time < MIN_RING_INTERVAL;

    // A client's script starts its listener only after the session's first hook.
    let may_get_listener = is_too_soon && !session.is_connection();
    let may_hear = presence::is_wakeable(&cx.files, session) || may_get_listener;
    if !may_hear || !has_mail_worth_a_turn(cx, &session.name, state)? {
        return Ok(false);
    }

    if !is_too_soon && (is_starting || is_left_alone_after_esc(cx, session)) {
        cx.store.bells.ring(&session.name);
    }
    Ok(true)
}

fn has_mail_worth_a_turn(cx: &Context, name: &Name, state: &InboxState) -> Result<bool> {
    if state.wake.has_unseen_mail() {
        return Ok(true);
    }
    let mut entries = cx.store.inboxes.entries(name)?;
    entries.retain(|entry| !state.unconfirmed.is_held_back(&entry.id));
    Ok(entries.iter().any(is_worth_a_turn))
}

fn is_left_alone_after_esc(cx: &Context, session: &Session) -> bool {
    let since_esc = presence::interrupted_for(&cx.files, session);
    since_esc.is_some_and(|since_esc| since_esc >= GRACE_AFTER_ESC)
}
