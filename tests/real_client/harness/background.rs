//! `claude --bg`: sessions under a daemon, which outlives the command that started it.

use std::process::Stdio;

use super::Lab;
use super::process::run;

/// The daemon of the lab's home. Dropping this ends it and all its sessions.
pub struct Background<'lab> {
    lab: &'lab Lab,
}

impl Lab {
    pub fn background(&self) -> Background<'_> {
        Background { lab: self }
    }
}

impl Background<'_> {
    /// Runs `claude --bg ARGS` with these extra variables. The first call starts the daemon.
    #[track_caller]
    pub fn start(&self, variables: &[(&str, &str)], args: &[&str]) {
        let mut claude = self.lab.client("claude");
        claude
            .envs(variables.iter().copied())
            .arg("--bg")
            .args(args);
        run(&mut claude).success();
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        let _ = self
            .lab
            .client("claude")
            .args(["daemon", "stop", "--any"])
            .stdin(Stdio::null())
            .output();
        // Each session's terminal host lingers after that.
        self.lab.end_processes();
    }
}
