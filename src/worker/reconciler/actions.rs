//! Carrying out a plan, one action at a time.

use std::slice;

use anyhow::Result;

use super::attempts::Children;
use super::{reports, starts};
use crate::agents::{definition, stop};
use crate::context::Context;
use crate::inbox::{outages, stalls};
use crate::model::{Author, Grant, Name, OutageCause, Return, StopReason};
use crate::rules::reconcile::{Action, Plan};
use crate::session::outage;
use crate::store::{Job, LockTimeout};
use crate::tasks::requeue::{end_try, offer_in_work};

/// An action that fails is logged, and is planned again at the next look. One agent's failure must
/// not end the worker, which all the others depend on.
pub fn carry_out(cx: &Context, plan: &Plan, children: &mut Children) -> Result<()> {
    for action in &plan.actions {
        match apply(cx, action, children) {
            Ok(()) => {}
            Err(error) if error.is::<LockTimeout>() => return Err(error),
            Err(error) => cx.log_failure("worker", &error),
        }
    }
    Ok(())
}

fn apply(cx: &Context, action: &Action, children: &mut Children) -> Result<()> {
    match action {
        Action::Start(name) => starts::start(cx, name, children),
        Action::ConfirmStart(name) => starts::confirm(cx, name),
        Action::FailStart(name) => starts::fail(cx, name, children),
        Action::DropStart(name) => starts::abandon(cx, name),
        Action::ReportCap(name, cap) => starts::report_cap(cx, name, *cap),
        Action::EndIdle(name) => end_idle(cx, name),
        Action::RecordCrash(name) => outages::record_failure(&cx.files, name, OutageCause::Crash),
        Action::Wake(name) => wake(cx, name),
        Action::PassOn(name) => pass_on(cx, name),
        Action::StopForBilling(name) => stop_for_billing(cx, name),
        Action::ReportOutage(name) => reports::report_outage(cx, name),
        Action::Escalate(name, ids) => stalls::escalate(cx, name, ids),
        Action::ReportStuck(ids) => reports::report_stuck(cx, ids),
    }
}

fn end_idle(cx: &Context, name: &Name) -> Result<()> {
    stop::end(cx, slice::from_ref(name))?;
    Ok(())
}

fn wake(cx: &Context, name: &Name) -> Result<()> {
    // The client may have written a limit's reset to its transcript since the plan was made.
    let outage = outage::current(&cx.files, name)?;
    if !outage.is_some_and(|outage| outage.is_try_due(cx.now())) {
        return Ok(());
    }
    outages::begin_try(&cx.files, name)?;
    cx.store.bells.ring(name);
    Ok(())
}

fn pass_on(cx: &Context, name: &Name) -> Result<()> {
    if let Some(task) = offer_in_work(cx, name)? {
        end_try(cx, &task, name, Author::Agent, Return::Interrupted, None)?;
    }
    cx.store.jobs.request(Job::Tasks)
}

/// A team shares one account, so its other agents would only fail in turn. A session that the
/// person opened is not ours to stop, and goes on being tried.
fn stop_for_billing(cx: &Context, name: &Name) -> Result<()> {
    let mut team = definition::list(&cx.files)?;
    team.retain(|_, definition| definition.grant == Grant::Team);

    let mut names = Vec::new();
    if team.contains_key(name) {
        names.extend(team.into_keys());
    } else if stop::stoppable_names(cx)?.contains(name) {
        names.push(name.clone());
    }

    // When several agents fail together, the first report covers them all.
    let was_stopped = stop::stopped(&cx.files, name)?.is_some();
    stop::stop(cx, &names, StopReason::Billing)?;
    if !was_stopped || cx.store.sessions.live_holder(name)?.is_some() {
        reports::report_billing(cx, name, &names)?;
    }
    outages::mark_reported(&cx.files, name)
}
