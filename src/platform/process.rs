//! Naming a process so that a reused id is not mistaken for it.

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
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        Some(Self { pid, started: os::stat(pid)?.started, boot: boot_id().to_owned(), namespace: os::pid_namespace() })
    }

    /// `None` where it cannot be told, as from inside a sandbox.
    pub fn is_alive(&self) -> Option<bool> {
        if self.boot != boot_id() {
            return Some(false);
        }
        (self.namespace == os::pid_namespace())
            .then(|| os::stat(self.pid).is_some_and(|stat| stat.started == self.started))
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
