//! Carrying mail over all the links, with or without the network.
//!
//! Carrying itself only copies between two stores on this machine. The far store reaches its remote
//! through its own worker, or at once in [`sync`]. One link that fails never stops the others.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};

use super::carry::carry;
use crate::context::Context;
use crate::context::links::{list, open};
use crate::context::worker::{is_push_due, request_worker};
use crate::error::{ErrorKind, one_line};
use crate::model::Name;
use crate::share::exchange::{
    Urgency, slow_sync_failure, sync_mail_branch, sync_with_refused_mail,
};
use crate::share::poll::poll_project;
use crate::store::links::Link;
use crate::store::{Job, Lock, LockTimeout};
use crate::sync::refusal::refused_messages;
use crate::sync::{failure, gate};

/// Returns one line for each link that cannot be opened or used, or whose last sync failed, and for
/// each message that a link's host has refused.
pub fn failures(cx: &Context) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    for (name, link) in list(cx)? {
        match open(cx, &name, &link) {
            Ok(far) => {
                if let Err(refusal) = gate::check_link(cx.sharing(), far.sharing(), &name) {
                    failures.push(one_line(&refusal));
                }
                if let Some(failure) = failure::current(&far.store) {
                    failures.push(format!("the link {name} fails: {}", failure.why));
                }
                for message in refused_messages(&far.db)? {
                    failures.push(format!("the link {name}: {}", message.error()));
                }
            }
            Err(error) => failures.push(one_line(&error)),
        }
    }
    Ok(failures)
}

/// Carries what is due, and leaves the network to each far store's worker. It returns no error,
/// since a link must not stop the caller's own work.
pub fn carry_quietly(cx: &Context) {
    // From a sandbox the other projects are out of reach, so carrying is left to the worker.
    if cx.env.sandboxed {
        return;
    }
    for (name, link) in list(cx).unwrap_or_default() {
        // `msg doctor` and the next send report a project that has gone.
        if let Ok(far) = open(cx, &name, &link) {
            carry_one_quietly(cx, &far, &name, &link);
        }
    }
}

fn carry_one_quietly(cx: &Context, far: &Context, name: &Name, link: &Link) {
    // There is no need to wait long for another project's lock, since the next command or the
    // worker tries again.
    if cx.env.is_our_binary {
        far.set_timeout(Duration::ZERO);
    }

    match carry(cx, far, name, link) {
        Ok(()) => {}
        Err(error) if error.is::<LockTimeout>() => {
            cx.add_note(format!("the link {name} is held up: {}", one_line(&error)));
        }
        // The person has been alerted to a link that the gate has closed.
        Err(error) if ErrorKind::of(&error) == ErrorKind::Refused => {}
        Err(error) => cx.log_failure("link", &error),
    }

    if link.is_remote && !far.store.locks.is_held(Lock::Worker) && is_push_due(far) {
        request_worker(far);
    }
}

/// Has each linked project's worker look at its remote, and carries what has come so far. This is
/// for a command that waits, and for our own worker.
pub fn poll(cx: &Context) -> Result<()> {
    // From a sandbox the other projects are out of reach, so our own worker has to do it.
    if cx.env.sandboxed {
        if cx.store.links.has_any() {
            cx.store.jobs.request(Job::Monitor)?;
        }
        return Ok(());
    }

    let asks_remote = true;
    for (name, link) in list(cx)? {
        if let Ok(far) = open(cx, &name, &link)
            && let Err(error) = poll_project(&far, asks_remote)
        {
            cx.log_failure("link", &error);
        }
    }
    carry_quietly(cx);
    Ok(())
}

/// Syncs each wanted link both ways, through the network. It tries them all, and returns the first
/// error. Unless `user_asked`, a remote that is known to hang is left to its worker.
pub fn sync(cx: &Context, user_asked: bool, is_wanted: impl Fn(&Name) -> bool) -> Result<()> {
    let mut outcome = Ok(());
    for (name, link) in list(cx)? {
        if !is_wanted(&name) {
            continue;
        }
        let result = sync_one(cx, &name, &link, user_asked);
        if outcome.is_ok() {
            outcome = result;
        }
    }
    outcome
}

fn sync_one(cx: &Context, name: &Name, link: &Link, user_asked: bool) -> Result<()> {
    let far = open(cx, name, link)?;
    carry(cx, &far, name, link)?;

    if !user_asked && let Some(why) = slow_sync_failure(&far) {
        bail!("the link {name}: {why}");
    }
    if far.settings().pushes_mail_branch() {
        let synced = if user_asked {
            sync_with_refused_mail(&far)
        } else {
            sync_mail_branch(&far, far.sharing(), Urgency::Now)
        };
        synced.with_context(|| format!("the link {name}"))?;
    }
    for message in refused_messages(&far.db)? {
        cx.add_note(format!("the link {name}: {}", message.error()));
    }

    // This brings over what the sync has fetched.
    carry(cx, &far, name, link)
}
