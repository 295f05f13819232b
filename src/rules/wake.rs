//! When mail starts a turn of an idle session, or keeps an ending turn going.
//!
//! A wake asks the client to run a prompt, whose hook then delivers the mail. Clients do not
//! acknowledge a wake, so it stays pending until that hook runs or a timeout has passed. A clock
//! that is set back lengthens the timeout by as much. What a wake costs is decided in `budget`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use crate::model::{Activity, Entry, HookEvent, Message, Mode, Priority, Signal, Time};

/// A wake whose prompt has not run after this long is taken to be lost, and another is allowed.
pub const BURST: Duration = Duration::from_secs(20);

/// A client that also watches the bell gives the listener's wake this long, and then wakes the
/// session itself.
const LISTENER_HEAD_START: Duration = Duration::from_secs(2);

/// Clients honour eight continued turns in a row. Past this many, a wake starts a new turn instead.
const MAX_CONTINUED_TURNS: u8 = 7;

/// How soon after a turn's finish a client makes a prompt of a hook's answer.
const CONTINUATION_DELAY: Duration = Duration::from_secs(3);

/// Whether a message is worth a turn of its own. A pause or an abort asks for less work, not more.
pub fn is_worth_a_turn(entry: &Entry) -> bool {
    entry.priority != Priority::Low && !matches!(entry.signal, Some(Signal::Pause | Signal::Abort))
}

/// Whether a hook shows the message at this event.
pub fn is_due(entry: &Entry, event: HookEvent) -> bool {
    match event {
        // An abort is left to the hook before the next tool call, which can also end the turn.
        HookEvent::AfterTools => {
            entry.priority != Priority::Low && entry.signal != Some(Signal::Abort)
        }
        HookEvent::Stop => entry.priority != Priority::Low,
        _ => true,
    }
}

/// Whether a client that watches the bell should be asked to wake its session.
///
/// No hook runs after the user presses Esc, so a session that seems to be thinking may be idle. If
/// the session is thinking after all, the client queues the wake.
pub fn can_be_woken(
    mode: Mode,
    activity: Activity,
    was_interrupted: impl FnOnce() -> bool,
) -> bool {
    match mode {
        Mode::OneShot => false,
        Mode::Streaming => is_turn_over(activity),
        Mode::Attended => match activity {
            Activity::Idle | Activity::Failed | Activity::Thinking => true,
            Activity::InTool | Activity::Blocked => was_interrupted(),
        },
    }
}

/// A listener wakes only a session whose turn is over, so that its wakes never queue behind a reply
/// or a dialog.
pub fn can_be_woken_by_listener(mode: Mode, activity: Activity) -> bool {
    mode != Mode::OneShot && is_turn_over(activity)
}

fn is_turn_over(activity: Activity) -> bool {
    matches!(activity, Activity::Idle | Activity::Failed)
}

/// What is remembered about waking one name's session.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WakeState {
    #[serde(rename = "rung")]
    pending: Option<PendingWake>,
    /// The session's start put mail in its context, and no turn has run since.
    #[serde(rename = "unseen")]
    has_unseen_mail: bool,
    /// How many messages of `low` priority the session was last told of.
    #[serde(rename = "counted")]
    reported_low_count: usize,
    /// How many turns were continued in a row, as the client counts them.
    #[serde(rename = "continued")]
    continued_turns: u8,
    /// When a turn came to its finish under a pause, if no prompt has followed.
    paused_finish: Option<Time>,
}

/// A wake that the client has been asked for, and whose prompt has not run yet.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct PendingWake {
    at: Time,
    /// A hook has left the mail to this wake once, and will not do so again.
    deferred: bool,
    /// The budget's balance before this wake was paid for.
    #[serde(default, rename = "unspent")]
    balance_before: Time,
    #[serde(default, rename = "is_listeners")]
    is_from_listener: bool,
}

impl WakeState {
    /// Records that the client has been asked for a wake.
    pub fn start_wake(&mut self, balance_before: Time, is_from_listener: bool, now: Time) {
        self.pending = Some(PendingWake {
            at: now,
            deferred: false,
            balance_before,
            is_from_listener,
        });
    }

    /// Whether a listener's wake is so recent that the client should not wake the session itself.
    pub fn has_head_start(&self, now: Time) -> bool {
        self.pending
            .is_some_and(|wake| wake.is_from_listener && now.since(wake.at) < LISTENER_HEAD_START)
    }

