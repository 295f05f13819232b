//! Running a script as a person would: on a terminal.

use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;

use super::ran::Tap;
use super::{Place, Ran, Running, until};

impl Place {
    /// All that the screen shows is in `stdout`, and again in `stderr`.
    #[track_caller]
    pub fn on_terminal(&self, script: &str, typed: &str) -> Ran {
        let (mut keyboard, terminal) = open();
        let mut command = self.shell(script);
        command.env("TERM", "xterm");
        command
            .stdin(terminal.try_clone().unwrap())
            .stdout(terminal.try_clone().unwrap())
            .stderr(terminal);
        let screen = Tap::on(keyboard.try_clone().ok());
        let running = Running::start(command, None);
        keyboard.write_all(typed.as_bytes()).unwrap();
        let ran = running.finish();
        until("the terminal closes", || screen.is_closed());
        let shown = screen.text().replace("\r\n", "\n");
        Ran {
            stdout: shown.clone(),
            stderr: shown,
            ..ran
        }
    }
}

fn open() -> (File, File) {
    let (mut outer, mut inner) = (0, 0);
    let mut size = libc::winsize {
        ws_row: 40,
        ws_col: 120,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers are to locals, and the two descriptors are new.
    unsafe {
        assert_eq!(
            libc::openpty(
                &mut outer,
                &mut inner,
                null_mut(),
                null_mut(),
                &raw mut size
            ),
            0
        );
        let ends = [outer, inner].map(|fd| File::from_raw_fd(fd));
        for end in &ends {
            libc::fcntl(end.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC);
        }
        ends.into()
    }
}
