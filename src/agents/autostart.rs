//! Which names mail may start, and which mail may start them.
//!
//! Mail starts only a name that has the setting `start.NAME`. This module gathers the facts, and
//! keeps this machine's record of starts in `local/starts.json`. `rules::starts` applies the caps
//! to that record, and `worker::starter` runs the command.

use anyhow::Result;

use crate::context::Context;
use crate::files::{self, Survive};
use crate::inbox::policy_objection;
use crate::model::{Author, Entry, MachineId, Message, MessageType, Name, Signal};
use crate::rules::starts::Starts;
use crate::rules::wake::is_worth_a_turn;
use crate::session::{pause, presence};
use crate::store::Lock;

const STARTS_FILE: &str = "starts.json";

pub fn load_starts(cx: &Context) -> Result<Starts> {
    let starts = files::read_json(&cx.store.local_file(STARTS_FILE))?;
    Ok(starts.unwrap_or_default())
}

/// Changes the record of starts under its lock, and saves the record if it differs.
pub fn change_starts<T>(cx: &Context, change: impl FnOnce(&mut Starts) -> T) -> Result<T> {
    cx.store.locks.with_lock(Lock::Starts, || {
        let before = load_starts(cx)?;
        let mut after = before.clone();
        let result = change(&mut after);

        if after != before {
            files::write_json(&cx.store.local_file(STARTS_FILE), &after, Survive::Kill)?;
        }
        Ok(result)
    })
}

/// Whether the name has no live session on any machine, is not paused, and is not being started by
/// `msg start`.
pub fn is_ready_to_start(cx: &Context, name: &Name) -> Result<bool> {
    Ok(cx.store.sessions.live_holder(name)?.is_none()
        && super::stop::stopped(&cx.files, name)?.is_none()
        && !pause::is_paused(&cx.files, name)?
        && !cx.store.locks.is_held(Lock::Start(name))
        && !presence::is_live_elsewhere(cx, name)?)
}

/// The names that mail could start now, as many as the caps allow.
pub fn startable_names(cx: &Context) -> Result<Vec<Name>> {
    let commands = cx.settings().start_commands();
    if commands.is_empty() {
        return Ok(Vec::new());
    }

    let starts = load_starts(cx)?;
    let live_sessions = cx.store.sessions.live()?.len();

    let mut startable = Vec::new();
    for (name, command) in commands {
        if !is_ready_to_start(cx, &name)? {
            continue;
        }
        let would_be_live = live_sessions + startable.len();
        let objection = starts.objection(&name, &command, would_be_live, cx.settings(), cx.now());
        if objection.is_none() {
            startable.push(name);
        }
    }
    Ok(startable)
}

/// Whether this message is a reason to start the name. It must be a request or a person's mail, and
/// come from a machine that may start agents here.
pub fn is_reason_to_start(cx: &Context, name: &Name, message: &Message) -> Result<bool> {
    let entry = Entry::of(message);
    let asks_for_work = message.kind == MessageType::Request || message.by == Author::Person;
    if !asks_for_work || !is_worth_a_turn(&entry) || entry.has_expired(cx.now()) {
        return Ok(false);
    }

    // A resume to `all` also reaches agents that have never run, and those have nothing to resume.
    if message.signal == Some(Signal::Resume) && cx.store.sessions.holder(name)?.is_none() {
        return Ok(false);
    }

    let Some(event) = cx.db.index()?.event(&message.id)? else {
        return Ok(false);
    };
    // What our own link has brought here has our signature, whoever wrote it.
    let came_by_our_link = event
        .head
        .origin
        .is_some_and(|origin| !origin.is_their_link);
    if came_by_our_link || !may_start(cx, name, &event.head.machine)? {
        return Ok(false);
    }

    let refusal = policy_objection(cx, &message.from, message.by, message.kind, name)?;
    Ok(refusal.is_none())
}

/// Whether a machine's mail may start the name: the person has approved that machine, or has made
/// the name a worker of its team.
fn may_start(cx: &Context, name: &Name, machine: &MachineId) -> Result<bool> {
    let trust = cx.store.keys.trust()?;
    if trust.may_start_agents(machine) {
        return Ok(true);
    }

    let definition = super::definition::load(&cx.files, name)?;
    let lead_machine = definition.and_then(|definition| definition.lead_machine);
    Ok(lead_machine.as_ref() == Some(machine) && trust.objection(machine).is_none())
}
