//! Asking for the worker.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context as _, Result};

use super::files::FileContext;
use super::full::Context;
use crate::programs;
use crate::store::{Backlog, Lock};
use crate::sync::trouble;

/// The first arguments that make `msg` the worker, or have it catch up for a hook. The project's folder follows.
pub const WORKER: &str = "--background";

pub const CATCH_UP: &str = "--catch-up";

/// Whether there is something to push, and it is time to try.
pub fn is_unpushed(cx: &Context) -> bool {
    // No command tries a remote that has hung, so the worker must.
    let has_hung = || {
        cx.settings().syncs_by_itself() && trouble::current(&cx.store).is_some_and(|it| it.is_slow)
    };
    (may_sync_now(&cx.files) || has_hung())
        && cx
            .db
            .pushed()
            .and_then(|it| it.is_behind(i64::MAX))
            .is_ok_and(|is| is)
}

pub fn has_work(cx: &FileContext) -> bool {
    cx.store.jobs.has_any()
        || cx
            .store
            .spool
            .backlog()
            .is_ok_and(|it| it != Backlog::Empty)
}

/// Whether the settings allow it, and it is not too soon after a failure.
pub fn may_sync_now(cx: &FileContext) -> bool {
    cx.settings().syncs_by_itself()
        && trouble::current(&cx.store).is_none_or(|trouble| trouble.is_due(cx.now()))
}

/// Has the worker, or its stand-in, see to whatever there is to do.
pub fn request_worker(cx: &Context) {
    if cx.env.is_our_binary {
        wake_worker(&cx.files);
    } else if let Some(stand_in) = cx.worker_stand_in {
        stand_in(cx);
    }
}

/// Has the worker look for work, and starts one if none runs.
pub fn wake_worker(cx: &FileContext) {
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
pub fn spawn(cx: &FileContext, role: &str) -> Result<Child> {
    spawn_program(cx, &programs::find("msg")?, role)
}

pub fn spawn_program(cx: &FileContext, program: &Path, role: &str) -> Result<Child> {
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
