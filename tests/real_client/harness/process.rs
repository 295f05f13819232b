//! Child processes that cannot hang a test or outlive it.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::wait::{PATIENCE, poll};

/// What a command left behind.
#[derive(Debug)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }
}

/// Runs `command` to its end, with nothing on its standard input.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Running::start(command.stdin(Stdio::null())).finish()
}

/// A child in a process group of its own, which is killed if it is dropped unfinished.
///
/// Output goes to files: a pipe would stay open for as long as any background
/// process that a hook left behind.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let child = command
            .process_group(0)
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn write_line(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().expect("stdin is a pipe");
        writeln!(stdin, "{line}").unwrap();
    }

    pub fn stdout_so_far(&self) -> String {
        contents(&self.stdout)
    }

    /// Closes the child's input and waits for it to exit.
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Finished {
        drop(self.child.stdin.take());
        let status = poll(limit, || self.child.try_wait().unwrap());
        let stdout = contents(&self.stdout);
        let stderr = contents(&self.stderr);
        let Some(status) = status else {
            panic!("the command did not exit\n{stdout}\n{stderr}");
        };
        Finished {
            code: status.code(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Once the child is reaped, its id may belong to a stranger.
        if let Ok(None) = self.child.try_wait() {
            kill_group(self.pid());
            let _ = self.child.wait();
        }
    }
}

/// Kills the process group led by `leader`, a live process that the harness started.
pub(super) fn kill_group(leader: u32) {
    // SAFETY: `killpg` touches no memory.
    unsafe { libc::killpg(leader.cast_signed(), libc::SIGKILL) };
}

/// A zombie counts as dead: in a container, nobody may ever reap it.
pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/status"))
        .is_ok_and(|status| !status.contains("State:\tZ"))
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
