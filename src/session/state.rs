//! The inputs to the rules for waking and reminding a name.
//!
//! These are the name's saved state, the settings, and the time of the person's last prompt. They
//! are read without a lock, so they may be out of date at once. To change a name's state, open its
//! inbox.

use anyhow::Result;

use crate::context::FileContext;
use crate::files;
use crate::model::{Name, Time};
use crate::rules::budget::Allowance;
use crate::rules::inbox_state::InboxState;
use crate::rules::reminders::Timer;

/// This file's modification time is the time of the person's last prompt.
const LAST_PROMPT_FILE: &str = "prompted";

/// The name's state as it was last saved, except that an expired pause has ended.
pub fn inbox_state(cx: &FileContext, name: &Name) -> Result<InboxState> {
    let mut state: InboxState = cx.store.inboxes.state(name)?;
    state.pause.end_if_expired(cx.now());
    Ok(state)
}

/// Records that a person has typed a prompt, which refills every wake budget in the clone.
pub fn record_person_prompt(cx: &FileContext) -> Result<()> {
    files::overwrite_start(&cx.store.local_file(LAST_PROMPT_FILE), b".")
}

/// What decides how many wakes each name gets.
pub fn wake_allowance(cx: &FileContext) -> Allowance {
    let modified = files::modified(&cx.store.local_file(LAST_PROMPT_FILE));
    let last_prompt = modified.map(Time::at).unwrap_or_default();

    Allowance {
        size: cx.settings().wake_budget,
        refill: cx.settings().wake_refill,
        last_prompt,
    }
}

/// The times that decide whether a reminder is due.
pub fn reminder_timer(cx: &FileContext, idle_since: Option<Time>) -> Timer {
    Timer {
        after: cx.settings().escalate_after,
        now: cx.now(),
        idle_since,
    }
}
