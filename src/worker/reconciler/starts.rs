//! Running a name's start command, and recording how that went.

use anyhow::Result;

use super::attempts::Children;
use crate::agents::autostart::{asks_for_work, mail_to_start_for};
use crate::agents::launch::{self, Log};
use crate::agents::{records, stop};
use crate::context::Context;
use crate::inbox::{self, outages, stalls};
use crate::model::{Id, Name, OutageCause, Stall};
use crate::rules::reconcile::{Cap, Limits};
use crate::session::outage;
use crate::store::Lock;
use crate::text;

pub fn start(cx: &Context, name: &Name, children: &mut Children) -> Result<()> {
    let Some(words) = cx.settings().start_commands().remove(name) else {
        return Ok(());
    };
    // The person may have got there first.
    if cx.store.locks.is_held(Lock::Start(name)) || cx.store.sessions.live_holder(name)?.is_some() {
        return Ok(());
    }

    let now = cx.now();
    records::change(&cx.files, name, |record| {
        record.recent_starts = Limits::recent(&record.recent_starts, now).collect();
        record.recent_starts.push(now);
        Ok(())
    })?;
    outages::begin_try(&cx.files, name)?;

    let mail = mail_to_start_for(cx, name)?;
    let ids = mail.into_iter().map(|message| message.id).collect();
    let token = launch::begin_attempt(&cx.files, name, ids)?;
    let spawned = launch::start_command(&cx.files, name, &words)
        .and_then(|command| launch::spawn(&cx.files, name, command, Log::StartCommand));
    match spawned {
        Ok(child) => children.add(name, token, child),
        Err(error) => record_failure(cx, name, &format!("{error:#}"))?,
    }
    Ok(())
}

pub fn confirm(cx: &Context, name: &Name) -> Result<()> {
    outages::end_if_caused_by(&cx.files, name, OutageCause::FailedStart)?;
    records::change(&cx.files, name, |record| {
        record.worked_at = record.last_attempt.as_ref().map(|attempt| attempt.at);
        record.close_attempt();
        Ok(())
    })
}

pub fn fail(cx: &Context, name: &Name, children: &Children) -> Result<()> {
    let record = records::load(&cx.files, name)?;
    let Some(attempt) = record.attempt_under_way() else {
        return Ok(());
    };
    let failure = match children.failure(attempt) {
        Some(status) => format!("it ended with {status}"),
        None => {
            let wait = text::span(cx.settings().agents_wait);
            format!("its mail was not taken in {wait}")
        }
    };

    end_processes(cx, name)?;
    let why = launch::explain_failure(&cx.files, name, Log::StartCommand, &failure);
    record_failure(cx, name, &why)
}

pub fn abandon(cx: &Context, name: &Name) -> Result<()> {
    end_processes(cx, name)?;
    records::close_attempt(&cx.files, name)
}

/// A command that still runs might yet bring an agent, beside that of the next start.
fn end_processes(cx: &Context, name: &Name) -> Result<()> {
    if cx.store.sessions.live_holder(name)?.is_some() {
        return Ok(());
    }
    stop::end_last_attempt(cx, name)
}

/// The senders and the person hear of the first failure for each message.
fn record_failure(cx: &Context, name: &Name, why: &str) -> Result<()> {
    records::close_attempt(&cx.files, name)?;
    if stop::stopped(&cx.files, name)?.is_some() {
        return Ok(());
    }

    let earlier = outage::current(&cx.files, name)?;
    outages::record_failure(&cx.files, name, OutageCause::FailedStart)?;

    let mut waiting = waiting_messages(cx, name)?;
    if earlier.is_some_and(|outage| outage.cause == OutageCause::FailedStart) {
        waiting = without_reported(cx, name, waiting)?;
    }
    stalls::report_with_detail(cx, name, &waiting, Stall::Unstarted, why)
}

/// Tells each message's sender why the name is not started, unless that sender has already heard
/// that it was not.
pub fn report_cap(cx: &Context, name: &Name, cap: Cap) -> Result<()> {
    let settings = cx.settings();
    let why = match cap {
        Cap::LiveAgents => {
            let cap = text::count(settings.agents_most as usize, "live session");
            format!("agents.most allows {cap}, so it waits for one to end")
        }
        Cap::StartsPerHour => {
            let cap = text::count(settings.agents_starts as usize, "start");
            format!("agents.starts allows it {cap} an hour, so it waits")
        }
    };

    let unreported = without_reported(cx, name, waiting_messages(cx, name)?)?;
    stalls::report_with_detail(cx, name, &unreported, Stall::Unstarted, &why)
}

/// The messages whose senders wait for the name to be started.
fn waiting_messages(cx: &Context, name: &Name) -> Result<Vec<Id>> {
    let mut messages = mail_to_start_for(cx, name)?;
    messages.retain(asks_for_work);

    // A start with no such mail is for what the name has been shown already.
    if messages.is_empty() {
        messages = inbox::unanswered_requests(cx, name)?;
    }
    Ok(messages.into_iter().map(|message| message.id).collect())
}

/// The messages whose senders have not heard that the name could not be started.
fn without_reported(cx: &Context, name: &Name, ids: Vec<Id>) -> Result<Vec<Id>> {
    let mut unreported = Vec::new();
    for id in ids {
        let report = cx.db.messages()?.last_stall(&id, name, Stall::Unstarted)?;
        if report.is_none() {
            unreported.push(id);
        }
    }
    Ok(unreported)
}
