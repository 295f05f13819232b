//! What comes before and after every operation. Front ends wrap their calls in [`run`].
//!
//! Before an operation, the store is brought up to date. After it, what is quick is done at once,
//! and the worker is requested for the rest. What comes after never changes the operation's result.

use std::time::Duration;

use anyhow::Result;

use super::{jobs, tidy};
use crate::context::Context;
use crate::context::worker::{has_work_for_worker, is_push_due, request_worker, was_on_duty};
use crate::error::ErrorKind::Failed;
use crate::error::hint_for;
use crate::mail::scrub::scrub_if_requested;
use crate::share::links;
use crate::store::database::commit;
use crate::store::{Backlog, Job, Lock, access};
use crate::sync::pulled::{self, Pulls};
use crate::tasks::{advance, landing};
use crate::team::record::is_team_running;

/// Brings the store up to date, does the work, and sees to whatever that leaves to be done.
pub fn run<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if access::is_read_only(&cx.store) {
        return run_read_only(cx, work);
    }

    run_without_refresh(cx, || {
        cx.refresh()?;
        links::carry_quietly(cx);
        work()
    })
}

/// Does the work with no upkeep at all, since upkeep writes.
fn run_read_only<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if cx.store.spool.backlog()? == Backlog::Mail {
        cx.add_note("the store is read-only here, so the newest mail may be missing".to_owned());
    }

    match work() {
        // An error with a hint explains itself. Any other most likely comes from a write.
        Err(error) if hint_for(&error).is_none() => Err(Failed.error(
            format!("the store is read-only here: {error:#}"),
            "run this where it can be written to",
        )),
        result => result,
    }
}

/// As [`run`], for work that need not wait for another process's commit.
pub fn run_without_refresh<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if pulled::check_for_pulls(&cx.store) == Pulls::New {
        pulled::import_if_pulled(cx.sharing_unattended());
    }

    let result = work();
    finish(cx);
    result
}

/// For the end of an operation: does the quick steps that are due, and requests the worker if
/// anything is left.
pub fn finish(cx: &Context) {
    access::close_to_others(&cx.store);
    if cx.store.mirror.is_missing() && commit::refresh_within(&cx.db, Duration::ZERO).is_ok() {
        // From a sandbox `.agent-mail/` may be out of reach. A hook then has it made.
        let _ = jobs::restore_mirror(cx);
    }
    jobs::follow_git_hooks(cx);
    if cx.store.jobs.has(Job::Tasks)
        && let Err(error) = advance(cx)
    {
        cx.log_failure("tasks", &error);
    }
    links::carry_quietly(cx);

    if should_have_worker_look(cx) {
        let _ = cx.store.jobs.request(Job::Monitor);
    }
    if has_work_for_worker(&cx.files) || is_push_due(cx) {
        request_worker(cx);
    }
}

/// As [`finish`], for a process that may have outlived the store, and must not write it back.
pub fn finish_in_background(cx: &Context) {
    if cx.store.project.has_store() {
        finish(cx);
    }
}

/// Whether something that only the worker does may be waiting for it.
fn should_have_worker_look(cx: &Context) -> bool {
    // A command in a sandbox cannot reach the linked projects, and leaves them to the worker.
    if cx.env.sandboxed && cx.store.links.has_any() {
        return true;
    }
    if cx.store.locks.is_held(Lock::Worker) {
        return false;
    }

    // No worker runs, as after a restart of the machine.
    was_on_duty(&cx.files)
        || has_links_to_poll(cx)
        || has_work_to_check(cx)
        || has_agents_to_tend(cx)
}

/// A session needs a running worker to get mail from the links at all.
fn has_links_to_poll(cx: &Context) -> bool {
    let is_in_session = !cx.env.clients.is_empty();
    is_in_session && cx.store.links.has_any()
}

fn has_work_to_check(cx: &Context) -> bool {
    landing::is_on(&cx.files) && landing::is_owed(cx).unwrap_or(false)
}

/// Whether a team must be ended at its time, or a name with a start command has mail or may get
/// some by sync. A program that links the library does neither.
fn has_agents_to_tend(cx: &Context) -> bool {
    if !cx.env.is_our_binary {
        return false;
    }
    if is_team_running(&cx.files) {
        return true;
    }

    let settings = cx.settings();
    settings
        .start_commands()
        .keys()
        .any(|name| settings.syncs_by_itself() || cx.store.inboxes.may_have_mail(name))
}

/// Finishes what a killed sender left undone, and imports what a `git pull` brought.
pub fn catch_up(cx: &Context) {
    if let Err(error) = cx.refresh() {
        cx.log_failure("catch-up", &error);
    }
    pulled::import_if_pulled(cx.sharing_unattended());
}

/// `msg gc`: repacks and tidies whether or not that is due, after any requested scrub. Returns how
/// many old files it cleared from `.agent-mail/`.
pub fn collect_garbage(cx: &Context) -> Result<usize> {
    catch_up(cx);

    scrub_if_requested(cx)?;
    jobs::repack(cx)?;
    let cleared_files = tidy::tidy(cx)?;

    finish(cx);
    Ok(cleared_files)
}
