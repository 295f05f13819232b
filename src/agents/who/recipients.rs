//! Telling a sender where the recipients of a new message are.
//!
//! The message has been sent by the time that this is asked, so the words are only advice.

use anyhow::Result;

use super::description::machine_label;
use crate::agents::{definition, stop};
use crate::context::Context;
use crate::model::{Grant, Message, Name, Recipient, StopReason};
use crate::rules::presence::{State, state_elsewhere};
use crate::session::presence;
use crate::sync::machines;
use crate::text;

/// How many recipients one line names.
const MAX_LISTED: usize = 50;

/// For each recipient, whether a live session on this machine holds its name.
pub fn recipients_are_live(cx: &Context, message: &Message) -> Result<Vec<bool>> {
    let mut are_live = Vec::new();
    for name in &message.to {
        are_live.push(cx.store.sessions.live_holder(name)?.is_some());
    }
    Ok(are_live)
}

/// One line with each recipient and where its copy stands, such as `bob (live)`.
pub fn describe_recipients(cx: &Context, message: &Message) -> String {
    if message.one {
        let names = text::join(&message.to, MAX_LISTED);
        return format!(
            "one of {names} ({}{})",
            describe_offer(message),
            name_absent(cx, message)
        );
    }

    let copies = message
        .recipients
        .iter()
        .map(|copy| format!("{} ({})", copy.name, describe_copy(cx, copy)));
    text::join(copies, MAX_LISTED)
}

fn describe_offer(offer: &Message) -> String {
    if let Some(holder) = offer.recipients.iter().find(|copy| !copy.withheld) {
        return format!("{} has it", holder.name);
    }

    let why_withheld = offer.recipients.iter().find_map(|copy| copy.reason.clone());
    why_withheld.unwrap_or_else(|| "on offer".to_owned())
}

/// A clause that names the recipients who are offline, or nothing if none is.
fn name_absent(cx: &Context, offer: &Message) -> String {
    let absent: Vec<&Name> = offer
        .to
        .iter()
        .filter(|name| is_offline(cx, name))
        .collect();
    if absent.is_empty() {
        return String::new();
    }
    format!("; offline: {}", text::join(absent, MAX_LISTED))
}

/// Whether the name is an agent of this project with no live session, which no mail starts here. A
/// failed lookup counts as no.
fn is_offline(cx: &Context, name: &Name) -> bool {
    !may_be_reached(cx, name).unwrap_or(true)
}

fn may_be_reached(cx: &Context, name: &Name) -> Result<bool> {
    Ok(name.is_linked()
        || cx.store.sessions.live_holder(name)?.is_some()
        || cx.settings().start_commands().contains_key(name)
        || cx.db.names()?.is_person_here(name)?
        || presence::is_live_elsewhere(cx, name)?)
}

fn describe_copy(cx: &Context, copy: &Recipient) -> String {
    if copy.withheld
        && let Some(why_withheld) = &copy.reason
    {
        let whereabouts = if is_offline(cx, &copy.name) {
            "; offline"
        } else {
            ""
        };
        return format!("{why_withheld}{whereabouts}");
    }
    describe_whereabouts(cx, &copy.name).unwrap_or_else(|_| "queued".to_owned())
}

fn describe_whereabouts(cx: &Context, name: &Name) -> Result<String> {
    if let Some((_, project)) = name.split() {
        return Ok(format!("queued for the project {project}"));
    }
    if let Some(session) = cx.store.sessions.live_holder(name)? {
        let state = presence::live_state(&cx.files, &session)?;
        return Ok(describe_live_state(state).to_owned());
    }

    let record = cx.db.names()?.record(name)?;
    let reports = machines::reported_presence(&cx.db)?;
    if let Some((state, report)) = state_elsewhere(name, &reports, record.as_ref(), None)
        && state.is_live()
    {
        let machine = machine_label(cx, &report.machine, Some(&report.label))?;
        return Ok(format!("queued for {machine}"));
    }

    if cx.db.names()?.is_person_here(name)? {
        return Ok("queued for the person here".to_owned());
    }
    if let Some(stopped) = stop::stopped(&cx.files, name)? {
        let command = command_to_restart(cx, name, stopped.reason)?;
        return Ok(format!("queued: it is stopped until `{command}`"));
    }
    if cx.settings().start_commands().contains_key(name) {
        return Ok("queued: work starts it".to_owned());
    }

    let Some(record) = record else {
        return Ok("queued until that name joins".to_owned());
    };
    if record.joined.is_none() {
        return Ok("queued, though that name has left".to_owned());
    }
    if record.remote {
        let machine = cx.db.names()?.machine_label(&record.machine)?.label;
        return Ok(format!("queued for {machine}"));
    }
    Ok("queued: no live session".to_owned())
}

/// `msg start` would run a team's member alone, with no end, and perhaps without its worktree.
fn command_to_restart(cx: &Context, name: &Name, reason: StopReason) -> Result<String> {
    let is_of_team = match definition::load(&cx.files, name)? {
        Some(definition) => definition.grant == Grant::Team,
        // A member that is retired loses its definition.
        None => reason == StopReason::TeamEnded,
    };

    if is_of_team {
        Ok("msg team".to_owned())
    } else {
        Ok(format!("msg start {name}"))
    }
}

fn describe_live_state(state: State) -> &'static str {
    match state {
        State::Blocked => "live, but waiting for a permission",
        State::Failed => "live, but stopped on an API error",
        State::Paused => "live, but paused",
        _ => "live",
    }
}
