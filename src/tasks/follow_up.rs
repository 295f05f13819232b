//! Telling the sender of a task that is stuck, overdue or not taken.
//!
//! Only the machine that a task was sent from does this, so the sender hears it once. Each function
//! may be called again and again, since `inbox::stalls` drops a report that was already made.

use anyhow::Result;

use crate::agents::autostart::startable_names;
use crate::context::Context;
use crate::inbox::stalls;
use crate::model::{Stall, Task};
use crate::rules::taking::may_take;
use crate::session::{presence, reminder_timer};

pub(super) fn report_stuck_tasks(cx: &Context) -> Result<()> {
    let stuck_tasks = cx.db.tasks()?.stuck()?;
    for task in stuck_tasks {
        if let Some(holdup) = &task.holdup {
            stalls::report_with_detail(cx, &task.from, &task.id, holdup.why, task.why.as_deref())?;
        }
    }
    Ok(())
}

/// Reports the tasks that are past their due time. Returns whether a due time is still to come.
pub fn report_overdue_tasks(cx: &Context) -> Result<bool> {
    let mut is_waiting = false;
    for (id, due) in cx.db.tasks()?.due()? {
        if due > cx.now() {
            is_waiting = true;
        } else if let Some(task) = cx.db.tasks()?.get(&id)? {
            stalls::report(cx, &task.from, &id, Stall::Overdue)?;
        }
    }
    Ok(is_waiting)
}

/// Reports the offers that have waited as long as a request takes to escalate, with nobody in sight
/// to take them. Returns whether an offer has yet to wait that long.
pub fn report_untaken_offers(cx: &Context) -> Result<bool> {
    let Some(patience) = reminder_timer(&cx.files, None).time_until_escalation() else {
        return Ok(false);
    };

    // The offers behind the first in a queue wait for the same reason, so one notice covers them.
    let mut is_waiting = false;
    for offer in cx.db.tasks()?.heads_of_queues()? {
        if cx.now().since(offer.since) < patience {
            is_waiting = true;
        } else if !has_possible_taker(cx, &offer)? {
            let since = Some(offer.since);
            stalls::report_unless_told_since(cx, &offer.from, &offer.id, Stall::Untaken, since)?;
        }
    }
    Ok(is_waiting)
}

/// Whether anyone is in sight who will take the offer once they are free.
fn has_possible_taker(cx: &Context, offer: &Task) -> Result<bool> {
    let live_elsewhere = presence::live_on_other_machines(cx)?;
    let startable = startable_names(cx)?;

    for name in &offer.to {
        if !may_take(offer, name) {
            continue;
        }
        if live_elsewhere.iter().any(|(other, _)| other == name)
            || startable.contains(name)
            || cx.store.sessions.live_holder(name)?.is_some()
            || cx.db.tasks()?.is_holding(name)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
