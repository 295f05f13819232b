//! Running `start.NAME` when work waits for a name that has no session, and seeing whether that
//! worked.
//!
//! A start has worked once some of its mail has been delivered. It has failed if the command fails
//! first, or if `agents.wait` passes. The attempt is saved before the command runs, so a later
//! worker can judge it too, though only by the mail and the time.

use std::collections::HashMap;
use std::process::Child;
use std::time::Duration;

use anyhow::Result;

use crate::agents::autostart::{change_starts, is_ready_to_start, is_reason_to_start, load_starts};
use crate::agents::launch::{self, Log};
use crate::context::Context;
use crate::inbox::stalls;
use crate::model::{Author, Id, Name, Return, Stall, Status};
use crate::rules::starts::{Attempt, MAX_FAILURES, Objection};

use crate::store::Alert;
use crate::tasks::requeue::{end_try, held_here};
use crate::{platform, text};

/// A start is given this much more than `agents.wait`. The command may be `msg start`, which waits
/// that long itself, and whose error says more than ours.
const EXTRA_WAIT: Duration = Duration::from_secs(1);

/// How many of the waiting messages an attempt records.
const MAX_MESSAGES_PER_ATTEMPT: usize = 20;

#[derive(Default)]
pub struct Starter {
    /// The process of each name's last start.
    latest: HashMap<Name, Child>,
    /// The processes of earlier starts, which must still be reaped.
    earlier: Vec<Child>,
}

impl Starter {
    /// Judges the starts that are under way, and begins those that are due. Returns whether there
    /// is a reason to run again.
    pub fn run(&mut self, cx: &Context) -> Result<bool> {
        let commands = cx.settings().start_commands();
        if commands.is_empty() {
            return Ok(false);
        }
        self.earlier
            .retain_mut(|child| matches!(child.try_wait(), Ok(None)));

        // Mail may come by sync at any time.
        let mut is_waiting = cx.settings().syncs_by_itself();

        for (name, attempt) in load_starts(cx)?.attempts() {
            self.judge_attempt(cx, name, attempt)?;
            is_waiting = true;
        }

        for (name, command) in &commands {
            let mail = mail_to_start_for(cx, name)?;
            if !mail.is_empty() {
                is_waiting |= self.try_to_start(cx, name, command, mail)?;
            } else if is_live_with_no_mail(cx, name)? {
                // The agent runs, however it was started, so its failures are forgotten.
                change_starts(cx, |starts| starts.forget(name))?;
            }
        }
        Ok(is_waiting)
    }

    /// Runs the command, or tells the senders why not. Returns false if mail starts the name no
    /// more.
    fn try_to_start(
        &mut self,
        cx: &Context,
        name: &Name,
        command: &[String],
        mail: Vec<Id>,
    ) -> Result<bool> {
        let live_sessions = cx.store.sessions.live()?.len();
        let now = cx.now();
        let settings = cx.settings();
        let attempt = Attempt { at: now, mail };

        let objection = change_starts(cx, |starts| {
            let objection = starts.objection(name, command, live_sessions, settings, now);
            if objection.is_none() {
                starts.begin(name, command, attempt.clone());
            }
            objection
        })?;

        match objection {
            None => self.spawn(cx, name, command, &attempt)?,
            Some(objection) => report_objection(cx, name, &attempt.mail, objection)?,
        }
        Ok(objection != Some(Objection::GivenUp))
    }

    fn spawn(
        &mut self,
        cx: &Context,
        name: &Name,
        command: &[String],
        attempt: &Attempt,
    ) -> Result<()> {
        launch::begin_attempt(&cx.files, name, attempt.mail.clone())?;
        let command = launch::start_command(&cx.files, name, command)?;
        let child = match launch::spawn(&cx.files, name, command, Log::StartCommand) {
            Ok(child) => child,
            Err(error) => return record_failure(cx, name, attempt, &format!("{error:#}")),
        };

        if let Some(previous) = self.latest.insert(name.clone(), child) {
            self.earlier.push(previous);
        }
        Ok(())
    }

    /// Records that the attempt has worked or failed, if either is known by now.
    fn judge_attempt(&mut self, cx: &Context, name: &Name, attempt: &Attempt) -> Result<()> {
        // The exit is read before the receipts, because a short run may take its mail and end
        // between the two reads.
        let exit_status = match self.latest.get_mut(name) {
            Some(child) => child.try_wait()?,
            None => None,
        };
        cx.refresh()?;
        if !is_mail_still_waiting(cx, name, attempt)? {
            return change_starts(cx, |starts| starts.forget(name));
        }

        let wait = cx.settings().agents_wait;
        let is_late = cx.now().distance(attempt.at) > wait + EXTRA_WAIT;
        let failure = match exit_status {
            Some(status) if !status.success() => format!("it ended with {status}"),
            _ if is_late => format!("its mail was not taken in {}", text::span(wait)),
            _ => return Ok(()),
        };

        // A command that still runs might yet bring an agent, beside that of the next start.
        if exit_status.is_none()
            && cx.store.sessions.live_holder(name)?.is_none()
            && let Some(mut child) = self.latest.remove(name)
        {
            platform::kill_group(&mut child);
        }

        let why = launch::explain_failure(&cx.files, name, Log::StartCommand, &failure);
        record_failure(cx, name, attempt, &why)
    }
}

