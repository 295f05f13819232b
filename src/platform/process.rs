//! Naming a process so that a reused id is not mistaken for it.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{boot_id, os};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
    boot: String,
    /// The PID namespace in which `pid` has its meaning.
    namespace: String,
}

/// What the kernel says of a running process.
pub(super) struct Stat {
    pub parent: u32,
    pub started: u64,
    pub name: String,
    pub is_stopped: bool,
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        Some(Self {
            pid,
            started: os::stat(pid)?.started,
            boot: boot_id().to_owned(),
            namespace: os::pid_namespace(),
        })
    }

    /// `None` where it cannot be told: from another PID namespace or kernel, or from a sandbox that hides it.
    pub fn is_alive(&self) -> Option<bool> {
        let is_in_view = !self.boot.is_empty()
            && self.boot == boot_id()
            && self.namespace == os::pid_namespace();
        match is_in_view.then(|| os::stat(self.pid))? {
            Some(stat) => Some(stat.started == self.started),
            None => (!os::is_hidden(self.pid)).then_some(false),
        }
    }

    /// By Ctrl-Z, or by a debugger.
    pub fn is_stopped(&self) -> bool {
        os::stat(self.pid).is_some_and(|stat| stat.is_stopped) && self.is_alive() == Some(true)
    }

    /// Text that no other process has had, and that is safe as a file name.
    pub fn key(&self) -> String {
        let place: String = [&self.boot, &self.namespace]
            .into_iter()
            .flat_map(|it| it.chars())
            .filter(char::is_ascii_alphanumeric)
            .collect();
        format!("{}-{}-{place}", self.pid, self.started)
    }

    /// Sleeps until the process has ended.
    pub fn wait_for_end(&self) {
        while self.is_alive() == Some(true) {
            if !os::wait_for_exit(self.pid) {
                std::thread::sleep(Duration::from_secs(2));
            }
        }
    }
}

/// The id and program name of our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = (u32, String)> {
    let mut next = std::os::unix::process::parent_id();
    std::iter::from_fn(move || {
        let stat = os::stat(next).filter(|_| next > 1)?;
        Some((std::mem::replace(&mut next, stat.parent), stat.name))
    })
    .take(32)
}

/// The process that has a file locked.
pub struct LockHolder {
    pub pid: u32,
    /// Its program and first argument. The rest may be a message.
    pub command: String,
    /// By Ctrl-Z, or by a debugger.
    pub is_stopped: bool,
}

/// `None` if the file is not locked, or if the system does not say by whom.
pub fn lock_holder(path: &Path) -> Option<LockHolder> {
    let pid = os::lock_holder(path)?;
    let (stat, first) = (
        os::stat(pid)?,
        os::command_line(pid).into_iter().nth(1).unwrap_or_default(),
    );
    Some(LockHolder {
        pid,
        command: format!("{} {first}", stat.name).trim_end().to_owned(),
        is_stopped: stat.is_stopped,
    })
}
