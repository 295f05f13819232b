//! Getting a new message on its way to other machines and to linked projects.
//!
//! The message is safely stored before this runs, so nothing here fails the send. Whatever goes
//! wrong becomes a note for the sender. In a session the push is left to the worker, so that the
//! agent does not wait for the network.

use anyhow::{Error, Result};

use super::exchange::slow_sync_failure;
use super::{links, moving};
use crate::context::Context;
use crate::error::{ErrorKind, one_line};
use crate::model::{Message, Name};
use crate::session::{Actor, presence};
use crate::store::Alert;
use crate::sync::branch::{self, Push};
use crate::sync::code::{Committed, commit_on_code_branch};
use crate::sync::failure;
use crate::sync::gate::Survey;

/// A message that is safely stored.
pub struct Sent {
    pub message: Message,
    /// Notes on what did not go as it should afterwards.
    pub notes: Vec<String>,
    /// A push was due, and the mail is not where teammates fetch it. The notes say why.
    pub push_failed: bool,
}

/// Commits the message on the code branch and pushes it, as far as the settings ask for that.
/// `push_now` is `--sync`: it pushes even in a session, and even to a remote that is known to hang.
pub fn publish(cx: &Context, actor: &Actor, message: Message, push_now: bool) -> Sent {
    let mut notes = Vec::new();
    let mut push_failed = false;

    if let Some(note) = commit_if_tracked(cx, actor) {
        notes.push(note);
    }

    if let Some(why) = push_if_due(cx, actor, push_now) {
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
fn push_if_due(cx: &Context, actor: &Actor, push_now: bool) -> Option<String> {
    let settings = cx.settings();
    let is_due = (push_now && settings.pushes_mail_branch())
        || (actor.session.is_none() && settings.syncs_by_itself());
    if !is_due {
        return None;
    }

    if !push_now && let Some(why) = slow_sync_failure(cx) {
        return Some(why);
    }
    match push(cx) {
        Ok(()) => None,
        Err(error) => Some(one_line(&error)),
    }
}

fn push(cx: &Context) -> Result<()> {
    let presence = presence::of_this_machine(&cx.files)?;
    branch::exchange(cx.sharing(), Push::IfBehind(&presence))?;

    let user_asked = false;
    moving::announce_remote_change(cx, cx.sharing(), user_asked)
}

/// Whether any recipient of the message is in the linked project.
fn is_addressed_to(message: &Message, link: &Name) -> bool {
    message
        .to
        .iter()
        .filter_map(Name::split)
        .any(|(_, project)| project == *link)
}
