//! Telling whoever waits on a name that has died or is stuck.
//!
//! A machine watches the open requests to the names that are on it. Nobody is told of an agent that
//! will go on by itself. A request that simply has no answer is the reconciler's to report.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use crate::agents::autostart::{is_recovering, startable, will_come_back};
use crate::agents::stop;
use crate::context::Context;
use crate::files::Survive;
use crate::inbox::{self, stalls};
use crate::model::{Author, EventKind, Id, Name, NameRecord, OpenCopy, Stall, Time};
use crate::rules::presence::is_elsewhere;
use crate::rules::reconcile::Startable;
use crate::session::presence;
use crate::tasks::last_words;

/// A request that stalled this long ago, while no worker ran, is not worth reporting.
const MAX_STALL_AGE: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct RequestWatcher {
    /// The open requests whose recipient was live at the last run, whether or not it has seen them.
    with_live_session: HashSet<(Id, Name)>,
}

/// What is known here of a name that has open requests.
struct Recipient {
    is_live: bool,
    stall: Option<Stall>,
    last_hook_at: Option<Time>,
    start: Startable,
    /// Whether the agent will go on with what it has been shown, with nobody's help.
    will_go_on: bool,
}

impl RequestWatcher {
    /// Reports the requests that have stalled. Returns whether there is more to watch.
    pub fn run(&mut self, cx: &Context) -> Result<bool> {
        let open_copies = cx.db.messages()?.open_copies()?;
        let had_live_session = std::mem::take(&mut self.with_live_session);

        for copies in open_copies.chunk_by(|left, right| left.name == right.name) {
            let name = &copies[0].name;

            let Some(recipient) = find_recipient(cx, name)? else {
                continue;
            };
            if recipient.stall == Some(Stall::Gone) && !recipient.will_go_on {
                last_words::send_to_requesters(cx, name)?;
            }

            let mut stalled = Vec::new();
            for copy in copies {
                let key = (copy.id.clone(), name.clone());
                let was_watched = had_live_session.contains(&key);
                if has_stalled(cx, copy, &recipient, was_watched)
                    && !is_known_stop(cx, copy, &recipient)?
                {
                    stalled.push(copy.id.clone());
                }
                if recipient.is_live && copy.is_resumed && !was_watched {
                    restart_reminders(cx, copy)?;
                }
                if recipient.is_live {
                    self.with_live_session.insert(key);
                }
            }

            report_stall_or_its_end(cx, name, &recipient, &stalled)?;
        }
        Ok(!self.with_live_session.is_empty())
    }
}

/// Returns `None` for a name that is not this machine's to watch: a person, or an agent in another
/// project or on another machine.
fn find_recipient(cx: &Context, name: &Name) -> Result<Option<Recipient>> {
    let sessions = &cx.store.sessions;
    let record = cx.db.names()?.record(name)?;
    let holder = sessions.holder(name)?;
    let session = holder.as_ref().filter(|session| session.name == *name);

    let last_hook = session.and_then(|session| sessions.activity(&session.id));
    let stall = session.and_then(|session| presence::stall_reason(&cx.files, session));
    let is_live = session.is_some() && stall != Some(Stall::Gone);

    let is_person = name.is_human() || record.as_ref().is_some_and(NameRecord::is_person);
    if !is_live && (is_person || name.is_linked() || is_elsewhere(record.as_ref(), last_hook)) {
        return Ok(None);
    }

    let will_go_on = match stall {
        Some(Stall::Gone) => will_come_back(cx, name)?,
        Some(Stall::Failed) => is_recovering(cx, name)?,
        _ => false,
    };
    Ok(Some(Recipient {
        is_live,
        stall,
        last_hook_at: last_hook.map(|(_, seen)| seen),
        start: startable(cx, name)?,
        will_go_on,
    }))
}

/// Whether the request was here at the session's last hook call, and that call is recent. This
/// covers a session that ended while no worker watched it.
fn came_before_last_hook(cx: &Context, copy: &OpenCopy, recipient: &Recipient) -> bool {
    let Some(last_hook_at) = recipient.last_hook_at else {
        return false;
    };

    // A request from another machine may have arrived long after it was sent.
    let may_have_come_later = copy.is_pending && copy.is_remote;
    copy.sent_at <= last_hook_at
        && cx.now().since(last_hook_at) < MAX_STALL_AGE
        && !may_have_come_later
}

/// `was_watched` says whether the request was open, and its session live, at the last run.
fn has_stalled(cx: &Context, copy: &OpenCopy, recipient: &Recipient, was_watched: bool) -> bool {
    if recipient.will_go_on {
        return false;
    }
    if recipient.stall != Some(Stall::Gone) {
        return recipient.stall.is_some();
    }

    // A sender whose request came after the session's end was told so when it sent.
    let session_had_it = was_watched || came_before_last_hook(cx, copy, recipient);
    let will_start_again = copy.is_pending && recipient.start == Startable::Yes;
    session_had_it && !will_start_again
}

/// Whether the recipient was stopped, and the task's owner is the person or was stopped with it.
fn is_known_stop(cx: &Context, copy: &OpenCopy, recipient: &Recipient) -> Result<bool> {
    if recipient.is_live || !matches!(recipient.start, Startable::StoppedAt(_)) {
        return Ok(false);
    }
    let Some(task) = cx.db.tasks()?.get(&copy.id)? else {
        return Ok(false);
    };
    Ok(cx.db.names()?.is_person_here(&task.owner)?
        || stop::stopped(&cx.files, &task.owner)?.is_some())
}

fn report_stall_or_its_end(
    cx: &Context,
    name: &Name,
    recipient: &Recipient,
    stalled: &[Id],
) -> Result<()> {
    match recipient.stall {
        Some(Stall::Gone) => {
            stalls::report_unless_told_since(cx, name, stalled, Stall::Gone, recipient.last_hook_at)
        }
        Some(stall) => stalls::report(cx, name, stalled, stall),
        None if recipient.is_live => end_reported_stall(cx, name),
        None => Ok(()),
    }
}

/// A session that gets going again records nothing by that. Any event of its name ends a reported
/// stall on every machine, and withdraws the notice, so the name joins once more.
fn end_reported_stall(cx: &Context, name: &Name) -> Result<()> {
    if cx.db.tasks()?.is_reported_stalled(name)?
        && let Some(record) = cx.db.names()?.record(name)?
        && let Some(joined) = record.joined
    {
        let event = EventKind::Joined(joined);
        cx.spool_event(name, Author::Agent, event, Survive::Kill)?;
    }
    Ok(())
}

/// A task that is open again is not delivered again, so nothing else starts its reminders.
fn restart_reminders(cx: &Context, copy: &OpenCopy) -> Result<()> {
    let Some(request) = cx.db.messages()?.as_sent(&copy.id, None)? else {
        return Ok(());
    };
    inbox::open(cx, &copy.name, |mut inbox| {
        inbox.state.owed.start(&request, cx.now());
        inbox.close(Author::Agent)
    })
}