    /// Forgets a listener's wake that has not come in time, and gives back what the wake cost.
    pub fn give_up_on_listener(&mut self, budget: &mut Budget, now: Time) {
        if let Some(wake) = self.pending
            && wake.is_from_listener
            && !self.has_head_start(now)
        {
            budget.refund(wake.balance_before);
            self.pending = None;
        }
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether a pending wake can still be expected. A wake that is queued behind a reply of the
    /// model's is expected however long the reply takes.
    pub fn is_on_its_way(&self, activity: Activity, now: Time) -> bool {
        self.pending
            .is_some_and(|wake| activity == Activity::Thinking || now.since(wake.at) < BURST)
    }

    /// Whether mail from the session's start has yet to get a turn.
    pub fn has_unseen_mail(&self) -> bool {
        self.has_unseen_mail
    }

    /// Clears what a delivering hook call makes stale. Returns whether this call is the first of a
    /// turn since the session's start was given mail.
    pub fn begin_hook_call(&mut self, event: HookEvent, resets_continue_count: bool) -> bool {
        if resets_continue_count {
            self.continued_turns = 0;
        }
        if matches!(event, HookEvent::Start | HookEvent::Prompt) {
            self.pending = None;
        }
        if event == HookEvent::Start {
            return false;
        }
        std::mem::take(&mut self.has_unseen_mail)
    }

    /// Records what a session's start has shown. A start gives the model its mail but no turn, so a
    /// wake must still come.
    pub fn record_start(&mut self, shown: &[Message], is_same_process: bool) {
        let is_still_unseen = is_same_process && self.has_unseen_mail;
        let needs_turn = shown
            .iter()
            .any(|message| is_worth_a_turn(&Entry::of(message)));
        self.has_unseen_mail = is_still_unseen || needs_turn;
    }

    /// Returns whether a hook in mid-turn should leave the mail to a queued wake. A hook does so
    /// once for each wake, since dropping a wake that finds no mail shows on the user's screen.
    pub fn defer(&mut self, event: HookEvent, budget: &mut Budget) -> bool {
        let Some(wake) = &mut self.pending else {
            return false;
        };
        if event == HookEvent::AfterTools {
            // The wake joins a request that the turn makes anyway, so the wake costs nothing.
            budget.refund(wake.balance_before);
        }

        if wake.deferred {
            self.pending = None;
            return false;
        }
        wake.deferred = true;
        true
    }

    /// Whether the client would let an ending turn go on once more.
    pub fn may_continue(&self) -> bool {
        self.continued_turns < MAX_CONTINUED_TURNS
    }

    pub fn record_continued_turn(&mut self) {
        self.continued_turns += 1;
    }

    pub fn record_ended_turn(&mut self) {
        self.continued_turns = 0;
    }

    pub fn record_paused_finish(&mut self, now: Time) {
        self.paused_finish = Some(now);
    }

    /// For a prompt. Returns whether it comes so soon after a finish under a pause that it may be
    /// another hook's way to keep that turn going.
    pub fn take_paused_finish(&mut self, now: Time) -> bool {
        let finish = self.paused_finish.take();
        finish.is_some_and(|finish| now.since(finish) < CONTINUATION_DELAY)
    }

    /// Records how many messages of `low` priority wait. Returns whether the session has yet to be
    /// told that number.
    pub fn count_low(&mut self, count: usize) -> bool {
        let has_changed = count != self.reported_low_count;
        self.reported_low_count = count;
        has_changed && count > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::{YEAR, at, message, request, signal};

    fn wakes(message: &Message) -> bool {
        is_worth_a_turn(&Entry::of(message))
    }

    fn pending_since(asked_at: Time) -> WakeState {
        let mut state = WakeState::default();
        state.start_wake(Time::default(), false, asked_at);
        state
    }

    #[test]
    fn neither_low_mail_nor_a_pause_is_worth_a_turn() {
        assert!(!wakes(&Message {
            priority: Priority::Low,
            ..message(1)
        }));
        assert!(!wakes(&signal(1, Signal::Pause)));
        assert!(wakes(&signal(1, Signal::Resume)));
        assert!(wakes(&request()));
    }

    #[test]
    fn a_wake_is_taken_to_be_lost_unless_it_is_queued_behind_a_reply() {
        let state = pending_since(at(0));
        assert!(state.is_on_its_way(Activity::Idle, at(0)));
        assert!(!state.is_on_its_way(Activity::Idle, at(1)));
        assert!(state.is_on_its_way(Activity::Thinking, at(YEAR)));
    }

    #[test]
    fn a_prompt_clears_a_wake_from_before_the_clock_was_set_back() {
        let mut state = pending_since(at(YEAR));
        state.begin_hook_call(HookEvent::Prompt, true);
        assert!(!state.is_on_its_way(Activity::Idle, at(0)));
    }
}
