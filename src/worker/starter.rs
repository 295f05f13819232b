//! Running `start.NAME` when work waits for a name that has no session, and seeing whether that worked.

use std::collections::HashMap;
use std::process::Child;
use std::time::Duration;

use anyhow::Result;

use crate::agents::launch::{self, Log};
use crate::agents::start::{change_starts, is_absent, is_reason, starts};
use crate::context::Context;
use crate::inbox::stalls;
use crate::model::{Author, Id, Name, Return, Stall, Status};
use crate::rules::starts::{Attempt, MOST_FAILURES, Objection};
use crate::session::presence;
use crate::store::Alert;
use crate::tasks::hand_back::{end_try, held_here};
use crate::{platform, text};

/// Mail is left for this long to a session of the same name on another machine, whose receipt may be slow to come.
const ELSEWHERE: Duration = Duration::from_secs(120);

/// Messages that one start is noted for.
const MOST_MAIL: usize = 20;

#[derive(Default)]
pub struct Starter {
    /// The command of each name's last start, while it runs.
    running: HashMap<Name, Child>,
    /// Those of earlier starts, which must still be waited for.
    earlier: Vec<Child>,
}

impl Starter {
    /// Returns whether there is a reason to look again.
    pub fn look(&mut self, cx: &Context) -> Result<bool> {
        let commands = cx.settings().start_commands();
        if commands.is_empty() {
            return Ok(false);
        }
        self.earlier
            .retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        // Mail may come by sync at any time.
        let mut is_waiting = cx.settings().syncs_by_itself();
        for (name, attempt) in starts(cx)?.attempts() {
            is_waiting |= self.follow(cx, name, attempt)?;
        }
        for (name, command) in &commands {
            let mail = if is_absent(cx, name)? {
                reasons(cx, name)?
            } else {
                Vec::new()
            };
            if !mail.is_empty() {
                is_waiting |= self.start(cx, name, command, mail)?;
            } else if cx.store.sessions.live_holder(name)?.is_some()
                && !cx.store.inboxes.may_have_mail(name)
            {
                change_starts(cx, |starts| starts.forget(name))?;
            }
        }
        Ok(is_waiting)
    }

    fn start(
        &mut self,
        cx: &Context,
        name: &Name,
        command: &[String],
        mail: Vec<Id>,
    ) -> Result<bool> {
        let (live, now, settings) = (cx.store.sessions.live()?.len(), cx.now(), cx.settings());
        let attempt = Attempt { at: now, mail };
        let objection = change_starts(cx, |starts| {
            let objection = starts.objection(name, command, live, settings, now);
            objection
                .is_none()
                .then(|| starts.begin(name, command, attempt.clone()));
            objection
        })?;
        let why = match objection {
            None => {
                match launch::spawn(
                    &cx.files,
                    name,
                    command,
                    &cx.store.project.main,
                    Log::Command,
                ) {
                    Ok(child) => self
                        .earlier
                        .extend(self.running.insert(name.clone(), child)),
                    Err(error) => fail(cx, name, &attempt, &format!("{error:#}"))?,
                }
                return Ok(true);
            }
            Some(Objection::NotYet) => return Ok(true),
            Some(Objection::TooManyLive) => format!(
                "agents.most allows {}, so it waits for one to end",
                text::count(settings.agents_most as usize, "live session")
            ),
            Some(Objection::TooManyStarts) => format!(
                "agents.starts allows {} an hour, so it waits",
                text::count(settings.agents_starts as usize, "start")
            ),
            Some(Objection::GivenUp) => {
                format!("its start command has failed {MOST_FAILURES} times, and is no longer run")
            }
        };
        for id in &attempt.mail {
            if cx
                .db
                .messages()?
                .last_stall(id, name, Stall::Unstarted)?
                .is_none()
            {
                stalls::report_with(cx, name, id, Stall::Unstarted, Some(&why))?;
            }
        }
        Ok(objection != Some(Objection::GivenUp))
    }

    /// Returns whether there may be more to do for the name.
    fn follow(&mut self, cx: &Context, name: &Name, attempt: &Attempt) -> Result<bool> {
        // In this order: a short run may have taken its mail and ended.
        let status = self
            .running
            .get_mut(name)
            .map(Child::try_wait)
            .transpose()?
            .flatten();
        cx.refresh()?;
        let copies = cx
            .db
            .messages()?
            .messages(attempt.mail.clone())?
            .into_iter()
            .filter_map(|it| it.recipient(name).cloned());
        let copies: Vec<_> = copies.collect();
        let is_taken = copies.iter().any(|it| it.status >= Status::Delivered);
        if is_taken || copies.iter().all(|it| it.status != Status::Pending) {
            return change_starts(cx, |starts| starts.forget(name)).map(|()| true);
        }
        let (wait, now) = (cx.settings().agents_wait, cx.now());
        // `msg start` waits as long itself, and has more to say.
        let is_late = now.distance(attempt.at) > wait + Duration::from_secs(1);
        let what = match status {
            Some(status) if !status.success() => format!("it ended with {status}"),
            _ if is_late => format!("its mail was not taken in {}", text::span(wait)),
            _ => return Ok(true),
        };
        // It might yet bring an agent, beside that of the next start.
        if status.is_none() && cx.store.sessions.live_holder(name)?.is_none() {
            self.running
                .remove(name)
                .iter_mut()
                .for_each(platform::kill_group);
        }
        fail(
            cx,
            name,
            attempt,
            &launch::failure(&cx.files, name, Log::Command, &what),
        )
        .map(|()| true)
    }
}

/// The mail that is a reason to start the name.
fn reasons(cx: &Context, name: &Name) -> Result<Vec<Id>> {
    let (entries, mut found) = (cx.store.inboxes.entries(name)?, Vec::new());
    let is_elsewhere =
        !entries.is_empty() && presence::elsewhere(cx)?.iter().any(|(it, _)| it == name);
    for entry in entries.iter().filter(|it| it.by != Author::System) {
        let Some(message) = cx.store.inboxes.read(name, entry)? else {
            continue;
        };
        let is_left = is_elsewhere && !message.one && cx.now().since(message.sent_at) < ELSEWHERE;
        if found.len() < MOST_MAIL && !is_left && is_reason(cx, name, &message)? {
            found.push(message.id);
        }
    }
    Ok(found)
}

/// The senders and the person hear of the first failure for each message, and the person also of the last.
fn fail(cx: &Context, name: &Name, attempt: &Attempt, why: &str) -> Result<()> {
    let failures = change_starts(cx, |starts| starts.fail(name, cx.now()))?;
    for id in &attempt.mail {
        if failures == 1
            || cx
                .db
                .messages()?
                .last_stall(id, name, Stall::Unstarted)?
                .is_none()
        {
            stalls::report_with(cx, name, id, Stall::Unstarted, Some(why))?;
        }
    }
    if failures < MOST_FAILURES {
        return cx.refresh();
    }
    for task in held_here(cx)? {
        end_try(cx, &task, (name, Author::Agent), Return::Unstarted, None)?;
    }
    let text = format!(
        "{name} failed to start {MOST_FAILURES} times, so mail starts it no more until it has run or start.{name} is set again: {}",
        text::line(why, 300)
    );
    cx.store
        .alerts
        .raise(
            &format!("unstarted-{name}"),
            &Alert {
                text,
                message: None,
            },
        )
        .and_then(|()| cx.refresh())
}
