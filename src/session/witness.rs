//! Starting a client's witness, and running as one.
//!
//! A witness is a process that holds a lock for as long as a client's process lives, so that the
//! client's end shows even from where its process cannot be seen. `store/witnesses.rs` has the
//! locks. A witness sleeps, and costs no CPU until the client ends.

use std::fs::File;

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use crate::context::FileContext;
use crate::context::worker::request_worker_process;
use crate::env::Env;
use crate::platform::Process;
use crate::programs;
use crate::store::{Job, Lock, Project};

/// The first argument that makes `hook-prompt` a witness. The client's process id and the project's
/// folder follow.
pub const FLAG: &str = "--witness";

/// Starts a witness for the client's process, unless that process has one.
pub(super) fn start(cx: &FileContext, process: &Process) -> Result<()> {
    let witnesses = &cx.store.sessions.witnesses;

    // We take the lock and the witness inherits it, so that nobody sees the lock free before the
    // witness has started.
    let Some(lock) = witnesses.lock_for(process)? else {
        return Ok(());
    };

    if let Err(error) = spawn(cx, process, lock) {
        // A lock file that nobody holds would say that the client has ended.
        let _ = witnesses.forget(process);
        return Err(error).context("cannot start the witness");
    }
    Ok(())
}

/// Passes the lock to a new witness as its standard input. Our own copy of the lock is closed when
/// this function returns, whether or not the witness has started.
fn spawn(cx: &FileContext, process: &Process, lock: File) -> Result<()> {
    Command::new(programs::find("hook-prompt")?)
        .arg(FLAG)
        .arg(process.pid.to_string())
        .arg(&cx.store.project.main)
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}

/// Runs as the witness: sleeps until the client's process has ended, and then has the worker tell
/// whoever waits for that client's sessions.
pub fn watch(pid: u32, dir: &Path, env: Env) -> Result<()> {
    if let Some(process) = Process::find(pid) {
        process.wait_for_end();
    }

    let Some(project) = Project::find(dir, env.data_dir.as_deref()) else {
        return Ok(());
    };
    let cx = FileContext::new(project, env);

    // The worker runs for as long as a live session owes anything, so none has to be started.
    if cx.store.locks.is_held(Lock::Worker) {
        cx.store.jobs.request(Job::Monitor)?;
        request_worker_process(&cx);
    }
    Ok(())
}
