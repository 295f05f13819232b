//! When mail starts a turn of an idle session, or keeps a finishing turn going.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use crate::model::{Activity, Entry, HookEvent, Message, Mode, Priority, Signal, Time};

/// A wake that has not run its prompt after this long is taken to be lost, and another is allowed.
pub const BURST: Duration = Duration::from_secs(20);

/// A client that also watches the bell gives the listener's wake this long, and then wakes the session itself.
const HEAD_START: Duration = Duration::from_secs(2);

/// Clients honour eight continued turns in a row. Past that, a wake starts a new turn instead.
const MOST_CONTINUED: u8 = 7;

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

/// No hook runs after Esc, so a session that seems to be thinking may be idle. If it is not, the client queues the wake.
pub fn can_be_woken(
    mode: Mode,
    activity: Activity,
    was_interrupted: impl FnOnce() -> bool,
) -> bool {
    match (mode, activity) {
        (Mode::OneShot, _) => false,
        (_, Activity::Idle | Activity::Failed) => true,
        (Mode::Streaming, _) => false,
        (_, Activity::Thinking) => true,
        (_, Activity::InTool | Activity::Blocked) => was_interrupted(),
    }
}

/// A listener wakes only a session whose turn is over, so its wakes never queue behind a reply or a dialog.
pub fn can_be_woken_by_listener(mode: Mode, activity: Activity) -> bool {
    mode != Mode::OneShot && matches!(activity, Activity::Idle | Activity::Failed)
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WakeState {
    #[serde(rename = "rung")]
    pending: Option<PendingWake>,
    /// A session's start put mail in its context, and no turn has run since.
    unseen: bool,
    /// How much `low` mail the session was last told of.
    counted: usize,
    /// Turns continued in a row, as the client counts them.
    continued: u8,
}

/// A wake that the client has been asked for, and whose prompt has not run yet.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct PendingWake {
    at: Time,
    /// A hook has left the mail to this wake once, and will not again.
    deferred: bool,
    /// The budget's balance before this wake was paid for.
    #[serde(default)]
    unspent: Time,
    #[serde(default)]
    is_listeners: bool,
}

impl WakeState {
    pub fn start_wake(&mut self, unspent: Time, is_listeners: bool, now: Time) {
        self.pending = Some(PendingWake {
            at: now,
            deferred: false,
            unspent,
            is_listeners,
        });
    }

    pub fn has_head_start(&self, now: Time) -> bool {
        self.pending
            .is_some_and(|wake| wake.is_listeners && now.since(wake.at) < HEAD_START)
    }

    /// Forgets a listener's wake that has not come in its time, and gives back what it cost.
    pub fn give_up_on_listener(&mut self, budget: &mut Budget, now: Time) {
        if let Some(wake) = self
            .pending
            .filter(|wake| wake.is_listeners && !self.has_head_start(now))
        {
            budget.refund(wake.unspent);
            self.pending = None;
        }
    }

    pub fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// A wake that is queued behind a reply of the model's stands however long that takes.
    pub fn is_on_its_way(&self, activity: Activity, now: Time) -> bool {
        self.pending
            .is_some_and(|wake| activity == Activity::Thinking || now.since(wake.at) < BURST)
    }

    pub fn has_unseen_mail(&self) -> bool {
        self.unseen
    }

    /// Clears what a delivering hook makes stale. Returns whether mail from the session's start had yet to get its turn.
    pub fn enter(&mut self, event: HookEvent, ends_the_row: bool) -> bool {
        if ends_the_row {
            self.continued = 0;
        }
        if matches!(event, HookEvent::Start | HookEvent::Prompt) {
            self.pending = None;
        }
        event != HookEvent::Start && std::mem::take(&mut self.unseen)
    }

    /// A start gives the model its mail but no turn, so a wake must still come.
    pub fn note_start(&mut self, shown: &[Message], is_same_process: bool) {
        self.unseen = (is_same_process && self.unseen)
            || shown.iter().any(|it| is_worth_a_turn(&Entry::of(it)));
    }

    /// Whether a hook in mid-turn leaves the mail to a queued wake. It does so once, since dropping a wake that finds
    /// no mail shows on the user's screen.
    pub fn defer(&mut self, event: HookEvent, budget: &mut Budget) -> bool {
        if let Some(wake) = self.pending.filter(|_| event == HookEvent::AfterTools) {
            // The wake joins a request that the turn makes anyway, so it costs nothing.
            budget.refund(wake.unspent);
        }
        self.pending = self
            .pending
            .filter(|wake| !wake.deferred)
            .map(|wake| PendingWake {
                deferred: true,
                ..wake
            });
        self.pending.is_some()
    }

    pub fn may_continue(&self) -> bool {
        self.continued < MOST_CONTINUED
    }

    pub fn note_stop(&mut self, is_continued: bool) {
        self.continued = if is_continued { self.continued + 1 } else { 0 };
    }

    /// Notes how much `low` mail waits. Returns whether the session has yet to be told that number.
    pub fn count_low(&mut self, low: usize) -> bool {
        std::mem::replace(&mut self.counted, low) != low && low > 0
    }
}
