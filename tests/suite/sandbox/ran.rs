//! A process under test, and how it ended.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::PATIENCE;

#[derive(Debug)]
pub struct Ran {
    pub command: String,
    /// 128 and the signal's number, if it was killed.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    /// Asserts that stderr holds the text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "stderr lacks {text:?}: {self:#?}"
        );
        self
    }

    /// Asserts that stdout holds the text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "stdout lacks {text:?}: {self:#?}"
        );
        self
    }

    /// Asserts that it failed with this cause, and a next step.
    #[track_caller]
    pub fn fails(self, cause: &str) -> Self {
        self.exits(1).says(cause).says("hint: ")
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// What has come through a pipe so far.
pub(super) struct Tap {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Tap {
    pub(super) fn on(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = pipe.map(|mut pipe| {
            std::thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                    sink.lock().unwrap().extend(&buffer[..length]);
                }
            })
        });
        Self { bytes, reader }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.reader.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

pub struct Running {
    command: String,
    child: Child,
    stdout: Tap,
    stderr: Tap,
}

impl Running {
    pub fn start(mut command: Command, input: Option<Vec<u8>>) -> Self {
        if input.is_some() {
            command.stdin(Stdio::piped());
        }
        let mut child = command
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
            std::thread::spawn(move || stdin.write_all(&input));
        }
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let command = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        Self {
            command,
            stdout: Tap::on(child.stdout.take()),
            stderr: Tap::on(child.stderr.take()),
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

    /// Waits for its pipes to close too, as a client does.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let start = Instant::now();
        while self.is_running() || !self.stdout.is_closed() || !self.stderr.is_closed() {
            assert!(
                start.elapsed() < PATIENCE * 3,
                "{} hangs: {}{}",
                self.command,
                self.stdout(),
                self.stderr()
            );
            std::thread::sleep(
                (start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(20)),
            );
        }
        let status = self.child.wait().unwrap();
        let code = status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap();
        Ran {
            command: self.command.clone(),
            code,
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
