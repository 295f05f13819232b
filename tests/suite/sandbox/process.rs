//! A command that is still running.
//!
//! Threads collect its output, so it never blocks on a full pipe, and a test can read what it has
//! printed so far. It leads a process group of its own, and dropping it early kills that group. A
//! process that leaves the group, as the worker does, lives on.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::output::Output;
use super::wait::TIMEOUT;

/// The pause between two checks for the command's end grows from the first of these to the second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub struct Running {
    command_line: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn start(mut command: Command, input: Option<Vec<u8>>) -> Self {
        if input.is_some() {
            command.stdin(Stdio::piped());
        }
        let mut child = match command.process_group(0).spawn() {
            Ok(child) => child,
            Err(error) => panic!("{command:?}: {error}"),
        };

        if let Some(mut stdin) = child.stdin.take()
            && let Some(input) = input
        {
            std::thread::spawn(move || stdin.write_all(&input));
        }

        Self {
            command_line: command_line(&command),
            stdout: Capture::start(child.stdout.take()),
            stderr: Capture::start(child.stderr.take()),
            child,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until the command has exited and its pipes have closed. A client waits for both too,
    /// so a background process that kept a pipe open would hang the client's turn.
    #[track_caller]
    pub fn finish(mut self) -> Output {
        let start = Instant::now();
        while self.is_running() || !self.stdout.is_closed() || !self.stderr.is_closed() {
            assert!(
                start.elapsed() < TIMEOUT * 3,
                "{} hangs: {}{}",
                self.command_line,
                self.stdout(),
                self.stderr()
            );
            let pause = start.elapsed() / 10;
            std::thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }

        Output {
            command: self.command_line.clone(),
            code: exit_code(self.child.wait().unwrap()),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            // SAFETY: the child is not reaped, so the group that it leads is still ours.
            unsafe { libc::kill(-(self.child.id() as i32), libc::SIGKILL) };
            let _ = self.child.wait();
        }
    }
}

fn command_line(command: &Command) -> String {
    let mut words = vec![command.get_program().to_string_lossy()];
    words.extend(command.get_args().map(|word| word.to_string_lossy()));
    words.join(" ")
}

/// The exit code as a shell reports it.
fn exit_code(status: ExitStatus) -> i32 {
    match status.code() {
        Some(code) => code,
        None => 128 + status.signal().unwrap(),
    }
}

/// The bytes that have come through a pipe so far.
pub(super) struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Capture {
    /// With no pipe, the capture is empty and closed.
    pub(super) fn start(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let mut reader = None;
        if let Some(pipe) = pipe {
            let sink = Arc::clone(&bytes);
            reader = Some(std::thread::spawn(move || copy_until_closed(pipe, &sink)));
        }
        Self { bytes, reader }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

/// An error counts as the end, because that is how a terminal reports that it has closed.
fn copy_until_closed(mut pipe: impl Read, sink: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length) = pipe.read(&mut buffer)
        && length > 0
    {
        sink.lock().unwrap().extend(&buffer[..length]);
    }
}
