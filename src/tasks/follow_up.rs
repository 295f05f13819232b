//! Telling the sender of a task that is stuck, late or not taken. The machine that it was sent from does that.

use anyhow::Result;

use crate::agents::start;
use crate::context::Context;
use crate::inbox::stalls;
use crate::model::{Stall, Task};
use crate::rules::taking::may_take;
use crate::session::{presence, timer};

pub fn tell_of_stuck(cx: &Context) -> Result<()> {
    for task in cx.db.tasks()?.troubled()? {
        let Some(holdup) = &task.holdup else { continue };
        stalls::report_with(cx, &task.from, &task.id, holdup.why, task.why.as_deref())?;
    }
    Ok(())
}

/// Returns whether a time is still to come.
pub fn keep_timers(cx: &Context) -> Result<bool> {
    let mut is_waiting = false;
    for (id, due) in cx.db.tasks()?.due()? {
        is_waiting |= due > cx.now();
        if let Some(task) = (due <= cx.now())
            .then(|| cx.db.tasks()?.get(&id))
            .transpose()?
            .flatten()
        {
            stalls::report(cx, &task.from, &id, Stall::Overdue)?;
        }
    }
    let Some(course) = timer(&cx.files, None).whole_course() else {
        return Ok(is_waiting);
    };
    // Those behind the first in a queue have the same trouble, and one notice says it.
    for task in cx.db.tasks()?.heads_of_queues()? {
        if cx.now().since(task.since) < course {
            is_waiting = true;
        } else if !has_taker(cx, &task)? {
            stalls::report_since(cx, &task.from, &task.id, Stall::Untaken, Some(task.since))?;
        }
    }
    Ok(is_waiting)
}

/// Whether anyone is in sight who will take the task once they are free.
fn has_taker(cx: &Context, task: &Task) -> Result<bool> {
    let (elsewhere, startable) = (presence::elsewhere(cx)?, start::startable(cx)?);
    for name in task.to.iter().filter(|name| may_take(task, name)) {
        if elsewhere.iter().any(|(known, _)| known == name)
            || startable.contains(name)
            || cx.store.sessions.live_holder(name)?.is_some()
            || cx.db.tasks()?.is_holding(name)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
