//! Which names work may start, and which mail may start them.
//!
//! Work starts only a name that has the setting `start.NAME`, and is not stopped. This module gathers
//! those facts for the reconciler, for the taking of offers, and for the board.

use anyhow::Result;

use super::{definition, records, stop};
use crate::context::Context;
use crate::inbox::{self, policy_objection};
use crate::model::{
    Activity, Author, Entry, MachineId, Message, MessageType, Name, OutageCause, Signal, Stall,
};
use crate::rules::reconcile::{Limits, Startable};
use crate::rules::taking::Availability;
use crate::rules::wake::is_worth_a_turn;
use crate::session::{inbox_state, outage, pause, presence};
use crate::store::Lock;

/// At most this many of the waiting messages are taken as reasons for one start.
const MAX_REASONS: usize = 20;

/// Whether work may start the name here, once it has no live session.
pub fn startable(cx: &Context, name: &Name) -> Result<Startable> {
    if let Some(stopped) = stop::stopped(&cx.files, name)? {
        return Ok(Startable::StoppedAt(stopped.at));
    }
    if !cx.settings().start_commands().contains_key(name) || presence::is_live_elsewhere(cx, name)?
    {
        return Ok(Startable::No);
    }
    Ok(Startable::Yes)
}

/// Whether the name cannot work for now, and will be tried again with nobody's help. That is not
/// worth telling whoever waits for it.
pub fn is_recovering(cx: &Context, name: &Name) -> Result<bool> {
    let Some(session) = definition::last_session(cx, name)? else {
        return Ok(false);
    };
    let cause = inbox_state(&cx.files, name)?
        .outage
        .map(|outage| outage.cause);

    if cx.store.sessions.is_live(&session) {
        let has_failed = presence::activity(&cx.files, &session) == Activity::Failed;
        return Ok(has_failed && session.start_token.is_some());
    }
    if startable(cx, name)? != Startable::Yes {
        return Ok(false);
    }
    match cause {
        Some(cause) => Ok(cause != OutageCause::FailedStart),
        None => outage::has_crashed(&cx.files, &session),
    }
}

/// Whether the name's session has ended with work open, and the name will be started to go on with
/// that work: after its outage, for mail that waits, or for the answers to its own tasks.
pub fn will_come_back(cx: &Context, name: &Name) -> Result<bool> {
    if startable(cx, name)? != Startable::Yes {
        return Ok(false);
    }
    Ok(is_recovering(cx, name)?
        || records::load(&cx.files, name)?
            .attempt_under_way()
            .is_some()
        || cx.db.tasks()?.last_delegation(name)?.is_some()
        || waits_for_a_start(cx, name)?
        || !mail_to_start_for(cx, name)?.is_empty())
}

/// The names that an offer could start now, as many as the caps allow.
pub fn startable_names(cx: &Context) -> Result<Vec<(Name, Availability)>> {
    let commands = cx.settings().start_commands();
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let limits = Limits::of(cx.settings(), None);
    let mut running = cx.store.sessions.live()?.len();

    let mut names = Vec::new();
    for name in commands.into_keys() {
        if cx.store.sessions.live_holder(&name)?.is_some() {
            continue;
        }
        let record = records::load(&cx.files, &name)?;
        if record.attempt_under_way().is_some() {
            running += 1;
        } else if limits.allows_start(&record.recent_starts, cx.now())
            && let Some(availability) = availability_by_start(cx, &name)?
        {
            names.push((name, availability));
        }
    }

    let room = (limits.most_live + spare_agents(cx)?.len()).saturating_sub(running);
    names.sort_by_key(|(_, availability)| *availability);
    names.truncate(room);
    Ok(names)
}

fn availability_by_start(cx: &Context, name: &Name) -> Result<Option<Availability>> {
    if startable(cx, name)? != Startable::Yes
        || pause::is_paused(&cx.files, name)?
        || cx.store.locks.is_held(Lock::Start(name))
    {
        return Ok(None);
    }

    match outage::current(&cx.files, name)? {
        None => Ok(Some(Availability::Startable)),
        Some(outage) if outage.is_try_due(cx.now()) => Ok(Some(Availability::Recovering)),
        Some(_) => Ok(None),
    }
}

