//! Running a shell command, and ending all that it has started.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal};

use super::os;

pub const SHELL: &str = "/bin/sh";

/// A shell reports a death by a signal as this number plus the signal's.
const SIGNAL_STATUS: i32 = 128;

/// A process may start another between the search for it and its death.
const MAX_KILL_ROUNDS: usize = 20;

/// The exit status as a shell would report it.
pub fn shell_status(status: ExitStatus) -> i32 {
    match status.code() {
        Some(code) => code,
        None => SIGNAL_STATUS + status.signal().unwrap_or(0),
    }
}

/// Kills a process group. The caller must know that one of its members is still alive, since the id
/// could otherwise have gone to another group.
pub fn kill_process_group(group: u32) {
    if let Some(group) = Pid::from_raw(group.cast_signed()) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}

/// Kills every other process that was started with this value of an environment variable. It finds
/// none on a system where we do not search other processes.
pub fn kill_marked(variable: &str, value: &str) {
    for _ in 0..MAX_KILL_ROUNDS {
        let mut marked = os::our_processes();
        marked.retain(|pid| {
            *pid != std::process::id() && os::variable_of(*pid, variable).as_deref() == Some(value)
        });
        if marked.is_empty() {
            return;
        }

        for pid in marked {
            if let Some(pid) = Pid::from_raw(pid.cast_signed()) {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
            }
        }
    }
}
