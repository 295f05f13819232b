//! Starting and being a client's witness. See `store/witnesses.rs`.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};

use crate::context::FileContext;
use crate::context::worker::wake_worker;
use crate::env::Env;
use crate::platform::Process;
use crate::programs;
use crate::store::{Job, Lock, Project};

/// The first argument that makes `hook-prompt` a witness. The client's process id and the project's folder follow.
pub const FLAG: &str = "--witness";

/// Does nothing if the process has a witness.
pub fn start(cx: &FileContext, process: &Process) -> Result<()> {
    // The lock is taken here and inherited, so that nobody sees it free before the witness has started.
    let Some(lock) = cx.store.sessions.witnesses.lock_for(process)? else {
        return Ok(());
    };
    let mut command = Command::new(programs::find("hook-prompt")?);
    command
        .arg(FLAG)
        .arg(process.pid.to_string())
        .arg(&cx.store.project.main);
    let started = command
        .stdin(lock)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    drop(command);
    // A lock file that nobody holds would say that the client has ended.
    started
        .map(drop)
        .inspect_err(|_| drop(cx.store.sessions.witnesses.forget(process)))
        .context("cannot start the witness")
}

/// Sleeps until the process has ended. Then it has the worker tell those who wait on its sessions.
pub fn watch(pid: u32, dir: &Path, env: Env) -> Result<()> {
    Process::find(pid).inspect(|process| process.wait_for_end());
    let Some(cx) =
        Project::find(dir, env.data_dir.as_deref()).map(|project| FileContext::of(project, env))
    else {
        return Ok(());
    };
    // A worker runs for as long as a live session owes anything.
    if cx.store.locks.is_held(Lock::Worker) {
        cx.store.jobs.ask_for(Job::Monitor)?;
        wake_worker(&cx);
    }
    Ok(())
}