/// The idle agents that we started, and that work will start again. Those who wait for tasks of
/// their own come last.
pub fn spare_agents(cx: &Context) -> Result<Vec<Name>> {
    let mut free = Vec::new();
    let mut waiting = Vec::new();
    for name in cx.settings().start_commands().into_keys() {
        if !is_spare(cx, &name)? {
            continue;
        }
        if has_duties(cx, &name)? {
            waiting.push(name);
        } else {
            free.push(name);
        }
    }

    free.extend(waiting);
    Ok(free)
}

fn is_spare(cx: &Context, name: &Name) -> Result<bool> {
    let Some(session) = stop::our_session(cx, name)? else {
        return Ok(false);
    };
    let pending = inbox::pending_entries(&cx.files, name)?;
    let is_about_to_work = pending.iter().any(is_worth_a_turn)
        || inbox_state(&cx.files, name)?.wake.has_unseen_mail()
        || records::load(&cx.files, name)?
            .attempt_under_way()
            .is_some();
    let is_idle = presence::activity(&cx.files, &session) == Activity::Idle;

    // Only a process that can be seen from here can be ended.
    let can_be_ended = session
        .process
        .is_some_and(|process| process.is_alive() == Some(true));
    if !is_idle || is_about_to_work || !can_be_ended {
        return Ok(false);
    }

    if waits_for_a_start(cx, name)? {
        return Ok(true);
    }
    for request in inbox::unanswered_requests(cx, name)? {
        if !cx.db.tasks()?.waits_for_own_tasks(name, &request.id)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a task that the name gave out is stuck because its holder has not been started. The name
/// itself may be taking up the room that the holder needs.
fn waits_for_a_start(cx: &Context, name: &Name) -> Result<bool> {
    let tasks = cx.db.tasks()?;
    for id in tasks.open_owned_by(name)? {
        let holdup = tasks.get(&id)?.and_then(|task| task.holdup);
        if holdup.is_some_and(|holdup| holdup.why == Stall::Unstarted) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the name owes an answer, or has given out a task that is still open.
fn has_duties(cx: &Context, name: &Name) -> Result<bool> {
    let tasks = cx.db.tasks()?;
    Ok(tasks.workload_of(name)?.owes_answer || !tasks.open_owned_by(name)?.is_empty())
}

/// The pending messages that are a reason to start the name.
pub fn mail_to_start_for(cx: &Context, name: &Name) -> Result<Vec<Message>> {
    let mut mail = Vec::new();
    for entry in cx.store.inboxes.entries(name)? {
        if mail.len() == MAX_REASONS {
            break;
        }
        if let Some(message) = cx.store.inboxes.read(name, &entry)?
            && is_reason_to_start(cx, name, &message)?
        {
            mail.push(message);
        }
    }
    Ok(mail)
}

/// Whether a message asks for work, whatever its recipient is doing.
pub fn asks_for_work(message: &Message) -> bool {
    message.kind == MessageType::Request || message.by == Author::Person
}

/// Whether this message is a reason to start the name. It must be a request or a person's mail, or
/// else a reply or a notice for a name with open tasks. And it must come from a machine that may
/// start agents here.
pub fn is_reason_to_start(cx: &Context, name: &Name, message: &Message) -> Result<bool> {
    let entry = Entry::of(message);
    if !is_worth_a_turn(&entry) || entry.has_expired(cx.now()) {
        return Ok(false);
    }

    // Each machine words its own notices.
    if message.by == Author::System {
        return has_duties(cx, name);
    }
    let is_awaited_reply = message.reply_to.is_some() && has_duties(cx, name)?;
    let is_resume = message.signal == Some(Signal::Resume);
    if !asks_for_work(message) && !is_awaited_reply {
        return Ok(false);
    }

    // A resume to `all` also reaches agents that have never run, and those have nothing to resume.
    if is_resume && cx.store.sessions.holder(name)?.is_none() {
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

    let definition = definition::load(&cx.files, name)?;
    let lead_machine = definition.and_then(|definition| definition.lead_machine);
    Ok(lead_machine.as_ref() == Some(machine) && trust.objection(machine).is_none())
}
