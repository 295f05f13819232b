//! Looking at the store's files and its worker from outside. The methods that take a path or a lock
//! need a shell at the root of the main checkout.

use std::fs::File;
use std::path::PathBuf;

use super::shell::Shell;

/// A client sets this variable inside its own sandbox, where `msg` starts no worker.
pub const NO_WORKER_VARIABLE: &str = "SANDBOX_RUNTIME";

impl Shell {
    pub fn store_path(&self, path: &str) -> PathBuf {
        self.path(".git/agent-mail").join(path)
    }

    /// Whether some process holds the store's lock of this name.
    pub fn is_locked(&self, name: &str) -> bool {
        let path = self.store_path(&format!("local/locks/{name}"));
        File::open(path).is_ok_and(|lock| lock.try_lock().is_err())
    }

    pub fn has_worker(&self) -> bool {
        self.is_locked("background")
    }

    /// The same shell, where commands start no worker. So a command has done all its work when it
    /// exits, and nothing changes the store between two commands.
    pub fn without_worker(&self) -> Self {
        self.with_env(NO_WORKER_VARIABLE, "1")
    }
}
