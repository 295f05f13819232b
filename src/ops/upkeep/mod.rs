//! Jobs that no caller should wait for, and handing them to the worker.

mod jobs;
mod monitor;
mod notify;
mod starter;
mod tidy;
mod worker;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::{Context, Light, links, tasks};
use crate::model::Name;
use crate::programs;
use crate::store::database::settle;
use crate::store::{Backlog, Job, Lock};
use crate::sync::branch::{self, Push};
use crate::sync::{pulled, trouble};

pub use jobs::do_quick_jobs;
pub(super) use jobs::{Urgency, exchange, scrub_if_asked};
pub use worker::serve;

/// The first arguments that make `msg` the worker, or have it catch up for a hook. The project's folder follows.
pub const WORKER: &str = "--background";
pub const CATCH_UP: &str = "--catch-up";

/// For the end of an operation: hands over whatever it has left to do.
pub fn finish(cx: &Context) {
    if cx.store.mirror.is_missing() && settle::refresh_within(&cx.db, Duration::ZERO).is_ok() {
        // From a sandbox the folder may be out of reach. A hook then has it made.
        let _ = jobs::restore_mirror(cx);
    }
    jobs::follow_git_hooks(cx);
    if cx.store.jobs.has(Job::Tasks) {
        tasks::advance(cx).unwrap_or_else(|error| cx.log("tasks", &error));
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
    if has_work(cx) || is_unpushed(cx) {
        hand_over(cx);
    }
}

/// Whether there is something to push, and it is time to try.
pub(super) fn is_unpushed(cx: &Context) -> bool {
    // No command tries a remote that has hung, so the worker must.
    let has_hung = || {
        cx.settings().syncs_by_itself() && trouble::current(&cx.store).is_some_and(|it| it.is_slow)
    };
    (may_sync_now(cx) || has_hung())
        && cx
            .db
            .pushed()
            .and_then(|it| it.is_behind(i64::MAX))
            .is_ok_and(|is| is)
}

pub(super) fn has_work(cx: &Light) -> bool {
    cx.store.jobs.has_any()
        || cx
            .store
            .spool
            .backlog()
            .is_ok_and(|it| it != Backlog::Empty)
}

/// Whether the settings allow it, and it is not too soon after a failure.
fn may_sync_now(cx: &Light) -> bool {
    cx.settings().syncs_by_itself()
        && trouble::current(&cx.store).is_none_or(|trouble| trouble.is_due(cx.now()))
}

/// A program that links the library has no `msg` to start as the worker, and does the jobs itself.
pub(super) fn hand_over(cx: &Context) {
    let do_jobs = || {
        cx.store.jobs.take(Job::Monitor)?;
        do_quick_jobs(cx)?;
        let is_asked = cx.store.jobs.take(Job::Sync)?;
        if may_sync_now(cx) && (is_asked || cx.db.pushed()?.is_behind(i64::MAX)?) {
            jobs::sync_quietly(cx)?;
        } else if is_asked
            && trouble::current(&cx.store).is_some_and(|trouble| trouble.is_push_only)
        {
            // Its failure is noted, as above.
            let _ = branch::exchange(cx.sharing_unattended(), Push::Never);
        }
        jobs::do_slow_jobs(cx)
    };
    if cx.env.is_our_binary {
        wake_worker(cx)
    } else {
        do_jobs().unwrap_or_else(|error| cx.log("upkeep", &error))
    }
}

/// Has the worker look for work, and starts one if none runs.
pub(super) fn wake_worker(cx: &Light) {
    /// A server or a long wait starts many workers, and must not collect zombies.
    static STARTED: Mutex<Vec<Child>> = Mutex::new(Vec::new());
    // A worker that we started in a sandbox would have no network, and would die with this command.
    if cx.env.sandboxed || cx.store.locks.is_held(Lock::Worker) {
        if cx.store.jobs.has_any() {
            cx.store.locks.alert_if_stopped(Lock::Worker);
        }
        return cx.store.watchers.wake();
    }
    match (spawn(cx, WORKER), STARTED.lock()) {
        (Ok(child), Ok(mut started)) => {
            started.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
            started.push(child);
        }
        (spawned, _) => spawned
            .err()
            .iter()
            .for_each(|error| cx.log("upkeep", error)),
    }
}

/// Starts `msg` for work that may outlast us.
pub(super) fn spawn(cx: &Light, role: &str) -> Result<Child> {
    spawn_program(cx, &programs::find("msg")?, role)
}

fn spawn_program(cx: &Light, program: &Path, role: &str) -> Result<Child> {
    let mut command = Command::new(program);
    // The directory is an argument: given to `Command`, it makes a static binary fork, which is slower.
    command
        .arg(role)
        .arg(&cx.store.project.top)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // A linked project's worker must not sign with our key.
    if cx.env.key.is_none() && crate::env::variable("AGENT_MAIL_KEY").is_some() {
        command.env_remove("AGENT_MAIL_KEY");
    }
    command.spawn().context("cannot start the worker")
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
