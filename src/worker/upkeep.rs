//! What comes before and after every operation. Front ends wrap their calls in [`run`].

use std::time::Duration;

use anyhow::Result;

use super::{jobs, tidy};
use crate::context::Context;
use crate::context::worker::{has_work, is_unpushed, request_worker};
use crate::error::FaultKind::Failed;
use crate::error::hint_for;
use crate::mail::scrub::scrub_if_asked;
use crate::model::Name;
use crate::share::links;
use crate::store::database::settle;
use crate::store::{Backlog, Job, Lock, access};
use crate::sync::pulled;
use crate::tasks::advance;

/// Brings the store up to date, does the work, and sees to whatever that leaves to be done.
pub fn run<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if access::is_read_only(&cx.store) {
        if cx.store.spool.backlog()? == Backlog::Mail {
            cx.remark("the store is read-only here, so the newest mail may be missing".to_owned());
        }
        return work().map_err(|error| match hint_for(&error) {
            Some(_) => error,
            None => Failed.error(
                format!("the store is read-only here: {error:#}"),
                "run this where it can be written to",
            ),
        });
    }
    run_unrefreshed(cx, || {
        cx.refresh()?;
        links::carry_quietly(cx);
        work()
    })
}

/// As [`run`], for work that need not wait for another process's commit.
pub fn run_unrefreshed<T>(cx: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if pulled::pulls(&cx.store) == pulled::Pulls::New {
        pulled::import_if_pulled(cx.sharing_unattended());
    }
    let done = work();
    finish(cx);
    done
}

/// For the end of an operation: hands over whatever it has left to do.
pub fn finish(cx: &Context) {
    if cx.store.mirror.is_missing() && settle::refresh_within(&cx.db, Duration::ZERO).is_ok() {
        // From a sandbox the folder may be out of reach. A hook then has it made.
        let _ = jobs::restore_mirror(cx);
    }
    jobs::follow_git_hooks(cx);
    if cx.store.jobs.has(Job::Tasks) {
        advance(cx).unwrap_or_else(|error| cx.log("tasks", &error));
    }
    links::carry_quietly(cx);
    // A sandbox leaves the links to the worker, which a session needs for them anyway.
    let needs_worker =
        || cx.env.sandboxed || !(cx.store.locks.is_held(Lock::Worker) || cx.env.clients.is_empty());
    if cx.store.links.has_any() && needs_worker() {
        let _ = cx.store.jobs.ask_for(Job::Monitor);
    }
    // Only the worker starts agents, and after a start of the machine there is none.
    let may_start =
        |name: &Name| cx.settings().syncs_by_itself() || cx.store.inboxes.may_have_mail(name);
    if cx.env.is_our_binary
        && !cx.store.locks.is_held(Lock::Worker)
        && cx.settings().start_commands().keys().any(may_start)
    {
        let _ = cx.store.jobs.ask_for(Job::Monitor);
    }
    if has_work(&cx.files) || is_unpushed(cx) {
        request_worker(cx);
    }
}

/// Finishes what a killed sender left undone, and takes in what a `git pull` brought.
pub fn catch_up(cx: &Context) {
    cx.refresh()
        .unwrap_or_else(|error| cx.log("catch-up", &error));
    pulled::import_if_pulled(cx.sharing_unattended());
}

/// Does every slow job, due or not. Returns how many old files it cleared from `.agent-mail/`.
pub fn collect_garbage(cx: &Context) -> Result<usize> {
    catch_up(cx);
    scrub_if_asked(cx)
        .and_then(|()| jobs::repack(cx))
        .and_then(|()| tidy::tidy(cx))
        .inspect(|_| finish(cx))
}
