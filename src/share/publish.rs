//! Getting a new message on its way to other machines and to linked projects.
//!
//! The message is safely stored before this runs, so nothing here fails the send. Whatever goes
//! wrong becomes a note for the sender. In a session the push is left to the worker, so that the
//! agent does not wait for the network. But a headless run may take the worker with it when it
//! ends, as in a container, so there the send waits for the push. Its mail to agents on this machine
//! is the exception, which the worker pushes when the run ends, if not before.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail};

use super::exchange::slow_sync_failure;
use super::{links, moving, refusals};
use crate::context::Context;
use crate::context::worker::request_worker;
use crate::error::{ErrorKind, one_line};
use crate::model::{Message, Mode, Name};
use crate::session::{Actor, presence};
use crate::store::{Alert, Lock};
use crate::sync::branch::{self, Push};
use crate::sync::code::{Committed, commit_on_code_branch};
use crate::sync::gate::Survey;
use crate::sync::{failure, pace};

/// How often a send looks whether the worker has pushed its message.
const WORKER_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// A message that is safely stored.
pub struct Sent {
    pub message: Message,
    /// Notes on what did not go as it should afterwards.
    pub notes: Vec<String>,
    /// A push was due, and the mail is not where teammates fetch it. The notes say why.
    pub push_failed: bool,
    /// The draft's key had been used for `message`, so nothing new was sent.
    pub is_duplicate: bool,
}

/// Commits the message on the code branch and pushes it, as far as the settings ask for that.
/// `push_now` is `--sync`: it pushes even in a session, and even to a remote that is known to hang.
pub fn publish(cx: &Context, actor: &Actor, message: Message, push_now: bool) -> Sent {
    let mut notes = Vec::new();
    let mut push_failed = false;

    if let Some(note) = commit_if_tracked(cx, actor) {
        notes.push(note);
    }

    if let Some(why) = push_if_due(cx, actor, &message, push_now) {
        if actor.is_command {
            // The note says the same as the alert would.
            let _ = cx.store.alerts.withdraw(failure::ALERT);
        }
        notes.push(format!("not yet pushed: {why}"));
        push_failed = true;
    }

    let may_wait_for_network = push_now || actor.session.is_none();
    if may_wait_for_network
        && let Err(error) = links::sync(cx, push_now, |link| is_addressed_to(&message, link))
    {
        notes.push(format!("not yet pushed: {}", one_line(&error)));
        push_failed = true;
    }

    if let Ok(Some(moved_error)) = moving::remote_moved_error(cx) {
        notes.push(one_line(&moved_error));
        push_failed |= push_now;
    }

    Sent {
        message,
        notes,
        push_failed,
        is_duplicate: false,
    }
}

/// Commits on the code branch if the settings ask for that. Returns a note if the message is to
/// travel by that branch and is not on it yet.
fn commit_if_tracked(cx: &Context, actor: &Actor) -> Option<String> {
    let settings = cx.settings();
    if !settings.sync_track {
        if settings.is_shared() && !settings.sync_push {
            return Some("other machines get this after `msg commit` and `git push`".to_owned());
        }
        return None;
    }

    let survey = if actor.session.is_some() {
        Survey::Daily
    } else {
        Survey::Now
    };
    let remedy = "the next send or `msg commit` commits it";
    match commit_on_code_branch(cx.sharing(), survey) {
        Ok(Committed::Waiting(why)) => {
            Some(format!("not on the code branch yet, since {why}; {remedy}"))
        }
        Ok(_) => None,
        Err(error) if ErrorKind::of(&error) == ErrorKind::Refused => {
            Some(alert_to_refused_commit(cx, actor, &error))
        }
        Err(error) => Some(format!("not on the code branch yet: {error:#}; {remedy}")),
    }
}

/// Returns the note for the sender. Only the person can lift the refusal, so they hear of it too.
fn alert_to_refused_commit(cx: &Context, actor: &Actor, error: &Error) -> String {
    let text = format!("mail is kept here, but not committed: {}", one_line(error));
    if actor.session.is_some() {
        let alert = Alert {
            text: text.clone(),
            message: None,
        };
        let _ = cx.store.alerts.raise("code-branch", &alert);
    }
    text
}

/// Pushes the mail branch, if that is the sender's job. Returns why a push that was due has failed.
fn push_if_due(cx: &Context, actor: &Actor, message: &Message, push_now: bool) -> Option<String> {
    let settings = cx.settings();
    let is_due = (push_now && settings.pushes_mail_branch())
        || (settings.syncs_by_itself() && !can_leave_to_worker(cx, actor, message));
    if !is_due {
        return None;
    }

    if !push_now && let Some(why) = slow_sync_failure(cx) {
        return Some(why);
    }
    let pushed = if cx.env.sandboxed && actor.session.is_some() && !push_now {
        push_through_worker(cx, message)
    } else {
        push(cx, message)
    };
    pushed.err().map(|error| one_line(&error))
}

/// Whether the recipients get the message even if the worker never pushes it, or the worker is
/// expected to outlive the sender.
fn can_leave_to_worker(cx: &Context, actor: &Actor, message: &Message) -> bool {
    if let Some(session) = &actor.session {
        if session.mode == Mode::Attended {
            return true;
        }
    } else if !cx.store.locks.is_held(Lock::Worker) {
        return false;
    }
    message.to.iter().all(|name| is_read_here(cx, name))
}

/// Whether a session on this machine has the name, or will be started for it.
fn is_read_here(cx: &Context, name: &Name) -> bool {
    let is_live = matches!(cx.store.sessions.live_holder(name), Ok(Some(_)));
    is_live || cx.settings().start_commands().contains_key(name)
}

fn push(cx: &Context, message: &Message) -> Result<()> {
    let presence = presence::of_this_machine(&cx.files)?;
    branch::exchange(cx.sharing(), Push::IfBehind(&presence))?;
    refusals::tell_senders(cx)?;

    let user_asked = false;
    moving::announce_remote_change(cx, cx.sharing(), user_asked)?;
    refusals::ensure_not_refused(cx, &message.id)
}

/// A sandbox has no network, so this has the worker push, and waits until it has.
fn push_through_worker(cx: &Context, message: &Message) -> Result<()> {
    pace::hurry(&cx.db)?;
    request_worker(cx);

    let started_at = Instant::now();
    while cx.db.pushed()?.is_unpushed(&message.id)? {
        if let Some(failure) = failure::current(&cx.store) {
            bail!("{}", failure.why);
        }
        let has_worker = cx.store.locks.is_held(Lock::Worker);
        if !has_worker || started_at.elapsed() > cx.settings().sync_timeout {
            bail!("it is kept, and the background process will push it");
        }
        thread::sleep(WORKER_POLL_INTERVAL);
    }
    refusals::ensure_not_refused(cx, &message.id)
}

/// Whether any recipient of the message is in the linked project.
fn is_addressed_to(message: &Message, link: &Name) -> bool {
    message
        .to
        .iter()
        .filter_map(Name::split)
        .any(|(_, project)| project == *link)
}