fn is_live_with_no_mail(cx: &Context, name: &Name) -> Result<bool> {
    let is_live = cx.store.sessions.live_holder(name)?.is_some();
    Ok(is_live && !cx.store.inboxes.may_have_mail(name))
}

/// The pending messages that are a reason to start the name now.
fn mail_to_start_for(cx: &Context, name: &Name) -> Result<Vec<Id>> {
    if !is_ready_to_start(cx, name)? {
        return Ok(Vec::new());
    }
    let entries = cx.store.inboxes.entries(name)?;

    let mut mail = Vec::new();
    for entry in entries.iter().filter(|entry| entry.by != Author::System) {
        let Some(message) = cx.store.inboxes.read(name, entry)? else {
            continue;
        };

        if mail.len() < MAX_MESSAGES_PER_ATTEMPT && is_reason_to_start(cx, name, &message)? {
            mail.push(message.id);
        }
    }
    Ok(mail)
}

/// Whether none of the attempt's mail has been delivered, and some of it is still pending.
fn is_mail_still_waiting(cx: &Context, name: &Name, attempt: &Attempt) -> Result<bool> {
    let messages = cx.db.messages()?.messages(attempt.mail.clone())?;
    let statuses: Vec<Status> = messages
        .iter()
        .filter_map(|message| message.recipient(name))
        .map(|copy| copy.status)
        .collect();

    let is_any_delivered = statuses.iter().any(|status| *status >= Status::Delivered);
    Ok(!is_any_delivered && statuses.contains(&Status::Pending))
}

/// Tells each message's sender why the name is not started, unless that sender has already heard
/// that it was not.
fn report_objection(cx: &Context, name: &Name, mail: &[Id], objection: Objection) -> Result<()> {
    let settings = cx.settings();
    let why = match objection {
        // This wait is short, and not worth a notice.
        Objection::NotYet => return Ok(()),
        Objection::TooManyLive => {
            let cap = text::count(settings.agents_most as usize, "live session");
            format!("agents.most allows {cap}, so it waits for one to end")
        }
        Objection::TooManyStarts => {
            let cap = text::count(settings.agents_starts as usize, "start");
            format!("agents.starts allows {cap} an hour, so it waits")
        }
        Objection::GivenUp => {
            format!("its start command has failed {MAX_FAILURES} times, and is no longer run")
        }
    };

    let unreported = without_reported(cx, name, mail)?;
    stalls::report_with_detail(cx, name, &unreported, Stall::Unstarted, &why)
}

/// The messages whose senders have not heard that the name could not be started.
fn without_reported(cx: &Context, name: &Name, mail: &[Id]) -> Result<Vec<Id>> {
    let mut unreported = Vec::new();
    for id in mail {
        let report = cx.db.messages()?.last_stall(id, name, Stall::Unstarted)?;
        if report.is_none() {
            unreported.push(id.clone());
        }
    }
    Ok(unreported)
}

/// The senders and the person hear of the first failure for each message. The person also hears of
/// the last failure, after which mail starts the name no more.
fn record_failure(cx: &Context, name: &Name, attempt: &Attempt, why: &str) -> Result<()> {
    let failures = change_starts(cx, |starts| starts.fail(name, cx.now()))?;

    let to_report = if failures == 1 {
        attempt.mail.clone()
    } else {
        without_reported(cx, name, &attempt.mail)?
    };
    stalls::report_with_detail(cx, name, &to_report, Stall::Unstarted, why)?;
    if failures >= MAX_FAILURES {
        give_up(cx, name, why)?;
    }
    cx.refresh()
}

/// Returns the offer that the name holds, and alerts the person.
fn give_up(cx: &Context, name: &Name, why: &str) -> Result<()> {
    for task in held_here(cx)? {
        // This does nothing to a task that another name holds.
        end_try(cx, &task, name, Author::Agent, Return::Unstarted, None)?;
    }

    let why = text::line(why, 300);
    let alert = Alert {
        text: format!(
            "{name} failed to start {MAX_FAILURES} times, so mail starts it no more until it has \
             run or start.{name} is set again: {why}"
        ),
        message: None,
    };
    cx.store.alerts.raise(&format!("unstarted-{name}"), &alert)
}
