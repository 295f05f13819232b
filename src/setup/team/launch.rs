//! Starting a team's members, and letting mail start them again.
//!
//! Every member is started at once, though a worker has no task yet. A client that cannot start in
//! its worktree then fails while the person is still there.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use super::plan::Plan;
use crate::agents::definition::Choices;
use crate::agents::start;
use crate::clients;
use crate::context::Context;
use crate::error::ErrorKind::Failed;
use crate::model::{Activity, Grant, Name};
use crate::session::presence;
use crate::store::Lock;
use crate::team::record::Member;

/// How long the model may take over its first reply before we assume that it was reached.
const FIRST_REPLY_WAIT: Duration = Duration::from_secs(15);

/// How long a session may take to begin its turn, or to write the turn's error to its transcript.
const SETTLING_WAIT: Duration = Duration::from_secs(3);

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Returns whether the member had to be started.
pub fn launch(cx: &Context, plan: &Plan, member: &Member) -> Result<bool> {
    let name = &member.name;
    let mut was_started = false;

    if !is_under_way(cx, name)? {
        match start::start(cx, name, choices(plan, member)?) {
            Ok(_) => was_started = true,
            // Mail that waited for the member has had the worker start it meanwhile.
            Err(_) if is_under_way(cx, name)? => was_started = true,
            Err(error) => return Err(error).with_context(|| format!("cannot start {name}")),
        }
    }

    start::on_mail(cx, name, choices(plan, member)?)?;
    Ok(was_started)
}

/// Watches the first turn of a member that has just been started, and fails if that shows the
/// client not to be logged in. Such a client runs its hooks as usual. Other errors pass with time.
pub fn check_login(cx: &Context, name: &Name) -> Result<()> {
    let started_at = Instant::now();
    let mut failed_at = None;
    while let Some(session) = cx.store.sessions.live_holder(name)? {
        let client = clients::named(&session.client)?;
        let Some(reader) = &client.transcript else {
            break;
        };
        let Some(transcript) = &session.transcript else {
            break;
        };
        // A resumed transcript may still end in the error of an earlier turn.
        let activity = presence::activity(&cx.files, &session);
        if activity == Activity::Failed && (reader.ends_in_login_error)(transcript) {
            let program = client.install.program;
            return Err(Failed.error(
                format!(
                    "{} is not logged in, or its login was refused",
                    client.title
                ),
                format!("run `{program}` and log in, then run this again"),
            ));
        }

        let deadline = match activity {
            Activity::Idle => started_at + SETTLING_WAIT,
            Activity::Thinking => started_at + FIRST_REPLY_WAIT,
            Activity::Failed => *failed_at.get_or_insert_with(Instant::now) + SETTLING_WAIT,
            Activity::InTool | Activity::Blocked => break,
        };
        if Instant::now() >= deadline {
            break;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

fn is_under_way(cx: &Context, name: &Name) -> Result<bool> {
    let is_live = cx.store.sessions.live_holder(name)?.is_some();
    Ok(is_live || cx.store.locks.is_held(Lock::Start(name)))
}

fn choices(plan: &Plan, member: &Member) -> Result<Choices> {
    let team = &plan.team;
    let checkout = member.checkout.as_ref().context("it has no worktree")?;
    Ok(Choices {
        folder: Some(checkout.folder.clone()),
        client: Some(clients::named(&team.client)?),
        arguments: team.arguments.clone(),
        lead: Some(team.lead.clone()),
        lead_machine: plan.lead_machine.clone(),
        grant: Some(Grant::Team),
    })
}
