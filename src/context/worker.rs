//! Requesting the worker, and telling whether it has anything to do.
//!
//! The worker is the store's one background process. A request wakes the worker if it runs, and
//! starts it if not. A request names no work: the worker finds that in the store. A request never
//! fails the caller, so a worker that cannot be started is only logged.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context as _, Result};

use super::files::FileContext;
use super::full::Context;
use crate::files::{self, Survive};
use crate::store::{Backlog, Lock};
use crate::sync::failure;
use crate::{env, programs};

/// The first argument that makes `msg` the worker. The project's folder follows.
pub const WORKER_FLAG: &str = "--background";

/// The first argument that has `msg` catch up for a hook. The project's folder follows.
pub const CATCH_UP_FLAG: &str = "--catch-up";

/// The first argument that has `msg` check and land what is queued. The project's folder follows.
pub const LAND_FLAG: &str = "--land";

/// Whether there is something to push, and it is time to try.
pub fn is_push_due(cx: &Context) -> bool {
    // After a slow failure no command tries the remote, so the worker must.
    let may_try = may_sync_now(&cx.files) || has_slow_sync_failure(&cx.files);
    may_try && has_unpushed_events(cx).unwrap_or(false)
}

fn has_slow_sync_failure(cx: &FileContext) -> bool {
    cx.settings().syncs_by_itself()
        && failure::current(&cx.store).is_some_and(|failure| failure.is_slow)
}

fn has_unpushed_events(cx: &Context) -> Result<bool> {
    cx.db.pushed()?.is_behind(i64::MAX)
}

/// Whether a job has been requested, or the spool has events to commit.
pub fn has_work_for_worker(cx: &FileContext) -> bool {
    if cx.store.jobs.has_any() {
        return true;
    }
    let backlog = cx.store.spool.backlog();
    backlog.is_ok_and(|backlog| backlog != Backlog::Empty)
}

/// This file exists while a worker has a reason to stay, and so outlasts a worker that is killed.
const ON_DUTY_FILE: &str = "on-duty";

/// Records whether the worker has a reason to stay.
pub fn record_duty(cx: &FileContext, is_on_duty: bool) -> Result<()> {
    let path = cx.store.local_file(ON_DUTY_FILE);
    if !is_on_duty {
        files::remove(&path)?;
    } else if !path.exists() {
        files::write(&path, b"", Survive::PowerCut)?;
    }
    Ok(())
}

/// Whether the last worker had a reason to stay at its last round.
pub fn was_on_duty(cx: &FileContext) -> bool {
    cx.store.local_file(ON_DUTY_FILE).exists()
}

/// Whether the worker was ended while it had something to watch, as by a restart of the machine.
pub fn is_worker_missing(cx: &FileContext) -> bool {
    was_on_duty(cx) && !cx.store.locks.is_held(Lock::Worker)
}

/// Whether the settings allow an automatic sync, and it is not too soon after a failure.
pub fn may_sync_now(cx: &FileContext) -> bool {
    cx.settings().syncs_by_itself()
        && failure::current(&cx.store).is_none_or(|failure| failure.is_due(cx.now()))
}

/// Has the worker, or its stand-in, do whatever there is to do.
pub fn request_worker(cx: &Context) {
    if cx.env.is_our_binary {
        request_worker_process(&cx.files);
    } else if let Some(stand_in) = cx.worker_stand_in {
        stand_in(cx);
    }
}

/// Has the worker look for work, and starts one if none runs. Only our own programs can do this.
pub fn request_worker_process(cx: &FileContext) {
    // A worker that we started in a sandbox would have no network, and would die with this command.
    if cx.env.sandboxed || cx.store.locks.is_held(Lock::Worker) {
        if cx.store.jobs.has_any() {
            cx.store.locks.alert_if_stopped(Lock::Worker);
        }
        cx.store.watchers.wake();
        return;
    }

    match spawn_msg(cx, WORKER_FLAG) {
        Ok(worker) => reap_later(worker),
        Err(error) => cx.log_failure("upkeep", &error),
    }
}

/// Remembers a worker, and reaps the earlier ones that have exited. A server or a long wait starts
/// many workers, which would otherwise stay as zombies.
fn reap_later(worker: Child) {
    static STARTED: Mutex<Vec<Child>> = Mutex::new(Vec::new());

    if let Ok(mut started) = STARTED.lock() {
        started.retain_mut(is_running);
        started.push(worker);
    }
}

fn is_running(child: &mut Child) -> bool {
    matches!(child.try_wait(), Ok(None))
}

/// Starts `msg` with one of the flags above, for work that may outlast this process.
pub fn spawn_msg(cx: &FileContext, flag: &str) -> Result<Child> {
    let msg = programs::find("msg")?;
    spawn_msg_at(cx, &msg, flag)
}

/// Starts a given copy of `msg` in the same way.
pub fn spawn_msg_at(cx: &FileContext, program: &Path, flag: &str) -> Result<Child> {
    // The folder is an argument. Setting the child's directory through `Command` would make a
    // static binary fork, which is slower.
    let mut command = Command::new(program);
    command
        .arg(flag)
        .arg(&cx.store.project.top)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());

    // A linked project's context has dropped our key, and its worker must not inherit that key.
    if cx.env.key.is_none() && env::variable("AGENT_MAIL_KEY").is_some() {
        command.env_remove("AGENT_MAIL_KEY");
    }

    command.spawn().context("cannot start the worker")
}
