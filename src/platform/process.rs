//! Identifying other processes: a stored process, our ancestors, and the holder of a lock.
//!
//! The kernel reuses process ids, so a [`Process`] also records its start time, the machine's boot
//! and its PID namespace. From another boot or namespace, nothing can be said about the process.

use std::path::Path;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use super::os;
use super::system::boot_id;

/// How often we check on a process whose exit the kernel cannot report.
const EXIT_POLL_INTERVAL: Duration = Duration::from_secs(2);

const MAX_ANCESTORS: usize = 32;

/// The id of the system's first process.
const INIT_PID: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// When the process started, in the system's own units.
    pub started: u64,
    boot: String,
    /// The PID namespace in which `pid` has its meaning.
    namespace: String,
}

impl Process {
    /// Returns the running process that has this id.
    pub fn find(pid: u32) -> Option<Self> {
        Some(Self {
            pid,
            started: os::stat(pid)?.started,
            boot: boot_id().to_owned(),
            namespace: os::pid_namespace(),
        })
    }

    /// Returns `None` where we cannot tell: from another PID namespace or kernel, or from a sandbox
    /// that hides the process.
    pub fn is_alive(&self) -> Option<bool> {
        let is_same_boot = !self.boot.is_empty() && self.boot == boot_id();
        if !is_same_boot || self.namespace != os::pid_namespace() {
            return None;
        }

        match os::stat(self.pid) {
            Some(stat) => Some(stat.started == self.started),
            None if os::is_hidden(self.pid) => None,
            None => Some(false),
        }
    }

    /// Whether Ctrl-Z or a debugger has stopped the process.
    pub fn is_stopped(&self) -> bool {
        os::stat(self.pid).is_some_and(|stat| stat.is_stopped) && self.is_alive() == Some(true)
    }

    /// Returns text that no other process has had, and that is safe as a file name.
    pub fn key(&self) -> String {
        let mut scope = format!("{}{}", self.boot, self.namespace);
        scope.retain(|character| character.is_ascii_alphanumeric());
        format!("{}-{}-{scope}", self.pid, self.started)
    }

    /// Asks the process to end, and with it the process group that it leads.
    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    /// Kills the process, and with it the process group that it leads.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Does nothing unless the process is known to be alive, since its id may be a stranger's.
    fn signal(&self, signal: Signal) {
        if self.is_alive() == Some(true)
            && let Some(pid) = Pid::from_raw(self.pid.cast_signed())
            && rustix::process::kill_process_group(pid, signal).is_err()
        {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    /// The process group that the process leads, if it is known to be alive and leads one.
    pub fn led_group(&self) -> Option<ProcessGroup> {
        let id = Pid::from_raw(self.pid.cast_signed())?;
        if self.is_alive() != Some(true) || rustix::process::getpgid(Some(id)) != Ok(id) {
            return None;
        }
        Some(ProcessGroup {
            id,
            leader: self.clone(),
        })
    }

    /// Sleeps for as long as the process is known to be alive.
    pub fn wait_for_end(&self) {
        while self.is_alive() == Some(true) {
            if !os::wait_for_exit(self.pid) {
                std::thread::sleep(EXIT_POLL_INTERVAL);
            }
        }
    }
}

/// A process group, which can still be signalled after its leader has ended. The kernel gives its id
/// to no other process while it has a member. It may do so afterwards, so keep this only briefly.
pub struct ProcessGroup {
    id: Pid,
    leader: Process,
}

impl ProcessGroup {
    pub fn is_empty(&self) -> bool {
        let is_id_reused = Process::find(self.leader.pid).is_some_and(|found| found != self.leader);
        is_id_reused || rustix::process::test_kill_process_group(self.id).is_err()
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        if !self.is_empty() {
            let _ = rustix::process::kill_process_group(self.id, signal);
        }
    }
}

/// A process from which ours descends.
pub struct Ancestor {
    pub pid: u32,
    /// The name of the process's program.
    pub name: String,
}

/// Returns our parent, its parent, and so on, without the system's first process. Each ancestor is
/// looked up only when the caller asks for it.
pub fn ancestors() -> impl Iterator<Item = Ancestor> {
    let mut next_pid = std::os::unix::process::parent_id();
    let ancestors = std::iter::from_fn(move || {
        let pid = next_pid;
        if pid <= INIT_PID {
            return None;
        }

        let stat = os::stat(pid)?;
        next_pid = stat.parent;
        Some(Ancestor {
            pid,
            name: stat.name,
        })
    });
    ancestors.take(MAX_ANCESTORS)
}

/// The process that has a file locked.
pub struct LockHolder {
    pub pid: u32,
    /// The program and its first argument. Later arguments are left out, as they may be a message.
    pub command: String,
    /// Whether Ctrl-Z or a debugger has stopped the process.
    pub is_stopped: bool,
}

/// Returns `None` if the file is not locked, or if the system does not say by whom.
pub fn lock_holder(path: &Path) -> Option<LockHolder> {
    let pid = os::lock_holder(path)?;
    let stat = os::stat(pid)?;

    let first_argument = os::command_line(pid).into_iter().nth(1).unwrap_or_default();
    let command = format!("{} {first_argument}", stat.name);
    Some(LockHolder {
        pid,
        command: command.trim_end().to_owned(),
        is_stopped: stat.is_stopped,
    })
}
