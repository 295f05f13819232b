//! Stops a command, and all that it starts, before each of their file operations.
//!
//! A seccomp filter hands the system calls to us. So the product needs no fault machinery, and the calls of
//! libgit2, SQLite and git are seen like its own.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use super::step::{self, Step};
use crate::sandbox::{PATIENCE, Ran, Running};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Proceed,
    Fail(i32),
    Kill,
}

/// Runs the command, asking `judge` about each step below `root`. It returns when the last process has ended.
pub fn trace(
    command: Command,
    input: &str,
    root: &Path,
    mut judge: impl FnMut(&Step) -> Verdict,
) -> Ran {
    let (send, receive) = mpsc::channel();
    let input = input.as_bytes().to_vec();
    // A filter binds the thread that installs it and what that starts, and none of the other tests.
    let runner = std::thread::spawn(move || {
        send.send(install_filter()).unwrap();
        Running::start(command, Some(input)).finish()
    });
    let listener = receive
        .recv()
        .unwrap()
        .expect("the crash tests need seccomp notifications, as in Linux 5.8");
    let (start, mut overdue) = (Instant::now(), None);
    while let Some(call) = next_call(&listener) {
        let step = step::decode(call.pid, call.data.nr.into(), call.data.args, root);
        let verdict = match &step {
            Some(step) if start.elapsed() > PATIENCE => {
                overdue = Some(step.to_string());
                Verdict::Kill
            }
            Some(step) => judge(step),
            None => Verdict::Proceed,
        };
        answer(&listener, &call, verdict);
    }
    assert_eq!(overdue, None, "a process never came to rest");
    runner.join().unwrap()
}

fn install_filter() -> io::Result<OwnedFd> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let instruction = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    // The call's number is the first word of what a filter is shown.
    let mut filter = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
    for (number, ..) in step::CALLS {
        filter.push(instruction(BPF_JMP | BPF_JEQ | BPF_K, *number as u32, 1));
        filter.push(instruction(
            BPF_RET | BPF_K,
            libc::SECCOMP_RET_USER_NOTIF,
            0,
        ));
    }
    filter.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: `program` outlives the call, and the descriptor that it returns is new.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        match libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        ) {
            -1 => Err(io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}

/// `None` once no process is left under the filter.
fn next_call(listener: &OwnedFd) -> Option<libc::seccomp_notif> {
    loop {
        let mut poll = libc::pollfd {
            fd: listener.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: each call writes one structure of the type that it is given, for which zero is valid.
        unsafe {
            assert_ne!(
                libc::poll(&mut poll, 1, PATIENCE.as_millis() as i32),
                0,
                "a process hangs"
            );
            let mut call = std::mem::zeroed();
            if poll.revents & libc::POLLIN != 0
                && libc::ioctl(poll.fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) == 0
            {
                return Some(call);
            }
        }
        if poll.revents & libc::POLLHUP != 0 {
            return None;
        }
    }
}

fn answer(listener: &OwnedFd, call: &libc::seccomp_notif, verdict: Verdict) {
    let mut response = libc::seccomp_notif_resp {
        id: call.id,
        val: 0,
        error: 0,
        flags: 0,
    };
    // SAFETY: the calls read one structure each. A process whose call is still valid waits for us, so the id is its own.
    unsafe {
        match verdict {
            Verdict::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Verdict::Fail(errno) => response.error = -errno,
            Verdict::Kill => {
                if libc::ioctl(
                    listener.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_ID_VALID,
                    &call.id,
                ) == 0
                {
                    libc::kill(call.pid as i32, libc::SIGKILL);
                }
                return;
            }
        }
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SEND,
            &response,
        );
    }
}
