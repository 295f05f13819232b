//! Running another program, and stopping it when it takes too long.
//!
//! [`Process`] feeds a program its input and collects its output on threads of their own, so a full
//! pipe never blocks either side. A process that the program starts can keep a pipe open after the
//! program has exited, so the wait for the last output is limited too.
//!
//! [`run`] serves short helper programs. `git.rs` builds on [`Process`] directly.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::platform;

/// How much of a helper program's output [`run`] returns.
const MAX_HELPER_OUTPUT: usize = 4096;
/// How much of the end of stderr is kept.
const MAX_STDERR: usize = 64 << 10;
const CHUNK_SIZE: usize = 64 << 10;
const MAX_QUEUED_CHUNKS: usize = 16;

/// How often a program with a total time limit is checked for having exited.
const EXIT_POLL: Duration = Duration::from_millis(5);
/// The step in which silence is counted.
const SILENCE_TICK: Duration = Duration::from_millis(250);
/// How long a pipe may stay open after the program has exited.
const PIPE_GRACE: Duration = Duration::from_secs(1);
/// The same for the stdout of a program that is limited by silence. On a busy machine the program
/// can exit long before its last output has been read.
const STDOUT_GRACE: Duration = Duration::from_secs(10);

/// Gives the program `input`, and returns the start of what it prints. If the program runs past
/// `limit`, it is killed with every process that it started.
pub fn run(command: &mut Command, input: Vec<u8>, limit: Duration) -> Result<String> {
    platform::in_own_session(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let options = Options {
        time_limit: TimeLimit::Total(limit),
        max_stdout: MAX_HELPER_OUTPUT,
        on_stderr: None,
    };

    let process = Process::start(command, input, options).context("cannot start it")?;
    match process.wait()? {
        Outcome::Exited { status, stdout, .. } if status.success() => {
            Ok(String::from_utf8_lossy(&stdout).into_owned())
        }
        Outcome::Exited { status, .. } => bail!("it ended with {status}"),
        Outcome::Killed { .. } => bail!("it was stopped after {} s", limit.as_secs()),
    }
}

pub struct Options {
    pub time_limit: TimeLimit,
    /// Output beyond this many bytes is read and thrown away.
    pub max_stdout: usize,
    /// Receives stderr as it arrives.
    pub on_stderr: Option<fn(&str)>,
}

#[derive(Clone, Copy)]
pub enum TimeLimit {
    /// The program must exit within this time of its start.
    Total(Duration),
    /// The program may run for as long as it keeps printing, with pauses of up to this length.
    Silence(Duration),
}

pub enum Outcome {
    Exited {
        status: ExitStatus,
        stdout: Vec<u8>,
        stderr: Vec<u8>,
    },
    /// The program passed its time limit.
    Killed { pid: u32, silence: Duration },
}

/// A running program, and the output that it has printed so far.
pub struct Process {
    child: Child,
    options: Options,
    chunks: Receiver<Chunk>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    is_stdout_open: bool,
    started_at: Instant,
    /// When the exit was first seen. Only a total time limit needs this.
    exited_at: Option<Instant>,
    /// The time since the last output.
    silence: Duration,
    /// The time from the start to the last output on stderr, where programs report progress.
    progress_time: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Stdout,
    Stderr,
}

enum Chunk {
    Bytes(Stream, Vec<u8>),
    End(Stream),
}

/// What one wait for output found.
#[derive(Clone, Copy, PartialEq)]
enum Pipes {
    Active,
    Silent,
    Closed,
}

impl Process {
    /// Starts `command`, and serves each of its three streams that the caller has made a pipe.
    pub fn start(command: &mut Command, input: Vec<u8>, options: Options) -> io::Result<Self> {
        let mut child = command.spawn()?;
        let is_stdout_open = child.stdout.is_some();

        let (sender, chunks) = mpsc::sync_channel(MAX_QUEUED_CHUNKS);
        if let Some(mut stdin) = child.stdin.take() {
            thread::spawn(move || stdin.write_all(&input));
        }
        if let Some(stdout) = child.stdout.take() {
            let sender = sender.clone();
            thread::spawn(move || forward(stdout, Stream::Stdout, sender));
        }
        if let Some(stderr) = child.stderr.take() {
            thread::spawn(move || forward(stderr, Stream::Stderr, sender));
        }

        Ok(Self {
            child,
            options,
            chunks,
            stdout: Vec::new(),
            stderr: Vec::new(),
            is_stdout_open,
            started_at: Instant::now(),
            exited_at: None,
            silence: Duration::ZERO,
            progress_time: Duration::ZERO,
        })
    }

    /// Collects output until the program has finished, or kills the program at its time limit.
    pub fn wait(mut self) -> io::Result<Outcome> {
        loop {
            let status = match self.options.time_limit {
                TimeLimit::Total(_) => self.poll_for_exit()?,
                TimeLimit::Silence(_) => self.poll_for_end_of_output()?,
            };
            if let Some(status) = status {
                return Ok(Outcome::Exited {
                    status,
                    stdout: self.stdout,
                    stderr: self.stderr,
                });
            }

            if self.is_overdue() {
                platform::kill_group(&mut self.child);
                return Ok(Outcome::Killed {
                    pid: self.child.id(),
                    silence: self.silence,
                });
            }
        }
    }

    /// Returns the status once the program has exited, and no output is worth waiting for.
    fn poll_for_exit(&mut self) -> io::Result<Option<ExitStatus>> {
        let pipes = self.read_output(EXIT_POLL);
        let Some(status) = self.child.try_wait()? else {
            if pipes == Pipes::Closed {
                thread::sleep(EXIT_POLL);
            }
            return Ok(None);
        };

        let exited_at = self.exited_at.get_or_insert_with(Instant::now);
        let has_all_output = pipes == Pipes::Closed || self.stdout.len() == self.options.max_stdout;
        if has_all_output || !status.success() || exited_at.elapsed() >= PIPE_GRACE {
            return Ok(Some(status));
        }
        Ok(None)
    }

    /// Returns the status once the pipes have closed, or have fallen silent after the exit.
    fn poll_for_end_of_output(&mut self) -> io::Result<Option<ExitStatus>> {
        let grace = if self.is_stdout_open {
            STDOUT_GRACE
        } else {
            PIPE_GRACE
        };
        match self.read_output(SILENCE_TICK) {
            Pipes::Closed => self.child.wait().map(Some),
            // An ssh control master, for one, can outlive git and keep git's stderr open.
            Pipes::Silent if self.silence > grace => self.child.try_wait(),
            Pipes::Silent | Pipes::Active => Ok(None),
        }
    }

    fn is_overdue(&self) -> bool {
        match self.options.time_limit {
            TimeLimit::Total(limit) => {
                self.exited_at.is_none() && self.started_at.elapsed() >= limit
            }
            TimeLimit::Silence(limit) => is_hung(self.silence, self.progress_time, limit),
        }
    }

    fn read_output(&mut self, timeout: Duration) -> Pipes {
        match self.chunks.recv_timeout(timeout) {
            Ok(Chunk::Bytes(Stream::Stdout, bytes)) => self.append_stdout(&bytes),
            Ok(Chunk::Bytes(Stream::Stderr, bytes)) => self.append_stderr(&bytes),
            Ok(Chunk::End(Stream::Stdout)) => self.is_stdout_open = false,
            Ok(Chunk::End(Stream::Stderr)) => {}
            Err(RecvTimeoutError::Timeout) => {
                self.silence += timeout;
                return Pipes::Silent;
            }
            Err(RecvTimeoutError::Disconnected) => return Pipes::Closed,
        }
        Pipes::Active
    }

    fn append_stdout(&mut self, bytes: &[u8]) {
        self.stdout.extend_from_slice(bytes);
        self.stdout.truncate(self.options.max_stdout);
        self.silence = Duration::ZERO;
    }

    fn append_stderr(&mut self, bytes: &[u8]) {
        if let Some(on_stderr) = self.options.on_stderr {
            on_stderr(&String::from_utf8_lossy(bytes));
        }

        self.stderr.extend_from_slice(bytes);
        let excess = self.stderr.len().saturating_sub(MAX_STDERR);
        self.stderr.drain(..excess);

        self.silence = Duration::ZERO;
        self.progress_time = self.started_at.elapsed();
    }
}

/// Reads the pipe to its end even when nobody listens, so that a process which outlives the
/// program can go on writing.
fn forward(mut pipe: impl Read, stream: Stream, sender: SyncSender<Chunk>) {
    let mut buffer = vec![0; CHUNK_SIZE];
    while let Ok(length @ 1..) = pipe.read(&mut buffer) {
        let _ = sender.send(Chunk::Bytes(stream, buffer[..length].to_vec()));
    }
    let _ = sender.send(Chunk::End(stream));
}

/// A program may be silent for as long as it has shown progress, if that is longer than `limit`.
/// After a long transfer, git checks the new objects in silence, and more objects take longer.
fn is_hung(silence: Duration, progress_time: Duration, limit: Duration) -> bool {
    silence >= limit.max(progress_time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_script(script: &str, limit: Duration) -> Result<String> {
        let input = b"input".to_vec();
        run(Command::new("sh").args(["-c", script]), input, limit)
    }

    #[test]
    fn a_helper_gets_its_input_and_only_the_start_of_its_output_is_kept() {
        let output = run_script("cat; seq 100000", Duration::from_secs(60)).unwrap();
        assert!(output.starts_with("input1\n2\n"));
        assert_eq!(output.len(), MAX_HELPER_OUTPUT);
    }

    #[test]
    fn a_helper_that_closes_its_output_is_still_stopped_at_the_limit() {
        let error = run_script("exec sleep 60 >&-", Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.to_string(), "it was stopped after 0 s");
    }

    #[test]
    fn after_a_long_transfer_git_may_be_silent_for_longer() {
        let seconds = Duration::from_secs;
        let limit = seconds(3);
        assert!(!is_hung(seconds(2), seconds(0), limit));
        assert!(is_hung(seconds(3), seconds(0), limit));
        assert!(!is_hung(seconds(4), seconds(8), limit));
        assert!(is_hung(seconds(8), seconds(8), limit));
    }
}
