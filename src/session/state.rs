//! A name's saved state and wake allowance, read without a lock.

use anyhow::Result;

use crate::context::FileContext;
use crate::files;
use crate::model::{Name, Time};
use crate::rules::budget::Allowance;
use crate::rules::inbox_state::InboxState;
use crate::rules::reminders::Timer;

/// The name's state as it was last saved. It takes no lock.
pub fn inbox_state(cx: &FileContext, name: &Name) -> Result<InboxState> {
    let mut state: InboxState = cx.store.inboxes.state(name)?;
    state.pause.pass_time(cx.now());
    Ok(state)
}

/// A person's prompt refills every budget in the clone.
pub fn note_person_prompt(cx: &FileContext) -> Result<()> {
    files::mark(&cx.store.local("prompted"), b".")
}

pub fn allowance(cx: &FileContext) -> Allowance {
    let last_prompt = files::modified(&cx.store.local("prompted"))
        .map(Time::at)
        .unwrap_or_default();
    Allowance {
        size: cx.settings().wake_budget,
        refill: cx.settings().wake_refill,
        last_prompt,
    }
}

pub fn timer(cx: &FileContext, idle_since: Option<Time>) -> Timer {
    Timer {
        after: cx.settings().escalate_after,
        now: cx.now(),
        idle_since,
    }
}
