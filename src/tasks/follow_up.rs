//! Recording what time alone does to a task, so that its owner is told.
//!
//! Only one machine follows up on a task, so the owner hears each thing once. Each function may be
//! called again and again, since `inbox::stalls` drops a report that was already made.

use std::collections::BTreeMap;

use anyhow::Result;

use super::live_state::expired_tasks;
use crate::agents::autostart::startable;
use crate::context::Context;
use crate::files::Survive;
use crate::inbox::stalls;
use crate::model::{Author, EventKind, Id, Name, Stall, Task};
use crate::rules::presence::{MACHINE_SILENCE, State, state_elsewhere};
use crate::rules::reconcile::Startable;
use crate::rules::taking::{may_take, offered_names};
use crate::session::{presence, reminder_timer};
use crate::sync::{machines, pace};

/// Reports the tasks that are past their due time. Returns whether a due time is still to come.
pub fn report_overdue_tasks(cx: &Context) -> Result<bool> {
    let mut is_waiting = false;
    let mut overdue: BTreeMap<Name, Vec<Id>> = BTreeMap::new();
    for (id, due) in cx.db.tasks()?.due()? {
        if due > cx.now() {
            is_waiting = true;
        } else if let Some(task) = cx.db.tasks()?.get(&id)? {
            overdue.entry(task.from).or_default().push(task.assignment);
        }
    }

    // The index lists only the tasks whose present due time has not been reported.
    for (sender, ids) in &overdue {
        stalls::report_unless_told_since(cx, sender, ids, Stall::Overdue, Some(cx.now()))?;
    }
    Ok(is_waiting)
}

/// Records the expiry of the tasks that are in no inbox, since they wait or nobody has taken them.
/// Returns whether a task may yet expire.
pub fn record_expired_tasks(cx: &Context) -> Result<bool> {
    for task in expired_tasks(cx)? {
        if task.is_remote {
            continue;
        }
        if task.open_holds().next().is_none() {
            record_expiry(cx, &task, &task.assignment, &task.to[0])?;
        } else if task.is_waiting() {
            for hold in task.open_holds() {
                record_expiry(cx, &task, &hold.assignment, &hold.name)?;
            }
        }
    }
    cx.db.tasks()?.has_expiring()
}

fn record_expiry(cx: &Context, task: &Task, assignment: &Id, name: &Name) -> Result<()> {
    let expiry = EventKind::Expired {
        ids: vec![assignment.clone()],
        tell: Some(task.owner.clone()),
    };
    cx.spool_event(name, Author::Agent, expiry, Survive::Kill)
}

/// Reports the tasks whose holders are on a machine that has gone silent.
pub fn report_silent_holders(cx: &Context) -> Result<()> {
    let silent_names = silent_names(cx)?;
    if silent_names.is_empty() {
        return Ok(());
    }

    let mut tasks = cx.db.tasks()?.open()?;
    tasks.retain(|task| !task.is_remote && !task.is_waiting());
    for name in &silent_names {
        let holds = tasks.iter().filter_map(|task| task.open_hold_of(name));
        let ids: Vec<Id> = holds.map(|hold| hold.assignment.clone()).collect();
        let last_event_at = cx.db.names()?.last_seen(name)?;
        stalls::report_unless_told_since(cx, name, &ids, Stall::Silent, last_event_at)?;
    }
    Ok(())
}

/// The names whose machines had long been silent when we last fetched. A machine only seems silent
/// while it is this one that has not been listening.
fn silent_names(cx: &Context) -> Result<Vec<Name>> {
    let reports = machines::reported_presence(&cx.db)?;

    let mut names = Vec::new();
    for report in &reports {
        if pace::last_fetch(&cx.db)?.since(report.time) < MACHINE_SILENCE {
            continue;
        }
        for name in report.states.keys() {
            let record = cx.db.names()?.record(name)?;
            let state = state_elsewhere(name, &reports, record.as_ref(), None);
            let is_silent = matches!(state, Some((State::Silent, _)));
            if is_silent && cx.store.sessions.live_holder(name)?.is_none() {
                names.push(name.clone());
            }
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}

/// Reports the offers that have waited as long as a request takes to escalate, with nobody in sight
/// to take them. Returns whether an offer has yet to wait that long.
pub fn report_untaken_offers(cx: &Context) -> Result<bool> {
    let Some(patience) = reminder_timer(&cx.files, None).time_until_escalation() else {
        return Ok(false);
    };

    // The offers behind the first in a queue wait for the same reason, so one notice covers them.
    let mut is_waiting = false;
    for mut offer in cx.db.tasks()?.heads_of_queues()? {
        offer.to = offered_names(&offer, &cx.db.names()?.records()?);
        if cx.now().since(offer.since) < patience {
            is_waiting = true;
        } else if !has_possible_taker(cx, &offer)? {
            let since = Some(offer.since);
            let ids = [offer.assignment];
            stalls::report_unless_told_since(cx, &offer.from, &ids, Stall::Untaken, since)?;
        }
    }
    Ok(is_waiting)
}

/// Whether anyone is in sight who will take the offer once they are free.
fn has_possible_taker(cx: &Context, offer: &Task) -> Result<bool> {
    let live_elsewhere = presence::live_on_other_machines(cx)?;

    for name in &offer.to {
        if !may_take(offer, name) {
            continue;
        }
        if live_elsewhere.iter().any(|(other, _)| other == name)
            || startable(cx, name)? == Startable::Yes
            || cx.store.sessions.live_holder(name)?.is_some()
            || cx.db.tasks()?.is_holding(name)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
