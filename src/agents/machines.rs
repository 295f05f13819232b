//! Which machine starts a name, when several have a start command for it.
//!
//! Each machine that shares its mail says which names it starts, in `startable` events. For each
//! message, one of those machines goes first. The others start the name only if the message is still
//! pending some minutes later. No machine asks the remote, so two that are cut off from each other
//! for that long both start the name.

use std::time::Duration;

use anyhow::Result;

use super::stop;
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Author, EventKind, MachineId, Message, Name, Time};

/// The time for a message to reach the first machine, and for its receipt to come back. The time
/// that the start itself may take is added.
const SYNC_TIME: Duration = Duration::from_secs(120);

/// Records each name that this machine has begun or ceased to start.
pub fn announce_starts(cx: &Context) -> Result<()> {
    if !cx.settings().is_shared() {
        return Ok(());
    }
    let mut current = Vec::new();
    for name in cx.settings().start_commands().into_keys() {
        if stop::stopped(&cx.files, &name)?.is_none() {
            current.push(name);
        }
    }

    let own_machine = cx.store.keys.key()?.machine();
    let announced = cx.db.names()?.started_by(&own_machine)?;
    for name in current.iter().chain(&announced) {
        let here = current.contains(name);
        if here != announced.contains(name) {
            cx.spool_event(
                name,
                Author::Agent,
                EventKind::Startable { here },
                Survive::Kill,
            )?;
        }
    }
    Ok(())
}

/// From when the message may start the name on this machine.
pub fn start_time(cx: &Context, name: &Name, message: &Message) -> Result<Time> {
    let machines = cx.db.names()?.machines_that_start(name)?;
    if machines.is_empty() {
        return Ok(Time::default());
    }

    let first = match origin(cx, name, message)? {
        Some(origin) if machines.contains(&origin) => origin,
        _ => machines[0].clone(),
    };
    if cx.store.keys.trust()?.own.contains(&first) {
        return Ok(Time::default());
    }

    let task = cx.db.tasks()?.get(&message.id)?;
    let pending_since = task.map_or(message.sent_at, |task| task.released);
    Ok(pending_since.plus(SYNC_TIME + cx.settings().agents_wait))
}

/// The machine that claimed the offer for the name, or else the one that sent the message.
fn origin(cx: &Context, name: &Name, message: &Message) -> Result<Option<MachineId>> {
    if let Some(task) = cx.db.tasks()?.get(&message.id)?
        && let Some(hold) = task.open_hold_of(name)
        && let Some(claim) = &hold.claim
    {
        return Ok(Some(claim.machine.clone()));
    }

    let event = cx.db.index()?.event(&message.id)?;
    Ok(event.map(|event| event.head.machine))
}
