//! `claude --bg`: sessions under a daemon, which outlives the command that started it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::Duration;

use super::Lab;
use super::process::run;
use super::wait::poll;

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
        run(self.lab.client("claude").envs(variables.iter().copied()).arg("--bg").args(args)).success();
    }

    /// They detach, so only the lab's home in their environment shows that they are ours.
    fn processes(&self) -> Vec<libc::pid_t> {
        let home = [b"HOME=", self.lab.home.as_os_str().as_bytes()].concat();
        let is_ours = |pid: &libc::pid_t| {
            fs::read(format!("/proc/{pid}/environ")).is_ok_and(|all| all.split(|byte| *byte == 0).any(|it| it == home))
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).collect()
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        let _ = self.lab.client("claude").args(["daemon", "stop", "--any"]).stdin(Stdio::null()).output();
        // Each session's terminal host lingers after that.
        poll(Duration::from_secs(10), || {
            let left = self.processes();
            for pid in &left {
                // SAFETY: `kill` touches no memory.
                unsafe { libc::kill(*pid, libc::SIGKILL) };
            }
            left.is_empty().then_some(())
        });
    }
}
