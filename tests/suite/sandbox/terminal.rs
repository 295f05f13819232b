//! Running a script as a person would: on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::process::{Child, Command, Stdio};
use std::ptr::null_mut;

use super::output::Output;
use super::process::{Capture, Running};
use super::shell::Shell;
use super::wait::wait_until;

impl Shell {
    /// Runs a script on a terminal, and types `typed` at once. A terminal has one output, so both
    /// `stdout` and `stderr` hold all that the screen showed.
    #[track_caller]
    pub fn on_terminal(&self, script: &str, typed: &str) -> Output {
        let Pty {
            mut controller,
            device,
        } = Pty::open();
        let mut command = self.script_command(script);
        command
            .env("TERM", "xterm")
            .stdin(device.try_clone().unwrap())
            .stdout(device.try_clone().unwrap())
            .stderr(device);

        let screen = Capture::start(controller.try_clone().ok());
        let running = Running::start(command, None);
        controller.write_all(typed.as_bytes()).unwrap();
        let output = running.finish();
        wait_until("the terminal closes", || screen.is_closed());

        let shown = screen.text().replace("\r\n", "\n");
        Output {
            stdout: shown.clone(),
            stderr: shown,
            ..output
        }
    }
}

/// A stand-in for a client at a person's terminal: a process that only reads what is typed.
pub struct TerminalClient {
    process: Child,
    keyboard: File,
}

impl TerminalClient {
    /// The process ends when the terminal closes, so it cannot outlive even a killed test.
    pub fn start() -> Self {
        let Pty { controller, device } = Pty::open();
        let process = Command::new("/bin/cat")
            .env_clear()
            .stdin(device.try_clone().unwrap())
            .stdout(device)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self {
            process,
            keyboard: controller,
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Presses Enter, and waits until the process has read that.
    pub fn press_enter(&self) {
        let mut keyboard = &self.keyboard;
        keyboard.write_all(b"\n").unwrap();

        // The terminal echoes the line's end, and then the process prints it.
        keyboard.read_exact(&mut [0; b"\r\n\r\n".len()]).unwrap();
    }
}

impl Drop for TerminalClient {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The two ends of a pseudo-terminal.
struct Pty {
    /// The test's end. Writing to it types, and reading from it gives what the screen shows.
    controller: File,
    /// The script's end.
    device: File,
}

impl Pty {
    fn open() -> Self {
        let mut controller = 0;
        let mut device = 0;
        let mut size = libc::winsize {
            ws_row: 40,
            ws_col: 120,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };

        // SAFETY: the pointers are to locals, and the two descriptors are new.
        unsafe {
            let status = libc::openpty(
                &mut controller,
                &mut device,
                null_mut(),
                null_mut(),
                &raw mut size,
            );
            assert_eq!(status, 0);
            Self {
                controller: own_descriptor(controller),
                device: own_descriptor(device),
            }
        }
    }
}

/// Wraps a descriptor, and keeps the processes of other tests from inheriting it.
///
/// # Safety
///
/// The descriptor must be open, and have no other owner.
unsafe fn own_descriptor(descriptor: RawFd) -> File {
    // SAFETY: the caller promises both.
    unsafe {
        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        File::from_raw_fd(descriptor)
    }
}
