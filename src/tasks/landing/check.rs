//! Running the person's check in our worktree.
//!
//! The check is a shell command with a time limit, and its output goes to a file. It leaves no
//! process behind: its process group is killed when it ends or when we die, and a process that has
//! left the group is found by a variable that it inherited.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result};

use super::branch::Branch;
use super::worktree::Worktree;
use crate::agents::environment;
use crate::context::Context;
use crate::env::{self, Variables};

use crate::platform::clock::Instant;
use crate::store::Lock;
use crate::{files, limits, platform, text};

/// The check and all that it starts have this variable, with the worktree as its value.
const MARKER: &str = "AGENT_MAIL_CHECK";

/// What the check's environment is recorded under. No agent can have this name.
const ENVIRONMENT_KEY: &str = "the check";

/// Runs its argument with no input. We hold the other end of its stdin, so the background job sees
/// that close when we die, and kills the process group.
const GUARD: &str = r#"exec 3<&0 </dev/null
{ read -r line <&3; kill -s KILL 0; } &
exec sh -c "$1" 3<&-"#;

/// How often a running check is looked at.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// How many lines from the end of the output are quoted.
const TAIL_LINES: usize = 40;

/// One run of a check.
pub struct CheckRun {
    /// `None` if the check was stopped.
    pub status: Option<i32>,
    pub duration: Duration,
    /// The file with all of its output, which the next check replaces.
    pub log: PathBuf,
}

impl CheckRun {
    pub fn has_passed(&self) -> bool {
        self.status == Some(0)
    }

    /// The last lines of the output, not yet escaped.
    pub fn output_tail(&self) -> Result<String> {
        let mut bytes = Vec::new();
        let max_bytes = limits::CHECK_TEXT * size_of::<char>();
        self.open_end(max_bytes as u64)?.read_to_end(&mut bytes)?;

        let output = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = output.trim_end().lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        Ok(text::tail(&tail, limits::CHECK_TEXT).to_owned())
    }

    /// The output, or its last `max_bytes` if it is longer.
    pub fn open_end(&self, max_bytes: u64) -> Result<impl Read + use<>> {
        let mut file = File::open(&self.log)?;
        let start = file.metadata()?.len().saturating_sub(max_bytes);
        file.seek(SeekFrom::Start(start))?;
        Ok(file.take(max_bytes))
    }
}

/// Runs a command once on the landing branch, to see whether it can serve as a check. If we made the
/// branch and it has only fallen behind the main checkout, the command runs on that checkout's HEAD,
/// and the branch catches up once it has passed.
pub fn try_check(cx: &Context, branch: &Branch, command: &str) -> Result<CheckRun> {
    cx.store.locks.with_lock(Lock::Landing, || {
        let tip = branch.next_start(cx)?;
        let worktree = Worktree::of(cx)?;
        end_leftovers(&worktree);
        worktree.check_out(cx, &tip)?;
        worktree.update_submodules()?;
        let trial = run(cx, &worktree, command, env::lasting_variables(), || true)?;
        if trial.has_passed() {
            branch.catch_up(cx, &tip)?;
        }
        Ok(trial)
    })
}

/// Makes this process's environment the check's. Whichever agent starts the background process has
/// one of its own, and after a reboot there may be next to none.
pub fn record_environment(cx: &Context) -> Result<()> {
    environment::record(&cx.files, ENVIRONMENT_KEY)
}

pub fn recorded_environment(cx: &Context) -> Result<Variables> {
    environment::load(&cx.files, ENVIRONMENT_KEY)
}

pub fn forget_environment(cx: &Context) -> Result<()> {
    environment::forget(&cx.files, ENVIRONMENT_KEY)
}

/// Kills whatever an earlier check has left running.
pub fn end_leftovers(worktree: &Worktree) {
    platform::kill_marked(MARKER, &worktree.top.to_string_lossy());
}

/// Runs the command until it ends, reaches its time limit, or `is_wanted` says that it is of no use.
pub fn run(
    cx: &Context,
    worktree: &Worktree,
    command: &str,
    variables: Variables,
    is_wanted: impl Fn() -> bool,
) -> Result<CheckRun> {
    let log = cx.store.local_file("landing/check.log");
    let mut shell = shell_for(
        worktree,
        command,
        variables,
        files::create_anew(&log, 0o600)?,
    )?;

    let started_at = Instant::now();
    let mut child = shell.spawn().context("cannot start the check")?;
    let group = child.id();
    let guard_pipe = child.stdin.take();
    let (sender, exit) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));

    let mut status = None;
    while status.is_none() && started_at.elapsed() < cx.settings().task_timeout && is_wanted() {
        if let Ok(exit_status) = exit.recv_timeout(POLL_INTERVAL) {
            status = Some(platform::shell_status(exit_status?));
        }
    }
    let duration = started_at.elapsed();

    // The guard keeps the group alive for as long as its pipe is open.
    platform::kill_process_group(group);
    drop(guard_pipe);
    end_leftovers(worktree);
    Ok(CheckRun {
        status,
        duration,
        log,
    })
}

fn shell_for(
    worktree: &Worktree,
    command: &str,
    variables: Variables,
    log: File,
) -> Result<Command> {
    let mut shell = Command::new(platform::SHELL);
    platform::in_own_session(&mut shell)
        .args(["-c", GUARD, "sh", command])
        .current_dir(&worktree.top)
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log);

    shell
        .env_clear()
        .envs(variables)
        .env_remove("AGENT_MAIL_KEY")
        .env(MARKER, &worktree.top)
        .env("PWD", &worktree.top)
        .env("NO_COLOR", "1");
    Ok(shell)
}
